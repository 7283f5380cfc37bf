"""Reading items with more than two categories."""

import numpy as np
import pandas as pd
import pytest

import irtstan
from irtstan.data.audit import audit
from tests.helpers import run

RATINGS = irtstan.simulate(items=5, persons=300, model="graded", categories=5, seed=1).to_frame()
QUICK = {"sampler": "grid", "draws": 4, "seed": 1}


def changed(frame, item, value, rows=slice(1, 1)):
    frame = frame.astype(float)
    frame.loc[rows, item] = value
    return frame


@pytest.mark.parametrize("lowest", [0, 1])
def test_categories_start_at_0_or_1_in_any_layout(lowest, tmp_path):
    typed = changed(RATINGS + lowest, "item2", np.nan)
    typed.to_csv(tmp_path / "wide.csv")
    long = typed.reset_index().melt("person")
    for responses in (
        irtstan.read_responses(typed),
        irtstan.read_responses(tmp_path / "wide.csv"),
        irtstan.read_responses(long, long="person,variable,value"),
    ):
        assert list(responses.coding.categories) == [5] * 5
        np.testing.assert_array_equal(responses.matrix(), (typed - lowest).fillna(-1))
        np.testing.assert_array_equal(responses.to_numpy(), typed)


def test_items_differ_in_their_categories_unless_a_range_is_given():
    frame = RATINGS.clip(upper=[1, 2, 3, 4, 1])
    assert list(irtstan.read_responses(frame).coding.categories) == [2, 3, 4, 5, 2]
    assert list(irtstan.read_responses(frame, categories="0-5").coding.categories) == [6] * 5
    with pytest.raises(irtstan.InputError, match=r"holds '0' at row.*from 1 to 5"):
        irtstan.read_responses(frame, categories="1-5")


def test_a_reversed_item_is_turned_once_and_written_as_typed(tmp_path):
    responses = irtstan.read_responses(RATINGS + 1, reverse="item1, item3")
    np.testing.assert_array_equal(responses.matrix(), np.abs(RATINGS - [4, 0, 4, 0, 0]))
    again = irtstan.read_responses(responses, reverse=["item1"])
    np.testing.assert_array_equal(again.matrix(), responses.matrix())
    irtstan.write_responses(responses, tmp_path / "out.csv")
    np.testing.assert_array_equal(pd.read_csv(tmp_path / "out.csv", index_col=0), RATINGS + 1)
    with pytest.raises(irtstan.InputError, match="no item 'item9'"):
        irtstan.read_responses(RATINGS, reverse="item9")


def test_an_omitted_answer_can_count_as_the_lowest():
    responses = irtstan.read_responses(changed(RATINGS + 1, "item2", np.nan), omitted="wrong")
    assert responses.to_numpy()[0, 1] == 1


def test_the_audit_names_an_item_that_looks_reversed_and_a_category_that_nobody_used():
    frame = RATINGS.assign(item2=4 - RATINGS["item2"], item4=RATINGS["item4"].replace(2, 1)) + 1
    found = " ".join(audit(irtstan.read_responses(frame), "graded", 2))
    assert "item2 looks reversed" in found and "say reverse='item2'" in found
    assert "Nobody scored 3 on item4. The category is kept" in found
    assert "reversed" not in " ".join(
        audit(irtstan.read_responses(frame, reverse="item2"), "graded", 2)
    )
    mistaken = irtstan.read_responses(frame, reverse="item1,item2")
    assert "say reverse='item2'" in " ".join(audit(mistaken, "graded", 2))


@pytest.mark.parametrize("model", ["graded", "3pno,gpcm"])
@pytest.mark.parametrize("code", [9, 99, -9, 8])
def test_a_stray_code_is_refused_with_the_remedy(model, code):
    frame = changed(RATINGS + 1, "item3", code, slice(5, 40))
    with pytest.raises(irtstan.InputError, match=rf"item3.*missing='?{code}"):
        irtstan.fit(frame, model=model, **QUICK)
    with pytest.raises(irtstan.InputError, match=rf"item3.*missing='?{code}"):
        irtstan.read_responses(frame)
    assert irtstan.fit(frame, model=model, missing=code, **QUICK).items()["n"][2] == 264


def test_a_9_is_a_category_on_a_scale_that_reaches_it():
    frame = irtstan.simulate(
        items=3, persons=300, model="gpcm", categories=[11, 11, 2], seed=1
    ).to_frame()
    assert list(irtstan.read_responses(frame).coding.categories) == [11, 11, 2]
    with pytest.raises(irtstan.InputError, match=r"'item3'.* holds 9"):
        irtstan.read_responses(changed(frame, "item3", 9))


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (changed(RATINGS, "item1", 2.5), "'2.5' at row 1, but a response must be a whole number"),
        (RATINGS.assign(total=RATINGS.sum(axis=1)), "'total'.*ignore='total'"),
    ],
)
def test_what_is_no_category_is_refused(frame, message):
    with pytest.raises(irtstan.InputError, match=message):
        irtstan.fit(frame, model="gpcm", **QUICK)


@pytest.mark.parametrize("model", ["3pno", "rasch"])
@pytest.mark.parametrize("frame", [RATINGS + 1, RATINGS.clip(upper=[1, 1, 1, 1, 2])])
def test_a_right_or_wrong_model_names_those_that_fit(frame, model, tmp_path, capsys):
    frame.to_csv(tmp_path / "in.csv")
    assert run(f"fit {tmp_path}/in.csv --model {model} --out {tmp_path}/out") == 2
    said = capsys.readouterr().err
    assert "--model gpcm or --model graded" in said and "--missing" not in said
    with pytest.raises(irtstan.InputError, match=r"item5 has more than two categories.*gpcm"):
        irtstan.fit(irtstan.read_responses(frame), model=model)


def test_a_lone_2_among_right_and_wrong_answers_is_still_a_fault():
    with pytest.raises(irtstan.InputError, match="holds '2' at row 1, but a response must be 0, 1"):
        irtstan.read_responses(changed(RATINGS.clip(upper=1), "item1", 2))
