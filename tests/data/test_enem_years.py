"""What INEP did differently from year to year, on files of our own making."""

import warnings
import zipfile

import numpy as np
import pandas as pd
import pytest

import irtstan
from tests.helpers import run


def booklet(code, items, key, **columns):
    """The item file's rows, in a scrambled order as INEP's are."""
    rows = {"CO_POSICAO": range(91, 91 + len(key)), "SG_AREA": "LC", "CO_ITEM": items}
    rows |= {"TX_GABARITO": list(key), "IN_ITEM_ABAN": 0, "CO_PROVA": code}
    return pd.DataFrame(rows | columns, dtype=object).iloc[::-1]


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Write a year's two files, and read them. Examinees are (booklet, answers[, language])."""
    monkeypatch.chdir(tmp_path)

    def write_and_read(booklets, examinees, **options):
        pd.concat(booklets).to_csv("ITENS_PROVA_2020.csv", sep=";", index=False)
        columns = ["CO_PROVA_LC", "TX_RESPOSTAS_LC", "TP_LINGUA"][: len(examinees[0])]
        people = pd.DataFrame(examinees, columns=columns).assign(TP_PRESENCA_LC=1)
        people.to_csv("MICRODADOS_ENEM_2020.csv", sep=";", index_label="NU_INSCRICAO")
        with warnings.catch_warnings(record=True, action="always") as caught:
            responses = irtstan.read_enem("MICRODADOS_ENEM_2020.csv", area="LC", **options)
        return responses, " ".join(str(x.message) for x in caught)

    return write_and_read


def test_2009_has_no_languages_and_a_dropped_item_with_no_code(read):
    rows = booklet(57, [11, "", 13], "AXC", IN_ITEM_ABAN=[0, 1, 0])
    responses, said = read([rows], [(57, "ABC"), (57, "BBC")])
    assert responses.items == ("11", "13") and not said
    assert responses.to_numpy().tolist() == [[1, 1], [0, 1]]


def test_2013_has_two_tests_under_one_code(read):
    rows = [booklet(175, [1, 2], "AB"), booklet(189, [1, 2], "AB"), booklet(189, [3, 4], "CD")]
    responses, said = read(rows, [(175, "AB"), (189, "CD"), (175, "AA")])
    assert responses.items == ("1", "2") and list(responses.persons) == ["0", "2"]
    assert "Left out 1 examinees whose booklet (189)" in said


def test_2016_has_an_item_with_no_key_that_is_not_flagged(read):
    responses, said = read([booklet(352, [1, 2, 3], "AXC")], [(352, "ABC")])
    assert responses.items == ("1", "3") and "item 2, whose key" in said


def test_2020s_digital_booklets_have_a_version_for_each_language(read):
    english = booklet(691, [1, 3, 4], "ACD", TP_LINGUA=[0, "", ""], TP_VERSAO_DIGITAL=0)
    spanish = booklet(691, [2, 4, 3], "BDC", TP_LINGUA=[1, "", ""], TP_VERSAO_DIGITAL=1)
    responses, said = read([english, spanish], [(691, "A9CE", 0), (691, "9BDE", 1)], form="digital")
    assert responses.items == ("1", "2", "3", "4") and not said
    np.testing.assert_array_equal(responses.to_numpy(), [[1, np.nan, 1, 0], [np.nan, 1, 0, 1]])


FORMS = [
    *(
        booklet(577 + n, [1, 2, 3][:: (-1) ** n], "ABA", CO_HABILIDADE=[7, 8, 9][:: (-1) ** n])
        for n in range(4)
    ),
    booklet(584, [1, 2, 9], "ABC"),  # adapted
    booklet(585, [31, 32, 33], "AAA"),  # in sign language, with items of its own
    *(booklet(657 + n, [11, 12, 13], "CCC") for n in range(4)),
    *(booklet(691 + n, [21, 22, 23], "DDD") for n in range(4)),
]
SITTING = [578, 579, 580, 584, 585, 585, 658, 691, 692, 693, 694]


@pytest.mark.parametrize(
    ("form", "items", "persons", "words"),
    [
        ("main", "1 2 3 9", [0, 1, 2, 3], "Item 9 is only in an adapted booklet (584), sat by 1 "),
        ("digital", "21 22 23", [7, 8, 9, 10], "Left out 7 "),
        ("Resit", "11 12 13", [6], "Left out 10 "),
        (578, "3 2 1", [0, 1, 2], "Left out 8 "),
    ],
)
def test_a_form_is_chosen_and_the_rest_are_counted(read, form, items, persons, words):
    responses, said = read(FORMS, [(code, "ABC") for code in SITTING], form=form)
    assert list(responses.items) == items.split() and words in said
    assert list(responses.persons.astype(int)) == persons


@pytest.mark.parametrize("form", ["digital", "resit", "657", "blue"])
def test_a_form_that_nobody_sat_is_refused(read, form):
    with pytest.raises(irtstan.InputError, match=r"sat are 577, 585\.|must be main, digital"):
        read(FORMS, [(577, "ABC"), (577, "ABC"), (585, "ABC")], form=form)


def test_an_examinee_whose_answers_do_not_fit_is_left_out_and_counted(read):
    responses, said = read(FORMS, [(577, "ABC")] * 30 + [(577, ""), (577, "AB?"), ("", "ABC")])
    assert len(responses.persons) == 30
    assert "Left out 2 examinees whose answers" in said and "booklet (none)" in said


def test_the_zip_goes_straight_to_a_report_with_positions_and_skills(read, tmp_path):
    answers = map("".join, np.random.default_rng(1).choice(list("AB"), (60, 3)))
    unpacked, _ = read(FORMS, [(577 + n % 4, x) for n, x in enumerate(answers)])
    with zipfile.ZipFile("enem.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("DADOS/PARTICIPANTES_2020.csv", "not these")
        for path in tmp_path.glob("*2020.csv"):
            archive.write(path, f"DADOS/{path.name}")
            path.unlink()
    assert run("enem enem.zip enem.zip --area LC --out lc.csv") == 0
    assert irtstan.read_enem("enem.zip", area="LC").same_answers(unpacked)
    assert run("fit lc.csv --sampler grid --model 2pno --draws 50 --seed 1 --out lc") in (0, 3)
    responses = irtstan.load("lc").responses
    assert responses.same_answers(unpacked)
    assert responses.item_details[["position", "skill"]].to_numpy().tolist() == [
        [91, 7],
        [92, 8],
        [93, 9],
    ]


def test_a_zip_that_is_cut_short_or_is_not_ineps(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "enem.zip", "w") as archive:
        archive.writestr("a.csv", "a")
        archive.writestr("b.csv", "b")
    with pytest.raises(irtstan.InputError, match="must hold one ITENS_PROVA"):
        irtstan.read_enem(path, area="MT")
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(irtstan.InputError, match="Could not read"):
        irtstan.read_enem(path, area="MT")
