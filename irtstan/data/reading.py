"""The one way in: files, DataFrames and arrays to Responses."""

import re
from collections.abc import Callable, Collection
from dataclasses import fields, replace
from enum import Enum, auto
from typing import Any

import numpy as np
import pandas as pd

from irtstan.data.categories import require_no_strays, shows_categories, with_reversed
from irtstan.data.columns import numbered_items
from irtstan.data.counts import repeated
from irtstan.data.item_details import details_beside, read_item_details
from irtstan.data.keys import Key, read_key
from irtstan.data.layouts import advice_on_packed_lines
from irtstan.data.limits import MAX_VALUE, check_size
from irtstan.data.long import from_long
from irtstan.data.marking import ANY_CATEGORY, RIGHT_OR_WRONG, Marking
from irtstan.data.packed import named_as_in_key, unpacked
from irtstan.data.refusals import Unmarkable
from irtstan.data.responses import Responses
from irtstan.data.roles import Roles, SurveyRoles
from irtstan.data.rows import with_settled_header, without_other_rows
from irtstan.data.scoring_rules import AS_MISSING, INFER, ScoringRules
from irtstan.data.sources import is_table, read_table
from irtstan.data.table import Table
from irtstan.data.text import as_answer
from irtstan.data.transposing import transposed
from irtstan.data.wide import from_wide
from irtstan.errors import InputError, listed, spell, warn
from irtstan.options.declaring import declared, given_names, takes
from irtstan.options.reading import ReadingOptions

# These can apply to what is read already.
_LATER = "group", "covariates", "reverse", "item_details", *(x.name for x in fields(SurveyRoles))


@takes(ReadingOptions)
def read_responses(source: Any, options: ReadingOptions) -> Responses:
    """Read and check responses, with a row a person and a column an item.

    Args:
        source: a text, Excel, Parquet, SPSS, Stata or SAS file; a pandas, Arrow, polars or xarray
            table; or an array. Cells are 1, 0 or empty, or else whole numbers that stand for
            ordered categories.
        options: ...

    Example:
        >>> irtstan.read_responses([[1, 0, 9], [1, 1, 0]], missing=9)
        Responses(2 persons x 3 items, 17% missing)
    """
    return as_responses(source, options)


class Expected(Enum):
    """What the reader knows of the items beforehand."""

    NOTHING = auto()  # ordered categories are then taken only where they are evident
    RIGHT_OR_WRONG = auto()
    CATEGORIES = auto()
    KNOWN_CATEGORIES = auto()  # the caller checks each value against its item


def as_responses(
    source: Any,
    options: ReadingOptions | None = None,
    expected: Expected = Expected.NOTHING,
    background: Collection[str] = (),
    *,
    rules: ScoringRules | None = None,
    is_scoring: bool = False,
) -> Responses:
    """`source` itself if it is read already. Any column named in `background` is no item.

    A fit's `rules` apply unless `options` override them. With `is_scoring`, a row's score must not
    depend on the other rows.
    """
    options = options or ReadingOptions()
    details = options.item_details if options.item_details is not None else details_beside(source)
    if not isinstance(source, Responses):
        marking = _marking(options, expected, rules or ScoringRules(), is_scoring)
        source = _read(source, options, marking, expected, background)
    else:
        if options.omitted == AS_MISSING and source.omissions is None:  # which changes nothing
            options = replace(options, omitted=None)
        for name, _, default, _ in declared(ReadingOptions):
            value = getattr(options, name)
            if name not in _LATER and value is not None and listed(value) not in ([], [default]):
                raise InputError(
                    f"These responses are read already, so {name} cannot apply to them."
                )
    if (roles := source.roles.updated(options)) != source.roles:
        source = replace(source, roles=roles)
    if options.reverse is not None:
        source = with_reversed(source, given_names(options.reverse, source.items))
    if details is not None:
        source = replace(source, item_details=read_item_details(details, source.items))
    return source


def _read(
    source: Any,
    options: ReadingOptions,
    marking: Marking,
    expected: Expected,
    background: Collection[str],
) -> Responses:
    try:
        return _read_table(source, options, marking, expected, background)
    except InputError as refusal:
        if options.packed is None and (advice := advice_on_packed_lines(source, options)):
            raise InputError(advice) from refusal
        raise


def _marking(
    options: ReadingOptions, expected: Expected, stored: ScoringRules, is_scoring: bool
) -> Marking:
    rules = stored.apply_options(options)
    if rules.not_reached and rules.omitted is None:
        rules = replace(rules, omitted=INFER)
    marking = Marking(rules, None, is_scoring)
    if options.categories is not None:
        if options.key is not None or options.correct is not None:
            raise InputError(f"Answers marked by a key have no {spell('categories')} to give.")
        return replace(marking, allowed=_range(options.categories), is_declared=True)
    if options.key is not None:
        return _add_key(marking, read_key(options.key, options.encoding))
    if rules.item_keys:
        return _add_key(marking, Key((), ()))
    has_categories = expected in (Expected.CATEGORIES, Expected.KNOWN_CATEGORIES)
    return (
        replace(marking, allowed=ANY_CATEGORY) if has_categories and not rules.correct else marking
    )


