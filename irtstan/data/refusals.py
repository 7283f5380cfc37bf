"""Refuse a value that cannot be marked, with advice that loses no data."""

from collections.abc import Sequence

import numpy as np

from irtstan.data.marking import (
    CATEGORY_TEXTS,
    HIGHEST,
    RIGHT_OR_WRONG,
    Marking,
    Scores,
    is_usual_missing_code,
    name_ordered_models,
)
from irtstan.data.table import Item, Table
from irtstan.data.text import as_number
from irtstan.errors import InputError, listing, spell

_FEW_CELLS = 2  # so few odd cells are slips of the hand, and no category


class Unmarkable(InputError):
    """`cell` says which cell is in the way, for a caller with better advice."""

    def __init__(self, cell: str, advice: str = "") -> None:
        super().__init__(f"{cell} {advice}".strip())
        self.cell = cell


def require_markable(
    table: Table, items: Sequence[Item], scores: Sequence[Scores], marking: Marking
) -> None:
    found = set().union(*(each.distinct for each in scores))
    if marking.correct not in (None, HIGHEST):
        found |= marking.rules.known_answers | ({"1"} if found == {"0"} else set())
        if marking.correct not in found or len(found) > 2:
            raise InputError(
                f"With {spell('correct', marking.correct)}, {table.source} must hold that and one "
                f"other value, but it holds {listing(sorted(found))}. "
                f"Name missing codes with {spell('missing', ...)}."
            )
        return
    strange = [marking.strange(each) for each in scores]
    if not any(strange):
        return
    rows = {
        at: items[at].rows_with([x in strange[at] for x in scores[at].answers])
        for at in range(len(items))
        if strange[at]
    }
    row, first = min((int(found_rows[0]), at) for at, found_rows in rows.items())
    expected = "0, 1"
    if marking.correct == HIGHEST:
        highest = scores[first].known_right
        expected = f"a number up to {highest}, the fit's full marks," if highest else "a number"
    elif marking.allowed == RIGHT_OR_WRONG and scores[first].known_right:
        expected = f"0, {scores[first].known_right}"
    elif marking.allowed != RIGHT_OR_WRONG:
        expected = f"a whole number from {marking.allowed[0]} to {marking.allowed[-1]},"
    cell = (
        f"Column {items[first].heading!r} of {table.source} holds {items[first].text(row)[:40]!r} "
        f"at {table.place(row)}, but a response must be {expected} or empty."
    )
    if row == table.length - 1 and len(rows) > max(len(items) / 2, 1) and table.length > 2:
        raise Unmarkable(cell, "It is the last: delete it if it holds totals or remarks.")
    cells = sum(map(len, rows.values()))
    raise Unmarkable(cell, _advice_on_values(items, scores, strange, marking, cells))


def _advice_on_values(
    items: Sequence[Item],
    scores: Sequence[Scores],
    strange: Sequence[set[str]],
    marking: Marking,
    cells: int,
) -> str:
    """Advice by what the odd values look like. Only a code is ever called missing."""
    found, odd = set().union(*(each.distinct for each in scores)), set().union(*strange)
    is_binary, is_widespread = (
        marking.allowed == RIGHT_OR_WRONG,
        np.mean(list(map(bool, strange))) > 0.5,
    )
    if is_binary and len(found) == 2 and (is_widespread or "0" not in found):
        low, high = sorted(found)
        return (
            f"The responses are coded {low} and {high}, and which is right cannot be known: "
            f"say {spell('correct', high)} or {spell('correct', low)} to tell."
        )
    codes = {x for x in odd if _is_code(x, found)}
    numbers = {x for x in odd - codes if as_number(x) is not None}
    if (
        is_widespread
        and len(found) > 2
        and "0" not in found
        and (is_binary or odd - codes - numbers)
    ):
        advice = f"Give a {spell('key', ...)} with the right ones if these are the options chosen."
        return advice + f" {name_ordered_models()}" * (odd - codes <= CATEGORY_TEXTS)

    sentences = []
    apart = [
        item.heading
        for item, each, own in zip(items, scores, strange, strict=True)
        if len(own - codes) > 1 or (own - codes and own == each.distinct)
    ]
    is_apart = 0 < len(apart) < len(items) and items[0].rows is None
    if (
        is_binary
        and numbers
        and numbers <= CATEGORY_TEXTS
        and any(
            own & numbers and each.distinct & {"0", "1"}
            for each, own in zip(scores, strange, strict=True)
        )
    ):
        sentences.append(name_ordered_models())
    has_full_marks = any(each.out_of for each in scores)
    if numbers and not marking.is_declared and (has_full_marks or not (sentences or is_apart)):
        sentences.append(
            f"If these are part marks, say {spell('correct', 'highest')} to count only full marks "
            "as right. An ordered model takes whole numbers."
        )
    if is_apart and (len(apart) == 1 or not sentences):
        sentences.append(f"Say {spell('ignore', apart)} if that is no item.")
        if len(apart) == 1:
            sentences.append(f"Say {spell('person', apart[0])} if it names the persons.")
    elif not is_apart:
        codes |= odd - numbers if cells > _FEW_CELLS else odd
    if codes:
        sentences.append(f"Say {spell('missing', sorted(codes)[:8])} if that means no answer.")
    return " ".join(sentences)


def _is_code(answer: str, found: set[str]) -> bool:
    """A usual code for no answer, unless the other values count up to it."""
    follows_on = answer.isdigit() and all(str(int(answer) - back) in found for back in (1, 2, 3))
    return is_usual_missing_code(answer) and not follows_on
