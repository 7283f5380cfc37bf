import itertools
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import irtstan
from benchmarks.decisions import on_halves
from tests.helpers import log_joint_on_nodes, shared

MIRT = Path(__file__).parents[1] / "reference" / "mirt"
GRID = {"sampler": "grid", "seed": 1, "draws": 300}


def assert_rate(hits, rate):
    assert abs(np.mean(hits) - rate) < 4 * np.sqrt(rate * (1 - rate) / len(hits))


@pytest.fixture(scope="module")
def large_exam():
    return irtstan.simulate(items=15, persons=6000, seed=2)


@pytest.fixture(scope="module")
def large_fit(large_exam):
    return irtstan.fit(large_exam, **GRID)


@pytest.mark.parametrize("kind", ["4pl", "graded", "gpcm"])
def test_the_score_table_is_mirt_s_eapsum(kind):
    ours = irtstan.score_table(MIRT / f"{kind}-items.csv", convention="mirt")
    theirs = pd.read_csv(MIRT / f"{kind}-score-table.csv")
    np.testing.assert_allclose(
        ours[["raw", "mean", "sd"]], theirs[["raw", "mean", "sd"]], atol=1e-5
    )
    below = theirs["share"].cumsum() - theirs["share"] / 2
    np.testing.assert_allclose(ours["percentile"], 100 * below, atol=1e-3)


def test_a_long_test_s_table_reaches_its_extreme_scores():
    """Under one slope the raw score is sufficient, so any pattern with it has the same ability."""
    bank = pd.DataFrame({"item": range(200), "a": 2.5, "b": np.linspace(-7, 7, 200)})
    raw = np.array([0, 1, 63, 64, 130, 199, 200])
    theta = np.linspace(-12, 12, 4001)
    eta = 2.5 * (theta - bank[["b"]].to_numpy())
    logs = raw[:, None] * 2.5 * theta - np.logaddexp(0, eta).sum(0) - theta**2 / 2
    table = irtstan.score_table(bank, convention="logistic", scale=(50, 10))
    np.testing.assert_allclose(table["mean"][raw], 50 + 10 * special.softmax(logs, 1) @ theta, 1e-5)


def test_a_fit_s_score_table_carries_the_items_uncertainty():
    fit = irtstan.fit(irtstan.simulate(items=4, persons=30, seed=1), **GRID)
    patterns, nodes = np.array(list(itertools.product([0, 1], repeat=4))), np.linspace(-7, 7, 141)
    values = np.pad(fit.pooled.spread(200).item_values, ((0, 0), (0, 1), (0, 0)))
    joint = sum(np.exp(log_joint_on_nodes(patterns, x, nodes)) for x in values)
    posterior = pd.DataFrame(joint).groupby(patterns.sum(1)).sum().to_numpy()
    posterior = posterior / posterior.sum(1, keepdims=True)
    sd = np.sqrt(posterior @ nodes**2 - (posterior @ nodes) ** 2)
    np.testing.assert_allclose(fit.score_table()["mean"], posterior @ nodes, atol=1e-3)
    np.testing.assert_allclose(fit.score_table()["sd"], sd, atol=1e-3)
    assert np.abs(irtstan.score_table(fit.items())["sd"] - sd).max() > 0.02
    assert len(fit.score_table(items=["item1", "item3"])) == 3


def test_chances_of_reaching_a_cut_are_the_posterior_s():
    exam, nodes = irtstan.simulate(items=30, persons=50, seed=1), np.arange(-8, 8, 0.002) + 0.001
    values = exam.true_items.reindex(columns=list("abcd"), fill_value=0.0).to_numpy().T
    posterior = special.softmax(log_joint_on_nodes(exam.to_numpy(), values, nodes), 1)
    table = irtstan.score(exam.true_items, exam, scale=(500, 100), cut=[620, 450])
    for cut in (450, 620):
        exact = posterior @ (500 + 100 * nodes > cut)
        np.testing.assert_allclose(table[f"chance_{cut}"], exact, atol=2e-4)
    assert list(table["level"]) == list(np.searchsorted([450, 620], table["mean"]))


def test_accuracy_and_consistency_hold_their_rates(large_exam, large_fit):
    cuts, theta = [-0.8, 0.5], large_exam.true_abilities.to_numpy()
    a, b, c = (large_exam.true_items[name].to_numpy() for name in "abc")
    chances = c + (1 - c) * special.ndtr(a * theta[:, None] - b)
    again = np.random.default_rng(1).random(chances.shape) < chances
    retested = np.searchsorted(cuts, large_fit.score(again)["mean"])
    found, truth = large_fit.classify(cuts), np.searchsorted(cuts, theta)
    level = found.persons["level"].to_numpy()
    assert_rate(level == truth, found.accuracy)
    assert_rate(level == retested, found.consistency)
    for at, row in found.cuts.iterrows():
        assert_rate((level > at) == (truth > at), row["accuracy"])
        assert_rate((level > at) & (truth <= at), row["false_pass"])
        assert_rate((level > at) == (retested > at), row["consistency"])
        assert abs((truth > at).mean() - row["pass_rate"]) < 4 * (row["q95"] - row["q05"]) / 3.29