def _add_key(marking: Marking, key: Key) -> Marking:
    """A fit's stored key covers the items that `key` does not name."""
    rules = marking.rules
    if key.items is not None:
        named = {item.casefold() for item in key.items}
        stored = {x: y.entry for x, y in rules.item_keys.items() if x.casefold() not in named}
        key = Key((*key.entries, *stored.values()), (*key.items, *stored))
    rules = replace(rules, omitted=rules.omitted or INFER, right_answers={})
    return replace(marking, key=key, rules=rules, allowed=RIGHT_OR_WRONG)


def _laid_out(
    table: Table, marking: Marking, options: ReadingOptions, has_names: bool
) -> tuple[Table, Marking]:
    """With a row for each person and for nobody else, and with any key that the table held."""
    if options.packed is not None and not table.packed:
        table = unpacked(table, options.packed)
    if not has_names:
        table = with_settled_header(table, marking)
    if options.transpose:
        table = transposed(table)
    table, key = without_other_rows(table, marking, has_given_key=options.key is not None)
    if key and options.key is None and marking.correct is None:
        marking = _add_key(marking, key)
    if table.packed and marking.key and marking.key.items:
        table = named_as_in_key(table, marking.key.items)
    return table, marking


def _read_table(
    source: Any,
    options: ReadingOptions,
    marking: Marking,
    expected: Expected,
    background: Collection[str],
) -> Responses:
    long = options.long
    table = read_table(source, options) if is_table(source) else _array_table(source, options)
    roles = Roles(missing_codes=marking.missing).updated(options)
    named = roles.find_columns(table.names, table.source)
    named += [] if options.count is None else [options.count]
    if long is None:
        has_names = named or listed(options.items) or set(background) & set(table.names)
        table, marking = _laid_out(table, marking, options, bool(has_names))
    else:
        for name in ("person", "packed", "transpose"):
            if getattr(options, name):
                warn(f"{spell(name)} has no effect on a long table.")
    places = {at for at, name in enumerate(table.names) if name in background}
    places |= set(map(table.find, named))
    choice = listed(options.ignore), listed(options.items), places

    def marked(marking: Marking) -> Responses:
        if long is None:
            return from_wide(table, marking, options.person, *choice)
        return from_long(
            table, marking, long.split(",") if isinstance(long, str) else long, *choice
        )

    is_settled = marking.key or marking.correct is not None or marking.is_declared
    if expected is Expected.NOTHING and not is_settled:
        responses = _as_they_appear(marked, marking, table)
    else:
        responses = marked(marking)
        if expected is Expected.CATEGORIES and not is_settled and responses.codes.size:
            require_no_strays(responses, table.source)
    if options.count is not None:
        responses = repeated(responses, table.names[table.find(options.count)], table.source)
    if not len(responses.persons) or not responses.items:
        raise InputError(f"{table.source} has no {'persons' if responses.items else 'items'}.")
    return replace(responses, roles=roles)


def _as_they_appear(
    marked: Callable[[Marking], Responses], marking: Marking, table: Table
) -> Responses:
    """Right or wrong if they can be, and otherwise ordered categories if those are evident."""
    try:
        return marked(marking)
    except Unmarkable as refusal:
        try:
            responses = marked(replace(marking, allowed=ANY_CATEGORY))
        except InputError:
            # Among ratings, the cell in the way is not the first 2.
            if sum("2" in map(as_answer, x.levels[:MAX_VALUE]) for x in table.columns) > 2:
                raise
            raise refusal from None
        if not shows_categories(responses):
            raise
    require_no_strays(responses, table.source)
    return responses


def _range(categories: Any) -> range:
    ends = re.fullmatch(r"\s*(\d+)\s*-\s*(\d+)\s*", str(categories))
    if not ends or not int(ends[1]) < int(ends[2]) <= MAX_VALUE:
        raise InputError(
            f"{spell('categories')} must be a range such as '1-5', up to {MAX_VALUE} at most, not "
            f"{categories!r}."
        )
    return range(int(ends[1]), int(ends[2]) + 1)


def _array_table(source: Any, options: ReadingOptions) -> Table:
    if hasattr(source, "tocoo"):
        raise InputError(
            "A SciPy sparse matrix cannot tell a wrong answer from none. If every empty cell is "
            "wrong, pass its toarray(). If not, make a table of its tocoo()'s row, col and data, "
            f"with wrong answers stored as zeros, and say {spell('long', 'row,col,data')}"
        )
    if isinstance(source, list | tuple) and any(isinstance(row, pd.Series) for row in source):
        return read_table(pd.DataFrame(source), options)  # such rows name their items
    try:
        array = np.ma.asanyarray(source) if np.ma.isMaskedArray(source) else np.asarray(source)
    except ValueError:
        raise InputError("Every row of responses must have the same length.") from None
    if array.ndim != 2:
        raise InputError(
            "Responses must be a file, a DataFrame or a persons x items array, "
            f"not {type(source).__name__} of {array.ndim} dimensions."
        )
    check_size(*array.shape)
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    names = numbered_items(array.shape[1])
    table = read_table(pd.DataFrame(array, columns=names, copy=False), options)
    return replace(table, source="The array", labels=None, may_name_persons=False)
