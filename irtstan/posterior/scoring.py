"""Scores from a table of known item parameters, and whether such parameters fit the answers."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from irtstan.data.background import match_items
from irtstan.data.enem import SCALES, blank_sheets_score_zero
from irtstan.data.reading import Expected, as_responses
from irtstan.data.responses import Responses, item_positions
from irtstan.engine.grid import Grid
from irtstan.engine.patterns import Patterns, find_patterns
from irtstan.errors import InputError, listed, listing, spell, warn
from irtstan.model.pooled import Pooled
from irtstan.model.populations.anchored import Anchored
from irtstan.model.tables.reading import Parameters, has_thresholds, read_parameters
from irtstan.options.declaring import declared, require_known
from irtstan.options.reading import ReadingOptions
from irtstan.posterior.abilities import plausible_values, summarise_abilities, with_chances
from irtstan.posterior.decisions.score_table import tabulate_scores
from irtstan.posterior.groups import Mixture
from irtstan.posterior.scales import Cuts, Reporting, Scale, chance_columns, check_scale, enem_area
from irtstan.posterior.weighted_likelihood import weighted_likelihood

INEP_GRID = Grid(low=-4.0, spacing=8 / 39, size=40)
_SUMMARIES = ["mean", "sd", "q05", "q95"]
_CHECKED_ANSWERS, _CHECKED_PER_ITEM = 100_000, 200
# An item misfits if its proportion correct is off by both this many standard errors and this much.
# On real samples, INEP's sound tables are off by up to 0.14.
_MISFIT_Z, _MISFIT_GAP = 4.0, 0.15


def score(
    parameters: Any,
    responses: Any,
    *,
    convention: str | None = None,
    scale: Scale = None,
    cut: Cuts = None,
    method: str = "eap",
    **options: Any,
) -> pd.DataFrame:
    """Score persons from a table of known item parameters. It warns if they do not fit the answers.

    Args:
        parameters: a file or a DataFrame with a row an item: an `items.csv`, or any other table
            under a named `convention`. Ability is N(0, 1) beforehand, or as the table's
            `group_mean` and `group_sd` say.
        responses: anything that `read_responses` takes. Items are matched by name.
        convention: "inep", "mirt", "logistic", "logistic-1.7" or "normal".
        scale: the mean and sd to report on, or ENEM's own for an area, as in "enem:MT".
        cut: one or several, on the reported scale, which is that of `score` where there is one.
            Each adds a column `chance_X`, of truly reaching it, and `level` counts those passed.
        method: "eap" for the posterior, or "wle" for Warm's weighted likelihood estimate.
        options: those of `read_responses`.

    Returns:
        A row a person: `person`, `mean`, `sd`, `q05`, `q95`, `raw_score` and `answered`. With
        INEP's item file, the column `score` is the official one.

    Example:
        >>> bank = pd.DataFrame({"item": ["q1", "q2"], "a": 1.5, "b": [-1, 1]})
        >>> answers = pd.DataFrame({"q1": [1], "q2": [1]})
        >>> irtstan.score(bank, answers, convention="logistic")["mean"].round(2).item()
        0.92
    """
    check_scale(scale)
    responses = read_for_table(parameters, responses, **options)
    known = read_parameters(parameters, convention, responses.items)
    responses = known.conformed(responses)
    draws = as_one_draw(known, responses.items)
    grid = INEP_GRID if convention == "inep" else None
    is_official = (convention, method) == ("inep", "eap") and (
        scale is None or isinstance(scale, str)
    )
    area = _area(known, responses, scale) if is_official else None
    defaults = Reporting(reference_moments=known.reference_moments)
    reporting = defaults.updated(SCALES[area] if area else scale, cut)
    table = estimate_abilities(responses, find_patterns(responses), draws, reporting, method, grid)
    if area:
        table.insert(5, "score", table["mean"])
        if (blank := responses.answered == 0).any():
            table.loc[blank, "score"] = given = _score_of_blank_sheet(known, responses, draws, area)
            if cuts := reporting.cuts:
                table.loc[blank, chance_columns(cuts)] = 1.0 * (given >= np.array(cuts))
                table.loc[blank, "level"] = sum(given >= x for x in cuts)
        if scale is None:
            centre, unit = SCALES[area]
            table[_SUMMARIES] = (table[_SUMMARIES] - [centre, 0, centre, centre]) / unit
    warn_of_doubts(responses, draws, mention_empty="score" not in table)
    return add_raw_scores(table, responses)


def score_table(
    parameters: Any, *, convention: str | None = None, items: Any = None, scale: Scale = None
) -> pd.DataFrame:
    """From raw scores to abilities, under known item parameters, as R mirt's EAPsum.

    Args:
        parameters: a table with a row an item, as in `score`.
        convention: likewise.
        items: the names of those in the test; by default all.
        scale: the mean and sd to report on, or ENEM's own for an area, as in "enem:MT".

    Returns:
        A row a `raw` score: the `mean` and `sd` of ability among those who get it, and its
        `percentile` in the population.
    """
    check_scale(scale)
    names = chosen_items(items, tuple(read_parameters(parameters, convention, ()).values.index))
    known = read_parameters(parameters, convention, names)
    reporting = Reporting(reference_moments=known.reference_moments).updated(scale)
    # An item that INEP dropped counts for nothing.
    counted = tuple(x for x in names if known.values.loc[x].notna().all())
    draw = as_one_draw(known, counted)
    persons = Mixture(np.ones(1), *draw.frames.T[:, :, None])
    return tabulate_scores(draw, persons, np.arange(len(counted))[None], reporting)


def chosen_items(wanted: Any, known: tuple[str, ...]) -> tuple[str, ...]:
    """The items that names or patterns pick; all if there are none."""
    if wanted is None:
        return known
    if not (places := match_items(listed(wanted), known, "the test")):
        raise InputError(f"{spell('items')} names no item.")
    return tuple(known[at] for at in places)


def read_for_table(parameters: Any, source: Any, **options: Any) -> Responses:
    require_known(options, (x.name for x in declared(ReadingOptions)), "score")
    is_plain = isinstance(source, Responses) or not has_thresholds(parameters)
    expected = Expected.RIGHT_OR_WRONG if is_plain else Expected.KNOWN_CATEGORIES
    return as_responses(source, ReadingOptions(**options), expected, is_scoring=True)


def estimate_abilities(
    responses: Responses,
    patterns: Patterns,
    draws: Pooled,
    reporting: Reporting,
    method: str,
    grid: Grid | None = None,
) -> pd.DataFrame:
    (centre, unit), cuts = reporting.transform, reporting.cuts
    if method == "eap":
        table = summarise_abilities(responses, patterns, draws, (centre, unit), grid, cuts)
    elif method == "wle":
        table = weighted_likelihood(responses, patterns, draws)
        table[_SUMMARIES] = table[_SUMMARIES] * unit + [centre, 0, centre, centre]
        z = (table[["mean"]].to_numpy() - np.array(cuts)) / table[["sd"]].to_numpy()
        table = with_chances(table, cuts, special.ndtr(z))
    else:
        raise InputError(f"{spell('method')} must be 'eap' or 'wle', not {method!r}.")
    return table


def add_raw_scores(table: pd.DataFrame, responses: Responses) -> pd.DataFrame:
    """Return the table of abilities with each person's points and number of items answered."""
    return table.assign(raw_score=responses.scores, answered=responses.answered - responses.skipped)


