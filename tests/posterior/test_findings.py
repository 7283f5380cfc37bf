import numpy as np
import pandas as pd
import pytest
from scipy import special

import irtstan
from tests.helpers import shared

GRID = {"sampler": "grid", "seed": 1}


def findings(responses, **options):
    table = irtstan.fit(responses, **GRID | options).findings()
    assert (table[["seen", "action"]] != "").all(axis=None)
    assert (table.query("kind != 'warning'")["size"] != "").all()
    return table.set_index("kind")


def test_clean_data_has_no_finding_of_misfit(exam_fit):
    assert not exam_fit.findings()["misfit"].any()


def test_a_wrong_key_heads_the_list_and_explains_the_item_s_other_flags(exam):
    wrong = np.random.default_rng(1).choice(list("BCD"), exam.shape)
    chosen, key = np.where(exam.to_numpy() == 1, "A", wrong), ["A"] * 20
    key[at := int(np.abs(exam.proportion_correct - 0.5).argmin())] = "C"
    chosen[:3] = ""
    table = findings(chosen, key=key)
    assert table.index[0] == "wrong key" and "Option A is proposed" in table["size"].iloc[0]
    assert [exam.items[at] in x.split(", ") for x in table["items"]].count(True) == 1
    assert table["size"]["blank"].startswith("3 of 1,000 persons")
    assert "warning" not in table.index  # nor is the audit's warning said again


def test_constant_items_are_said_once_and_pair_with_nothing(exam):
    y = np.column_stack([exam.to_numpy(), np.zeros((1000, 6)), np.ones(1000)])
    fit = irtstan.fit(y, **GRID)
    naming = fit.findings()[fit.findings()["items"].str.contains("item2[1-7]")]
    assert list(naming["seen"]) == ["7 items got the same answer from everyone."]
    assert not fit.checks.pairs["dependent"].any()


@pytest.mark.parametrize(("value", "words"), [(0, "score zero"), (1, "pile up")])
def test_a_heap_of_scores_is_a_finding(value, words):
    rng = np.random.default_rng(1)
    chances = special.ndtr(0.8 * rng.normal(size=(2000, 1)) - np.linspace(-1, 2, 30))
    y = rng.random(chances.shape) < 0.2 + 0.8 * chances
    y[:60] = value
    heap = findings(y).loc["heap"]
    assert words in heap["seen"] and f"score {30 * value} (" in heap["size"]


def test_a_misfit_that_is_clear_but_small_is_no_finding():
    rng = np.random.default_rng(1)
    theta = rng.normal(size=(40_000, 1))
    chances = special.ndtr(theta - np.linspace(-1, 1, 12))
    chances[:, 5:7] += [0.07, 0.25] * np.sin(2.5 * theta) * np.exp(-(theta**2) / 4)
    fit = irtstan.fit(rng.random(chances.shape) < chances, **GRID)
    assert (fit.checks.items["p_value"][5:7] < 1e-4).all()
    assert fit.findings().set_index("kind")["items"]["misfit"] == "item7"


def test_a_flat_item_has_no_difficulty():
    exam = irtstan.simulate(items=10, persons=2000, model="2pno", seed=1)
    frame = exam.to_frame().assign(item1=np.random.default_rng(1).random(2000) < 0.15)
    fit = irtstan.fit(frame, model="2pno", priors="dissertation", **GRID)
    assert list(fit.items()["difficulty"].isna()) == [True] + [False] * 9
    assert fit.findings()["items"][0] == "item1"


def test_a_failure_to_converge_comes_first_and_a_reader_s_warning_is_kept(exam):
    frame = exam.to_frame().set_axis([1, 1, *range(3, 1001)]).rename_axis("id").reset_index()
    table = findings(frame, draws=20)
    assert table.index[0] == "not converged" and "same person" in table["seen"]["warning"]


def test_dif_and_drift_are_findings():
    exam = irtstan.simulate(
        items=12, persons=3000, groups={"a": 0, "b": 0.5}, dif={"item3": 1}, seed=1
    )
    dif = findings(exam, group="group").loc["DIF"]
    assert dif["items"] == "item3" and "harder for b, class C" in dif["size"]
    frame = exam.to_frame()
    table = findings(frame[1500:], anchors=irtstan.fit(frame[:1500], **GRID))
    assert table["items"]["drifted"] == "item3" and "warning" not in table.index


def test_sat12_s_wrong_key_heads_the_findings():
    key = shared("data/sat12_key.csv")
    first = findings(shared("data/sat12_raw_options.csv"), key=key, missing=8).iloc[0]
    assert first["items"] == "item32" and first["size"].startswith("Option 3 is proposed")


@pytest.mark.slow
def test_swe_bench_s_findings_are_short():
    table = findings(shared("data/swebench_verified.csv"))
    assert len(table) <= 8 and "dependent" not in table.index
    assert pd.concat([table[x].str.len() for x in ("seen", "size", "action")]).sum() < 24 * 80
