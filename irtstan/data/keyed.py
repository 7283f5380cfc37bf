"""Mark the options chosen against a key. Options are letters, or any text as it was typed."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from irtstan.data.coding import Coding
from irtstan.data.keys import Key
from irtstan.data.marking import Marking, Marks
from irtstan.data.responses import MISSING
from irtstan.data.scoring_rules import AS_WRONG, ItemKey
from irtstan.data.table import Item
from irtstan.data.text import THOUSANDS, as_answer, as_option
from irtstan.errors import InputError, listing, spell

_OR = re.compile(r"\s+(?:or|ou)\s+|\s*[,;|]\s*|(?<=\D)/(?=\D)")
_RARE = 0.05  # the share of an item's answers that double marks stay under
_FEWEST_FOR_RESPELLING = 5  # answers, to show that the key only spells their option otherwise
# Among typed options, "None" and "Na" are answers like any other. These are not.
_PLAIN_BLANKS = {"", ".", "NA", "N/A", "#N/A", "<NA>", "NaN", "nan", "NULL"}


class _Options(NamedTuple):
    by_level: list[str]  # "" for no answer
    right: list[str]
    are_letters: bool  # or digits: one character each
    key: ItemKey


def mark_by_key(items: Sequence[Item], key: Key, marking: Marking, source: str) -> Marks:
    entries = key.for_items([item.name for item in items])
    found = [_options(item, entry, marking) for item, entry in zip(items, entries, strict=True)]
    options = sorted({option for each in found for option in each.by_level} - {""})
    rules = marking.rules
    # A few new persons need not choose every key, but they must use the fit's options.
    if rules.known_answers.isdisjoint(options) and (options or not marking.is_scoring):
        _require_same_options({x for each in found for x in each.right}, set(options), source)
    item_keys = {item.name: each.key for item, each in zip(items, found, strict=True)}
    places = {option: at for at, option in enumerate(options)} | {"": MISSING}
    place_type = np.min_scalar_type(-len(options) - 1)
    return Marks(
        [
            marking.mark_levels(item, [x in each.right if x else None for x in each.by_level])
            for item, each in zip(items, found, strict=True)
        ],
        Coding.plain(np.full(len(items), 2)),
        replace(rules, item_keys=item_keys, known_answers=rules.known_answers.union(options)),
        (*_omit_codes(found, marking), *_near_misses(items, found)),
        [np.array([places[x] for x in each.by_level], place_type) for each in found],
        tuple(options),
        tuple(" or ".join(each.right) for each in found),
    )


def _options(item: Item, entry: tuple[str, ...], marking: Marking) -> _Options:
    codes, levels = item.cells
    texts = [as_option(level) for level in levels]
    tally: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(codes, minlength=len(texts)).tolist(), strict=True):
        if text not in _PLAIN_BLANKS and as_answer(text) not in marking.missing:
            tally[text] += count
    key = marking.rules.item_keys.get(item.name)
    if key is None or key.entry != entry:
        key = _interpret_entry(entry, tally)
    _, right, are_letters = key

    def spelled(text: str) -> str:
        if are_letters and len(text) == 1:
            return as_answer(text)
        return text.upper() if marking.rules.ignore_case else text

    def is_answer(text: str) -> bool:
        return text in right or (text in tally and not (are_letters and not as_answer(text)))

    by_level = [spelled(text) if is_answer(text) else "" for text in texts]
    return _Options(by_level, list(dict.fromkeys(map(spelled, right))), are_letters, key)


def _interpret_entry(entry: tuple[str, ...], tally: Counter[str]) -> ItemKey:
    right = tuple(option for text in entry for option in _right_options(text, tally))
    singles = sum(count for text, count in tally.items() if len(text) == 1)
    others = sum(count for text, count in tally.items() if as_answer(text)) - singles
    return ItemKey(entry, right, singles >= others and all(len(option) == 1 for option in right))


def _right_options(key: str, tally: Counter[str]) -> list[str]:
    """One option, or several if the key lists them, as "A,C" does where each person chose one."""
    whole, parts = as_option(key), _OR.split(key.strip())
    compound = sum(count for text, count in tally.items() if text == whole or _OR.search(text))
    is_list = len(parts) > 1 and all(len(part) == 1 or part in tally for part in parts)
    if is_list and compound <= _RARE * tally.total():
        return parts
    alike = [text for text in tally if as_answer(text) == as_answer(whole)]
    is_respelled = len(alike) == 1 and tally[alike[0]] >= _FEWEST_FOR_RESPELLING
    return alike if is_respelled and not THOUSANDS.fullmatch(whole) else [whole]


def _require_same_options(keys: set[str], options: set[str], source: str) -> None:
    if len(keys - options) > len(keys) / 2 or (options == {"0", "1"} and keys - options):
        is_case = {key.upper() for key in keys - options} & set(map(str.upper, options))
        raise InputError(
            f"The key holds {listing(sorted(keys))}, but {source} holds "
            f"{listing(sorted(options))}. They must use the same options."
            + f" Say {spell('ignore_case', True)} if case does not matter."
            * bool(is_case)
        )


def _omit_codes(found: Sequence[_Options], marking: Marking) -> list[str]:
    """Warn of an option that looks like a code for an omitted answer."""
    keys = {right for each in found for right in each.right}
    letters = [right for each in found if each.are_letters for right in each.right] or ["A"]
    ordinary = "12345" if letters[0].isdigit() else "ABCDE"
    highest = max(ordinary[-1], *letters)

    def is_odd(option: str, among_letters: bool) -> bool:
        if not among_letters:
            return not as_answer(option)
        return not (len(option) == 1 and option.isalnum() and ordinary[0] <= option <= highest)

    odd = sorted(
        {x for each in found for x in each.by_level if is_odd(x, each.are_letters)} - keys - {""}
    )
    if not odd or marking.rules.omitted == AS_WRONG:
        return []
    return [
        f"{listing(odd)} is no item's key, and was scored as wrong. Say "
        f"{spell('omitted_code', odd[0])} if it marks a skipped item, or "
        f"{spell('missing', odd[0])} if it should not count."
    ]


def _near_misses(items: Sequence[Item], found: Sequence[_Options]) -> list[str]:
    """Warn of wrong options that differ from the key only in case."""
    by_item = defaultdict(list)
    for item, each in zip(items, found, strict=True):
        for option in dict.fromkeys(each.by_level):
            if option not in each.right and option.upper() in map(str.upper, each.right):
                by_item[item.name].append(option)
    which = listing(f"{' and '.join(options)} on {name}" for name, options in by_item.items())
    note = (
        f"{which} differs from the key only in case, and was scored as wrong. Say "
        f"{spell('ignore_case', True)} if case does not matter."
    )
    return [note] * bool(by_item)