def as_one_draw(known: Parameters, items: tuple[str, ...]) -> Pooled:
    if known.group is None:
        raise InputError(
            "The parameters are on the scale of some anchors, but the table has no single "
            "group_mean and group_sd to say where the persons stand. Score from the fit's folder."
        )
    values = known.values.iloc[item_positions(items, known.values.index)]
    # An item that INEP dropped has no parameters. A flat curve takes it out of the score.
    flat = values.isna().any(axis=1).to_numpy()
    if flat.all():
        raise InputError("The parameters of every item in the responses are empty.")
    matrix = np.where(flat, 0.0, values.to_numpy().T)
    return Pooled(known.family, Anchored(), matrix[None], np.array([known.group]))


def warn_of_doubts(responses: Responses, draws: Pooled, *, mention_empty: bool = True) -> None:
    """What a fit's audit would say of new responses, and any sign of the wrong parameters."""
    for note in responses.notes:
        warn(note)
    if mention_empty and (empty := responses.answered == 0).any():
        warn(
            f"Person {listing(responses.persons[empty])} answered nothing: their ability is the "
            "prior, and they have no WLE."
        )
    if misfits := _misfits(responses, draws):
        warn(
            f"The parameters do not fit the answers to {len(misfits)} of {len(responses.items)} "
            f"items: {listing(misfits, 4)}. If they are on the wrong rows, or under another "
            "convention, the scores are wrong."
        )


