"""The same answers under other items: split by group, reordered, or beside another test's."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse

from irtstan.arrays import Array
from irtstan.data.coding import Coding
from irtstan.data.limits import check_size
from irtstan.data.recipe import Recipe
from irtstan.data.responses import Responses, chunks, item_positions


def with_design(responses: Responses, recipe: Recipe | None) -> Responses:
    """With the numbers that the recipe makes of the background, in place of the background."""
    if recipe is None:
        return responses
    design = recipe.design(responses.background, len(responses.persons))
    return replace(responses, background=pd.DataFrame(), design=design)


def answers_by_group(responses: Responses) -> Array:
    """(groups, items): how many answered."""
    assert responses.design is not None
    shape = responses.design.groups, len(responses.items)
    counts = np.zeros(shape[0] * shape[1], np.int64)
    for part, person in _answers(responses):
        cell = responses.design.group[person] * shape[1] + responses.coding.item(
            responses.codes[part]
        )
        counts += np.bincount(cell, minlength=len(counts))
    return counts.reshape(shape)


def split_items(responses: Responses, recipe: Recipe | None) -> tuple[Responses, Array]:
    """Each item that the recipe splits becomes a copy for every group that answered it.

    Also returns, for each new item, the position of the one that it comes from.
    """
    if recipe is None or not (is_split := np.isin(responses.items, recipe.split)).any():
        return responses, np.arange(len(responses.items))
    groups, answered = recipe.group_names, answers_by_group(responses) > 0
    answered[:, ~is_split] = np.arange(len(groups))[:, None] == 0
    origin, owner = np.nonzero(answered.T)
    check_size(0, len(origin))
    names = [
        responses.items[item] + f"[{groups[group]}]" * int(is_split[item])
        for item, group in zip(origin, owner, strict=True)
    ]
    places = np.maximum(answered.T.cumsum().reshape(answered.T.shape).T - 1, 0)
    return _moved(responses, names, responses.coding.take(origin), places), origin


def among(responses: Responses, items: Sequence[str], coding: Coding) -> Responses:
    """As answers to these `items`, which include their own."""
    if tuple(items) == responses.items:
        return responses
    return _moved(responses, items, coding, item_positions(responses.items, items)[None])


def joined(own: Responses, earlier: Responses | None) -> Responses:
    """The persons of both in turn, and the items of both, matched by name."""
    if earlier is None:
        return own
    assert own.design is not None and earlier.design is not None
    only_earlier = np.flatnonzero(~np.isin(earlier.items, own.items))
    items = [*own.items, *(earlier.items[at] for at in only_earlier)]
    persons = len(own.persons) + len(earlier.persons)
    check_size(persons, len(items))
    coding = own.coding.followed_by(earlier.coding.take(only_earlier))
    first, second = among(own, items, coding), among(earlier, items, coding)
    return Responses(
        first.items,
        pd.RangeIndex(1, persons + 1),
        np.concatenate([first.offsets, first.offsets[-1] + second.offsets[1:]]),
        np.concatenate([first.codes, second.codes]),
        first.coding,
        design=own.design.followed_by(earlier.design),
    )


def unlinked_groups(responses: Responses, is_known: Array) -> Array:
    """The groups that no chain of common items ties to the known items, or else to group 0."""
    answered = answers_by_group(responses) > 0
    if is_known.any():
        answered = np.vstack([is_known, answered])  # the known items, as a group of their own
    shared = sparse.csr_array(answered.astype(np.int32))
    part = sparse.csgraph.connected_components(shared @ shared.T, directed=False)[1]
    return np.flatnonzero((part != part[0])[int(is_known.any()) :])


def _moved(responses: Responses, items: Sequence[str], new: Coding, places: Array) -> Responses:
    """places[group, item] is the item's new position; one row serves for every group."""
    old, codes = responses.coding, np.empty_like(responses.codes)
    by_code = new.first_codes[places[:, old.item_of]] + old.category_of
    omissions = None if responses.omissions is None else responses.omissions.copy()
    in_order = (np.diff(places) >= 0).all()
    for part, person in _answers(responses):
        group = responses.design.group[person] if responses.design and len(places) > 1 else 0
        moved = by_code[group, responses.codes[part]]
        # Each person's answers must stay in item order.
        order = slice(None) if in_order else np.argsort(person * new.size + moved, kind="stable")
        codes[part] = moved[order]
        if omissions is not None:
            omissions[part] = omissions[part][order]
    return replace(
        responses, items=tuple(items), codes=codes, coding=new, choices=None, omissions=omissions
    )


def _answers(responses: Responses) -> Iterator[tuple[slice, Array]]:
    """Runs of whole persons' answers, with the person who gave each."""
    for rows in chunks(len(responses.persons), int(responses.answered.max(initial=0))):
        bounds = responses.offsets[rows.start : rows.stop + 1]
        person = np.repeat(np.arange(rows.start, rows.stop), np.diff(bounds))
        yield slice(bounds[0], bounds[-1]), person
