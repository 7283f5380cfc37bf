"""The validated responses that everything else takes."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.coding import Coding
from irtstan.data.design import Design
from irtstan.data.limits import check_size
from irtstan.data.roles import Roles
from irtstan.data.scoring_rules import ScoringRules
from irtstan.errors import InputError, listing

MISSING = -1
ANSWERED, SKIPPED, NOT_REACHED = range(3)  # the values of `omissions`, which fits save
_CHUNK_CELLS = 1 << 21


class Choices(NamedTuple):
    """The raw options behind responses that were scored against a key."""

    chosen: Array  # for each observed response, its position in `options`
    options: tuple[str, ...]
    key: tuple[str, ...]  # an entry an item, as text to show, such as "B" or "A or C"


@dataclass(frozen=True, eq=False, repr=False)
class Responses:
    """Checked answers of persons (rows) to items (columns). `read_responses` makes them.

    Gaps take no memory: person j's answers are `codes[offsets[j]:offsets[j + 1]]`, in item order.

    Attributes:
        items: the items' names.
        persons: the persons' names, or their numbers from 1.
        offsets: where each person's answers start, and where the last one's end.
        codes: a number for each answer.
        coding: which item and category each code stands for.
        notes: what the reader wants the user to know.
        choices: the options behind answers that were marked against a key.
        background: the columns that are no items, indexed by person.
        roles: those of them that were named as the group, the covariates or a survey's design.
        design: those as numbers, once a model has coded them.
        item_details: what else is known of the items, such as `position` and `skill`, indexed by
            item. It is empty, or has a row for each item in order.
        omissions: for each code, ANSWERED, or else SKIPPED or NOT_REACHED for a blank that has the
            lowest category. None if there is no such blank.
        rules: how the file's cells were scored.

    Example:
        >>> irtstan.example("lsat7").to_frame().shape
        (1000, 5)
    """

    items: tuple[str, ...]
    persons: pd.Index
    offsets: Array
    codes: Array
    coding: Coding
    notes: tuple[str, ...] = ()
    choices: Choices | None = None
    background: pd.DataFrame = field(default_factory=pd.DataFrame)
    roles: Roles = field(default_factory=Roles)
    design: Design | None = None
    item_details: pd.DataFrame = field(default_factory=pd.DataFrame)
    omissions: Array | None = None
    rules: ScoringRules = field(default_factory=ScoringRules)

    def __post_init__(self) -> None:
        repeated = [name for name, count in Counter(self.items).items() if count > 1]
        if repeated:
            raise InputError(f"Item names must differ, but these repeat: {listing(repeated)}.")
        details = self.item_details
        if len(details.columns) and tuple(details.index) != self.items:
            details = details.reindex(pd.Index(self.items, name="item"))
            object.__setattr__(self, "item_details", details)

    @classmethod
    def from_matrix(
        cls,
        matrix: Array,
        items: Sequence[str],
        persons: pd.Index | None = None,
        coding: Coding | None = None,
        **extra: Any,
    ) -> Responses:
        """Make responses from whole numbers that need no marking.

        Args:
            matrix: (persons, items) of 1, 0 and MISSING, which is -1.
            items: their names.
            persons: their names; by default their numbers from 1.
            coding: for items with more categories than 0 and 1.
            extra: `notes`, `choices`, `background` and `item_details`.
        """
        matrix = np.asarray(matrix)
        if matrix.ndim != 2 or matrix.dtype.kind not in "biu":
            raise InputError(
                "The matrix must hold whole numbers. For any other, use read_responses."
            )
        lowest, highest = int(matrix.min(initial=0)), 1 if coding is None else coding.points
        if matrix.size and (lowest < MISSING or (matrix.max(0) > highest).any()):
            strange = lowest if lowest < MISSING else matrix.max()
            allowed = "1, 0" if coding is None else "each item's categories"
            raise InputError(
                f"The matrix holds {strange}, but must hold only {allowed} and {MISSING}."
            )
        matrix, (count, width) = matrix.astype(np.int8, copy=False), matrix.shape
        persons = pd.RangeIndex(1, count + 1) if persons is None else pd.Index(persons)
        if (len(persons), len(items)) != (count, width):
            raise InputError(
                f"The matrix is {count} x {width}, but {len(persons)} persons and {len(items)} "
                "items are named."
            )
        check_size(count, width)
        runs, coding = list(chunks(count, width)), coding or Coding.plain(np.full(width, 2))
        bases = np.tile(coding.first_codes, runs[0].stop if runs else 0)
        offsets = np.zeros(count + 1, np.int64)
        is_complete = lowest != MISSING
        counts = (np.count_nonzero(matrix[rows] != MISSING) for rows in runs)
        codes = np.empty(matrix.size if is_complete else sum(counts), np.uint16)
        for rows in runs:
            part, start = np.ascontiguousarray(matrix[rows]), offsets[rows.start]
            lengths = (
                np.full(len(part), width) if is_complete else (part != MISSING).sum(1, np.int16)
            )
            offsets[rows.start + 1 : rows.stop + 1] = start + lengths.cumsum()
            cells, own = part.view(np.uint8).ravel(), codes[start : offsets[rows.stop]]
            if is_complete:
                np.add(bases[: part.size], cells, out=own)
            else:
                own[:] = (bases[: part.size] + cells)[part.ravel() != MISSING]
        return cls(tuple(map(str, items)), persons, offsets, codes, coding, **extra)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of persons and of items."""
        return len(self.persons), len(self.items)

    def __repr__(self) -> str:
        persons, items = self.shape
        missing = 1 - len(self.codes) / max(persons * items, 1)
        return f"Responses({persons:,} persons x {items:,} items, {missing:.0%} missing)"

    @cached_property
    def item_counts(self) -> Array:
        """Answers to each item in each category, (items, categories), from the lowest."""
        coding = self.coding
        counts = np.zeros((len(self.items), coding.categories.max(initial=2)), np.int64)
        for part in chunks(len(self.codes)):
            counts[coding.item_of, coding.category_of] += np.bincount(
                self.codes[part], minlength=coding.size
            )
        return counts

    @property
    def design_products(self) -> Array:
        """The design's `products`. With no design, everyone is in one group."""
        return self.design.products if self.design else np.full((1, 1, 1), float(self.shape[0]))

    @property
    def answer_persons(self) -> Array:
        """For each answer in turn, the person's position."""
        return np.repeat(np.arange(len(self.persons)), self.answered)

    @property
    def answer_items(self) -> Array:
        """For each answer in turn, the item's position."""
        return self.coding.item(self.codes)

    @property
    def answer_categories(self) -> Array:
        """For each answer in turn, its category: 0 if it is wrong or the lowest."""
        return self.coding.category(self.codes)

    @property
    def proportion_correct(self) -> Array:
        """For each item, the mean share of its points that was won; NaN if nobody answered it."""
        counts = self.item_counts
        with np.errstate(invalid="ignore"):
            return counts @ np.arange(counts.shape[1]) / (counts.sum(1) * self.coding.points)

    @property
    def answered(self) -> Array:
        """How many items count for each person: those answered, and any scored as skipped."""
        return np.diff(self.offsets)

    @property
    def skipped(self) -> Array:
        """How many of each person's blanks are scored as wrong."""
        if self.omissions is None:
            return np.zeros(len(self.persons), np.int64)
        return self.count_by_person(self.omissions != ANSWERED)

    @cached_property
    def scores(self) -> Array:
        """Each person's points: one for a right answer, or for each category above the lowest."""
        return self._totals(self.codes, self.coding.category)

    @cached_property
    def highest_scores(self) -> Array:
        """The points that each person could have won."""
        if (self.coding.categories == 2).all():
            return self.answered
        return self._totals(self.codes, self.coding.points[self.coding.item_of].take)

    def count_by_person(self, is_counted: Array) -> Array:
        """Count each person's answers for which `is_counted` is true."""
        return self._totals(is_counted, np.asarray)

    def _totals(self, by_answer: Array, value_of: Callable[[Array], Array]) -> Array:
        scores = np.empty(len(self.persons), np.int64)
        for rows in chunks(*self.shape):
            bounds = self.offsets[rows.start : rows.stop + 1]
            running = np.zeros(bounds[-1] - bounds[0] + 1, np.int32)
            np.cumsum(value_of(by_answer[bounds[0] : bounds[-1]]), out=running[1:])
            scores[rows] = np.diff(running[bounds - bounds[0]])
        return scores

    @cached_property
    def fingerprint(self) -> str:
        """Changes whenever a name, an answer or the design does."""
        names = pd.util.hash_array(self.persons.to_numpy(), categorize=False)
        hasher = hashlib.sha256(repr(self.items).encode())
        described = (self.design.group, self.design.covariates) if self.design else ()
        for array in (names, self.offsets, self.codes, *described):
            hasher.update(np.ascontiguousarray(array).data)
        return hasher.hexdigest()

    def positions(self, rows: Array) -> tuple[Array, Array]:
        """New offsets for the persons at `rows`, and where their answers stand in `codes`."""
        return gather_runs(self.offsets, rows)

    def take(self, rows: Array) -> Responses:
        """The persons at the positions `rows`."""
        offsets, positions = self.positions(rows)
        return Responses(
            self.items,
            self.persons[rows],
            offsets,
            self.codes[positions],
            self.coding,
            choices=self.choices and self.choices._replace(chosen=self.choices.chosen[positions]),
            background=self.background.iloc[rows] if self.background.size else self.background,
            roles=self.roles,
            design=self.design and self.design.take(rows),
            item_details=self.item_details,
            omissions=None if self.omissions is None else self.omissions[positions],
            rules=self.rules,
        )

    def keep_answers(self, is_kept: Array) -> Responses:
        """The same persons and items, with only the answers for which `is_kept` is true."""
        if is_kept.all():
            return self
        return replace(
            self,
            offsets=np.concatenate([[0], self.count_by_person(is_kept).cumsum()]),
            codes=self.codes[is_kept],
            choices=self.choices and self.choices._replace(chosen=self.choices.chosen[is_kept]),
            omissions=None if self.omissions is None else self.omissions[is_kept],
        )

    def drop_omissions(self) -> Responses:
        """Only the answers that persons gave."""
        return self if self.omissions is None else self.keep_answers(self.omissions == ANSWERED)

    def drop_not_reached(self) -> Responses:
        """The responses that calibrate the items."""
        return self if self.omissions is None else self.keep_answers(self.omissions != NOT_REACHED)

    def anonymous(self) -> Responses:
        """Only the answers and the design, with the persons numbered."""
        persons = pd.RangeIndex(1, len(self.persons) + 1)
        return Responses(
            self.items, persons, self.offsets, self.codes, self.coding, design=self.design
        )

    def sample(self, answers: int) -> Array:
        """Positions of persons who gave about this many `answers`, the same on every call."""
        count = len(self.persons)
        most = max(answers * count // max(len(self.codes), 1), 1)
        if count <= most:
            return np.arange(count)
        return np.sort(np.random.default_rng(0).choice(count, most, replace=False))

    def same_answers(self, other: Responses) -> bool:
        """Whether the `other` persons gave the same answers, whatever the order of the items."""
        if set(self.items) != set(other.items) or self.shape != other.shape:
            return False
        places = item_positions(self.items, other.items)
        parts = chunks(*self.shape)
        return all(
            np.array_equal(self.values(rows), other.values(rows)[:, places]) for rows in parts
        )

    def matrix(self, rows: slice = slice(None)) -> Array:
        """A run of `rows` as an int8 matrix of categories and MISSING."""
        start, stop, _ = rows.indices(len(self.persons))
        codes = self.codes[self.offsets[start] : self.offsets[stop]]
        shape = stop - start, len(self.items)
        if codes.size == shape[0] * shape[1]:
            return self.coding.category(codes).astype(np.int8).reshape(shape)
        matrix = np.full(shape, MISSING, np.int8)
        owner = np.repeat(np.arange(shape[0]), np.diff(self.offsets[start : stop + 1]))
        matrix[owner, self.coding.item(codes)] = self.coding.category(codes)
        return matrix

    def values(self, rows: slice = slice(None)) -> Array:
        """The same run of `rows` with the values as they were typed, before any was reversed."""
        matrix, coding = self.matrix(rows), self.coding
        if not (coding.lowest.any() or coding.is_reversed.any()):
            return matrix
        typed = coding.value_of.astype(np.int8)[coding.first_codes + matrix.clip(0)]
        return np.where(matrix == MISSING, matrix, typed)

    def to_frame(self) -> pd.DataFrame:
        """A table of the values, such as 1 and 0, and <NA>, indexed by person."""
        columns = {
            item: pd.arrays.IntegerArray(column, column == MISSING)
            for item, column in zip(self.items, self.values().T.copy(), strict=True)
        }
        return pd.DataFrame(columns, index=self.persons.rename("person"))

    def to_numpy(self) -> Array:
        """A float matrix of the values, and NaN."""
        matrix = self.values()
        return np.where(matrix == MISSING, np.nan, matrix)


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Responses):
    """Responses with the values that generated them."""

    true_items: pd.DataFrame = field(kw_only=True)
    true_abilities: pd.Series = field(kw_only=True)


def item_positions(wanted: Sequence[str], known: Sequence[str]) -> Array:
    places = pd.Index(known).get_indexer(wanted)
    if (places < 0).any():
        unknown = listing(np.array(wanted, object)[places < 0])
        raise InputError(
            f"There are no parameters for these items: {unknown}. Items are matched by name, "
            f"and the known ones are {listing(known, 4)}."
        )
    return places


def chunks(count: int, width: int = 1) -> Iterator[slice]:
    """Cut `count` rows of `width` cells into runs whose temporaries stay small."""
    step = max(_CHUNK_CELLS // max(width, 1), 1)
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def gather_runs(offsets: Array, rows: Array) -> tuple[Array, Array]:
    """Offsets and source positions that pick these rows from a compressed-row layout."""
    lengths = offsets[rows + 1] - offsets[rows]
    picked = np.concatenate([[0], lengths.cumsum()])
    return picked, np.repeat(offsets[rows] - picked[:-1], lengths) + np.arange(picked[-1])
