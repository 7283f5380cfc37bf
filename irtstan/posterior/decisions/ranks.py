"""Where each person stands among the others, and how sure that is."""

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.limits import check_memory
from irtstan.data.responses import Responses
from irtstan.engine.likelihood import Likelihood, summarise
from irtstan.engine.patterns import Patterns, find_patterns
from irtstan.model.pooled import Pooled
from irtstan.posterior.abilities import (
    plausible_values,
    posteriors_by_draw,
    rank,
    resolving_grid,
    shares_above,
)
from irtstan.posterior.scales import Reporting
from irtstan.posterior.sufficiency import find_representative_patterns

_MOST_SIMULATED = 5_000  # persons
_SIMULATED_RANKS = 2_000_000
_WORK = 5e8  # table cells to fill


def rank_table(
    abilities: pd.DataFrame,
    responses: Responses,
    patterns: Patterns,
    draws: Pooled,
    reporting: Reporting,
) -> pd.DataFrame:
    """From the table of `abilities`. A person who answered nothing has no rank."""
    sat = responses.answered > 0
    count, found = int(sat.sum()), abilities[sat]
    if count <= _MOST_SIMULATED:
        ranks = _simulated_ranks(patterns, draws, patterns.of_person[sat])
        bounds = np.quantile(ranks, [0.05, 0.95], axis=0, method="inverted_cdf")
        # Persons with the same posterior share one interval, whatever the simulation error.
        indices = find_representative_patterns(responses, patterns, draws)[sat]
        best, worst = pd.DataFrame(bounds.T).groupby(indices).transform("mean").round().to_numpy().T
    else:
        # So many others have a known distribution, and only the person's own ability is unsure.
        theta = plausible_values(responses, patterns, draws, 1, seed=0)[0, sat]
        others = np.sort(reporting.reported(theta))
        best, worst = (
            np.maximum(count - np.searchsorted(others, found[end]), 1) for end in ("q95", "q05")
        )
    place = rank(found["mean"])
    columns = {"rank": place, "q05": np.minimum(best, place), "q95": np.maximum(worst, place)}
    table = pd.DataFrame(columns, found.index, dtype=int if sat.all() else "Int64")
    return abilities[["person"]].join(table)


def _simulated_ranks(patterns: Patterns, draws: Pooled, persons: Array) -> Array:
    """(sets, persons), for persons with these patterns. Several sets share an item draw."""
    likelihood = Likelihood(patterns, resolving_grid(patterns, draws, 2.5))
    draws = draws.spread(int(np.clip(_WORK / likelihood.table.size, 40, 200)))
    sets = -(-int(np.clip(_SIMULATED_RANKS / len(persons), 400, 2_000)) // len(draws))
    rows, rng, ranks = np.tile(persons, sets), np.random.default_rng(0), []
    found = np.empty((len(rows), 3))
    for posteriors in posteriors_by_draw(likelihood, draws, range(likelihood.count)):
        summarise(posteriors, rows, likelihood.nodes, rng.random((len(rows), 1)), found)
        ranks.append(1 + (-found[:, 2]).reshape(sets, -1).argsort(1).argsort(1))
    return np.vstack(ranks)


def chances_to_beat(responses: Responses, draws: Pooled) -> Array:
    """(persons, persons): the chance that the row's ability is above the column's.

    Two persons are independent only given the items, so the chance is found draw by draw.
    """
    count = len(responses.persons)
    check_memory(24.0 * count**2, "Comparing every pair of these persons", "Name fewer.")
    draws, patterns = draws.spread(int(np.clip(2e8 / count**2, 16, 200))), find_patterns(responses)
    likelihood = Likelihood(patterns, resolving_grid(patterns, draws, 2.5))
    above, everyone = shares_above(likelihood.grid, likelihood.nodes), range(likelihood.count)
    chances = np.zeros((likelihood.count,) * 2)
    for posteriors in posteriors_by_draw(likelihood, draws, everyone):
        chances += posteriors @ above @ posteriors.T
    chances = (chances / len(draws)).clip(0, 1).round(6)[np.ix_(*[patterns.of_person] * 2)]
    np.fill_diagonal(chances, np.nan)
    return chances
