"""Linking to a saved fit. benchmarks/groups.py has the coverage over many data sets."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special

import irtstan
from tests.helpers import assert_same_posterior, run

OPTIONS = {"sampler": "grid", "seed": 1}
SLOPES, DIFFICULTIES = np.linspace(0.8, 1.6, 30), np.sin(np.arange(30)) * 1.2


def sitting(items, persons, mean=0.0, harder=None):
    rng = np.random.default_rng([persons, *items])
    shifts = [(harder or {}).get(item, 0) for item in items]
    eta = SLOPES[items] * (rng.normal(mean, 1, (persons, 1)) - DIFFICULTIES[items] - shifts)
    answers = (rng.random(eta.shape) < special.ndtr(eta)).astype(int)
    return pd.DataFrame(answers, columns=[f"i{item}" for item in items])


OLD, NEW = list(range(15)), list(range(24, 4, -1))  # ten in common, in another order


@pytest.fixture(scope="module")
def old():
    return irtstan.fit(sitting(OLD, 500), model="2pno", **OPTIONS)


@pytest.fixture(scope="module")
def linked(old):
    return irtstan.fit(sitting(NEW, 2000, 0.5), anchors=old, **OPTIONS)


def test_a_link_is_the_two_group_fit(linked):
    both = pd.concat(
        [sitting(NEW, 2000, 0.5).assign(g="new"), sitting(OLD, 500).assign(g="earlier")]
    )
    direct = irtstan.fit(
        both.reset_index(drop=True), model="2pno", group="g", sampler="grid", seed=2
    )
    assert_same_posterior(linked.summary(), direct.summary().replace("(group new)", "(group)"))
    assert linked.groups()[["group", "n"]].values.tolist() == [["earlier", 500], ["new", 2000]]
    assert linked.warnings == []


def test_it_carries_the_anchors_error(old, linked):
    fixed = irtstan.fit(sitting(NEW, 2000, 0.5), model="2pno", anchors=old.items(), **OPTIONS)
    group = linked.groups().iloc[1]
    assert abs(group["mean"] - 0.5) < 3 * group["mean_sd"]
    assert group["mean_sd"] > np.sqrt(1 / 500 + 1 / 2000) > 1.5 * fixed.groups()["mean_sd"].item()


def test_its_results_are_of_the_new_persons(linked):
    new = sitting(NEW, 2000, 0.5)
    abilities = linked.abilities()
    assert (
        linked.responses.shape == new.shape
        and len(linked.loo().pointwise) == len(abilities) == 2000
    )
    conditional_mean = linked.abilities(alike=False)["mean"].mean()
    assert conditional_mean == pytest.approx(linked.groups()["mean"][1], abs=0.02)
    np.testing.assert_allclose(linked.score(new[:5])["mean"], abilities["mean"][:5], atol=0.02)
    assert linked.checks.attention.empty and not linked.checks.person_warnings
    assert list(linked.items()["n"][[0, 10, 20]]) == [2000, 2500, 500]


def test_an_anchor_that_drifted_is_named_and_can_be_freed(old):
    new = sitting(NEW, 2000, 0.5, harder={7: -0.7})
    with pytest.warns(
        irtstan.IrtstanWarning, match=r"have drifted: i7 \(easier now\)\. They move.* by \+"
    ):
        drifted = irtstan.fit(new, anchors=old, **OPTIONS)
    freed = irtstan.fit(new, anchors=old, split="flagged", **OPTIONS)
    assert "drifted" in drifted.warnings[0] and freed.warnings == ["Split by group: i7."]
    assert {"i7[earlier]", "i7[new]"} <= set(freed.items()["item"])
    assert freed.groups()["mean"][1] < drifted.groups()["mean"][1] - 0.02


def test_links_chain_through_saved_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first = sitting(OLD, 600).assign(sex=["f", "m"] * 300, age=np.arange(600) % 7)
    first.to_csv("1.csv", index=False)
    sitting(NEW, 700, 0.5).to_csv("2.csv", index=False)
    sitting(list(range(17, 30)), 800, 1.0).assign(sex=["f", "m"] * 400).to_csv("3.csv", index=False)
    common = "--sampler grid --seed 1"
    assert (
        run(f"fit 1.csv --model 2pno --group sex --covariates age --split i0 {common} --out 1") == 0
    )
    assert run(f"fit 2.csv --anchors 1 {common} --out 2") == 0
    assert run(f"fit 3.csv --anchors 2 --group sex {common} --out 3") == 0
    last = irtstan.load("3")
    groups = last.groups().set_index("group")
    assert list(groups.index) == ["earlier: f", "earlier: m", "earlier 2", "f", "m"]
    assert (np.abs(groups["mean"] - [0, 0, 0.5, 1, 1]) <= 3.5 * groups["mean_sd"]).all()
    assert list(last.regression()["term"]) == ["earlier: age"]
    assert "i0[earlier: m]" in set(last.items()["item"])
    assert run(f"fit 2.csv --anchors 1 {common} --out 1") == 2  # that would replace its own anchors


def test_a_linked_fit_is_saved_whole(linked, tmp_path):
    linked.save(tmp_path)
    loaded = irtstan.load(tmp_path)
    xr.testing.assert_identical(loaded.idata, linked.idata)
    for table in ("items", "abilities", "groups", "dif"):
        pd.testing.assert_frame_equal(getattr(loaded, table)(), getattr(linked, table)())


def test_the_earlier_fit_s_fixed_values_and_scale_are_kept():
    bank = pd.DataFrame({"item": ["i0", "i1", "i2"], "model": "3pno", "c": 0.0})
    bank = bank.assign(
        a=SLOPES[:3], b=SLOPES[:3] * (DIFFICULTIES[:3] + 2)
    )  # a scale that is 2 higher
    short = OPTIONS | {"draws": 300}
    old = irtstan.fit(sitting(OLD, 1000), anchors=bank, fixed_guess=0, **short)
    linked = irtstan.fit(sitting(NEW, 1000, 0.5), anchors=old, max_guess=0.1, **short)
    groups, items = linked.groups(), linked.items().set_index("item")
    assert (np.abs(groups["mean"] - [2, 2.5]) < 3.5 * groups["mean_sd"]).all()
    assert items["a"]["i0"] == SLOPES[0] and items["c"]["i7"] == 0 < items["c"]["i20"] < 0.1


@pytest.mark.slow
def test_nuts_links_too(old):
    new = sitting(NEW, 300, 0.5)
    nuts, grid = (irtstan.fit(new, anchors=old, sampler=x, seed=1) for x in ("nuts", "grid"))
    assert_same_posterior(nuts.summary(), grid.summary())


@pytest.mark.parametrize(
    ("items", "options", "message"),
    [
        (NEW, {"model": "3pl"}, "linked fit is a 2pno"),
        (NEW, {"convention": "mirt"}, "takes no convention"),
        ([20, 21], {}, "None of the linked fit's items"),
        ([14, 15], {"split": "i14"}, "No common item links the group new to earlier"),
    ],
)
def test_a_link_that_cannot_be_made_is_refused(old, items, options, message):
    with pytest.raises(irtstan.InputError, match=message):
        irtstan.fit(sitting(items, 50), anchors=old, **options)
