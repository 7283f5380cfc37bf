"""Recognise a table that is not simply persons by items, and name the options that read it."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from irtstan.data.columns import ITEM_HEADING, PERSON_HEADING, families, patterns_for, stem
from irtstan.data.decoding import read_head
from irtstan.data.marking import (
    CATEGORY_TEXTS,
    Marking,
    Scores,
    is_usual_missing_code,
)
from irtstan.data.packed import find_packed
from irtstan.data.sources import is_delimited
from irtstan.data.table import Item, Table
from irtstan.data.text import as_number
from irtstan.errors import listing, spell, spell_all
from irtstan.options.reading import ReadingOptions

_ANSWER_HEADING = re.compile(r"resp(onse|osta)?|answer|(is_)?correct|score|value|y", re.IGNORECASE)
_COUNT_HEADING = re.compile(r"freq\w*|counts?|n|n?obs(erved)?", re.IGNORECASE)
_SEVERAL_CELLS = re.compile(r"\b\w\W+\w\b|[,;|\t].*[,;|\t]")
_MOST_LONG_COLUMNS, _SAMPLED_ROWS = 8, 2_000


def advice_on_layout(table: Table, columns: Sequence[int], marking: Marking) -> str | None:
    """Advice for a wide table whose trouble is not a value, but what its columns are."""
    names = table.names
    scores = {at: marking.scores(Item(names[at], names[at], table.columns[at])) for at in columns}
    return (
        advice_on_long(table, by_heading=False)
        or _advice_on_packed_column(table, columns)
        or _advice_on_items(table, scores, marking)
    )


def advice_on_long(table: Table, *, by_heading: bool) -> str | None:
    """Two columns of repeating names, with each pair of them once, show a row for each answer."""
    names = table.names[:_MOST_LONG_COLUMNS]
    has_item_heading = [bool(ITEM_HEADING.fullmatch(name)) for name in names]
    if not any(has_item_heading) and (by_heading or len(table.columns) > _MOST_LONG_COLUMNS):
        return None
    are_answers = [column.is_binary() for column in table.columns[: len(names)]]
    repeating = [
        at
        for at, column in enumerate(table.columns[: len(names)])
        if names[at] and not are_answers[at] and 1 < len(column.levels) < table.length
    ]
    # The likeliest come first.
    persons = sorted(repeating, key=lambda at: not PERSON_HEADING.fullmatch(names[at]))
    items = [at for at in repeating if has_item_heading[at] or not any(has_item_heading)]
    answers = [at for at in range(len(names)) if _ANSWER_HEADING.fullmatch(names[at])]
    answers += [are_answers.index(True)] if sum(are_answers) == 1 else []
    for person, item, answer in itertools.product(persons, items, answers[:1]):
        pairs = pd.DataFrame({at: table.columns[at].codes[:_SAMPLED_ROWS] for at in (person, item)})
        if len({person, item, answer}) == 3 and pairs.duplicated().mean() < 0.1:
            columns = ",".join(names[at] for at in (person, item, answer))
            return f"Say {spell('long', columns)} if each row is one answer."
    return None


def advice_on_counts(table: Table, items: Sequence[Item], marking: Marking) -> str | None:
    """A column headed like `freq`, with a whole number that no item holds."""
    for item in items:
        if not _COUNT_HEADING.fullmatch(item.heading):
            continue
        own = marking.scores(item).distinct
        others = set().union(*(marking.scores(x).distinct for x in items if x is not item))
        if all(map(str.isdigit, own)) and own - others - {"0", "1"}:
            return (
                f"Column {item.heading!r} of {table.source} looks like a count. Say "
                f"{spell('count', item.heading)} if each row stands for that many persons."
            )
    return None


def advice_on_packed_lines(source: Any, options: ReadingOptions) -> str | None:
    """Advice for a text file that could not be read, if its lines hold strings of answers."""
    try:
        # A pipe cannot be read again.
        is_there = is_delimited(source) and Path(source).is_file()
        head = read_head(Path(source)) if is_there else b""
    except Exception:  # the first error has said why
        return None
    lines = [x for x in head.decode("utf-8-sig", "replace").splitlines()[:200] if x.strip()]
    if len(lines) < 2 or not (positions := find_packed(lines)):
        return None
    rest = [f"{line[: positions.start]} {line[positions.stop :]}" for line in lines]
    if np.mean([bool(_SEVERAL_CELLS.search(text)) for text in rest]) > 0.5:
        return None  # a table, whose ids happen to look like answers
    needs_key = options.key is None and any(
        re.search("[A-Ha-h]", line[positions.start : positions.stop]) for line in lines
    )
    return (
        f"{source} seems to hold answers of one character each, with nothing between them."
        + f" Options need a {spell('key')} too." * needs_key
        + f" Give their positions with {spell('packed', f'{positions.start + 1}-{positions.stop}')}"
    )


def _advice_on_packed_column(table: Table, columns: Sequence[int]) -> str | None:
    for at in columns if len(columns) < _MOST_LONG_COLUMNS else ():
        strings = [level for level in table.columns[at].levels[:200] if level.strip()]
        width = max(map(len, strings), default=0)
        if (
            table.names[at]
            and min(map(len, strings), default=0) == width
            and find_packed(strings) == range(width)
        ):
            return f"Say {spell('packed', table.names[at])} if each character is an answer."
    return None


def _advice_on_items(table: Table, scores: dict[int, Scores], marking: Marking) -> str | None:
    """Choose the columns of marks that are named alike, as a quiz platform's are."""
    codes = {at: set(filter(is_usual_missing_code, marking.strange(x))) for at, x in scores.items()}
    unfit = {at for at, x in scores.items() if marking.strange(x) - codes[at]}

    def holds_marks(at: int) -> bool:
        found = scores[at].distinct - codes[at]
        if scores[at].out_of:  # part marks too
            return all(as_number(answer) is not None for answer in found)
        return bool(found) and not marking.strange(scores[at]._replace(answers=list(found)))

    groups = families(table.names, scores)
    chosen = [x for x in groups if np.mean(list(map(holds_marks, x))) > 0.5]
    members = set(itertools.chain(*chosen))
    stems = {stem(table.names[at]) for at in members} - {""}
    chosen += [
        [x] for x in scores if x not in members and stem(table.names[x]) in stems and holds_marks(x)
    ]
    members = set(itertools.chain(*chosen))
    outside = [at for at in unfit - members if not holds_marks(at) or scores[at].out_of]
    left = [at for at in scores if at not in members | unfit and len(scores[at].distinct) > 1]
    could_be_items = all(
        scores[at].distinct <= CATEGORY_TEXTS
        and scores[at].distinct & {"0", "1"}
        and not scores[at].out_of
        for at in outside
    )
    if could_be_items or len(members) < max([len(left), *map(len, groups), 1]):
        return None
    missing = sorted(set().union(*(codes[at] for at in members)))
    advice = "To keep the other columns as background, name the items with " + spell_all(
        items=patterns_for(table, chosen), missing=missing
    )
    if missing:
        advice = f"In the items, {listing(missing)} seems to mean no answer. {advice}"
    if left:
        advice = f"{listing(table.names[at] for at in left)} could be an item too. {advice}"
    return advice
