"""Fits with groups, covariates and weights, against the truth, NumPy and other programs."""

import warnings
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats

import irtstan
from tests.helpers import assert_same_posterior, log_chances, run, shared

GROUPS = {"a": 0, "b": (1, 1.3), "c": (-0.5, 0.7)}
TOLD = {"group": "group", "covariates": "x"}
THETA = np.linspace(-9, 9, 361)


@pytest.fixture(scope="module")
def survey():
    options = {"model": "2pno", "groups": GROUPS, "covariates": {"x": 0.5}, "seed": 1}
    return irtstan.simulate(items=10, persons=3000, **options)


@pytest.fixture(scope="module")
def fit(survey):
    return irtstan.fit(survey, model="2pno", sampler="grid", seed=1, **TOLD)


def as_frame(responses):
    return responses.to_frame().join(responses.background)


def log_likelihoods(y, a, b):
    """(persons, THETA)."""
    wrong, right = log_chances([a, b, 0 * a, 0 * a], THETA)
    return (y == 0) @ wrong + (y == 1) @ right


def log_joints(fit, y, background, draws):
    """For each of these draws, (persons, THETA): log P(answers, ability)."""
    posterior = fit.idata.posterior.to_dataset().stack(sample=["chain", "draw"])
    x = background["x"] - fit.responses.background.query("group == 'a'")["x"].mean()
    for index in draws:
        draw = posterior.isel(sample=index)
        own = draw.sel(group=background["group"].to_numpy(object))
        mean = own["group_mean"].values + x.to_numpy() * draw["coefficient"].item()
        prior = stats.norm.logpdf(THETA, mean[:, None], own["group_sd"].values[:, None])
        yield log_likelihoods(y, draw["a"].values, draw["b"].values) + prior + np.log(0.05)


def test_the_truth_is_recovered(fit):
    assert fit.converged
    found = fit.summary().set_index(["item", "parameter"])
    truth = {("(term x)", "coefficient"): 0.5}
    for name in "bc":
        truth |= dict(
            zip([(f"(group {name})", x) for x in ("mean", "sd")], GROUPS[name], strict=True)
        )
    for place, value in truth.items():
        assert abs(found["mean"][place] - value) < 3.5 * found["sd"][place] < 0.25
    assert list(fit.regression()) == ["term", "mean", "sd", "q05", "q95"]
    assert fit.regression()["mean"].item() == pytest.approx(
        found["mean"]["(term x)", "coefficient"]
    )


def test_a_group_s_figures_include_its_covariates(survey, fit):
    table = fit.groups().set_index("group")
    assert list(table) == ["n", "mean", "mean_sd", "mean_q05", "mean_q95", "sd", "sd_sd"]
    assert list(table["n"]) == [1000] * 3 and table["mean"]["a"] == table["mean_sd"]["a"] == 0
    for name, sd in zip("abc", (1, 1.3, 0.7), strict=True):
        assert abs(table["sd"][name] - np.hypot(sd, 0.5)) < 3.5 * table["sd_sd"][name] + 0.01


def test_abilities_scores_and_loo_use_each_person_s_own_population(survey, fit):
    rows, draws = np.arange(0, 3000, 100), np.arange(0, len(fit.pooled), 10)
    part = survey.take(rows)
    joints = np.array(list(log_joints(fit, part.to_numpy(), part.background, draws)))
    means = special.softmax(joints, axis=2) @ THETA
    error = 4 * means.std(0) * np.sqrt(2 / 200) + 0.003  # each side has a few hundred draws
    for found in (fit.abilities(alike=False).iloc[rows], fit.score(as_frame(part), alike=False)):
        assert (np.abs(found["mean"] - means.mean(0)) < error).all()
    marginals = special.logsumexp(joints, axis=2)
    elpd = -special.logsumexp(-marginals, axis=0, b=1 / len(draws))
    gap = np.abs(fit.loo().pointwise["elpd"].iloc[rows] - elpd)
    assert (gap < 4 * marginals.std(0) * np.sqrt(2 / 200) + 0.002).all()


