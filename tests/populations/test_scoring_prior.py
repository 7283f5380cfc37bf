"""One prior for individuals, the reported scale, and what a linked fit inherits."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import irtstan

GRID = {"sampler": "grid", "seed": 1}


@pytest.fixture(scope="module")
def two_countries():
    """Both countries' files hold the first person's answers."""
    exam = irtstan.simulate(items=8, persons=2000, groups={"a": 0, "b": 1.3}, seed=1)
    table = exam.to_frame().assign(country=exam.background["group"].to_numpy())
    table.iloc[-1, :8] = table.iloc[0, :8]
    return exam, table, irtstan.fit(table, group="country", cut=0.6, **GRID)


def test_equal_answers_get_equal_scores_ranks_and_decisions(two_countries):
    _, table, fit = two_countries
    patterns = [table[item].to_numpy() for item in fit.responses.items]
    for result in (fit.abilities(), fit.classify().persons, fit.ranks()[["person", "rank"]]):
        assert (result.drop(columns="person").groupby(patterns).nunique() == 1).all(axis=None)
    assert fit.beats([1, 2000]).iloc[0, 1] == pytest.approx(0.5, abs=1e-3)
    without_country = fit.score(table.drop(columns="country"))
    pd.testing.assert_frame_equal(without_country, fit.abilities(), atol=2e-3)


def test_the_one_prior_is_the_whole_population_s(two_countries):
    _, table, fit = two_countries
    blank = fit.score(table.head(2).drop(columns="country").astype(float).mul([np.nan, 1], axis=0))
    assert (blank["mean"][0], blank["sd"][0]) == pytest.approx(fit.overall, abs=0.02)


def test_group_statistics_and_plausible_values_still_condition(two_countries):
    _, table, fit = two_countries
    means = fit.plausible_values(20).groupby("country").mean(numeric_only=True).filter(like="pv")
    error = 4 * means.std(axis=1).max() / np.sqrt(20)
    assert list(means.mean(axis=1)) == pytest.approx(fit.groups()["mean"], abs=error)
    alike, conditional = fit.classify().groups, fit.classify(alike=False).groups
    assert list(alike["pass_rate"]) == list(conditional["pass_rate"])
    assert alike["passed"][0] > conditional["passed"][0]
    passed = fit.abilities()["level"].to_numpy()[table["country"] == "a"].mean()
    assert alike["passed"][0] == pytest.approx(passed)


def test_alike_can_be_turned_off_and_is_stored(two_countries, tmp_path):
    _, table, fit = two_countries
    conditional = fit.abilities(alike=False)
    assert conditional["mean"].iloc[-1] > conditional["mean"].iloc[0]
    irtstan.fit(table, group="country", cut=0.6, alike=False, **GRID).save(tmp_path)
    loaded = irtstan.load(tmp_path)
    pd.testing.assert_frame_equal(loaded.abilities(), conditional)
    pd.testing.assert_frame_equal(loaded.score(table), conditional, atol=2e-3)
    pd.testing.assert_frame_equal(loaded.abilities(alike=True), fit.abilities())


def test_a_selected_short_form_can_be_scored_after_a_split():
    exam = irtstan.simulate(items=8, persons=1000, groups={"a": 0, "b": 0.5}, seed=1)
    best = irtstan.fit(exam, group="group", **GRID).select(1)
    fit = irtstan.fit(exam, group="group", split=best, **GRID)
    short_form = exam.to_frame()[fit.select(7)]
    from_table = irtstan.score(fit.items(), short_form)
    assert list(fit.score(short_form)["mean"]) == pytest.approx(from_table["mean"], abs=0.1)
    with pytest.raises(irtstan.InputError, match="7 items that are not split"):
        fit.select(8)
    with pytest.raises(irtstan.InputError, match="need the column 'group'"):
        fit.score(exam.to_frame())


@pytest.mark.parametrize(
    ("simulated", "options"),
    [({}, {"model": "rasch"}), ({"covariates": {"x": 1.5}}, {"covariates": "x"})],
    ids=["rasch", "covariate"],
)
def test_the_population_has_the_scale_s_mean_and_sd(simulated, options, tmp_path):
    exam = irtstan.simulate(items=20, persons=2000, seed=1, **simulated)
    fit = irtstan.fit(exam, scale=(50, 10), cut=60, **options, **GRID)
    assert fit.overall[1] > 1.3
    values = fit.plausible_values(20).filter(like="pv")
    for by_set, expected in ((values.mean(), 50), (values.std(), 10)):
        assert by_set.mean() == pytest.approx(expected, abs=4 * by_set.std() / np.sqrt(20))
    table = fit.classify().cuts.iloc[0]
    assert table["q05"] < (values > 60).mean(axis=None) < table["q95"]
    theta = fit.abilities(scale=(0, 1))
    assert list(theta["level"]) == list(fit.abilities()["level"])
    assert theta["mean"].std() == pytest.approx(fit.abilities()["mean"].std() / 10 * fit.overall[1])
    fit.save(tmp_path)
    from_table = irtstan.score(tmp_path / "items.csv", exam.to_frame(), scale=(50, 10))
    assert stats.linregress(fit.abilities()["mean"], from_table["mean"]).slope == pytest.approx(
        1, abs=0.02
    )


def test_anchors_set_the_scale(exam, exam_fit):
    anchors = exam_fit.items().head(10).assign(a=lambda table: table["a"] / 2)
    fit = irtstan.fit(exam, anchors=anchors, scale=(50, 10), **GRID)
    expected = 50 + 10 * fit.abilities(scale=(0, 1))["mean"]
    assert fit.overall[1] > 1.5 and list(fit.abilities()["mean"]) == pytest.approx(expected)


@pytest.fixture(scope="module")
def link(tmp_path_factory):
    """Keyed sheets of two years that share items 7 to 14. The second year is abler."""
    exam = irtstan.simulate(items=20, persons=3000, groups={"a": 0, "b": 1.0}, seed=1)
    chosen = exam.to_frame().map({1: "A", 0: "B"}.get)
    chosen = chosen.mask(np.random.default_rng(1).random(chosen.shape) < 0.02, "")
    old_sheets, new_sheets = chosen.iloc[:1500, :14], chosen.iloc[1500:, 6:]
    earlier = irtstan.fit(
        old_sheets,
        key=["A"] * 14,
        scale=(500, 100),
        cut=450,
        title="Last year",
        item_details=pd.DataFrame({"item": old_sheets.columns, "skill": "algebra"}),
        **GRID,
    )
    directory = tmp_path_factory.mktemp("link")
    earlier.save(directory / "earlier")
    new_key = dict.fromkeys(new_sheets.columns[8:], "A")
    irtstan.fit(new_sheets, key=new_key, anchors=directory / "earlier", **GRID).save(
        directory / "new"
    )
    return old_sheets, new_sheets, earlier, irtstan.load(directory / "new")


def test_a_linked_fit_inherits_the_rules_scale_cuts_and_item_details(link):
    _, new_sheets, _, linked = link
    np.testing.assert_array_equal(linked.responses.to_numpy(), new_sheets == "A")
    assert linked.reporting[:3] == ((500, 100), (450,), None)
    assert linked.item_details["skill"].count() == 14


def test_a_sheet_keeps_its_score_in_a_linked_fit(link):
    old_sheets, new_sheets, earlier, linked = link
    assert linked.overall[0] > 0.8 and linked.scoring_prior == (0, 1)
    changes = linked.score(old_sheets)["mean"] - earlier.abilities()["mean"]
    # The items move a little. Under the new persons' prior, the mean would rise by over 10 points.
    assert abs(changes.mean()) < 2 and changes.std() < 5
    pd.testing.assert_frame_equal(linked.score(new_sheets), linked.abilities(), atol=0.2)
    table_changes = (
        linked.score_table(items=list(old_sheets))["mean"] - earlier.score_table()["mean"]
    )
    assert abs(table_changes.mean()) < 3


def test_a_linked_fit_s_own_shorter_form_keeps_its_blanks_missing(link):
    old_sheets, _, earlier, _ = link
    short_sheets = old_sheets.head(300).assign(item1="", item2="")
    linked = irtstan.fit(short_sheets, anchors=earlier, draws=100, **GRID)
    assert (linked.responses.answered == 12).all()
    pd.testing.assert_frame_equal(linked.score(short_sheets), linked.abilities(), atol=0.2)


def test_a_link_passes_them_on_to_responses_that_are_already_scored(link):
    _, new_sheets, _, linked = link
    scored = (new_sheets.head(300) == "A").astype(int).assign(item21=[0, 1] * 150)
    third = irtstan.fit(scored, anchors=linked, scale=(50, 10), draws=100, **GRID)
    assert third.responses.shape == (300, 15)
    assert (third.scoring_prior, third.reporting.cuts) == ((0, 1), (45,))
