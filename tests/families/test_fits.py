"""Fits of Rasch, graded and partial-credit items, and all that follows from them."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import irtstan
from irtstan.reporting.report import render_report
from tests.helpers import assert_same_posterior, run, shared

MIRT = Path(__file__).parents[1] / "reference" / "mirt"
GRID = {"sampler": "grid", "seed": 1}
CATEGORIES = [2, 5, 3, 2, 4, 2, 3, 2]
# Each kind of model compiles its own sweep, so the quick tier has those that share one.
USUAL = ["graded", "graded-no", "gpcm", "3pno,gpcm"]
MODELS = [*USUAL, *(pytest.param(x, marks=pytest.mark.slow) for x in ("rasch", "pcm", "2pl,pcm"))]


@cache
def exam_of(model, persons=1500):
    categories = 2 if model == "rasch" else CATEGORIES
    return irtstan.simulate(
        items=8, persons=persons, model=model, categories=categories, missing=0.1, seed=1
    )


@cache
def fit_of(model):
    return irtstan.fit(exam_of(model), model=model, **GRID)


def distances(fit, reference):
    both = reference.merge(fit.summary(), on=["item", "parameter"])
    assert len(both) == len(reference)
    return (both["mean"] - both["value"]).abs() / both["sd"]


@pytest.mark.parametrize("model", MODELS)
def test_the_truth_is_recovered_and_the_checks_are_quiet(model):
    fit, truth = fit_of(model), exam_of(model).true_items.drop(columns="model")
    truth = (
        truth.reset_index()
        .melt("item", var_name="parameter")
        .merge(fit.summary()[["item", "parameter"]])
    )
    assert fit.converged and len(truth) == fit.model.items.free.sum()
    assert distances(fit, truth).max() < 4
    checks = fit.checks
    assert not checks.items[["misfit", "flat"]].any(axis=None) and not checks.person_warnings
    assert (checks.items["infit"] - 1).abs().max() < 4 * np.sqrt(2 / 1350)
    assert not checks.pairs["dependent"].any()
    assert (
        np.abs(checks.scores.eval("observed - expected"))
        < 4.5 * np.sqrt(checks.scores["expected"] + 1)
    ).all()
    covered = exam_of(model).true_abilities.to_numpy()
    covered = (fit.abilities()["q05"] < covered) & (covered < fit.abilities()["q95"])
    assert abs(covered.mean() - 0.9) < 4 * np.sqrt(0.09 / 1500)


@pytest.mark.slow
@pytest.mark.parametrize("model", [*USUAL, "rasch", "pcm", "2pl,pcm"])
def test_nuts_and_grid_agree(model):
    exam, options = exam_of(model, 400), {"model": model, "seed": 1}
    nuts = irtstan.fit(exam, sampler="nuts", target_ess=1000, **options)
    grid = irtstan.fit(exam, sampler="grid", draws=8000, **options)
    assert nuts.converged and grid.converged
    assert_same_posterior(nuts.summary(), grid.summary())


@pytest.mark.parametrize("sampler", ["grid", pytest.param("nuts", marks=pytest.mark.slow)])
@pytest.mark.parametrize("model", ["graded", "gpcm"])
def test_a_category_that_nobody_used_keeps_its_threshold(model, sampler):
    frame = exam_of(model, 400).to_frame()
    frame = frame.assign(item2=frame["item2"].replace(2, 1), item5=frame["item5"].replace(0, 1))
    fit = irtstan.fit(frame, model=model, sampler=sampler, seed=1)
    assert fit.converged and "Nobody scored 2 on item2, 0 on item5" in fit.warnings[0]
    chances = fit.category_curves()["p"][:, :, 18]  # at the mean ability
    assert chances[1, 2] < 0.01 < chances[1, 3] and chances[4, 0] < 0.01


def test_tables_name_each_item_s_own_parameters():
    fit = fit_of("3pno,gpcm")
    parameters = fit.summary().groupby("item")["parameter"].agg(" ".join)
    assert list(parameters[["item1", "item2", "item3"]]) == ["a b c", "a b1 b2 b3 b4", "a b1 b2"]
    items = fit.items()
    assert list(items["model"][:2]) == ["3pno", "gpcm"] and items["c"].isna().tolist()[:2] == [
        False,
        True,
    ]
    assert items["proportion_correct"][1] == pytest.approx(
        np.nanmean(fit.responses.to_numpy()[:, 1]) / 4
    )
    assert fit.idata.posterior["b4"].isnull().all(["chain", "draw"]).sum() == 7


@pytest.mark.parametrize("kind", ["graded", "gpcm"])
@pytest.mark.parametrize("method", ["eap", "wle"])
def test_scores_from_mirt_s_table_are_mirt_s(kind, method):
    found = irtstan.score(
        MIRT / f"{kind}-items.csv", MIRT / "answers.csv", convention="mirt", method=method
    )
    np.testing.assert_allclose(
        found["mean"], pd.read_csv(MIRT / f"{kind}-scores.csv")[method], atol=1e-4
    )


@pytest.mark.parametrize("model", MODELS)
def test_both_tables_of_a_fit_score_as_it_does(model):
    fit, new = fit_of(model), exam_of(model).to_frame().iloc[:50, ::-1]
    own = irtstan.score(fit.items(), new, method="wle")
    pd.testing.assert_frame_equal(own, fit.score(new, method="wle"))
    table, exported = fit.items(), fit.to_mirt()
    np.testing.assert_allclose(irtstan.score(table, new)["mean"], fit.score(new)["mean"], atol=0.05)
    # A normal ogive goes out as the logistic one that is 1.702 times as steep.
    logistic = table["model"].replace({"graded-no": "graded", "3pno": "3pl"})
    scaled = table.filter(regex=r"^(a|b\d?)$").mul(
        np.where(logistic == table["model"], 1, 1.702), axis=0
    )
    expected = irtstan.score(table.assign(model=logistic, **scaled), new)
    pd.testing.assert_frame_equal(
        irtstan.score(exported, new, convention="mirt"), expected, atol=1e-5
    )


def test_warm_s_estimate_of_one_rasch_item_is_known():
    table = pd.DataFrame({"item": ["q"], "model": "rasch", "b": 0.5})
    found = irtstan.score(table, pd.DataFrame({"q": [1, 0, None]}), method="wle", scale=(50, 10))
    np.testing.assert_allclose(found["mean"], 55 + 10 * np.log([3, 1 / 3, np.nan]), atol=1e-4)
    assert found["sd"][0] == pytest.approx(10 / np.sqrt(3 / 16), rel=1e-4)
    with pytest.raises(irtstan.InputError, match="method must be 'eap' or 'wle'"):
        irtstan.score(table, pd.DataFrame({"q": [1]}), method="ml")


@pytest.fixture(scope="module")
def likert():
    typed = (
        irtstan.simulate(items=5, persons=600, model="graded", categories=5, seed=1).to_frame() + 1
    )
    typed["item1"] = 6 - typed["item1"]
    return typed, irtstan.fit(typed, model="graded", reverse="item1", **GRID)


def test_new_answers_are_read_as_the_fit_s_were(likert, tmp_path):
    typed, fit = likert
    fit.save(tmp_path)
    loaded, middling = irtstan.load(tmp_path), typed.isin([2, 3, 4]).all(axis=1).to_numpy()
    xr.testing.assert_identical(loaded.idata, fit.idata)
    expected = fit.abilities()["mean"][middling]
    for new in (typed[middling], irtstan.read_responses(typed[middling], categories="0-4")):
        np.testing.assert_allclose(loaded.score(new)["mean"], expected, atol=0.01)
        np.testing.assert_allclose(
            irtstan.score(tmp_path / "items.csv", new)["mean"], expected, atol=0.05
        )
    with pytest.raises(irtstan.InputError, match=r"item2 holds 6, but runs from 1 to 5.*missing=6"):
        fit.score(typed.head(1).assign(item2=6))
    bare = fit.to_mirt().drop(columns="lowest")
    with pytest.raises(
        irtstan.InputError, match=r"whether the categories start at 0 or at 1.*'1-5'"
    ):
        irtstan.score(bare, typed[middling], convention="mirt")
    told = irtstan.score(bare, typed[middling], convention="mirt", categories="1-5")
    np.testing.assert_allclose(told["mean"], expected, atol=0.05)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"d2": [9.0, 9.0, None, 0.9, None]}, "thresholds of Item_1, .* are out of order"),
        ({"d2": np.nan}, "empty parameter for Item_1"),
        ({"d0": [0, None, None, None, None]}, "both graded and partial-credit"),
        ({"ak0": 0, "ak1": 2.0}, "nominal"),
    ],
)
def test_a_table_that_is_unsound_is_refused(change, message):
    table = pd.read_csv(MIRT / "graded-items.csv", index_col=0).assign(**change)
    with pytest.raises(irtstan.InputError, match=message):
        irtstan.score(table, MIRT / "answers.csv", convention="mirt")


def test_information_plausible_values_and_loo():
    fit, truth = fit_of("gpcm"), exam_of("gpcm").true_abilities.to_numpy()
    # A partial-credit item's information is a^2 times the variance of its score.
    chances, points = (
        fit.model.family.probabilities(fit.pooled.item_values, fit.ability_range),
        np.arange(5),
    )
    variances = points**2 @ chances - (points @ chances) ** 2
    totals = np.einsum("di,i,dit->dt", fit.pooled["a"] ** 2, fit.items()["n"] / 1500, variances)
    error = np.abs(fit.information()["information"] - np.median(totals, axis=0))
    assert (error < 4 * 1.25 * totals.std(0) / np.sqrt(200)).all()  # it takes a median of 200 draws
    drawn = fit.plausible_values(1)["pv1"]
    assert abs(drawn.std() - 1) < 4 * np.sqrt(0.5 / 1500)
    assert np.corrcoef(drawn, truth)[0, 1] == pytest.approx(
        fit.checks.reliability.iloc[0], abs=4 * 0.4 / 1500**0.5
    )
    exam = exam_of("graded", 20_000)
    fits = {x: irtstan.fit(exam, model=x, draws=100, **GRID) for x in ("gpcm", "graded")}
    ranking = irtstan.compare_models(fits)
    assert (
        ranking["model"][0] == "graded"
        and ranking["difference"][1] < -2 * ranking["difference_se"][1]
    )


@pytest.mark.slow
def test_infit_shows_items_that_rasch_s_one_slope_does_not_suit():
    exam = irtstan.simulate(items=15, persons=2000, model="rasch", seed=1)
    noise = np.random.default_rng(1).random(2000)
    frame = exam.to_frame().assign(item1=noise < 0.5, item2=exam.true_abilities > noise - 0.5)
    items = irtstan.fit(frame, model="rasch", **GRID).checks.items
    assert items["infit"][0] > 1.1 and items["infit"][1] < 0.9 and items["misfit"][:2].all()
    assert (items["infit"][2:] - 1).abs().max() < 0.1


@pytest.mark.slow
@pytest.mark.parametrize("model", ["graded", "pcm"])
def test_groups_dif_anchors_and_links(model):
    design = {"groups": {"a": 0, "b": 0.7}, "dif": {"item2": 0.6}, "categories": [2, 4, 3] * 4}
    exam = irtstan.simulate(items=12, persons=4000, model=model, seed=1, **design)
    frame, options = exam.to_frame(), GRID | {"model": model}
    split = irtstan.fit(exam, group="group", split="flagged", **options)
    assert split.warnings == ["Split by group: item2."]
    old = irtstan.fit(frame.iloc[:2000, :9], **options)
    for fit in (
        split,
        irtstan.fit(frame.iloc[2000:, 3:], anchors=old, **GRID),
        irtstan.fit(frame.iloc[2000:], anchors=exam.true_items.tail(5), **options),
    ):
        group = fit.groups().iloc[-1]
        assert fit.converged and abs(group["mean"] - 0.7) < 3.5 * group["mean_sd"] < 0.2
    other = "gpcm" if model == "graded" else "graded"
    with pytest.raises(irtstan.InputError, match=f"items, and not {other}"):
        irtstan.fit(frame, anchors=exam.true_items.tail(5), model=other)


@pytest.mark.parametrize("sampler", ["goncalves", "nuts-joint"])
@pytest.mark.parametrize("model", ["rasch", "graded", "3pno,gpcm"])
def test_the_baselines_refuse_them_by_name(sampler, model):
    with pytest.raises(irtstan.InputError, match=f"{sampler} cannot fit {model}. Use nuts or grid"):
        irtstan.fit(exam_of(model), model=model, sampler=sampler)


@pytest.mark.parametrize("model", ["gpcm,3pno", "graded,gpcm", "2pl,3pl", "3pno,gpcm,pcm", "3pno,"])
def test_a_pair_is_one_model_of_each_kind(model):
    with pytest.raises(irtstan.InputError, match=r"Unknown model.*as in 3pno,gpcm"):
        irtstan.fit(irtstan.example(), model=model)


def test_the_report_and_plots_show_every_category(likert):
    fit = likert[1]
    assert render_report(fit).decode().count('class="category"') == 25
    ax = irtstan.plot_categories(fit, "item1")
    assert [x.get_text() for x in ax.get_legend().get_texts()] == list("54321")
    assert ax.lines[0].get_ydata()[0] > 0.5 and ax.lines[4].get_ydata()[-1] > 0.5
    curve, observed = irtstan.plot_item(fit, "item2").lines
    expected = np.interp(observed.get_xdata(), *curve.get_data())
    assert np.abs(observed.get_ydata() - expected).max() < 4 * 0.3 / np.sqrt(60)


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for command in (
        "simulate --items 8 --persons 500 --model 2pl,graded --categories 3 --seed 1 --out in.csv",
        "fit in.csv --model 2pl,graded --reverse item8 --sampler grid --seed 1 --out r",
        "score r in.csv --method wle --out wle.csv",
        "export r --out mirt.csv",
        "score mirt.csv in.csv --convention mirt --method wle --out again.csv",
        "check r --out checks",
    ):
        assert run(command) == 0, command
    pd.testing.assert_frame_equal(pd.read_csv("wle.csv"), pd.read_csv("again.csv"))
    assert {"infit", "outfit"} <= set(pd.read_csv("checks/items.csv")) & set(
        pd.read_csv("checks/persons.csv")
    )


def assert_agrees(fit, reference):
    distance = distances(fit, reference)
    assert fit.converged and (distance < 1).mean() >= 0.9 and distance.max() < 2.5


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["grid", "nuts"])
def test_lsat7_agrees_with_tam(sampler):
    names = {"item": [*irtstan.example().items, "(group)"], "parameter": [*"bbbbb", "sd"]}
    tam = pd.DataFrame(names | {"value": [-1.868, -0.791, -1.461, -0.521, -1.993, 1.011]})
    assert_agrees(
        irtstan.fit(irtstan.example("lsat7"), model="rasch", sampler=sampler, seed=1), tam
    )


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["grid", "nuts"])
def test_timss_partial_credit_agrees_with_mirt(sampler):
    path = shared("data/assessments/timss_aus_twn_partial_credit.csv")
    fit = irtstan.fit(path, items="M0*", group="country", model="gpcm", sampler=sampler, seed=1)
    assert_agrees(
        fit,
        pd.read_csv(shared("reference/timss_aus_twn.gpcm.ml.csv")).replace("TWN", "(group TWN)"),
    )


def test_the_likert_scales_agree_with_mirt_and_a1_is_named():
    path, options = shared("data/assessments/bfi_a_n.csv"), GRID | {"model": "graded"}
    assert_agrees(
        irtstan.fit(path, items="N?", **options),
        pd.read_csv(shared("reference/bfi_n.graded.ml.csv")),
    )
    assert irtstan.fit(path, items="A?", **options).warnings[0].startswith("A1 looks reversed")
    turned = irtstan.fit(path, items="A?", reverse="A1", **options)
    assert turned.converged and turned.warnings == [] and turned.items()["a"][0] > 0.5