def test_plausible_values_keep_the_gaps_and_carry_their_columns(survey, fit):
    def gaps(theta):
        by_group = theta.groupby(survey.background["group"].to_numpy()).mean()
        return (
            np.array([by_group["b"] - by_group["c"], np.cov(theta, survey.background["x"])[0, 1]])
            / theta.std()
        )

    with warnings.catch_warnings(action="error"):
        drawn = fit.plausible_values(20)
    assert list(drawn.columns[-3:]) == ["pv20", "group", "x"]
    found, truth = (
        np.array([gaps(drawn[x]) for x in drawn.filter(like="pv")]),
        gaps(survey.true_abilities),
    )
    assert (np.abs(found.mean(0) - truth) < 4 * found.std(0)).all()

    untold = irtstan.fit(survey, model="2pno", sampler="grid", seed=1)
    with pytest.warns(irtstan.IrtstanWarning, match="not told of the column group, x.*too small"):
        shrunk = gaps(untold.plausible_values(1)["pv1"])
    assert truth[0] - shrunk[0] > 4 * found[:, 0].std()
    assert irtstan.compare_models({"told": fit, "untold": untold})["model"][0] == "told"


def test_checks_expect_the_population():
    far = irtstan.simulate(items=10, persons=2000, model="2pno", groups={"a": 0, "b": 3}, seed=1)
    fit = irtstan.fit(far, model="2pno", sampler="grid", seed=1, group="group")
    assert fit.converged and not fit.checks.drift["drifts"].any()
    assert not fit.checks.items["misfit"].any()
    scores = fit.checks.scores
    assert (
        np.abs(scores["observed"] - scores["expected"]) < 4 * np.sqrt(scores["expected"] + 1)
    ).all()


def test_weights_undo_a_sample_that_favours_the_able():
    rng = np.random.default_rng(1)
    everyone = irtstan.simulate(
        items=10, persons=12_000, model="2pno", covariates={"x": 0.6}, seed=1
    )
    theta = everyone.true_abilities.to_numpy()
    chance = 0.5 * np.exp(0.3 * (theta - 3) + 0.3 * rng.normal(size=len(theta))).clip(max=2)
    frame = as_frame(everyone).assign(w=1 / chance)[rng.random(len(theta)) < chance]
    options = {"model": "2pno", "sampler": "grid", "seed": 1, "anchors": everyone.true_items}
    weighted = irtstan.fit(frame, covariates="x", weights="w", **options)
    sampled = frame[["x"]].assign(theta=everyone.true_abilities)
    slope = np.polyfit(sampled["x"], sampled["theta"], 1, w=np.sqrt(frame["w"]))[0]
    (group,), (term,) = weighted.groups().itertuples(), weighted.regression().itertuples()
    assert abs(group.mean - np.average(sampled["theta"], weights=frame["w"])) < 3.5 * group.mean_sd
    assert sampled["theta"].mean() - group.mean > 10 * group.mean_sd
    assert term.term == "x" and abs(term.mean - slope) < 3.5 * term.sd


@pytest.mark.parametrize("sampler", ["grid", pytest.param("nuts", marks=pytest.mark.slow)])
def test_with_a_known_bank_only_the_population_is_estimated(survey, sampler):
    part, bank = survey.take(np.arange(1000, 1200)), survey.true_items
    fit = irtstan.fit(part, model="2pno", anchors=bank, sampler=sampler, seed=1)
    likelihoods = np.exp(log_likelihoods(part.to_numpy(), bank["a"].values, bank["b"].values))
    mean, log_sd = (
        x.ravel() for x in np.meshgrid(np.linspace(0.4, 1.8, 50), np.linspace(0, 0.8, 50))
    )
    densities = stats.norm.pdf(THETA[:, None], mean, np.exp(log_sd))
    weights = special.softmax(np.log(likelihoods @ densities).sum(0) - mean**2 / 18 - log_sd**2 / 2)
    found = fit.summary()
    assert fit.converged and list(found["item"]) == ["(group)"] * 2
    assert (
        np.abs(found["mean"] - np.array([mean, np.exp(log_sd)]) @ weights) < 4 * found["mcse"]
    ).all()


