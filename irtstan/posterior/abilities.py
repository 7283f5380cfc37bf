"""Abilities given item draws: summaries, plausible values and scores from known parameters."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from irtstan.arrays import Array
from irtstan.data.responses import Responses
from irtstan.engine.grid import Grid, Windows
from irtstan.engine.grid_choice import find_extent, find_windows, first_grid
from irtstan.engine.likelihood import Likelihood, draw_abilities, summarise
from irtstan.engine.patterns import Patterns
from irtstan.errors import InputError, listing, spell, warn
from irtstan.model.pooled import Pooled
from irtstan.posterior.scales import Scale, chance_columns, check_scale
from irtstan.posterior.sufficiency import find_representative_patterns

_FARTHEST_MODE = 16.0  # in sds of ability
_WINDOWED_NODES = 400


def resolving_grid(patterns: Patterns, draws: Pooled, nodes_per_sd: float) -> Grid:
    """A grid that resolves the narrowest person's posterior, and the steepest item."""
    start, typical = first_grid(int(np.diff(patterns.offsets).max())), draws.spread(1)
    # With guessing, a posterior can fall away and rise again out where the hard items are.
    family, values, (mean, sd) = draws.family, typical.item_values[0], typical.frames[0]
    sharp = values[:, family.steepness(values) * sd > 0.5]
    places = np.clip((family.difficulty(sharp) - mean) / sd, -_FARTHEST_MODE, _FARTHEST_MODE)
    low, high = (places - 2).min(initial=start.low), (places + 2).max(initial=start.high)
    low, high, narrowest = find_extent(patterns, Grid.covering(low, high, start.spacing), typical)
    turn = 1 / max(np.quantile(draws.steepness, 0.9), 1e-9)  # the width of the steepest curve
    grid = Grid.covering(low, high, min(narrowest / nodes_per_sd, max(turn, 0.02)))
    if grid.size < _WINDOWED_NODES or len(draws) < 16:
        return grid
    # On a long test a person needs few of the nodes. Nothing certifies these windows, so each is
    # three times as wide as a few draws call for.
    first, stop = find_windows(patterns, grid, draws.spread(6))
    wide = np.maximum(2 * first - stop, 0), np.minimum(2 * stop - first, grid.size)
    return replace(grid, windows=Windows(*wide))


def summarise_abilities(
    responses: Responses,
    patterns: Patterns,
    draws: Pooled,
    scale: Scale = None,
    grid: Grid | None = None,
    cuts: tuple[float, ...] = (),
) -> pd.DataFrame:
    """Each person's posterior, averaged over item draws, so that it carries their uncertainty."""
    centre, unit = check_scale(scale)
    grid = grid or resolving_grid(patterns, draws, 2.5)
    mean, sd = draws.frames.mean(0)
    centre, unit, likelihood = centre + unit * mean, unit * sd, Likelihood(patterns, grid)
    above = shares_above(grid, (np.array(cuts) - centre) / unit)
    found, chances = np.empty((likelihood.count, 4)), np.empty((likelihood.count, len(cuts)))
    for run in likelihood.runs():
        posteriors, rows = likelihood.posteriors(draws, run), slice(run.start, run.stop)
        levels = np.tile([0.05, 0.95], (len(run), 1))
        summarise(posteriors, np.arange(len(run)), likelihood.nodes, levels, found[rows])
        chances[rows] = posteriors @ above
    found = found * unit + centre * np.array([1, 0, 1, 1])
    indices = find_representative_patterns(responses, patterns, draws)
    table = pd.DataFrame(found[indices], columns=["mean", "sd", "q05", "q95"], copy=False)
    table.insert(0, "person", responses.persons)
    return with_chances(table, cuts, chances.clip(0, 1).round(5)[indices])


def posteriors_by_draw(likelihood: Likelihood, draws: Pooled, run: range) -> Iterator[Array]:
    """For each draw, these patterns' posteriors over the nodes, in that draw's own frame."""
    return (likelihood.posteriors(draws.take(slice(at, at + 1)), run) for at in range(len(draws)))


def shares_above(grid: Grid, cuts: Array) -> Array:
    """(nodes, cuts): how much of each node's mass lies above each cut.

    A smooth density is the sum of a sinc function at each node, whose integral this is. Spreading a
    node's mass evenly over its cell would need a far finer grid.
    """
    distance = (grid.nodes[:, None] - cuts) / grid.spacing
    return (0.5 + special.sici(np.pi * distance)[0] / np.pi).astype(np.float32)


def with_chances(table: pd.DataFrame, cuts: tuple[float, ...], chances: Array) -> pd.DataFrame:
    """With each person's chance of truly reaching each cut, and how many their `mean` reaches."""
    if cuts:
        table[chance_columns(cuts)] = chances
        table["level"] = (table["mean"].to_numpy()[:, None] >= cuts).sum(1)
    return table


def plausible_values(
    responses: Responses, patterns: Patterns, draws: Pooled, count: int, seed: int
) -> Array:
    """(count, persons). Each set comes from its own item draw.

    The seed alone picks those draws, so that batches of persons share them. The persons' own
    random numbers also depend on who they are and what they answered: with the seed alone, the
    first person of every batch would land at the same quantile.
    """
    likelihood = Likelihood(patterns, resolving_grid(patterns, draws, 2.5))
    size = len(draws)
    picked = np.random.default_rng(seed).choice(size, count, replace=count > size)
    rng = np.random.default_rng([seed, int(responses.fingerprint, 16)])
    return draw_abilities(likelihood, draws.take(picked), rng)


def warn_of_unused(unused: list[str]) -> None:
    if unused:
        warn(
            f"The fit was not told of the column {listing(unused)}, so gaps on it in the "
            "plausible values will be too small. To compare persons on a column, fit with it in "
            f"{spell('group')} or {spell('covariates')}."
        )


def rank(abilities: pd.Series) -> Array:
    """From 1 for the highest. Persons who tie share the better rank."""
    return abilities.rank(method="min", ascending=False).to_numpy(int)


def rank_shifts(first: Any, second: Any, *, top: int = 100) -> pd.DataFrame:
    """How each person's rank moves between two fits. Persons who tie share the better rank.

    Args:
        first: a `Fit`, or its table of abilities.
        second: another, of the same persons.
        top: how many of each fit's best the columns `top_first` and `top_second` mark.

    Returns:
        A row a person. Rank 1 is the highest, and a positive `shift` is a rise.
    """
    one, other = (x if isinstance(x, pd.DataFrame) else x.abilities() for x in (first, second))
    if not np.array_equal(one["person"], other["person"]):
        raise InputError("The two fits must have the same persons, in the same order.")
    before, after = rank(one["mean"]), rank(other["mean"])
    ranks = {"rank_first": before, "rank_second": after, "shift": before - after}
    tops = {"top_first": before <= top, "top_second": after <= top}
    return pd.DataFrame({"person": one["person"].to_numpy()} | ranks | tops)
