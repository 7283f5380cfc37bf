"""Weighted population estimates and their design-based errors, against independent answers."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import irtstan
from benchmarks import surveys
from tests.helpers import run, shared

GRID = {"model": "2pno", "sampler": "grid", "seed": 1}
READING = {"items": "q*", "group": "group", "weights": "weight"}
NODES = np.linspace(-7, 7, 141)
TRUE_ITEMS = pd.DataFrame(
    {"item": [f"q{n}" for n in range(12)], "a": surveys.SLOPES, "b": surveys.THRESHOLDS}
).assign(model="2pno")


@pytest.fixture(scope="module")
def table():
    return surveys.simulate_survey(1, school_count=64, school_size=20)


@pytest.fixture(scope="module")
def fit(table):
    return irtstan.fit(table, clusters="school", scale=(500, 100), cut=550, **READING, **GRID)


def assert_mean_within_mcse(by_set, expected):
    assert abs(np.mean(by_set) - expected) < 4 * stats.sem(by_set)


def estimate_directly(likelihoods, group, x, weights):
    """Return two group means, a coefficient and a pass rate, by a general-purpose optimiser."""

    def compute_joint(parameters):
        mean = parameters[:2][group] + parameters[4] * x
        sd = np.exp(parameters[2:4])[group]
        return likelihoods * stats.norm.pdf(NODES, mean[:, None], sd[:, None])

    def compute_loss(parameters):
        return -np.average(np.log(compute_joint(parameters).sum(1)), weights=weights)

    parameters = optimize.minimize(compute_loss, np.zeros(5), tol=1e-7).x
    posteriors = compute_joint(parameters)
    posteriors /= posteriors.sum(1, keepdims=True)
    means = [np.average(posteriors @ NODES, weights=weights * (group == k)) for k in (0, 1)]
    rate = np.average(posteriors @ (NODES > 0.55), weights=weights)
    return np.array([*means, means[1] - means[0], parameters[4], rate])


def test_estimates_and_errors_match_those_from_refitting_each_replicate():
    table = surveys.simulate_survey(2, school_count=32, school_size=25)
    answers = table.filter(like="q").to_numpy()
    table["x"] = answers.sum(1) / 6 + np.random.default_rng(1).normal(size=len(table))
    # Replicates close to the full weights leave out the second-order terms that linearising drops.
    table, fay_factor = surveys.add_replicates(table, "brr"), 0.95
    for name in table.filter(like="brr_"):
        table[name] = fay_factor * table["weight"] + (1 - fay_factor) * table[name]
    replicates = {"replicate_weights": "brr_*", "replicate_method": "fay", "fay_factor": fay_factor}
    fit = irtstan.fit(table, covariates="x", anchors=TRUE_ITEMS, **replicates, **READING, **GRID)
    rows = [
        *fit.groups()[["mean", "mean_sd"]].to_numpy(),
        *fit.gaps()[["gap", "sd"]].to_numpy(),
        *fit.regression()[["mean", "sd"]].to_numpy(),
        *fit.classify(0.55).cuts[["pass_rate", "sd"]].to_numpy(),
    ]
    values, errors = np.array(rows).T

    curves = surveys.compute_curves(NODES, surveys.SLOPES, surveys.THRESHOLDS).clip(
        1e-12, 1 - 1e-12
    )
    likelihoods = np.exp(answers @ np.log(curves.T) + (1 - answers) @ np.log1p(-curves.T))
    data = likelihoods, (table["group"] == "b").to_numpy(int), table["x"].to_numpy()
    expected = estimate_directly(*data, table["weight"].to_numpy())
    by_replicate = [estimate_directly(*data, x) for x in table.filter(like="brr_").to_numpy().T]
    expected_errors = np.sqrt(np.mean((by_replicate - expected) ** 2, 0)) / (1 - fay_factor)
    np.testing.assert_array_less(np.abs(values - expected), 0.05 * expected_errors)
    np.testing.assert_allclose(errors, expected_errors, rtol=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("kind", surveys.SAMPLES)
def test_intervals_cover_and_the_gap_has_no_bias(kind):
    arguments, methods = surveys.SAMPLES[kind]
    first_method, count = dict([next(iter(methods.items()))]), 70
    rows = [
        x for seed in range(count) for x in surveys.measure_sample(seed, arguments, first_method)
    ]
    results = pd.DataFrame(rows).groupby("figure")
    assert_mean_within_mcse(results.get_group("gap")["error"], 0)
    assert (results["coverage"].mean() > 90 - 4 * np.sqrt(90 * 10 / count)).all()


def test_variance_methods_agree_on_the_same_schools(table, fit):
    def estimate_errors(source, **design):
        survey = replace(
            fit, responses=irtstan.read_responses(source, **READING, **design), known={}
        )
        return [*survey.groups()["mean_sd"], *survey.gaps()["sd"], *survey.classify().groups["sd"]]

    paired = estimate_errors(table, jackknife_zones="zone,half")
    for method in ("jk1", "jk2", "brr", "fay"):
        expected = estimate_errors(table, clusters="school") if method == "jk1" else paired
        actual = estimate_errors(surveys.add_replicates(table, method), **surveys.METHODS[method])
        assert actual == pytest.approx(expected, rel=1e-3)
    assert (np.array(estimate_errors(table)) < 0.6 * np.array(paired)).all()


def test_a_large_sample_gives_the_population_and_not_the_sample():
    table = surveys.simulate_survey(3, school_count=20_000, school_size=1)
    fit = irtstan.fit(table, anchors=TRUE_ITEMS, **READING, **GRID)
    groups, sd = fit.groups(), np.linalg.norm([surveys.SCHOOL_SD, surveys.PUPIL_SD])
    total_sd = np.hypot(sd, surveys.STRATUM_OFFSET)
    assert (np.abs(groups["mean"] - [0, surveys.GAP]) < 4 * groups["mean_sd"]).all()
    assert (np.abs(groups["sd"] - total_sd) < 4 * groups["sd_sd"]).all()
    # Kish's design effect of these weights is 4 / 3.
    assert list(groups["design_effect"]) == pytest.approx([4 / 3] * 2, abs=0.05)

    scores, weights = table.filter(like="q").sum(axis=1), table["weight"]
    is_a, percentiles = table["group"] == "a", fit.score_table(group="a")["percentile"]
    expected = np.average((scores < 6) + (scores == 6) / 2, weights=weights * is_a)
    assert percentiles[6] / 100 == pytest.approx(expected, abs=4 * np.sqrt(0.25 * 4 / 3 / 10_000))


def test_reliability_is_that_of_the_weighted_population():
    exam = irtstan.simulate(items=12, persons=30_000, model="2pno", seed=1)
    theta = exam.true_abilities.to_numpy()
    probability = np.where(np.abs(theta) < 0.8, 0.3, 0.05)
    is_sampled = np.random.default_rng(1).random(len(theta)) < probability
    table = exam.to_frame().assign(weight=1 / probability)[is_sampled]
    fit = irtstan.fit(table, weights="weight", anchors=exam.true_items, **GRID)
    scores = fit.score(exam.to_frame())["mean"]
    value, low, high = fit.checks.reliability
    error = (high - low) / (2 * special.ndtri(0.95))
    assert abs(value - np.corrcoef(scores, theta)[0, 1] ** 2) < 4 * error
    assert value - np.corrcoef(scores[is_sampled], theta[is_sampled])[0, 1] ** 2 > 8 * error


def test_weighted_plausible_values_give_the_tables(table, fit):
    values = fit.plausible_values(40).filter(like="pv").to_numpy()
    groups, rates = fit.groups(scale=(500, 100)), fit.classify().groups
    assert (groups["mean"][0], groups["sd"][0]) == pytest.approx((500, 100), abs=0.5)
    for row, rate in zip(groups.itertuples(), rates["pass_rate"], strict=True):
        weights = table["weight"] * (table["group"] == row.group)
        assert_mean_within_mcse(np.average(values, 0, weights), row.mean)
        assert_mean_within_mcse(np.average(values > 550, 0, weights), rate)
        assert_mean_within_mcse(np.average((values - row.mean) ** 2, 0, weights) ** 0.5, row.sd)


def test_a_survey_survives_saving_and_scores_new_persons(table, fit, tmp_path):
    fit.save(tmp_path)
    loaded = irtstan.load(tmp_path)
    for name, expected in fit.population_tables().items():
        pd.testing.assert_frame_equal(loaded.population_tables()[name], expected)
    pd.testing.assert_frame_equal(loaded.classify().groups, fit.classify().groups)
    assert pd.read_csv(tmp_path / "population.csv")["mean_sd"].item() > 0
    for alike, columns in ((True, []), (False, ["group"])):
        scores = loaded.score(table[[*TRUE_ITEMS["item"], *columns]].head(5), alike=alike)
        pd.testing.assert_frame_equal(scores, fit.abilities(alike=alike).head(5), atol=0.01)


def test_a_linked_fit_keeps_the_earlier_design(fit, tmp_path):
    new = surveys.simulate_survey(4, school_count=600, school_size=1).filter(like="q")
    irtstan.fit(new.iloc[:, 3:], anchors=fit, **GRID).save(tmp_path)
    linked = irtstan.load(tmp_path)
    earlier, groups = fit.groups(), linked.groups()
    assert list(groups["mean"][:2]) == pytest.approx(earlier["mean"], abs=0.02)
    assert list(groups["mean_sd"][:2]) == pytest.approx(earlier["mean_sd"], rel=0.05)
    assert groups["design_effect"][2] == pytest.approx(1, abs=0.01)
    assert linked.gaps()["sd"][1] > np.hypot(*groups["mean_sd"][[0, 2]]) * 0.999


@pytest.mark.parametrize(
    ("model", "sampler"),
    [
        ("3pno", "goncalves"),
        ("rasch", "grid"),
        ("graded", "grid"),
        pytest.param("3pno,gpcm", "nuts", marks=pytest.mark.slow),
    ],
)
def test_weights_work_for_each_kind_of_item_and_sampler(model, sampler):
    exam = irtstan.simulate(items=12, persons=1200, model=model, seed=1)
    theta = exam.true_abilities.to_numpy()
    weights = np.where(theta > 0, 3.0, 1.0)
    table = exam.to_frame().assign(weight=weights)
    fit = irtstan.fit(table, weights="weight", model=model, sampler=sampler, seed=1, draws=500)
    (row,) = fit.groups().itertuples()
    unit = fit.pooled.frames[:, 1].mean()
    expected = unit * (np.average(theta, weights=weights) - theta.mean()) / theta.std()
    assert abs(row.mean - expected) < 2 * row.mean_sd < expected / 3


def test_a_group_within_one_cluster_has_no_standard_error(table):
    table = table.assign(group=table["group"].mask(table["school"] == 63, "c"))
    fit = irtstan.fit(table, clusters="school", **READING, **GRID)
    assert list(fit.groups()["mean_sd"].isna()) == [False, False, True]
    assert list(fit.gaps()["q05"].isna()) == [False, True]


def test_a_survey_saved_in_format_2_gives_the_corrected_gap():
    """Its groups have equal means, and oversample opposite strata."""
    directory = Path(__file__).parents[1] / "posterior" / "saved" / "format-2-survey"
    fit, saved = irtstan.load(directory), pd.read_csv(directory / "gaps.csv")
    (gap,) = fit.gaps().itertuples()
    assert saved["q05"].item() > 0.5 and gap.q05 < 0 < gap.q95 < saved["q05"].item()
    assert fit.regression().empty and fit.plausible_values(1).shape == (500, 4)


def test_an_unnamed_cluster_column_is_a_finding(table, fit):
    rng, scores = np.random.default_rng(1), table.filter(like="q").sum(axis=1)
    table = table.drop(columns=["zone", "half", "stratum"]).assign(
        seat=rng.integers(30, size=len(table)), age=scores + rng.integers(20, 40, len(table))
    )
    findings = irtstan.fit(table, **READING, **GRID).findings().set_index("kind")
    assert "clusters='school'" in findings["action"]["clusters"]
    others = irtstan.fit(table.drop(columns="school"), **READING, **GRID)
    assert "clusters" not in {*others.findings()["kind"], *fit.findings()["kind"]}


def test_the_terminal_and_the_report_name_the_design(table, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table.to_csv("survey.csv", index=False)
    flags = "--group group --weights weight --jackknife-zones zone,half --scale 500,100 --cut 550"
    assert (
        run(f"fit survey.csv --items q* {flags} --model 2pno --sampler grid --seed 1 --out fit")
        == 0
    )
    description = "paired jackknife (JK2) over 32 zones of"
    output, page = capsys.readouterr().out, Path("fit/report.html").read_text()
    assert description in output and "design_effect" in output and "(all)" in output
    assert description in page and "design effect" in page


@pytest.fixture(scope="module")
def timss():
    """Our estimates and errors beside those from IEA's plausible values, on IEA's scale."""
    path = shared("data/assessments/timss11_g4_aut.csv")
    design = {"weights": "weight", "jackknife_zones": "jk_zone,jk_rep"}
    fit = irtstan.fit(path, items="M*", group="female", sampler="grid", seed=1, **design)
    background = fit.responses.background
    values, weights = background.filter(like="ASMMAT").to_numpy(), background["weight"]
    mean = np.average(values.mean(1), weights=weights)
    unit = np.average(((values - mean) ** 2).mean(1), weights=weights) ** 0.5 / fit.overall[1]
    scale = (
        mean + unit * (fit.reference_moments[0] - fit.overall[0]),
        unit * fit.reference_moments[1],
    )
    rows = [
        *fit.get_population(scale=scale)[["mean", "mean_sd"]].to_numpy(),
        fit.groups(scale=scale)[["mean", "mean_sd"]].to_numpy()[0],
        *fit.gaps(scale=scale)[["gap", "sd"]].to_numpy(),
        *100 * fit.classify([400, 475, 550, 625], scale=scale).cuts[["pass_rate", "sd"]].to_numpy(),
    ]
    names = ["mean", "boys", "gap", 400, 475, 550, 625]
    return pd.DataFrame(rows, names, ["estimate", "error"]).assign(
        expected=[508.3, 512.9, -9.35, 95.3, 70.4, 26.3, 2.4],
        expected_error=[2.62, 3.28, 2.61, 0.65, 1.78, 1.54, 0.34],
    )


SKEW = pytest.mark.xfail(
    reason="IEA's values have a skewness of -0.17, and our population is normal"
)


@pytest.mark.parametrize("figure", ["boys", "gap", 400, 475, 550, pytest.param(625, marks=SKEW)])
def test_timss_estimates_are_within_one_standard_error(timss, figure):
    row = timss.loc[figure]
    assert abs(row["estimate"] - row["expected"]) < row["expected_error"]


def test_timss_standard_errors_are_within_a_fifth(timss):
    np.testing.assert_allclose(timss["error"], timss["expected_error"], rtol=0.2)
