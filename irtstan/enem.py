"""read_enem(): INEP's microdata to responses, checked against the official scores."""

import tempfile
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.background import as_background
from irtstan.data.enem import SCALES, blank_sheets_score_zero
from irtstan.data.inep import examinees
from irtstan.data.inep.booklets import describe_items, read_booklets
from irtstan.data.inep.examinees import Batch
from irtstan.data.inep.files import read_item_file
from irtstan.data.inep.forms import FORMS
from irtstan.data.inep.microdata import Microdata
from irtstan.data.limits import check_memory, check_size
from irtstan.data.responses import MISSING, Responses
from irtstan.data.sources import read_table
from irtstan.data.table import Table
from irtstan.data.writing import check_responses_file, write_responses
from irtstan.engine.patterns import find_patterns
from irtstan.errors import InputError, require_count, spell, warn
from irtstan.files import PathLike
from irtstan.model.tables.reading import read_parameters
from irtstan.options.declaring import given_names
from irtstan.posterior.abilities import summarise_abilities
from irtstan.posterior.scoring import INEP_GRID, as_one_draw

_CHECKED_PERSONS = 50_000
_ROUNDING = 0.06  # INEP publishes one decimal
_MISPLACED = 5.0  # points; parameters on the wrong rows move the median score by 9 or more


def read_enem(
    microdata: PathLike,
    items: PathLike | None = None,
    *,
    area: str,
    form: str | int = "main",
    sample: int | None = None,
    seed: int | None = None,
    blank_sheets: str = "missing",
    keep: str | Sequence[str] = (),
    out: PathLike | None = None,
    overwrite: bool = False,
) -> Responses | tuple[int, int]:
    """Read the scored answers of those present for one area of ENEM, with items by CO_ITEM.

    Some examinees are scored from the item file, and it warns if INEP's own scores differ.

    Args:
        microdata: INEP's .zip, or its MICRODADOS_ENEM_<year>.csv or RESULTADOS_<year>.csv.
        items: ITENS_PROVA_<year>.csv. By default it is in the .zip, or beside the microdata.
        area: "MT", "CN", "CH" or "LC".
        form: "main", "digital" or "resit", each with the adapted booklets that share its items.
            Or a booklet's CO_PROVA, for only the booklets with exactly its items.
        sample: keep this many examinees, drawn at random.
        seed: for that draw.
        blank_sheets: a wholly blank sheet is "missing", an empty row that takes no part in a fit,
            or else "wrong". A blank answer on any other sheet is wrong.
        keep: columns of the microdata to keep as background, such as "TP_ESCOLA".
        out: stream the responses to this file, with their `item_details` in a file beside it, and
            return only the numbers of examinees and items. "-" is stdout, without the details.
        overwrite: replace existing files at `out`, unless they are the inputs.
    """
    area, form = str(area).upper(), str(form).strip().lower()
    if form not in FORMS and not form.isdecimal():
        raise InputError(
            f"{spell('form')} must be {', '.join(FORMS)} or a booklet's CO_PROVA, not {form!r}."
        )
    if area not in SCALES:
        raise InputError(f"Unknown area {area!r}. Choose from {', '.join(SCALES)}.")
    if blank_sheets not in ("wrong", "missing"):
        raise InputError(
            f"{spell('blank_sheets')} must be 'wrong' or 'missing', not {blank_sheets!r}."
        )
    require_count("sample", sample, 1)
    require_count("seed", seed, 0)
    if seed is not None and sample is None:
        warn(f"{spell('seed')} has no effect without {spell('sample')}.")
    item_file = read_item_file(items, microdata)
    if out is not None:
        # `source` is the item file's path, also where it was found beside the microdata.
        input_paths = [microdata, items or item_file.source]
        check_responses_file(out, input_paths, overwrite=overwrite)
    exam = Microdata(microdata, area, read_booklets(item_file, area), given_names(keep))
    with tempfile.TemporaryFile() as spool:
        sat = examinees.spool_blocks(exam, spool)
        booklets = examinees.select_form(exam, sat, form, item_file.source)
        is_chosen = _sampled(np.isin(sat, [booklet.code for booklet in booklets]), sample, seed)
        details = describe_items(examinees.booklets_in_use(exam, booklets, sat[is_chosen]))
        size, names = int(is_chosen.sum()), list(details.index)
        batches = _checked(
            examinees.batches(spool, is_chosen, details.index), size, names, item_file, exam
        )
        if blank_sheets == "missing":
            batches = map(_with_blank_sheets_missing, batches)
        if out is None:
            return _gathered(batches, size, details)
        parts = (
            Responses.from_matrix(
                x.marks, names, x.persons, background=x.kept, item_details=details
            )
            for x in batches
        )
        write_responses(parts, out, overwrite=overwrite)
    return size, len(names)


def _sampled(is_eligible: Array, sample: int | None, seed: int | None) -> Array:
    total = int(is_eligible.sum())
    if sample is not None and sample > total:
        warn(f"The sample of {sample:,} is more than the {total:,} examinees: all are kept.")
    if sample is None or sample >= total:
        return is_eligible
    drawn = np.random.default_rng(seed).choice(total, sample, replace=False)
    is_chosen = np.zeros_like(is_eligible)
    is_chosen[np.flatnonzero(is_eligible)[drawn]] = True
    return is_chosen


def _with_blank_sheets_missing(batch: Batch) -> Batch:
    return batch._replace(marks=np.where(batch.is_blank[:, None], np.int8(MISSING), batch.marks))


def _gathered(batches: Iterator[Batch], size: int, details: pd.DataFrame) -> Responses:
    check_size(size, len(details))
    check_memory(6.0 * size * len(details), "Reading the microdata", "Ask for a sample.")
    (first, *rest), marks, _, _, kept = zip(*batches, strict=True)
    persons, columns = first.append(rest), read_table(pd.concat(kept))
    background = as_background(columns.named(range(len(columns.header))), persons)
    return Responses.from_matrix(
        np.concatenate(marks), details.index, persons, background=background, item_details=details
    )


def _checked(
    batches: Iterator[Batch], size: int, names: list[str], item_file: Table, exam: Microdata
) -> Iterator[Batch]:
    """Pass the batches on, then compare examinees from all through them with INEP's scores."""
    step, picked = size // _CHECKED_PERSONS + 1, []
    for batch in batches:
        rows = np.flatnonzero(np.isfinite(batch.official))[::step]
        picked.append((batch.marks[rows], batch.is_blank[rows], batch.official[rows]))
        yield batch
    marks, is_blank, official = map(np.concatenate, zip(*picked, strict=True))
    if not len(official):
        return
    sample = Responses.from_matrix(marks, names)
    try:
        draw = as_one_draw(read_parameters(item_file, "inep", names), sample.items)
    except InputError as error:
        warn(f"The official scores could not be checked. {error}")
        return
    ours = summarise_abilities(sample, find_patterns(sample), draw, SCALES[exam.area], INEP_GRID)
    scores_zero = is_blank & blank_sheets_score_zero(np.array(list(exam.booklets)))
    gap = np.abs(np.where(scores_zero, 0, ours["mean"]) - official)
    if len(off := gap[gap > _ROUNDING]):
        warn(
            f"The parameters in {item_file.source} do not give the official scores "
            f"(NU_NOTA_{exam.area}) of {len(off):,} of the {len(gap):,} examinees checked, by a "
            f"median of {np.median(off):.1f} points."
            + (
                " They may be on the wrong rows: do not score or anchor with them. A fit of "
                "these responses does not use them."
            )
            * bool(np.median(gap) > _MISPLACED)
        )
