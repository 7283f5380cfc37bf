"""From a year's microdata to one form's responses, in bounded memory."""

import pickle
from collections import Counter
from collections.abc import Iterator
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.inep.booklets import Booklet
from irtstan.data.inep.forms import FORMS, choose_booklets
from irtstan.data.inep.microdata import Block, Microdata
from irtstan.data.responses import MISSING
from irtstan.errors import InputError, listing, spell, warn
from irtstan.files import writing

_MOST_MALFORMED = 0.1  # past this share, the fault is the file's and not some examinees'


class Batch(NamedTuple):
    persons: pd.Index
    marks: Array  # (persons, items) of 1, 0 and MISSING, with a blank sheet as all wrong
    is_blank: Array
    official: Array
    kept: pd.DataFrame


def spool_blocks(microdata: Microdata, spool: IO[bytes]) -> Array:
    """Each examinee's booklet, or 0. The marks wait in `spool` until the items are known."""
    booklets = [np.zeros(0, np.int32)]
    for block in microdata.blocks():
        with writing("a temporary file", "Set TMPDIR to a folder with more room."):
            pickle.dump(block, spool)
            spool.flush()
        booklets.append(block.booklets)
    return np.concatenate(booklets)


def select_form(microdata: Microdata, sat: Array, form: str, item_file: str) -> list[Booklet]:
    """The form's booklets. It warns of everyone who is left out."""
    sitting = Counter(pd.Series(sat[sat > 0]).value_counts().to_dict())
    if not len(sat):
        raise InputError(f"Nobody in {microdata.path} was present for {microdata.area}.")
    if microdata.malformed > _MOST_MALFORMED * len(sat):
        raise InputError(microdata.first_malformed)
    if (unplaced := microdata.unplaced).total() >= sitting.total():
        raise InputError(
            f"{item_file} lacks booklet {unplaced.most_common(1)[0][0]} of {microdata.area}, or "
            "gives it two sets of items. Is it for the same year?"
        )
    booklets = choose_booklets(form, microdata.booklets, sitting)
    if microdata.malformed:
        warn(
            f"Left out {microdata.malformed:,} examinees whose answers do not fit their booklet. "
            + microdata.first_malformed
        )
    if unplaced:
        warn(
            f"Left out {unplaced.total():,} examinees whose booklet ({listing(sorted(unplaced))}) "
            f"is not in {item_file}, or has two sets of items there."
        )
    if apart := sorted(set(sitting) - {booklet.code for booklet in booklets}):
        reason = "has no link to the main form" if form == "main" else "is not of that form"
        warn(
            f"Left out {sum(sitting[code] for code in apart):,} examinees whose booklet "
            f"({listing(apart)}) {reason}. {spell('form')} takes {', '.join(FORMS)} or a booklet."
        )
    return booklets


def booklets_in_use(microdata: Microdata, booklets: list[Booklet], sat: Array) -> list[Booklet]:
    """The form's first booklet, and the others in `sat`. It warns of their doubtful items."""
    first, sitting = booklets[0], pd.Series(sat).value_counts()
    used = [first, *(booklet for booklet in booklets[1:] if booklet.code in sitting.index)]
    for booklet in used:
        if disputed := microdata.disputed.get(booklet.code):
            warn(
                f"In booklet {booklet.code}, the two files give different keys for item "
                f"{listing(disputed)}. The item file's is used."
            )
    if keyless := {x for booklet in used for x in booklet.rows.query("lacks_key")["CO_ITEM"]}:
        warn(f"Left out item {listing(sorted(keyless))}, whose key is none of A to E.")
    if adapted := [booklet for booklet in used if not set(booklet.items) <= set(first.items)]:
        added = dict.fromkeys(
            x for booklet in adapted for x in booklet.items if x not in first.items
        )
        codes = [booklet.code for booklet in adapted]
        warn(
            f"Item {listing(added)} is only in an adapted booklet ({listing(codes)}), sat by "
            f"{sitting[codes].sum():,} of the examinees. Say {spell('form', first.code)} to leave "
            "them out."
        )
    return used


def batches(spool: IO[bytes], is_chosen: Array, items: pd.Index) -> Iterator[Batch]:
    """The chosen examinees in the file's order, with their marks aligned by item."""
    spool.seek(0)
    while len(is_chosen):
        block: Block = pickle.load(spool)
        chosen, is_chosen = np.split(is_chosen, [len(block.persons)])
        marks, place = np.full((chosen.sum(), len(items)), MISSING, np.int8), chosen.cumsum() - 1
        for rows, names, own in block.sheets:
            if (wanted := chosen[rows]).any():
                marks[np.ix_(place[rows[wanted]], items.get_indexer(names))] = own[wanted]
        if len(marks):
            kept = block.kept[chosen] if block.kept.size else block.kept
            yield Batch(
                block.persons[chosen], marks, block.is_blank[chosen], block.official[chosen], kept
            )
