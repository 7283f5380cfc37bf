"""Which booklets make up a form. Colours reorder one set of items, and a resit has its own."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from irtstan.data.inep.booklets import Booklet
from irtstan.errors import InputError, listing, spell

FORMS = "main", "digital", "resit"
# Only INEP's data dictionary says which booklets were sat on a computer: in 2020, 2021 and 2022.
_DIGITAL = {*range(687, 703), *range(999, 1015), *range(1175, 1191)}
_COLOURS = 4


def choose_booklets(
    form: str, booklets: Mapping[int, Booklet], sitting: Counter[int]
) -> list[Booklet]:
    """The booklets of a form, led by the one whose order the items take."""
    usable = [booklet for booklet in booklets.values() if not booklet.is_ambiguous]
    if form == "digital":
        usable = [booklet for booklet in usable if booklet.code in _DIGITAL]
    by_items = defaultdict(list)
    for booklet in usable:
        by_items[frozenset(booklet.items)].append(booklet)

    def examinees(items: frozenset[str]) -> int:
        return sum(sitting[booklet.code] for booklet in by_items[items])

    def is_on_paper(items: frozenset[str]) -> bool:
        return any(booklet.code not in _DIGITAL for booklet in by_items[items])

    sat = [items for items in by_items if examinees(items)]
    core = max(sat, key=lambda items: (is_on_paper(items), examinees(items)), default=None)
    if core is not None and form == "resit":
        # An adapted test can have items of its own too, but does not come in every colour.
        apart = [items for items in sat if is_on_paper(items) and items.isdisjoint(core)]
        in_colours = any(
            len(by_items[x]) >= _COLOURS and is_on_paper(x) and x.isdisjoint(core) for x in by_items
        )
        resits = [items for items in apart if len(by_items[items]) >= _COLOURS or not in_colours]
        core = max(resits, key=examinees, default=None)
    elif form not in FORMS:
        core = next((x for x in sat if int(form) in (y.code for y in by_items[x])), None)
    if core is None:
        raise InputError(
            f"Nobody sat a form that {spell('form', form)} could mean. The booklets that were "
            f"sat are {listing(sorted(+sitting), 20)}."
        )
    if form not in FORMS:
        return sorted(by_items[core], key=lambda booklet: booklet.code != int(form))
    adapted = [x for x in usable if x not in by_items[core] and not core.isdisjoint(x.items)]
    return by_items[core] + adapted
