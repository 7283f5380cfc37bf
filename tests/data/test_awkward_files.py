"""Files as people really have them. Each is a clean one changed in one way."""

import numpy as np
import pandas as pd
import pytest

import irtstan
from irtstan.cli import main

NAMES = [f"q{n}" for n in range(1, 7)]
IDS = [f"{n:05}" for n in range(101, 221)]
_rng = np.random.default_rng(1)
Y = (_rng.normal(size=(120, 1)) * 1.5 + _rng.normal(size=(120, 6)) > np.linspace(-1, 1, 6)).astype(
    int
)
CLEAN = pd.DataFrame(Y, columns=NAMES)
TEXT = CLEAN.to_csv(index=False)
LONG = CLEAN.assign(student=IDS).melt("student", var_name="question", value_name="correct")
GAPS = _rng.random(Y.shape) < 0.05


def csv(frame, **options):
    return frame.to_csv(index=False, **options)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="answers.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


SAME = {
    "semicolon": csv(CLEAN, sep=";"),
    "tab": csv(CLEAN, sep="\t"),
    "spaces-after-commas": TEXT.replace(",", ", "),
    "bom-crlf": TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
    "old-mac": TEXT.replace("\n", "\r"),
    "utf-16": csv(CLEAN, sep="\t").encode("utf-16"),
    "floats": csv(CLEAN.astype(float)),
    "decimal-commas": csv(CLEAN.astype(float), sep=";", decimal=","),
    "true-false": csv(CLEAN.astype(bool)).replace("True", "TRUE").replace("False", "FALSE"),
    "blank-rows": TEXT.replace("\n", "\n\n", 3) + "\n \n,,,,,\n",
    "trailing-commas": TEXT.replace("\n", ",\n"),
    "title-rows": "Algebra quiz, spring term\n\n" + TEXT,
    "padded-title": "Algebra quiz,,,,,\n,,,,,\n" + TEXT,
    "two-row-header": "Algebra,Part 1,,,,\n" + TEXT,
    "remarks-column": csv(CLEAN.assign(remarks=["checked", ""] * 60)),
    "separator-line": "sep=;\n" + csv(CLEAN, sep=";"),
}


@pytest.mark.parametrize("kind", SAME)
def test_the_same_as_clean(kind, saved):
    responses = irtstan.read_responses(saved(SAME[kind]))
    assert list(responses.items) == NAMES
    np.testing.assert_array_equal(responses.to_numpy(), Y)


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "utf-8", "utf-16"])
@pytest.mark.parametrize("stem", ["Questão", "é", "Nº"])
def test_accented_names_stay_intact(encoding, stem, saved):
    names = [f"{stem} {n}" for n in range(1, 7)]
    content = csv(CLEAN.set_axis(names, axis=1), sep=";").encode(encoding)
    assert list(irtstan.read_responses(saved(content)).items) == names


@pytest.mark.parametrize("sign", ["\N{MINUS SIGN}", "≥", "√", "€", "题"])
def test_a_rare_sign_in_utf_8_stays_intact(sign, saved):
    assert irtstan.read_responses(saved(TEXT.replace("q1", f"q{sign}1"))).items[0] == f"q{sign}1"


@pytest.mark.parametrize(
    ("content", "persons"),
    [
        (CLEAN.set_axis(IDS).to_csv(index_label="student"), IDS),
        (CLEAN.set_axis(IDS).to_csv(index_label="matrícula"), IDS),
        (CLEAN.set_axis(IDS).to_csv(header=False), IDS),
        (csv(CLEAN.assign(ID=IDS)), IDS),
        (CLEAN.set_axis(range(1, 121)).to_csv(quoting=2), [str(n) for n in range(1, 121)]),
        (CLEAN.set_axis(IDS).to_csv(sep=" ", index_label=False), IDS),
        (csv(CLEAN, header=False), list(range(1, 121))),
    ],
    ids=[
        "id-column",
        "any-heading",
        "ids-no-header",
        "id-last",
        "r-row-names",
        "r-write-table",
        "no-header",
    ],
)
def test_persons_keep_their_labels_and_none_is_lost(content, persons, saved):
    responses = irtstan.read_responses(saved(content))
    assert list(responses.persons) == persons
    np.testing.assert_array_equal(responses.to_numpy(), Y)


def test_numbered_items_are_a_header(saved):
    responses = irtstan.read_responses(saved(csv(CLEAN.set_axis(range(1, 7), axis=1))))
    assert responses.shape == (120, 6) and responses.items[0] == "1"


@pytest.mark.parametrize(
    ("spelling", "missing"),
    [("NA", ()), (".", ()), ("", ()), ("#N/A", ()), (-9, "-9"), (99.0, [99])],
)
def test_missing_cells(spelling, missing, saved):
    path = saved(csv(CLEAN.astype(object).mask(GAPS, spelling)))
    np.testing.assert_array_equal(
        irtstan.read_responses(path, missing=missing).to_numpy(), np.where(GAPS, np.nan, Y)
    )


def with_cell(value):
    frame = CLEAN.astype(object)
    frame.iloc[[7, 30], 2] = value
    return csv(frame)


