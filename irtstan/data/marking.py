"""Turn each item's cells into categories and gaps."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from irtstan.arrays import Array
from irtstan.data.coding import Coding
from irtstan.data.keys import Key
from irtstan.data.limits import MAX_VALUE
from irtstan.data.responses import MISSING
from irtstan.data.scoring_rules import AS_MISSING, ScoringRules
from irtstan.data.table import Item
from irtstan.data.text import NUMBER, DeclaredMissing, as_answer, as_number
from irtstan.errors import listing, spell

RIGHT_OR_WRONG, ANY_CATEGORY = range(2), range(MAX_VALUE + 1)
CATEGORY_TEXTS = set(map(str, ANY_CATEGORY))
HIGHEST = "HIGHEST"  # as a value of `correct`
# The marks of blank cells, where some may be skipped items. Otherwise all are MISSING.
EMPTY, DECLARED_MISSING, MISSING_CODE, OMITTED_CODE = -2, -3, -4, -5
MOST_LEVELS = 1_000  # a column with more is no item, and the rest need no look
# Full marks, as quiz platforms state them: in a cell, "1.00 / 2", or in a heading, "Q. 1 /2.00".
_OUT_OF_IN_CELL = re.compile(rf"\s*({NUMBER}|-+)\s+/\s+({NUMBER})\s*")
_OUT_OF_IN_NAME = re.compile(r"\s/\s?(\d+[.,]\d+)$")
_USUAL_MISSING_CODE = re.compile(r"-\d+|[7-9]+|\W+")


def name_ordered_models() -> str:
    return (
        f"For partial credit or ratings, say {spell('model', 'gpcm')} or "
        f"{spell('model', 'graded')}; there are also pcm, graded-no, and pairs such as 3pno,gpcm."
    )


def is_usual_missing_code(answer: str) -> bool:
    """Such as 9, 99, -9 or a dash."""
    return bool(_USUAL_MISSING_CODE.fullmatch(answer))


class Scores(NamedTuple):
    """What an item's cells say, if they are scores and not the options chosen."""

    answers: list[str]  # for each level, in one spelling; "" for none
    out_of: str | None  # full marks, if the file states them
    known_right: str | None  # the right answer, if a fit has stored it

    @property
    def distinct(self) -> set[str]:
        return set(self.answers) - {""}


class Marks(NamedTuple):
    by_level: list[Array]  # for each item: each level's category, or its mark as a blank
    coding: Coding
    rules: ScoringRules  # with what was inferred from these items
    notes: tuple[str, ...] = ()
    # With a key: each level's position in `options`, and the rest of the `Choices`.
    chosen: list[Array] | None = None
    options: tuple[str, ...] = ()
    key: tuple[str, ...] = ()