@pytest.mark.parametrize("size", ["", "large_"], ids=["simulated", "from the distribution"])
def test_rank_intervals_hold_their_rate(size, request):
    exam, fit = (request.getfixturevalue(x) for x in (f"{size}exam", f"{size or 'exam_'}fit"))
    table, truth = fit.ranks(), stats.rankdata(-exam.true_abilities)
    assert list(table) == ["person", "rank", "q05", "q95"]
    assert table["rank"][fit.abilities()["mean"].idxmax()] == 1
    assert_rate((table["q05"] <= truth) & (truth <= table["q95"]), 0.9)


def test_the_chance_that_one_beats_another_is_that_of_their_joint_draws(exam_fit):
    chances = exam_fit.beats(range(1, 9))
    draws = exam_fit.plausible_values(2000).set_index("person").loc[chances.index].to_numpy()
    simulated = (draws[:, None] > draws).mean(2)
    assert np.nanmax(np.abs(chances - simulated)) < 4 * np.sqrt(0.25 / 2000)
    assert set(exam_fit.beats().index) == set(exam_fit.ranks().nsmallest(10, "rank")["person"])
    with pytest.raises(irtstan.InputError, match="not in the data: nobody"):
        exam_fit.beats([1, "nobody"])


def test_a_person_who_answered_nothing_has_no_rank_and_is_in_no_rate(exam):
    y = exam.to_numpy()[:200]
    y[:100] = np.nan
    fit = irtstan.fit(y, **GRID)
    assert fit.ranks()["rank"].isna().sum() == 100 and fit.ranks()["q95"].max() == 100
    found = fit.classify(-0.2)
    assert found.cuts["passed"].item() == pytest.approx(found.persons["level"][100:].mean())


def test_the_items_information_adds_up_to_the_test_s(exam_fit):
    table = exam_fit.information([-1, 0.5], by_item=True)
    a, b, c = (exam_fit.pooled[name][:, 2] for name in "abc")
    p = c + (1 - c) * special.ndtr(0.5 * a - b)
    exact = (a * (1 - c) * stats.norm.pdf(0.5 * a - b)) ** 2 / (p * (1 - p))
    row = table.query("item == 'item3' and theta == 0.5").iloc[0]
    for column, share in (("information_q05", 0.05), ("information", 0.5)):
        assert abs((exact < row[column]).mean() - share) < 4 * np.sqrt(share * (1 - share) / 200)
    totals = table.groupby("theta")["information"].sum()
    np.testing.assert_allclose(totals, exam_fit.information([-1, 0.5])["information"], rtol=0.05)


def test_a_short_form_beats_random_ones_and_can_aim_at_a_cut(exam, exam_fit):
    def error(items, theta):
        a, b, c = (exam.true_items.loc[items, [name]].to_numpy() for name in "abc")
        p = (c + (1 - c) * special.ndtr(a * theta - b)).clip(max=1 - 1e-12)
        information = (a * (1 - c) * stats.norm.pdf(a * theta - b)) ** 2 / (p * (1 - p))
        return np.mean(1 / (1 + information.sum(0)))

    rng, theta = np.random.default_rng(1), exam.true_abilities.to_numpy()
    others = [error(rng.choice(exam.items, 5, replace=False), theta) for _ in range(200)]
    assert error(chosen := exam_fit.select(5), theta) < np.quantile(others, 0.02)
    aimed = exam_fit.select(5, cut=650, scale=(500, 100))
    assert error(aimed, np.array([1.5])) < error(chosen, np.array([1.5]))
    assert sorted(exam_fit.select(20)) == sorted(exam.items)
    with pytest.raises(irtstan.InputError, match="has 20 items"):
        exam_fit.select(21)


@pytest.mark.slow
def test_tasks_selected_on_half_of_swe_bench_rank_the_other_half():
    """On average over splits: with 67 new systems, any one split's correlation is noisy."""
    frame = irtstan.read_responses(shared("data/swebench_verified.csv")).to_frame().astype(float)
    table = pd.DataFrame(on_halves(frame, seed) for seed in range(1, 6)).mean()
    assert table["selected"] > table["random, 95%"]


