"""Encodings, separators, padding and quotation marks."""

import numpy as np
import pytest

import irtstan
from tests.data.layouts import IDS, MARKS, NAMES, Y, assert_true, read_with, refusal, saved

LAYOUTS = {
    "mplus": "".join("".join(f"{x:11.4f}" for x in row) + "\n" for row in Y),
    "right-aligned": MARKS.set_axis(range(30)).to_string(),
    "left-aligned": "".join("".join(f"{x:<4}" for x in row) + "\r\n" for row in Y),
    "padded-names": MARKS.rename(lambda x: f'"{x}  {"x" * int(x[1:])}"').to_string(
        index_names=False
    ),
    "trailing-commas": MARKS.to_csv(header=False, index=False).replace("\n", ",\n"),
    "trailing-commas-and-ids": MARKS.to_csv(header=False).replace("\n", ",,\n"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_padding_makes_no_items(layout, tmp_path):
    assert_true(irtstan.read_responses(saved(tmp_path, LAYOUTS[layout])))


def test_two_spaces_in_a_table_with_one_between_cells_are_a_gap(tmp_path):
    gaps = MARKS.astype("Int8").mask(np.eye(*Y.shape, dtype=bool))
    assert_true(irtstan.read_responses(saved(tmp_path, gaps.to_csv(sep=" "))), gaps.astype(float))


def test_an_aligned_row_that_lacks_a_cell_is_named(tmp_path):
    lines = LAYOUTS["mplus"].splitlines()
    lines[6] = " " * 11 + lines[6][11:]
    assert "Line 7 " in refusal(saved(tmp_path, "\n".join(lines)))


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("lines", [2, 80])
def test_headings_of_several_lines(separator, lines, tmp_path):
    names = [f"Part {name}, in words" + "\nand more of its wording" * lines for name in NAMES]
    responses = read_with(saved(tmp_path, MARKS.set_axis(names, axis=1).to_csv(sep=separator)))
    assert list(responses.items) == names
    assert_true(responses)


def test_another_separator_can_be_named(tmp_path):
    assert_true(read_with(saved(tmp_path, MARKS.to_csv(sep=":")), "--separator :"))
    assert_true(read_with(saved(tmp_path, MARKS.to_csv(sep="\t")), "--separator tab"))
    assert "one character" in refusal(tmp_path / "answers.csv", "--separator ::")


@pytest.mark.parametrize("strays", [(4,), (4, 5), (4, 14)])
@pytest.mark.parametrize("order", [1, -1], ids=["names-first", "names-last"])
def test_a_stray_quotation_mark_is_named_by_its_line(strays, order, tmp_path):
    text = MARKS.reset_index().iloc[:, ::order].to_csv(index=False)
    for row in strays:
        text = text.replace(IDS[row], f'"{IDS[row]}')
    message = refusal(saved(tmp_path, text))
    assert "line 6 " in message.lower() and "quotation" in message


def test_a_remark_may_have_several_lines(tmp_path):
    assert_true(read_with(saved(tmp_path, MARKS.assign(remarks="late, but\nexcused, twice"))))


@pytest.mark.parametrize(("encoding", "name"), [("cp1251", "Мария"), ("shift_jis", "山田")])
def test_a_code_page_is_named_when_assumed_and_can_be_given(encoding, name, tmp_path):
    path = saved(tmp_path, MARKS.rename({"p03": name}).to_csv().encode(encoding))
    (note,) = read_with(path).notes
    assert "Windows-1252" in note and "--encoding" in note
    responses = read_with(path, f"--encoding {encoding}")
    assert responses.persons[3] == name and not responses.notes


def test_text_that_cannot_be_decoded_names_the_option(tmp_path):
    path = saved(tmp_path, MARKS.rename({"p03": "山田、太郎"}).to_csv().encode("shift_jis"))
    assert "--encoding" in refusal(path)
    assert "unknown encoding" in refusal(path, "--encoding klingon")


@pytest.mark.parametrize("order", ["rising", "shuffled", "repeated", "spaced"])
@pytest.mark.parametrize("header", [True, False])
def test_a_file_of_several_blocks_with_ids_gaps_and_a_line_of_spaces(order, header, tmp_path):
    exam = irtstan.simulate(items=45, persons=60_000, missing=0.1, seed=1).to_frame()
    ids = [f"0{n}" for n in exam.index]
    if order != "rising":
        ids = list(np.random.default_rng(1).permutation(ids))
        ids[-1] = {"repeated": ids[7], "spaced": f" {ids[7]}"}.get(order, ids[-1])
    irtstan.write_responses(
        irtstan.read_responses(exam.set_axis(map(str.strip, ids))), tmp_path / "y.csv"
    )
    lines = (tmp_path / "y.csv").read_text().splitlines()[not header :]
    lines[-1] = ids[-1] + lines[-1].removeprefix(ids[-1].strip())
    lines.insert(50_000, "  " if order == "spaced" else "," * 45)
    responses = irtstan.read_responses(saved(tmp_path, "\n".join(lines)))
    assert list(responses.persons) == [name.strip() for name in ids]
    assert ("same person" in str(responses.notes)) == (order in ("repeated", "spaced"))
    assert_true(responses, exam.astype(float))


def test_a_title_over_two_columns_is_no_header(tmp_path):
    key = saved(tmp_path, "Spring quiz\nVersion A\n\nitem,key\nq1,A\nq2,B\n", "key.csv")
    assert_true(read_with(saved(tmp_path, "q1,q2\nA,C\n"), f"--key {key}"), [[1, 0]])
    assert read_with(saved(tmp_path, '"q1"\n"ana" 1\n"rui" 0\n')).items == ("q1",)
