"""The rules that turned a file's cells into scores. A fit stores them, to apply to new data."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from irtstan.data.text import as_answer, cell_text
from irtstan.errors import InputError, listed, spell
from irtstan.options.reading import ReadingOptions

# Values of `omitted`. Under INFER, an empty cell is wrong if its item is in the person's booklet.
AS_MISSING, AS_WRONG, INFER = "missing", "wrong", "infer"
Booklets = tuple[tuple[str, ...], ...]  # the item names of each


class ItemKey(NamedTuple):
    """One item's key entry, and how it was interpreted given all persons' options."""

    entry: tuple[str, ...]  # as typed
    right_options: tuple[str, ...]
    has_letter_options: bool


@dataclass(frozen=True)
class ScoringRules:
    """The options that decide a score, and whatever the reader inferred from the whole file."""

    missing_codes: frozenset[str] = frozenset()
    omitted_codes: frozenset[str] = frozenset()
    omitted: str | None = None  # None until an option or a key decides it
    not_reached: str | None = None
    ignore_case: bool = False
    correct: str | None = None
    # Under INFER. It is empty if a long table listed the items that each person was given.
    booklets: Booklets | None = None
    item_keys: Mapping[str, ItemKey] = field(default_factory=dict)
    right_answers: Mapping[str, str] = field(default_factory=dict)  # by item, without a key
    known_answers: frozenset[str] = frozenset()  # the values seen under a key or `correct`

    def apply_options(self, options: ReadingOptions) -> ScoringRules:
        """Return these rules, overridden by any that `options` gives."""
        for name in ("omitted", "not_reached"):
            if (value := getattr(options, name)) not in (None, AS_MISSING, AS_WRONG):
                raise InputError(f"{spell(name)} must be 'missing' or 'wrong', not {value!r}.")
        if options.key is not None and options.correct is not None:
            raise InputError(f"Give {spell('key')} or {spell('correct')}, not both.")
        missing_codes, given_codes = map(_parse_codes, (options.missing, options.omitted_code))
        if "" in given_codes:
            raise InputError(
                f"{spell('omitted_code')} cannot be an empty cell or NA. To score those as wrong, "
                f"say {spell('omitted', AS_WRONG)}."
            )
        omitted_codes = (self.omitted_codes - missing_codes) | given_codes
        rules = replace(
            self,
            missing_codes=(self.missing_codes | missing_codes) - omitted_codes,
            omitted_codes=omitted_codes,
            omitted=options.omitted
            or (AS_MISSING if given_codes - self.omitted_codes else self.omitted),
            not_reached=options.not_reached or self.not_reached,
            ignore_case=self.ignore_case or options.ignore_case,
        )
        if options.not_reached and rules.omitted == AS_MISSING and not omitted_codes:
            raise InputError(
                f"{spell('not_reached')} applies to skipped items, and with "
                f"{spell('omitted', AS_MISSING)} there are none. Name their code with "
                f"{spell('omitted_code', ...)}, or say {spell('omitted', AS_WRONG)}."
            )
        correct = None if options.correct is None else as_answer(cell_text(options.correct))
        if options.categories is not None or correct not in (None, self.correct):
            return replace(rules.drop_right_answers(), correct=correct)
        if options.key is not None and not self.item_keys:
            return rules.drop_right_answers()
        return rules

    def drop_right_answers(self) -> ScoringRules:
        """Return the rules for blanks alone, for a file whose answers are coded another way."""
        return replace(
            self, correct=None, item_keys={}, right_answers={}, known_answers=frozenset()
        )

    def inherit(self, linked: ScoringRules) -> ScoringRules:
        """Return these rules with a linked fit's items added, so that its sheets can be scored."""
        rules = self
        if self.booklets and linked.booklets:
            rules = replace(rules, booklets=tuple(dict.fromkeys(self.booklets + linked.booklets)))
        if (self.correct, bool(self.item_keys)) != (linked.correct, bool(linked.item_keys)):
            return rules
        return replace(
            rules,
            item_keys={**linked.item_keys, **self.item_keys},
            right_answers={**linked.right_answers, **self.right_answers},
            known_answers=linked.known_answers | self.known_answers,
        )

    def to_dict(self) -> dict[str, Any]:
        """The keys are part of the saved format."""
        return {
            "missing": sorted(self.missing_codes),
            "omitted_code": sorted(self.omitted_codes),
            "omitted": self.omitted,
            "not_reached": self.not_reached,
            "ignore_case": self.ignore_case,
            "correct": self.correct,
            "booklets": self.booklets,
            "key": {
                item: {"entry": entry, "right": right, "letters": has_letter_options}
                for item, (entry, right, has_letter_options) in self.item_keys.items()
            },
            "right_answers": dict(self.right_answers),
            "known_answers": sorted(self.known_answers),
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> ScoringRules:
        return cls(
            missing_codes=frozenset(saved["missing"]),
            omitted_codes=frozenset(saved["omitted_code"]),
            omitted=saved["omitted"],
            not_reached=saved["not_reached"],
            ignore_case=saved["ignore_case"],
            correct=saved["correct"],
            booklets=None if saved["booklets"] is None else tuple(map(tuple, saved["booklets"])),
            item_keys={
                item: ItemKey(tuple(key["entry"]), tuple(key["right"]), key["letters"])
                for item, key in saved["key"].items()
            },
            right_answers=saved["right_answers"],
            known_answers=frozenset(saved["known_answers"]),
        )


def _parse_codes(codes: Any) -> frozenset[str]:
    return frozenset(as_answer(cell_text(code)) for code in listed(codes))
