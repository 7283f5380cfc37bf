"""The options of reading responses."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from irtstan.options.declaring import Option, Options


@dataclass(frozen=True, kw_only=True, eq=False)
class ReadingOptions(Options):
    missing: Annotated[
        Any, Option("a code for no answer, besides empty cells and NA", "CODE", repeats=True)
    ] = ()
    key: Annotated[
        Any,
        Option(
            "the right options, for a table of the options chosen",
            "FILE",
            in_python="Or a mapping by item, or a list in column order.",
        ),
    ] = None
    correct: Annotated[
        object,
        Option(
            "the value that means right, if it is not 1, or each item's highest", "CODE|highest"
        ),
    ] = None
    omitted: Annotated[
        str | None,
        Option(
            "how every blank counts. By default it is missing, but with a key an item that the "
            "person was given and skipped is wrong",
            "missing|wrong",
        ),
    ] = None
    omitted_code: Annotated[
        Any,
        Option(
            "a code for a skipped item, which gets the lowest credit. Empty cells are then items "
            "that were not administered",
            "CODE",
            repeats=True,
        ),
    ] = ()
    not_reached: Annotated[
        str | None,
        Option(
            "how the skipped items after a person's last answer count in calibration; by default "
            "wrong. They are always wrong in scoring",
            "missing|wrong",
        ),
    ] = None
    long: Annotated[
        str | Sequence[str] | None,
        Option("the three columns of a table with a row an answer", "PERSON,ITEM,RESPONSE"),
    ] = None
    person: Annotated[
        str | None, Option("the column that names the persons, if it is not found", "COLUMN")
    ] = None
    ignore: Annotated[
        str | Sequence[str], Option("a column that is not an item", "COLUMN", repeats=True)
    ] = ()
    sheet: Annotated[str | None, Option("the sheet of a workbook with several", "NAME")] = None
    encoding: Annotated[
        str | None, Option("of text that is not Unicode, such as cp1251 or shift_jis", "NAME")
    ] = None
    separator: Annotated[
        str | None, Option("what parts the cells, if it is not found: a sign, tab or space", "SIGN")
    ] = None
    packed: Annotated[
        str | None,
        Option(
            "answers are one character each, in these positions of a line or in this column",
            "FIRST-LAST|COLUMN",
        ),
    ] = None
    transpose: Annotated[bool, Option("the items are rows, and the persons columns")] = False
    count: Annotated[
        str | None, Option("the column that says how many persons each row stands for", "COLUMN")
    ] = None
    ignore_case: Annotated[
        bool, Option("typed options, and names in a long table, are the same in any case")
    ] = False
    items: Annotated[
        str | Sequence[str],
        Option(
            "the item columns, by a name, a glob such as 'Q*', or FIRST:LAST. Other columns are "
            "then background",
            "PATTERN",
            repeats=True,
        ),
    ] = ()
    item_details: Annotated[
        Any,
        Option(
            "a table with a row an item, of what the report should say of each, such as its "
            "skill. By default, NAME.item-details.csv beside NAME.csv",
            "FILE",
        ),
    ] = None
    categories: Annotated[
        str | None,
        Option(
            "every item's range of values. By default it runs from 0, or from 1 if no item holds "
            "a 0, to the item's own highest",
            "FIRST-LAST",
        ),
    ] = None
    reverse: Annotated[
        str | Sequence[str] | None, Option("items whose highest value means the least", "A,B")
    ] = None
    group: Annotated[
        str | None, Option("the column of groups, each with its own mean and sd", "COLUMN")
    ] = None
    covariates: Annotated[
        str | Sequence[str] | None,
        Option("columns to regress ability on: numbers as they are, words as categories", "A,B"),
    ] = None
    weights: Annotated[str | None, Option("the column of sampling weights", "COLUMN")] = None
    clusters: Annotated[
        str | None, Option("the column of primary sampling units, such as schools", "COLUMN")
    ] = None
    strata: Annotated[str | None, Option("the column of sampling strata", "COLUMN")] = None
    replicate_weights: Annotated[
        str | None,
        Option("the columns of replicate weights, by a glob or FIRST:LAST", "PATTERN"),
    ] = None
    replicate_method: Annotated[
        str | None, Option("how the replicate weights were made", "jk1|jk2|brr|fay")
    ] = None
    fay_factor: Annotated[
        float | None, Option("the factor of Fay's method; by default 0.5", "X", float)
    ] = None
    jackknife_zones: Annotated[
        str | Sequence[str] | None,
        Option("the two columns of a paired jackknife, as in TIMSS and PIRLS", "ZONE,INDICATOR"),
    ] = None
