"""Mark the items of a table, whether its cells are scores or the options chosen."""

from collections.abc import Sequence
from dataclasses import replace

from irtstan.data.keyed import mark_by_key
from irtstan.data.marking import HIGHEST, MOST_LEVELS, Marking, Marks, Scores
from irtstan.data.refusals import require_markable
from irtstan.data.table import Item, Table
from irtstan.data.text import as_answer
from irtstan.errors import InputError, listing, spell

_MOST_OPTIONS = 100
_MIN_PERSONS_FOR_HIGHEST = 20
_BINARY_ANSWERS = frozenset({"0", "1"})


def mark_items(table: Table, items: Sequence[Item], marking: Marking) -> Marks:
    marking = drop_rules_if_scored(items, marking)
    if marking.key:
        _require_few_values(table, items, _MOST_OPTIONS)
        return mark_by_key(items, marking.key, marking, table.source)
    scores = [marking.scores(item) for item in items]
    require_markable(table, items, scores, marking)
    _require_few_values(table, items, MOST_LEVELS)
    marks = marking.mark(items, scores)
    if marking.correct == HIGHEST and marking.is_scoring:
        return marks._replace(notes=_check_full_marks(table, items, scores))
    return marks


def drop_rules_if_scored(items: Sequence[Item], marking: Marking) -> Marking:
    """A fit's key or right answers do not apply to items that are 0 and 1 already."""
    if not _is_already_scored(items, marking):
        return marking
    rules = marking.rules.drop_right_answers()
    missing_codes, omitted_codes = (
        codes - _BINARY_ANSWERS for codes in (rules.missing_codes, rules.omitted_codes)
    )
    rules = replace(rules, missing_codes=missing_codes, omitted_codes=omitted_codes)
    return replace(marking, rules=rules, key=None)


def _is_already_scored(items: Sequence[Item], marking: Marking) -> bool:
    """Whether the items hold only 0 and 1, in a way that a fit's stored rules cannot produce."""
    rules, has_unknown_answer = marking.rules, False
    if not rules.known_answers or rules.correct == HIGHEST:
        return False
    for item in items:
        answers = {as_answer(text) for text in item.cells.levels[:MOST_LEVELS]} - {""}
        if answers - marking.missing - _BINARY_ANSWERS:
            return False
        known = rules.known_answers
        if not (marking.key or rules.correct):
            known = frozenset({"0", rules.right_answers.get(item.name, "1")})
        has_unknown_answer |= bool(answers - marking.missing - known)
    return has_unknown_answer


def _check_full_marks(
    table: Table, items: Sequence[Item], scores: Sequence[Scores]
) -> tuple[str, ...]:
    """Refuse or report full marks that would depend on which persons are scored together."""
    inferred = [
        item for item, x in zip(items, scores, strict=True) if not (x.out_of or x.known_right)
    ]
    if not inferred:
        is_binary = all(each.distinct <= _BINARY_ANSWERS for each in scores)
        if is_binary and any(each.known_right not in (None, "1") for each in scores):
            return (
                f"{table.source} holds only 0 and 1, which were read as points, as in the fit. "
                f"Say {spell('correct', 1)} if 1 means right.",
            )
        return ()
    unknown = f"The full marks of {listing(item.name for item in inferred)} are not stored"
    if min(len(item.cells.codes) for item in inferred) < _MIN_PERSONS_FOR_HIGHEST:
        raise InputError(
            f"{unknown}, and {table.source} has too few persons to show them. Score with a fit "
            f"that was made with {spell('correct', 'highest')}, or recode the answers as 0 and 1."
        )
    return (f"{unknown}, so the highest value in {table.source} was taken as right.",)


def _require_few_values(table: Table, items: Sequence[Item], most: int) -> None:
    for item in items:
        if len(item.cells.levels) > most:
            raise InputError(
                f"{item.name} in {table.source} has over {most:,} different values, too many for "
                f"an item. Say {spell('ignore', item.heading)} to leave it out."
            )