@pytest.mark.slow
@pytest.mark.parametrize("anchored", [False, True])
def test_nuts_and_grid_agree(survey, anchored):
    options = TOLD | {"model": "2pno", "seed": 1, "split": "item2"}
    options["anchors"] = survey.true_items.head(4) if anchored else None
    part = survey.take(np.arange(0, 3000, 3))
    nuts = irtstan.fit(part, target_ess=2000, **options)
    grid = irtstan.fit(part, sampler="grid", target_ess=10_000, **options)
    assert nuts.converged and grid.converged
    assert_same_posterior(nuts.summary(), grid.summary())
    lp = [x.draws.stats["lp"] for x in (nuts, grid)]
    assert abs(lp[0].mean() - lp[1].mean()) < 4 * lp[1].std() * np.sqrt(2 / 400)


def test_the_number_of_threads_changes_no_draw():
    many = irtstan.simulate(items=20, persons=21_000, groups=GROUPS, covariates={"x": 0.5}, seed=1)
    options = TOLD | {"sampler": "grid", "seed": 1, "chains": 1, "warmup": 12, "draws": 5}
    one, two = (irtstan.fit(many, threads=x, **options).draws.values for x in (1, 2))
    np.testing.assert_array_equal(one, two)


def test_it_is_saved_whole_with_its_tables(fit, tmp_path):
    fit.save(tmp_path)
    loaded = irtstan.load(tmp_path)
    xr.testing.assert_identical(loaded.idata, fit.idata)
    pd.testing.assert_frame_equal(loaded.plausible_values(), fit.plausible_values())
    for name in ("groups", "regression", "dif", "gaps"):
        table = getattr(loaded, name)()
        pd.testing.assert_frame_equal(table, getattr(fit, name)())
        pd.testing.assert_frame_equal(
            pd.read_csv(tmp_path / f"{name}.csv"), table, check_dtype=False
        )
    irtstan.fit(irtstan.example(), sampler="grid", draws=10).save(tmp_path)
    assert not (tmp_path / "dif.csv").exists()


def test_new_persons_need_what_the_fit_was_told(survey, fit):
    new = as_frame(survey).head(3).astype({"group": object})
    score = partial(fit.score, alike=False)
    with pytest.raises(irtstan.InputError, match="depend on group, which the new responses lack"):
        score(new.drop(columns="group"))
    with pytest.raises(irtstan.InputError, match="holds 'z', and the fit has no such group"):
        score(new.assign(group="z"))
    with pytest.warns(irtstan.IrtstanWarning, match="'x' is empty for 3 persons"):
        typical = score(new.assign(x=np.nan))
    pd.testing.assert_frame_equal(typical, score(new.assign(x=survey.background["x"].mean())))
    # The table of items scores everyone alike, from the whole population.
    assert fit.items()["group_sd"][0] == pytest.approx(survey.true_abilities.std(), rel=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampler": "goncalves", **TOLD}, "goncalves cannot fit groups.*Use nuts or grid"),
        ({"reference": "a"}, "reference names one of the groups"),
        ({"split": "item1"}, "split needs groups"),
        ({"split": "flagged", "covariates": "x"}, "needs groups"),
        ({"split": "item0", **TOLD}, "no item 'item0'"),
        (
            {"split": [f"item{n + 1}" for n in range(10)], **TOLD},
            "No common item links the group b, c to a",
        ),
    ],
)
def test_what_cannot_be_fitted_is_refused(survey, options, message):
    with pytest.raises(irtstan.InputError, match=message):
        irtstan.fit(survey, **options)


