"""What the report and the findings say of single persons, and of booklets."""

import html
import re

import numpy as np
import pandas as pd
import pytest

import irtstan

GRID = {"sampler": "grid", "seed": 1}


@pytest.fixture(scope="module")
def scores():
    """A class in which the last pupil got the five hardest items right, and left the rest."""
    table = irtstan.simulate(items=20, persons=28, seed=1).to_frame().astype(float)
    table.index = [f"pupil <{number}>" for number in range(1, 29)]
    table.iloc[-1] = np.where(table.mean().rank(method="first") <= 5, 1, np.nan)
    return table


def render(fit, directory):
    irtstan.write_report(fit, directory / "page.html")
    return (directory / "page.html").read_text()


def test_the_report_of_a_class_lists_its_pupils(scores, tmp_path):
    chosen = scores.map({1: "A", 0: "B"}.get)
    fit = irtstan.fit(chosen, key=["A"] * 20, scale=(50, 10), cut=48, **GRID)
    page = render(fit, tmp_path)
    assert "pupil <" not in page and "of 20 points" in page
    rows = [
        [html.unescape(cell) for cell in re.findall(r"<td>(.*?)</td>", row)]
        for row in re.findall(r"<tr><td>pupil.*?</tr>", page)
    ]
    names, raw_scores, blanks, abilities, _, _, decisions, _ = zip(*rows, strict=True)
    expected = fit.abilities()["mean"]
    assert list(names) == list(scores.index)
    assert list(map(int, raw_scores)) == list(scores.sum(axis=1))
    assert list(map(int, blanks)) == [0] * 27 + [15]
    assert list(map(float, abilities)) == pytest.approx(expected, abs=0.051)
    assert list(decisions) == list(np.where(expected >= 48, "pass", "fail"))
    assert fit.ranks()["rank"].iloc[-1] > 20
    assert not {"blanks matter", "random"} & set(fit.findings()["kind"])


def test_a_finding_names_the_pupil_whose_rank_depends_on_blanks(scores, tmp_path):
    fit = irtstan.fit(scores, **GRID)
    assert fit.ranks()["rank"].iloc[-1] < 5
    (size,) = fit.findings().query("kind == 'blanks matter'")["size"]
    assert re.findall(r"pupil <\d+>", size) == ["pupil <28>"] and "15 blank" in size
    assert "of 20 points" in render(fit, tmp_path)
    chosen_rule = irtstan.fit(scores, omitted="missing", **GRID)
    assert "blanks matter" not in set(chosen_rule.findings()["kind"])


def test_booklets_get_a_score_table_each_and_no_finding_on_blanks(exam, tmp_path):
    booklets = [range(10), range(5, 15), [*range(5), *range(12, 20)]]
    is_given = np.array([np.isin(np.arange(20), items) for items in booklets])
    fit = irtstan.fit(exam.to_frame().where(is_given[np.arange(1000) % 3]), **GRID)
    fit.save(tmp_path / "fit")
    tables, items = (
        pd.read_csv(tmp_path / "fit" / f"{x}.csv") for x in ("score-table", "booklets")
    )
    listed = items.groupby("booklet")["item"].agg(tuple)
    assert set(listed) == {tuple(np.array(exam.items)[row]) for row in is_given}
    for booklet, table in tables.groupby("booklet"):
        expected = fit.score_table(items=listed[booklet])
        pd.testing.assert_frame_equal(table.iloc[:, 1:].reset_index(drop=True), expected)
    assert "blanks matter" not in set(fit.findings()["kind"])
    assert "of 10 to 13 points" in render(fit, tmp_path)


def test_an_item_bank_gets_no_score_table(exam, tmp_path):
    is_given = np.random.default_rng(1).random(exam.shape).argsort(1) < 8
    irtstan.fit(exam.to_frame().where(is_given), **GRID).save(tmp_path)
    assert not (tmp_path / "score-table.csv").exists()
