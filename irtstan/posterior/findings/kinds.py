"""Each kind of finding, worst first: how it is named, and what to do about it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import pandas as pd

# Scores are wrong until it is put right; somebody should look and decide; it is worth knowing.
SERIOUS, REVIEW, NOTE = LEVELS = "serious", "review", "note"
_LISTED_CHARACTERS = 170


class Kind(NamedTuple):
    level: str
    seen: str  # with {} for an item's name
    seen_of_many: str = ""  # with {} for their number
    action: str = ""  # if it is always the same
    is_misfit: bool = False  # whether data that follow the model should not have it


KINDS = {
    "not converged": Kind(SERIOUS, "The fit has not converged: do not use its estimates yet."),
    "wrong key": Kind(
        SERIOUS,
        "{} looks mis-keyed.",
        "{} items look mis-keyed.",
        "Check the key against the question. If it is wrong, correct it and fit again.",
        True,
    ),
    "negative": Kind(
        SERIOUS,
        "{} favours weaker persons.",
        "{} items favour weaker persons.",
        "Check the key or the marking. If that is right, leave the item out and fit again.",
        True,
    ),
    "reversed": Kind(SERIOUS, "{} looks reversed.", "{} items look reversed.", is_misfit=True),
    "unlinked": Kind(
        SERIOUS,
        "The items are not all on one scale.",
        action="Add common items or anchors, unless the booklets were handed out at random.",
    ),
    "heap": Kind(REVIEW, "Raw scores pile up where the model cannot explain it.", is_misfit=True),
    "copied": Kind(
        REVIEW,
        "{} has the same answers as another item.",
        "{} items have the same answers as others.",
        "If a column was pasted twice, remove the copy: it counts double.",
        True,
    ),
    "drifted": Kind(
        REVIEW, "The anchor {} has drifted.", "{} anchors have drifted.", is_misfit=True
    ),
    "DIF": Kind(
        REVIEW,
        "{} works differently by group.",
        "{} items work differently by group.",
        is_misfit=True,
    ),
    "flat": Kind(
        REVIEW,
        "{} barely tells strong persons from weak.",
        "{} items barely tell strong persons from weak.",
        "Check the key and the wording. If they are sound, replace such an item next time.",
    ),
    "misfit": Kind(
        REVIEW,
        "{} does not follow its curve.",
        "{} items do not follow their curves.",
        is_misfit=True,
    ),
    "dependent": Kind(
        REVIEW,
        "",
        "{} items depend on one another, which overstates the test's precision.",
        "If they share a passage or steps, add them up as one partial-credit item, or keep one.",
        True,
    ),
    "blank": Kind(
        REVIEW,
        "Some sheets are blank.",
        action="Do not report their scores: they are only the population's mean.",
    ),
    "clusters": Kind(REVIEW, ""),
    "blanks matter": Kind(REVIEW, "Some ranks depend on blanks counting as missing, not wrong."),
    "at cap": Kind(
        REVIEW,
        "{} presses against a cap.",
        "{} items press against a cap.",
        "Raise the cap and fit again, unless you know that it holds.",
    ),
    "random": Kind(
        REVIEW,
        "Some persons seem to answer at random.",
        action="Before reporting their scores, look for a wrong booklet or a slipped row.",
        is_misfit=True,
    ),
    "imprecise": Kind(REVIEW, "The test is too imprecise for decisions on single persons."),
    "not normal": Kind(REVIEW, "Abilities are not spread as the model assumes.", is_misfit=True),
    "unusual": Kind(
        NOTE,
        "{} is unlike the other items.",
        "{} items are unlike the others.",
        "Read it again: it may be of another topic or format, or give its answer away.",
    ),
    "constant": Kind(
        NOTE,
        "Everyone gave the same answer to {}.",
        "{} items got the same answer from everyone.",
        "Such an item ranks nobody here. Do not bank its parameters: they are the prior's.",
    ),
    "unanswered": Kind(
        NOTE,
        "Nobody answered {}.",
        "{} items have no answers.",
        "Check the file. Do not bank such an item's parameters: they are the prior's.",
    ),
    "unused category": Kind(
        NOTE,
        "{} has a category that nobody used.",
        "{} items have a category that nobody used.",
        "Merge it with a neighbour, or take its thresholds as provisional.",
    ),
    "small sample": Kind(
        NOTE,
        "The sample is small, so the priors shape the estimates.",
        action="Add persons, or fit a model with fewer parameters.",
    ),
    "leans on prior": Kind(NOTE, "{} leans on its prior.", "{} items lean on their prior."),
    "simpler model": Kind(NOTE, ""),
    "warning": Kind(NOTE, "", action="Check that this is as you intend."),
}


class Finding(NamedTuple):
    kind: str
    level: str
    seen: str
    context: str  # its size, or what to set the items' figures against
    action: str
    items: Mapping[str, str]  # each with its own figure, worst first

    @classmethod
    def of(
        cls, kind: str, context: str = "", items: Mapping[str, str] | None = None, **own: str
    ) -> Finding:
        """In its kind's words, but for any `level`, `seen` or `action` of its `own`."""
        words, items = KINDS[kind], items or {}
        seen = (
            words.seen_of_many.format(f"{len(items):,}")
            if len(items) > 1
            else words.seen.format(*items)
        )
        return cls(kind, words.level, seen, context, words.action, items)._replace(**own)  # type: ignore[arg-type]

    @property
    def size(self) -> str:
        return "".join(text for text, _ in self.size_in_parts)

    @property
    def size_in_parts(self) -> list[tuple[str, str | None]]:
        """Text, with the item that it names. The worst items are listed, on a line or two."""
        parts: list[tuple[str, str | None]] = []
        room = _LISTED_CHARACTERS * (4 if self.level == SERIOUS else 1)
        for number, (item, figure) in enumerate(self.items.items()):
            room -= len(item) + len(figure) + 5
            if len(self.items) == 1:
                parts.append((figure[:1].upper() + figure[1:], None))
            elif number and room < 0:
                parts.append((f" and {len(self.items) - number:,} more", None))
                break
            else:
                parts += [(", " * bool(number), None), (item, item)]
                parts.append((f" ({figure})" * bool(figure), None))
        ending = "." * any(text for text, _ in parts)
        return [*parts, (f"{ending} {self.context}".strip(), None)]


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda x: (LEVELS.index(x.level), list(KINDS).index(x.kind)))


def as_table(findings: Iterable[Finding]) -> pd.DataFrame:
    rows = [
        (x.level, x.kind, KINDS[x.kind].is_misfit, ", ".join(x.items), x.seen, x.size, x.action)
        for x in findings
    ]
    columns = ["level", "kind", "misfit", "items", "seen", "size", "action"]
    return pd.DataFrame(rows, columns=columns).astype({"misfit": bool})