def test_the_commands_go_from_a_file_to_plausible_values(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    population = "--groups a=0,b=1:1.2 --covariates x=0.5 --dif item3=1"
    assert run(f"simulate --items 10 --persons 2000 --seed 1 {population} --out in.csv") == 0
    assert (
        run("fit in.csv --group group --covariates x --reference b --sampler grid --seed 1 --out r")
        == 0
    )
    assert "item3" in capsys.readouterr().out.partition("flagged for DIF")[2]
    assert list(pd.read_csv("r/groups.csv")["group"]) == ["b", "a"]
    assert run("score r in.csv --plausible-values 2 --out pv.csv") == 0
    assert list(pd.read_csv("pv.csv").columns[-4:]) == ["pv1", "pv2", "group", "x"]


def weighted_gap(drawn, high, low, weights):
    """In total sds, averaged over the plausible values."""
    theta = drawn.filter(like="pv").to_numpy()
    means = [np.average(theta, 0, weights * x) for x in (high, low, 1)]
    return np.mean((means[0] - means[1]) / np.sqrt(np.average((theta - means[2]) ** 2, 0, weights)))


def test_fims_agrees_with_mirt_and_tam():
    path, options = (
        shared("data/assessments/fims_aus_jpn.csv"),
        {"items": "M1*", "group": "country"},
    )
    fit = irtstan.fit(path, model="2pl", sampler="grid", seed=1, **options)
    mirt = pd.read_csv(shared("reference/fims_aus_jpn.2pl.ml.csv")).replace("JPN", "(group JPN)")
    both = mirt.merge(fit.summary(), on=["item", "parameter"])
    distance = (both["mean"] - both["value"]).abs() / both["sd"]
    assert len(both) == 30 and (distance < 1).mean() >= 0.9 and distance.max() < 2.5
    drawn = fit.plausible_values(20)
    is_japan = (drawn["country"] == "JPN").to_numpy()
    assert weighted_gap(drawn, is_japan, ~is_japan, np.ones(len(drawn))) == pytest.approx(
        0.97, abs=0.03
    )
    flagged = set(fit.dif().query("flagged")["item"])
    assert {"M1PTI22", "M1PTI14", "M1PTI7"} <= flagged < set(fit.responses.items)


def test_timss_agrees_with_tam():
    path = shared("data/assessments/timss11_g4_aut.csv")
    options = {"items": "M0*", "model": "2pl", "sampler": "grid", "seed": 1}
    terms = irtstan.fit(path, covariates="female,books", **options).regression()[:2]
    assert ((terms["mean"] - [-0.252, 0.341]).abs() < terms["sd"]).all()
    drawn = irtstan.fit(path, covariates="books", weights="weight", **options).plausible_values(20)
    books, weights = drawn["books"].to_numpy(), drawn["weight"].to_numpy()
    assert weighted_gap(drawn, books >= 4, books <= 2, weights) == pytest.approx(0.82, abs=0.03)


def test_enem_goes_from_microdata_to_school_types_in_two_commands(tmp_path, monkeypatch):
    files = [shared(f"data/enem/{name}_2021.csv") for name in ("MICRODADOS_ENEM", "ITENS_PROVA")]
    monkeypatch.chdir(tmp_path)
    assert run(f"enem {files[0]} {files[1]} --area MT --keep TP_ESCOLA,TP_SEXO --out mt.csv") == 0
    assert run("fit mt.csv --group TP_ESCOLA --reference 2 --sampler grid --seed 1 --out mt") == 0
    private = pd.read_csv("mt/groups.csv", index_col="group").loc[3]
    official = (
        pd.read_csv(files[0], sep=";").query("NU_NOTA_MT > 0").groupby("TP_ESCOLA")["NU_NOTA_MT"]
    )
    gap = (official.mean()[3] - official.mean()[2]) / official.std()[2]
    assert abs(private["mean"] - gap) < 2 * private["mean_sd"]


def test_inep_s_other_papers_are_not_reported_as_absent_anchors():
    items = shared("data/enem/ITENS_PROVA_2023.csv")
    exam = irtstan.read_enem(
        shared("data/enem/MICRODADOS_ENEM_2023.csv"), area="MT", sample=300, seed=1
    )
    options = {"model": "3pl", "sampler": "grid", "seed": 1, "draws": 20}
    fit = irtstan.fit(exam, anchors=items, convention="inep", **options)
    assert fit.model.items.is_anchor.all() and "not in the data" not in " ".join(fit.warnings)