REFUSED = {
    "code-minus9": (with_cell(-9), [], ["'-9'", "'q3'", "line 9", "--missing -9"]),
    "code-99": (with_cell(99), [], ["'99'", "'q3'", "line 9", "--missing 99"]),
    "half-marks": (with_cell(0.5), [], ["'0.5'", "line 9"]),
    "coded-1-2": (csv(CLEAN + 1), [], ["cannot be known", "--correct 2"]),
    "total-column": (csv(CLEAN.assign(total=Y.sum(1))), [], ["'total'", "--ignore total"]),
    "total-first": (csv(CLEAN.assign(total=Y.sum(1)).iloc[:, ::-1]), [], ["'total'"]),
    "total-row": (TEXT + ",".join(map(str, Y.sum(0))), [], ["line 122", "totals"]),
    "letters": (
        csv(pd.DataFrame(_rng.choice(list("ABCD"), Y.shape), columns=NAMES)),
        [],
        ["--key"],
    ),
    "repeated-name": (TEXT.replace("q3", "q2"), [], ["repeat: q2"]),
    "ragged": (TEXT + "1,0\n" + TEXT[18:], [], ["Line 122", "2 cells"]),
    "short-header": (TEXT.replace(",q4,q5,q6", ""), [], ["Line 1"]),
    "empty": ("", [], ["is empty"]),
    "header-only": (TEXT[:18], [], ["no persons"]),
    "one-item": (csv(CLEAN[["q1"]]), [], ["only one item"]),
    "all-missing": ("q1,q2\nNA,NA\nNA,NA\n", [], ["Every response is missing"]),
    "binary": (bytes(range(256)) * 4, [], ["not a text table"]),
    "long-as-wide": (csv(LONG), [], ["--long"]),
    "long-repeated-pair": (
        csv(pd.concat([LONG, LONG.iloc[[7]]])),
        ["--long", "student,question,correct"],
        ["00108", "q1"],
    ),
    "long-wrong-column": (csv(LONG), ["--long", "student,item,correct"], ["no column 'item'"]),
}


@pytest.mark.parametrize("kind", REFUSED)
def test_refused_in_one_message_that_names_the_cause(kind, saved, tmp_path, capsys):
    content, flags, words = REFUSED[kind]
    assert main(["fit", str(saved(content)), "--out", str(tmp_path / "out"), *flags]) == 2
    message = capsys.readouterr().err
    assert all(word in message for word in words), message
    assert message.count("\n") == 1 and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("frame", "options"),
    [
        (CLEAN + 1, {"correct": 2}),
        (CLEAN.assign(total=Y.sum(1)), {"ignore": "total"}),
        (LONG, {"long": "student,question,correct"}),
        (CLEAN.assign(school="x", code=IDS), {"person": "code", "ignore": ["school"]}),
    ],
)
def test_the_suggested_option_gives_the_clean_result(frame, options, saved):
    responses = irtstan.read_responses(saved(csv(frame)), **options)
    assert list(responses.items) == NAMES
    np.testing.assert_array_equal(responses.to_numpy(), Y)


@pytest.mark.parametrize(
    ("frame", "words"),
    [
        (CLEAN.assign(q1=1), ["q1", "prior"]),
        (CLEAN.assign(q4=np.nan), ["Nobody answered q4", "prior"]),
        (CLEAN.assign(q3=1 - CLEAN["q3"]), ["q3 looks mis-keyed"]),
        (CLEAN.assign(q5=CLEAN["q2"]), ["q2 = q5"]),
        (
            CLEAN.mask((np.arange(120)[:, None] < 60) == (np.arange(6) < 3)),
            ["2 parts", "q1, q2, q3; q4"],
        ),
    ],
    ids=["constant", "unanswered", "reversed", "copied", "unlinked"],
)
def test_the_audit_reaches_the_terminal_the_fit_and_the_record(
    frame, words, saved, tmp_path, capsys
):
    out = tmp_path / "out"
    assert (
        main(
            [
                "fit",
                str(saved(csv(frame))),
                "--out",
                str(out),
                "--sampler",
                "grid",
                "--model",
                "2pno",
                "--seed",
                "1",
            ]
        )
        == 0
    )
    for text in (
        capsys.readouterr().err,
        (out / "run.json").read_text(),
        " ".join(irtstan.load(out).warnings),
    ):
        assert all(word in text for word in words), text


def test_clean_data_has_no_warning_but_a_small_sample_does():
    assert irtstan.fit(CLEAN, model="2pno", sampler="grid", seed=1).warnings == []
    assert (
        "sample is small for 4pno"
        in irtstan.fit(CLEAN, model="4pno", sampler="grid", seed=1).warnings[0]
    )


def test_an_unanswered_person_stays_with_the_prior_as_ability(saved):
    frame = CLEAN.astype("Int8").set_axis(IDS)
    frame.iloc[3] = pd.NA
    fit = irtstan.fit(
        saved(frame.to_csv(index_label="student")), model="2pno", sampler="grid", seed=1
    )
    assert "00104" in fit.warnings[0]
    expected = ["00104", 0, 1, -1.645, 1.645, 0, 0]
    assert list(fit.abilities().iloc[3]) == pytest.approx(expected, abs=0.01)