@pytest.mark.parametrize("omitted", ["missing", "wrong"])
def test_options_and_classical_figures_are_the_textbook_s(exam, omitted, tmp_path):
    rng = np.random.default_rng(1)
    chosen = pd.DataFrame(np.where(exam.to_numpy() == 1, "B", rng.choice(list("ACD"), exam.shape)))
    chosen.columns = exam.items
    if omitted == "wrong":
        chosen.loc[:49, "item2"] = ""
    irtstan.fit(chosen, key=["B"] * 20, omitted=omitted, **GRID).save(tmp_path)
    fit, right = irtstan.load(tmp_path), (chosen == "B").astype(int)
    table, total = fit.options(), right.sum(axis=1)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "options.csv"), table, check_dtype=False)
    assert len(table) == 80 + (omitted == "wrong")
    for row in table.query("item in ['item2', 'item7']").itertuples():
        took = chosen[row.item] == row.option.replace("(omitted)", "")
        rest, ability = total - right[row.item], fit.abilities()["mean"][took].mean()
        expected = row.option == "B", took.mean(), rest.corr(took), ability
        assert row[3:] == pytest.approx(expected)
    item_rest = [right[item].corr(total - right[item]) for item in right]
    np.testing.assert_allclose(fit.checks.items["item_rest"], item_rest)
    assert fit.checks.alpha == pytest.approx(20 / 19 * (1 - right.var().sum() / total.var()))


def test_options_need_a_key(exam_fit):
    with pytest.raises(irtstan.InputError, match="key="):
        exam_fit.options()


def test_a_fit_s_scale_and_cuts_are_its_defaults(exam, exam_fit, tmp_path):
    fit = irtstan.fit(exam, sampler="grid", seed=1, scale=(500, 100), cut=550, title="June")
    fit.save(tmp_path)
    fit, plain = irtstan.load(tmp_path), exam_fit.abilities(cut=0.5)
    saved = pd.read_csv(tmp_path / "abilities.csv")
    np.testing.assert_allclose(saved["mean"], 500 + 100 * plain["mean"])
    np.testing.assert_allclose(saved["chance_550"], plain["chance_0.5"], atol=2e-5)
    assert list(fit.abilities(scale=(50, 10)))[5:7] == ["chance_55", "level"]
    assert pd.read_csv(tmp_path / "cuts.csv")["passed"].item() == pytest.approx(
        plain["level"].mean()
    )
    assert fit.score_table()["mean"].between(200, 800).all()
    assert abs(fit.plausible_values(1)["pv1"].mean() - 500) < 4 * 100 / np.sqrt(1000)


@pytest.mark.parametrize("cut", [500, "high", float("nan"), []])
def test_a_senseless_cut_is_refused(exam_fit, cut):
    with pytest.raises(irtstan.InputError, match="cut"):
        exam_fit.classify(cut)


@pytest.mark.slow
def test_decisions_follow_groups_splits_weights_and_ordered_items():
    groups, model = {"a": 0, "b": (1, 1.2)}, "3pno,gpcm"
    exam = irtstan.simulate(
        items=12, persons=4000, model=model, groups=groups, dif={"item3": 1.5}, seed=1
    )
    theta, is_b = exam.true_abilities.to_numpy(), (exam.background["group"] == "b").to_numpy()
    weights = np.where(is_b, 3, 1) * np.random.default_rng(1).uniform(0.8, 1.2, 4000)
    exam = replace(exam, background=exam.background.assign(w=weights))
    fit = irtstan.fit(exam, model=model, group="group", weights="w", split="item3", **GRID)

    for name, members in (("a", ~is_b), ("b", is_b)):
        table = fit.score_table(group=name).iloc[exam.scores[members]]
        z = (theta[members] - table["mean"]) / table["sd"]
        # The error of a group's mean is shared by its persons: hence twice their own variance.
        assert abs(z.mean()) < 4 * np.sqrt(2 * 2 / 2000) and abs(z.std() - 1) < 4 / np.sqrt(2000)
    found = fit.classify(0.5)
    row, true_rate = found.cuts.iloc[0], np.average(theta > 0.5, weights=weights)
    assert abs(row["pass_rate"] - true_rate) < 4 * (row["q95"] - row["q05"]) / 3.29
    assert_rate((found.persons["level"] == (theta > 0.5))[is_b], found.groups["accuracy"][1])
    assert set(fit.select(11)) == set(exam.items) - {"item3"}

    unsplit = irtstan.fit(exam, model=model, group="group", **GRID)
    same_answers = [exam.to_frame()[item].to_numpy() for item in exam.items]
    for alike, most in ((True, 1), (False, 2)):
        assert unsplit.ranks(alike=alike).groupby(same_answers)["rank"].nunique().max() == most
