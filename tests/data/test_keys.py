import numpy as np
import pandas as pd
import pytest

import irtstan
from irtstan.data.audit import audit
from tests.helpers import shared

CHOSEN = pd.DataFrame({"q1": ["A", "b", "a "], "q2": ["C", "", "D"], "q3": ["*", "B", "B"]})
KEY = {"q1": "A", "q2": "D", "q3": "B"}


@pytest.mark.parametrize(
    "key",
    [
        KEY,
        ["a", "d", "b"],
        pd.Series(KEY),
        "item,key\nq3,B\nq1,A\nq2,D\n",
        "questão;gabarito\nq1;A\nq2;D\nq3;B\n",
        "q1,A\nq2,D\nq3,B\n",
        "q2,q1,q3\nD,A,B\n",
        "ITEM,KEY\nQ1,A\nQ2,D\nQ3,B\n",
        "A,D,B\n",
        "key\nA\nD\nB\n",
    ],
)
def test_every_form_of_key(key, tmp_path):
    if isinstance(key, str):
        (tmp_path / "key.csv").write_text(key)
        key = tmp_path / "key.csv"
    responses = irtstan.read_responses(CHOSEN, key=key, missing="*")
    np.testing.assert_array_equal(responses.to_numpy(), [[1, 0, np.nan], [0, 0, 1], [1, 1, 1]])


def test_omitted_answers_can_count_as_wrong_in_wide_and_long_tables():
    long = CHOSEN.reset_index().melt("index")
    for responses in (
        irtstan.read_responses(CHOSEN, key=KEY, omitted="wrong"),
        irtstan.read_responses(long, key=KEY, omitted="wrong", long=["index", "variable", "value"]),
    ):
        np.testing.assert_array_equal(responses.to_numpy(), [[1, 0, 0], [0, 0, 1], [1, 1, 1]])


def test_an_undeclared_omit_code_is_noted():
    assert "* is no item's key" in irtstan.read_responses(CHOSEN, key=KEY).notes[0]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ({"q1": "A", "q2": "D"}, "no entry for q3"),
        (["A", "D"], "2 entries for 3"),
        ({}, "empty"),
        ([1, 4, 2], "same options"),
    ],
)
def test_a_key_that_does_not_fit(key, message):
    with pytest.raises(irtstan.InputError, match=message):
        irtstan.read_responses(CHOSEN, key=key)


def test_the_audit_proposes_the_better_key(exam):
    wrong = np.random.default_rng(1).choice(list("BCD"), exam.shape)
    chosen, key = np.where(exam.to_numpy() == 1, "A", wrong), ["A"] * 20
    assert audit(irtstan.read_responses(chosen, key=key), "3pno", 3) == []
    key[int(np.abs(exam.proportion_correct - 0.5).argmin())] = "C"
    (warning,) = audit(irtstan.read_responses(chosen, key=key), "3pno", 3)
    assert f"item{key.index('C') + 1} looks mis-keyed" in warning and "choose A" in warning


def test_sat12():
    fit = irtstan.fit(
        shared("data/sat12_raw_options.csv"),
        key=shared("data/sat12_key.csv"),
        missing=8,
        sampler="grid",
        seed=1,
    )
    assert fit.warnings == [
        "item32 looks mis-keyed: stronger persons choose 3, which would be a better key than 5."
    ]
    assert "item12" in set(fit.checks.items.query("leans_on_prior")["item"])


def marks(chosen, key, **options):
    """One item's marks beside an ordinary item's, which must be the same in a long table."""
    wide = pd.DataFrame({"q1": chosen, "q2": "A"})
    options |= {"key": {"q1": key, "q2": "A"}, "omitted": "missing"}
    found = irtstan.read_responses(wide, **options)
    long = irtstan.read_responses(
        wide.reset_index().melt("index"), long="index,variable,value", **options
    )
    assert found.same_answers(long)
    return "".join("." if x < 0 else str(x) for x in found.matrix()[:, 0])


@pytest.mark.parametrize(
    ("chosen", "key", "expected"),
    [
        (["Aa", "AA", "aa"], "Aa", "100"),
        (["AA"], "Aa", "0"),
        (["1,000", "1", "10"], "1,000", "100"),
        (["1", "0"], "1,000", "00"),
        (["1.000", "1", "1.0"], "1", "011"),
        (["x²", "x2"], "x²", "10"),
        (["Right", "Left", "Yes", "1"], "Right", "1000"),
        (["TRUE", "true", "False"], True, "110"),
        (["Two", "None", "NA", ""], "Two", "10.."),
        (["None", "Two"], "None", "10"),
        (["Na", "K", "NA"], "Na", "10."),
        (["a", "A", "b", "None", "blank"], "A", "110.0"),
        (["Paris"] * 5 + ["Lyon"], "paris", "111110"),
        (list("ABC"), "A,C", "101"),
        (list("aBc"), "A or C", "101"),
        (list("ABC"), ["A", "C"], "101"),
        ([1, 2, 3], "1;3", "101"),
        (["Paris", "Lyon", "Nice"], "Paris|Nice", "101"),
        (["A,C", "A", "C", "B"], "A,C", "1000"),
        (["1/2", "1", "2"], "1/2", "100"),
    ],
)
def test_typed_options_and_keys_with_two_answers(chosen, key, expected):
    assert marks(chosen, key) == expected


def test_case_and_none_can_be_overruled():
    assert marks(["Paris", "PARIS", "Lyon"], "Paris", ignore_case=True) == "110"
    assert marks(["Two", "None"], "Two", missing="None") == "1."
    (note,) = irtstan.read_responses([["Paris", "A"], ["PARIS", "B"]], key=["Paris", "A"]).notes
    assert "PARIS on item1" in note and "ignore_case=True" in note


def test_more_typed_options_than_a_byte_can_count():
    chosen = pd.DataFrame({f"q{n}": [f"right {n}", f"wrong {n}"] for n in range(100)})
    responses = irtstan.read_responses(chosen, key=chosen.iloc[0])
    assert list(responses.scores) == [100, 0]
    choices = responses.choices
    assert [choices.options[at] for at in choices.chosen] == list(chosen.to_numpy().ravel())