def _misfits(responses: Responses, draws: Pooled) -> list[str]:
    """The items whose proportion correct is not what the parameters imply, worst first.

    If the parameters are right, answers and plausible values have the joint distribution of
    answers and true abilities. So the residuals have mean zero, however short the test.
    """
    count = len(responses.items)
    sample = responses.take(responses.sample(max(_CHECKED_ANSWERS, _CHECKED_PER_ITEM * count)))
    draws = draws.spread(40)
    draw, item = draws.spread(1), sample.answer_items
    theta = plausible_values(sample, find_patterns(sample), draw, 1, seed=0)[0]
    mean, spread = draw.family.moments(
        draw.item_values[0][:, item], theta[sample.answer_persons, None]
    )
    points = sample.coding.points
    size = np.maximum(sample.item_counts.sum(1), 1) * points
    seen, expected = (
        np.nan_to_num(sample.proportion_correct),
        np.bincount(item, mean[:, 0], count) / size,
    )
    variance = np.bincount(item, spread[:, 0], count) / size**2
    # A fit's own uncertainty counts twice: once for this draw, and once for the truth.
    variance += 2 * draws.curves(theta[:: len(theta) // 20 + 1]).mean(2).var(0) / points**2
    gap = np.abs(seen - expected) * (draw.family.steepness(draw.item_values[0]) > 0)
    # One answer's worth is allowed for, so that a lone surprise on a near-certain item is no sign.
    limit = np.maximum(_MISFIT_Z * np.sqrt(variance) + points / size, _MISFIT_GAP)
    return [
        f"{sample.items[at]} ({seen[at]:.0%} right, where {expected[at]:.0%} is expected)"
        for at in np.argsort(-gap)
        if gap[at] > limit[at]
    ]


def _area(known: Parameters, responses: Responses, scale: Scale) -> str | None:
    """The one area of ENEM that the items belong to, if that is known."""
    areas = set() if known.areas is None else set(known.areas[list(responses.items)])
    if not isinstance(scale, str):
        return areas.pop() if len(areas) == 1 and areas <= set(SCALES) else None
    if areas - {enem_area(scale)}:
        raise InputError(
            f"The items are of {listing(sorted(areas))}, so {scale} is not their scale."
        )
    return enem_area(scale)


def _score_of_blank_sheet(
    known: Parameters, responses: Responses, draws: Pooled, area: str
) -> float:
    if known.booklets is None or blank_sheets_score_zero(known.booklets):
        return 0.0
    # An empty row does not say which items its examinee had, so it gets the most usual set.
    matrix = responses.take(responses.sample(_CHECKED_ANSWERS)).matrix()
    forms, counts = np.unique(matrix[(matrix >= 0).any(1)].clip(max=0), axis=0, return_counts=True)
    if len(forms) > 1:
        warn(
            "That year INEP scored a blank sheet as all wrong. An empty row does not say which "
            "language or booklet it had, so it is scored on the most usual one. For exact "
            f"scores, read the microdata with {spell('blank_sheets', 'wrong')}."
        )
    form = forms[[counts.argmax()]] if len(forms) else np.zeros((1, matrix.shape[1]), np.int8)
    sheet = Responses.from_matrix(form, responses.items)
    table = summarise_abilities(sheet, find_patterns(sheet), draws, SCALES[area], INEP_GRID)
    return float(table["mean"].iloc[0])