@dataclass(frozen=True)
class Marking:
    rules: ScoringRules
    key: Key | None
    is_scoring: bool  # whether the items are calibrated already, so that no rule may be inferred
    # The values that an answer may take, if it is not marked against a key or `correct`.
    allowed: range = RIGHT_OR_WRONG
    is_declared: bool = False  # whether every item has all of those as its categories

    @property
    def missing(self) -> frozenset[str]:
        """The codes that are no answer."""
        return self.rules.missing_codes | self.rules.omitted_codes

    @property
    def correct(self) -> str | None:
        return self.rules.correct

    @property
    def has_skips(self) -> bool:
        """Whether any blank may be scored as wrong."""
        return self.rules.omitted not in (None, AS_MISSING) or bool(self.rules.omitted_codes)

    @property
    def familiar(self) -> set[str]:
        """Answers that are known before any data is seen."""
        keys = self.key.answers if self.key else ()
        stored = *self.rules.known_answers, *self.rules.right_answers.values(), self.correct or ""
        return {"", "0", "1", *map(str, self.allowed), *self.missing, *keys, *stored}

    def mark_blank(self, text: str) -> int:
        """Return the mark of a cell that holds no answer."""
        if not self.has_skips:
            return MISSING
        code = as_answer(text.code if isinstance(text, DeclaredMissing) else text)
        if code in self.rules.omitted_codes:
            return OMITTED_CODE
        if code and code in self.rules.missing_codes:
            return MISSING_CODE
        return DECLARED_MISSING if isinstance(text, DeclaredMissing) else EMPTY

    def scores(self, item: Item) -> Scores:
        answers, stated = [], _OUT_OF_IN_NAME.search(item.name)
        out_of = stated and stated[1]
        for text in item.cells.levels[:MOST_LEVELS]:
            if "/" in text and (parts := _OUT_OF_IN_CELL.fullmatch(text)):
                text, out_of = parts[1].rstrip("-"), parts[2]
            answers.append("" if (answer := as_answer(text)) in self.missing else answer)
        return Scores(
            answers, out_of and as_answer(out_of), self.rules.right_answers.get(item.name)
        )

    def strange(self, scores: Scores) -> set[str]:
        """The answers that cannot be marked."""
        found = scores.distinct
        if self.correct == HIGHEST:
            highest = float(scores.known_right or "inf")
            return {x for x in found if (number := as_number(x)) is None or number > highest}
        if self.allowed == RIGHT_OR_WRONG:
            return found - {"0", self._right(scores)}
        return found - set(map(str, self.allowed))

    def _right(self, scores: Scores) -> str:
        """The answer that is right. An item with only 0 and one other mark is worth that many."""
        if self.correct not in (None, HIGHEST):
            return str(self.correct)
        if scores.out_of not in (None, "0"):
            return str(scores.out_of)
        if scores.known_right is not None:
            return scores.known_right
        points = [x for x in scores.distinct if (as_number(x) or 0) > 0]
        if self.correct == HIGHEST:
            return max(points, key=float, default="1")
        is_worth_more = len(points) == 1 and "0" in scores.distinct
        return points[0] if is_worth_more and not is_usual_missing_code(points[0]) else "1"

    def mark(self, items: Sequence[Item], scores: Sequence[Scores]) -> Marks:
        """For scores with nothing `strange` among them."""
        if self.allowed != RIGHT_OR_WRONG:
            return self._categories(items, scores)
        rights = list(map(self._right, scores))
        by_level = [
            self.mark_levels(item, [x == right if x else None for x in each.answers])
            for item, each, right in zip(items, scores, rights, strict=True)
        ]
        worth_more = [
            f"{right} on {item.name}"
            for item, each, right in zip(items, scores, rights, strict=True)
            if right != "1" and not (each.out_of or each.known_right or self.correct)
        ]
        note = f"Took {listing(worth_more)} for a right answer, as the only mark there besides 0."
        rules = self.rules
        if self.correct or set(rights) - {"1"}:
            right_answers = {item.name: right for item, right in zip(items, rights, strict=True)}
            known_answers = rules.known_answers.union(*(each.distinct for each in scores))
            rules = replace(rules, right_answers=right_answers, known_answers=known_answers)
        coding = Coding.plain(np.full(len(items), 2))
        return Marks(by_level, coding, rules, (note,) * bool(worth_more))

    def mark_levels(self, item: Item, categories: Sequence[int | None]) -> Array:
        """Return a mark for each level of the item, given its category or None for a blank."""
        pairs = zip(item.cells.levels, categories, strict=True)
        return np.array([self.mark_blank(text) if x is None else x for text, x in pairs], np.int8)

    def _categories(self, items: Sequence[Item], scores: Sequence[Scores]) -> Marks:
        found = set().union(*(each.distinct for each in scores))
        # Categories start at 1 if no item holds a 0.
        lowest = (
            self.allowed.start
            if self.is_declared
            else int("0" not in found and bool(found - {"1"}))
        )
        by_level = [
            self.mark_levels(item, [int(x) - lowest if x else None for x in each.answers])
            for item, each in zip(items, scores, strict=True)
        ]
        categories = [
            len(self.allowed) if self.is_declared else int(marks.max(initial=1)) + 1
            for marks in by_level
        ]
        return Marks(by_level, Coding.plain(categories, lowest), self.rules)
