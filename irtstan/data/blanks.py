"""Decide which blank cells are skipped items, which score zero, and which are missing."""

from dataclasses import replace

import numpy as np

from irtstan.arrays import Array
from irtstan.data.booklets import assign_booklets, infer_design, restrict_booklets
from irtstan.data.marking import DECLARED_MISSING, EMPTY, MISSING_CODE, OMITTED_CODE, Marking
from irtstan.data.responses import ANSWERED, NOT_REACHED, SKIPPED, Responses
from irtstan.data.scoring_rules import AS_MISSING, AS_WRONG, INFER
from irtstan.errors import InputError, listing, spell

# A long table with fewer of the person-item pairs lists only the items that were administered.
_MIN_GRID_PROPORTION = 0.9


def resolve_blanks(
    cells: Responses, marks: Array, marking: Marking, source: str, long_rows: Array | None = None
) -> Responses:
    """Return the responses without their missing cells, and with each skipped item recorded.

    Args:
        cells: a response for every cell, with category 0 for a blank.
        marks: for each of those, its category or else its kind of blank.
        marking: as it was used for `marks`.
        source: the file's name, for messages.
        long_rows: for a long table, the row of each cell.
    """
    rules, is_blank = cells.rules, marks < 0
    is_empty = (marks == EMPTY) | (marks == DECLARED_MISSING)
    is_skipped = marks == OMITTED_CODE
    is_complete_grid = len(marks) >= _MIN_GRID_PROPORTION * np.prod(cells.shape)
    if rules.omitted == AS_WRONG:
        if is_complete_grid and is_empty.any() and not marking.is_scoring:
            cells = _check_all_blanks_wrong(cells, marks, source)
        is_skipped |= is_empty if rules.omitted_codes else is_blank
    elif rules.omitted == INFER:
        if long_rows is not None and (not is_complete_grid or rules.booklets == ()):
            cells = replace(cells, rules=replace(rules, booklets=rules.booklets or ()))
            is_administered = np.ones(len(marks), bool)
        else:
            cells, is_administered = _apply_booklets(cells, is_empty, marking, source)
        # An empty sheet is an absent person, who has no score.
        has_answers = cells.count_by_person(~is_empty & (marks != MISSING_CODE)) > 0
        is_skipped |= is_empty & is_administered & np.repeat(has_answers, cells.answered)
    if is_skipped.any():
        omissions = np.where(is_skipped, np.uint8(SKIPPED), np.uint8(ANSWERED))
        if rules.not_reached == AS_MISSING:
            omissions[is_skipped & _is_after_last_answer(cells, is_blank, long_rows)] = NOT_REACHED
        cells = replace(cells, omissions=omissions)
    return cells.keep_answers(is_skipped | ~is_blank)


def _is_after_last_answer(cells: Responses, is_blank: Array, long_rows: Array | None) -> Array:
    order = cells.answer_items.astype(np.int32) if long_rows is None else long_rows
    last_answered = np.full(len(cells.persons), -1, order.dtype)
    np.maximum.at(last_answered, cells.answer_persons[~is_blank], order[~is_blank])
    return order > np.repeat(last_answered, cells.answered)


def _check_all_blanks_wrong(cells: Responses, marks: Array, source: str) -> Responses:
    """Under omitted="wrong", catch empty cells that look like items that were not administered."""
    is_plain_empty = marks == EMPTY
    design = infer_design(cells.keep_answers(~is_plain_empty))
    if design.is_single_form:
        return cells
    evidence = design.ambiguity or f"they form {len(design.booklets)} booklets"
    doubt = f"The empty cells of {source} look like items that were not administered: {evidence}."
    if cells.rules.omitted_codes or not np.isin(marks, (MISSING_CODE, DECLARED_MISSING)).any():
        return replace(cells, notes=(*cells.notes, f"{doubt} They were scored as wrong."))
    code = sorted(cells.rules.missing_codes - {""}) or ...
    raise InputError(
        f"{doubt} It also holds a code for no answer. To score only that as wrong, say "
        f"{spell('omitted_code', code)} in place of {spell('omitted', AS_WRONG)}. To score both "
        "as wrong, give both options."
    )


def _apply_booklets(
    cells: Responses, is_empty: Array, marking: Marking, source: str
) -> tuple[Responses, Array]:
    """Return `cells` with the booklets in its rules, and whether each cell is in its booklet."""
    rules, names = cells.rules, np.array(cells.items, object)
    answers = cells.keep_answers(~is_empty)
    has_gaps = (answers.answered > 0) & (answers.answered < cells.answered)
    if rules.booklets:
        booklets = restrict_booklets(rules.booklets, cells.items)
    else:
        booklets, ambiguity = design = infer_design(answers)
        if rules.booklets == () and has_gaps.any():
            ambiguity = "the fitted persons were given different items"
        elif marking.is_scoring and not design.is_single_form:
            # Booklets inferred here would make a score depend on the other rows.
            ambiguity = ambiguity or f"the blanks form {len(booklets)} booklets"
        if ambiguity:
            raise _build_ambiguity_error(source, ambiguity)
        if marking.is_scoring:
            booklets = np.ones_like(booklets)
        rules = replace(rules, booklets=tuple(tuple(names[x].tolist()) for x in booklets))
        note = (
            f"The blanks in {source} form {len(booklets)} booklets. A blank is wrong within the "
            "person's booklet, and missing outside it."
        )
        notes = (*cells.notes, note) if len(booklets) > 1 else cells.notes
        cells = replace(cells, rules=rules, notes=notes)
    indexes, is_unique = assign_booklets(answers, booklets)
    if len(unassigned := cells.persons[has_gaps & ~is_unique]):
        ambiguity = (
            f"there are {len(booklets)} booklets, and the answers of {listing(unassigned, 5)} fit "
            "none or several"
        )
        raise _build_ambiguity_error(source, ambiguity)
    return cells, booklets[np.repeat(indexes, cells.answered), cells.answer_items]


def _build_ambiguity_error(source: str, ambiguity: str) -> InputError:
    return InputError(
        f"{source} does not show which blanks are skipped items and which were not administered: "
        f"{ambiguity}. Say {spell('omitted', AS_WRONG)} if every person was given every item, or "
        f"{spell('omitted', AS_MISSING)} if no blank should count against anyone. If there are "
        f"both kinds, give the skipped items a code, and name it with {spell('omitted_code', ...)}."
    )
