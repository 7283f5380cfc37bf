"""Exports of quiz platforms and other IRT programs. The first error's flags must read them."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from scipy import sparse

import irtstan
from tests.data.layouts import (
    IDS,
    KEY,
    LETTER_KEY,
    LETTERS,
    MARKS,
    NAMES,
    NUMBERS,
    Y,
    assert_true,
    flags_in,
    read_with,
    refusal,
    saved,
)
from tests.helpers import SHARED, shared

POINTS = np.array([1, 2, 1, 0.5, 10])
WON, TIMES = MARKS * POINTS, [f"2025-03-01 10:{n:02}" for n in range(30)]
WITH_A_GAP = np.where(np.arange(Y.size).reshape(Y.shape) == 12, np.nan, Y)


def moodle(won=WON):
    headings = [f"Q. {n} /{points:.2f}" for n, points in enumerate(POINTS, 1)]
    marks = won.map("{:.2f}".format).mask(np.isnan(WITH_A_GAP), "-").set_axis(headings, axis=1)
    about = {
        "Last name": ["Silva", "Lima", "Souza"] * 10,
        "Email address": IDS,
        "State": "Finished",
    }
    table = pd.DataFrame(about | {"Grade/14.50": won.sum(axis=1)}).join(marks)
    average = ",".join(f"{x:.2f}" for x in [won.sum(axis=1).mean(), *won.mean()])
    return f"{table.to_csv(index=False)}Overall average,,,{average}\n"


def google_forms():
    wordings = "Who", "What", "When", "Where", "Why"
    columns = {"Timestamp": TIMES, "Total score": WON.sum(axis=1).map("{:.2f} / 14.5".format)}
    for name, wording, points in zip(NAMES, wordings, POINTS, strict=True):
        columns[f"{wording}?"] = "option " + LETTERS[name]
        columns[f"{wording}? [Score]"] = WON[name].map(f"{{:.2f}} / {points:g}".format)
        columns[f"{wording}? [Feedback]"] = ""
    return pd.DataFrame(columns).to_csv(index=False, quoting=1)


def canvas():
    parts = [pd.DataFrame({"name": IDS, "id": range(70, 100), "section_id": 4, "attempt": 1}, IDS)]
    for at, name in enumerate(NAMES):
        parts += [("option " + LETTERS[name]).rename(f"31{at}: Is it {'so ' * at}?")]
        parts += [WON[name].rename(str(POINTS[at]))]
    parts += [MARKS.sum(axis=1).rename("n correct"), WON.sum(axis=1).rename("score")]
    return pd.concat(parts, axis=1).to_csv(index=False)


def packed(frame, line):
    return "".join(line.format(name, "".join(map(str, row))) for name, row in frame.iterrows())


LONG = MARKS.reset_index().melt("id", var_name="item", value_name="resp")
ADVISED = {
    "moodle": (moodle(), "--items 'Q.*' --missing -", WITH_A_GAP),
    "google-forms": (google_forms(), "--items '*[Score]'", Y),
    "canvas": (canvas(), "--items 1.0 --items 2.0 --items 0.5 --items 10.0", Y),
    "long": (LONG.assign(rt=range(150), wave=1, treat=[0, 1] * 75), "--long id,item,resp", Y),
    "long-any-headings": (
        LONG.set_axis(["who", "the task", "ok"], axis=1),
        "--long 'who,the task,ok'",
        Y,
    ),
    "packed": (packed(MARKS, "{} {}\n"), "--packed 5-9", Y),
    "packed-unspaced": (packed(MARKS, "{}{}\r\n"), "--packed 4-8", Y),
    "packed-names-last": (packed(MARKS, "{1}  {0}\n"), "--packed 1-5", Y),
    "packed-alone": (packed(MARKS, "{1}\n"), "--packed 1-5", Y),
    "packed-column": ("id,answers\n" + packed(MARKS, "{},{}\n"), "--packed answers", Y),
    "background": (MARKS.assign(age=range(20, 50), height=1.7), "--items 'q*'", Y),
    "two-codes": (
        MARKS.assign(q1=[-9, 99, *Y[2:, 0]], q2=[-9, -9, *Y[2:, 1]]),
        "--missing -9 --missing 99",
        np.where((np.arange(30) < 2)[:, None] & (np.arange(5) < 2), np.nan, Y),
    ),
}


@pytest.mark.parametrize("kind", ADVISED)
def test_the_first_error_has_flags_that_read_it(kind, tmp_path):
    content, flags, expected = ADVISED[kind]
    path = saved(tmp_path, content)
    assert flags_in(refusal(path)) == flags
    assert_true(read_with(path, flags), expected)


@pytest.mark.parametrize(
    "name", ["moodle.csv", "google-forms.csv", "canvas.csv", "long-irw.csv", "packed-scored.dat"]
)
def test_real_layouts_give_the_truth(name):
    path, truth = shared(f"data/exports/{name}"), pd.read_csv(SHARED / "data/exports/truth.csv")
    found = read_with(path, flags_in(refusal(path))).to_numpy()
    assert (found != truth.to_numpy()).sum() == np.isnan(found).sum() == (name == "moodle.csv")


def test_a_platforms_persons_and_questions_keep_their_names(tmp_path):
    assert list(read_with(saved(tmp_path, moodle()), ADVISED["moodle"][1]).persons) == IDS
    responses = read_with(saved(tmp_path, canvas()), ADVISED["canvas"][1])
    assert responses.items[1] == "311: Is it so ? /2.0" and "section_id" in responses.background


def test_an_item_worth_several_points_is_right_or_wrong(tmp_path):
    responses = read_with(saved(tmp_path, WON))
    assert_true(responses)
    assert "2 on q2, 0.5 on q4, 10 on q5" in responses.notes[0]
    assert flags_in(refusal(saved(tmp_path, MARKS.assign(q2=9 * Y[:, 1])))) == "--missing 9"


def test_part_marks_are_never_called_missing(tmp_path):
    path = saved(tmp_path, moodle(WON.assign(q2=WON["q2"].replace(0, 1))))
    flags = flags_in(refusal(path))
    message = refusal(path, flags)
    assert "--missing" not in message and "--correct highest" in message
    assert_true(read_with(path, f"{flags} --correct highest"), WITH_A_GAP)


@pytest.mark.parametrize("values", [[0, 1, 2], [0, 1, 3], [0, 1, 2, 9]])
def test_partial_credit_names_its_models_and_only_a_code_as_missing(values, tmp_path):
    with pytest.raises(irtstan.InputError, match="model='gpcm'") as caught:
        irtstan.fit(MARKS.assign(q5=np.resize(values, 30)))
    assert (
        ("missing=" in str(caught.value)) == ("missing='9'" in str(caught.value)) == (9 in values)
    )


@pytest.mark.parametrize("heading", ["freq", "n"])
def test_a_row_may_stand_for_many_persons(heading, tmp_path):
    patterns = MARKS.value_counts().sort_index().rename(heading).reset_index()
    path = saved(tmp_path, patterns)
    assert flags_in(refusal(path)) == f"--count {heading}"
    responses = read_with(path, f"--count {heading}")
    assert_true(responses, MARKS.sort_values(NAMES))
    assert list(responses.persons) == list(range(1, 31)) and not responses.background.size


@pytest.mark.parametrize(
    ("count", "message"),
    [(-1, "holds -1"), (2.5, "holds 2.5"), ("", "whole"), (10**12, "limit of")],
)
def test_a_count_that_cannot_be_is_refused(count, message, tmp_path):
    assert message in refusal(saved(tmp_path, f"a,b,n\n0,1,3\n1,1,{count}\n"), "--count n")


def test_packed_options_take_any_form_of_key(tmp_path):
    path = saved(tmp_path, packed(LETTERS, "{:6}{} \n").lower())
    by_item = "".join(f"{item},{option}\n" for item, option in LETTER_KEY.items())
    for text in ("C,A,D,B,E\n", "CADBE\n", by_item):
        key = f"--key {saved(tmp_path, text, 'key.csv')}"
        assert flags_in(refusal(path, key)) == "--packed 7-11"
        responses = read_with(path, f"{key} --packed 7-11")
        assert_true(responses)
    assert list(responses.items) == NAMES and list(responses.persons) == IDS


def test_packed_gaps_and_wrong_positions(tmp_path):
    path = saved(tmp_path, "José 1 0.\nAna  011\n\nRui  9111\n")
    assert_true(
        read_with(path, "--packed 6-9 --missing 9"),
        [[1, np.nan, 0, np.nan], [0, 1, 1, np.nan], [np.nan, 1, 1, 1]],
    )
    assert "at line 4" in refusal(path, "--packed 6-9")
    assert "has 9 characters" in refusal(path, "--packed 6-999999")
    assert "counts from 1" in refusal(path, "--packed 0-3")
    assert "line 3" in refusal(saved(tmp_path, "id,y\na,1011\nb,11\n"), "--packed y")


def test_ids_that_look_like_answers_do_not_hide_the_real_fault(tmp_path):
    text = "".join(f"{n:06b},1,0,{n % 2 or 'x'}\n" for n in range(30))
    assert "--packed" not in refusal(saved(tmp_path, text))


@pytest.mark.parametrize("first", ["id", "", "matrícula"])
def test_numbered_headings_over_numbered_options(first, tmp_path):
    text = NUMBERS.set_axis(range(1, 6), axis=1).to_csv(index_label=first)
    responses = irtstan.read_responses(saved(tmp_path, text), key=list(KEY.values()))
    assert responses.items == tuple("12345")
    assert_true(responses)


@pytest.mark.parametrize("key", [None, LETTER_KEY, list(LETTER_KEY.values())])
@pytest.mark.parametrize(("label", "place"), [("KEY", 1), ("Gabarito", 31)])
def test_a_row_that_holds_the_key(label, place, key, tmp_path):
    lines = LETTERS.to_csv().splitlines()
    lines.insert(place, f"{label},C,A,D,B,E")
    path = saved(tmp_path, "\n".join(lines))
    for source in (path, pd.read_csv(path, index_col=0)):
        responses = irtstan.read_responses(source, key=key)
        assert list(responses.persons) == IDS and "not a person" in responses.notes[0]
        assert_true(responses)


def test_a_summary_is_known_by_a_label_that_no_other_row_has(tmp_path):
    table = pd.concat([MARKS, MARKS.mean().to_frame("Average").T]).reset_index(names="id")
    assert_true(read_with(saved(tmp_path, table[[*NAMES, "id"]])))
    chosen = pd.DataFrame({"q1": ["Average", "Median", "Average"], "q2": ["A", "B", "B"]})
    assert_true(irtstan.read_responses(chosen, key=["Average", "B"]), [[1, 0], [0, 1], [1, 1]])


def test_a_person_named_key_is_a_person(tmp_path):
    assert_true(read_with(saved(tmp_path, MARKS.rename({"p00": "Key"}))))
    assert_true(read_with(saved(tmp_path, NUMBERS.rename({"p00": "Key"}))), NUMBERS)


def test_ratings_that_happen_to_count_up_are_no_header(tmp_path):
    ratings = np.vstack([[3, 1, 2, 3, 4], NUMBERS])
    assert_true(
        read_with(saved(tmp_path, pd.DataFrame(ratings).to_csv(header=False, index=False))), ratings
    )


def test_a_wide_table_may_have_a_column_named_task(tmp_path):
    table = MARKS.set_axis(pd.Index(IDS[:15] * 2, name="id")).assign(
        task=["oral"] * 15 + ["written"] * 15
    )
    assert_true(read_with(saved(tmp_path, table)))


@pytest.mark.parametrize("rows", [1, 2])
def test_qualtrics_has_more_rows_of_headings(rows, tmp_path):
    table = pd.DataFrame({"StartDate": TIMES, "Finished": 1, "ResponseId": IDS}, IDS).join(NUMBERS)
    headings = [
        [f"The wording of {x}" for x in table],
        [json.dumps({"ImportId": x}) for x in table],
    ]
    path = saved(tmp_path, pd.concat([pd.DataFrame(headings[:rows], columns=table.columns), table]))
    responses = irtstan.read_responses(path, key=KEY)
    assert list(responses.persons) == IDS and list(responses.background) == [
        "StartDate",
        "Finished",
    ]
    assert_true(responses)


def test_an_absent_first_person_is_no_heading(tmp_path):
    path = saved(
        tmp_path, MARKS.astype(str).mask((np.arange(30) == 0)[:, None] | (Y > 1), "absent")
    )
    assert read_with(path, flags_in(refusal(path))).shape == (30, 5)


DOUBTED = {
    "covariate": (MARKS.assign(rural=[0, 1] * 15), "rural", "--items 'q*'"),
    "covariate-among-words": (
        MARKS.set_axis(list("vwxyz"), axis=1).assign(female=[0, 1] * 15),
        "female",
        "--ignore female",
    ),
    "items-in-rows": (MARKS.T.rename_axis("item"), "q1, q2", "--transpose"),
    "items-in-unheaded-rows": (MARKS.T.rename_axis(""), "q1, q2", "--transpose"),
}


@pytest.mark.parametrize("kind", DOUBTED)
def test_a_doubt_is_noted_with_the_flag_that_settles_it(kind, tmp_path):
    table, named, flags = DOUBTED[kind]
    (note,) = read_with(path := saved(tmp_path, table)).notes
    assert named in note and flags_in(note) == flags
    responses = read_with(path, flags)
    assert_true(responses)
    assert list(responses.persons) == IDS and not responses.notes


def test_a_transposed_table_may_have_padding_and_its_names_last(tmp_path):
    text = MARKS.T.reset_index(names="item")[[*IDS, "item"]].to_csv(index=False)
    responses = read_with(saved(tmp_path, text.replace("\n", ",\n")), "--transpose")
    assert list(responses.items) == NAMES
    assert_true(responses)


def test_tables_in_memory_can_be_transposed():
    for source in (MARKS.T, Y.T):
        assert_true(irtstan.read_responses(source, transpose=True))


def test_names_that_differ_only_in_case(tmp_path):
    path = saved(tmp_path, "id,item,y\nAna,q1,1\nANA,q2,0\nRui,q1,0\n")
    (note,) = read_with(path, "--long id,item,y").notes
    assert "Ana, ANA" in note and flags_in(note) == "--ignore-case"
    responses = read_with(path, "--long id,item,y --ignore-case")
    assert list(responses.persons) == ["Ana", "Rui"] and list(responses.answered) == [2, 1]


def test_a_value_that_spss_declares_missing_is_a_gap(tmp_path):
    table = MARKS.mask(np.isnan(WITH_A_GAP), 9).reset_index(names="IDSTUD")
    pyreadstat.write_sav(
        table,
        str(tmp_path / "timss.sav"),
        missing_ranges={name: [9] for name in NAMES},
        variable_value_labels={name: {0: "No credit", 1: "Full credit"} for name in NAMES},
    )
    responses = read_with(tmp_path / "timss.sav")
    assert list(responses.persons) == IDS
    assert_true(responses, WITH_A_GAP)


def test_of_a_surveys_many_columns_only_those_named_are_loaded(tmp_path):
    others = pd.DataFrame(np.full((30, 300), 3.5), MARKS.index).add_prefix("ST")
    table = others.join(MARKS).reset_index(names="CNTSTUID")
    pyreadstat.write_dta(table, str(tmp_path / "pisa.dta"))
    responses = read_with(tmp_path / "pisa.dta", "--items q1:q5 --weights st7")
    assert list(responses.background) == ["ST7"] and "299 columns" in responses.notes[0]
    assert list(responses.persons) == IDS
    assert_true(responses)


def test_py_irts_lines(tmp_path):
    rows = MARKS.mask(np.isnan(WITH_A_GAP)).iterrows()
    lines = (json.dumps({"subject_id": x, "responses": y.dropna().to_dict()}) for x, y in rows)
    responses = read_with(saved(tmp_path, "\n".join(lines), "y.jsonlines"))
    assert list(responses.persons) == IDS
    assert_true(responses, WITH_A_GAP)
    assert "Line 2 " in refusal(saved(tmp_path, "{}\n[1]\n", "y.jsonl"))


def test_any_arrow_stream_is_a_table():
    class Stream:
        def __arrow_c_stream__(self, requested_schema=None):
            return pa.table(MARKS.reset_index()).__arrow_c_stream__(requested_schema)

    responses = irtstan.read_responses(Stream())
    assert list(responses.items) == NAMES and list(responses.persons) == IDS


def test_what_is_not_read_is_refused_by_name(tmp_path):
    with pytest.raises(irtstan.InputError, match=r"SciPy sparse.*toarray"):
        irtstan.read_responses(sparse.csr_array(Y))
    assert "an R object" in refusal(saved(tmp_path, b"\x1f\x8b", "y.rds"))
    parameters = saved(
        tmp_path, "1\tq1\t1\t1\t2\t2\t0.3\t1.1\n0\tG\t1\t1\t0\t0\t1\n", "run-prm.txt"
    )
    with pytest.raises(irtstan.InputError, match=r"flexMIRT.*mirt"):
        irtstan.score(parameters, MARKS, convention="mirt")


def test_a_table_of_rasch_difficulties_has_slopes_of_1():
    bank = pd.DataFrame({"item": NAMES, "b": np.linspace(-1, 1, 5)})
    with pytest.warns(irtstan.IrtstanWarning, match="Rasch"):
        found = irtstan.score(bank, MARKS, convention="logistic")
    pd.testing.assert_frame_equal(
        found, irtstan.score(bank.assign(a=1), MARKS, convention="logistic")
    )
    with pytest.raises(irtstan.InputError, match="'slope', which may be a parameter"):
        irtstan.score(bank.assign(slope=2), MARKS, convention="logistic")
