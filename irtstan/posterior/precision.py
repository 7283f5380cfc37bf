"""How precisely the test measures, with the items' uncertainty as intervals."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from irtstan.arrays import Array
from irtstan.data.responses import Responses, chunks
from irtstan.engine.likelihood import Likelihood, summarise
from irtstan.engine.patterns import Patterns, find_patterns
from irtstan.model.pooled import Pooled
from irtstan.model.populations.anchored import Anchored
from irtstan.posterior.abilities import posteriors_by_draw, resolving_grid
from irtstan.posterior.groups import Mixture

_RELIABILITY_DRAWS, _SCORING_DRAWS = 40, 8
_MAX_SETS, _SIMULATED_PERSONS = 10, 20_000  # plausible values per item draw: sets, and in total


def band(name: str, draws: Array) -> dict[str, Array]:
    """The posterior median and 90% interval along the first axis."""
    # Order statistic k of n has k / (n + 1) of the posterior below it, on average. np.quantile's
    # default positions would cover 86% with 40 draws, and its partitions are slower than one sort.
    indices = (np.array([0.05, 0.5, 0.95]) * (len(draws) + 1) - 1).clip(0, len(draws) - 1)
    ordered = np.sort(draws, axis=0)
    low, middle, high = (
        ordered[int(x)] + x % 1 * (ordered[math.ceil(x)] - ordered[int(x)]) for x in indices
    )
    return {name: middle, f"{name}_q05": low, f"{name}_q95": high}


def information(draws: Pooled, exposure: Array, theta: Array) -> pd.DataFrame:
    """For the test that a typical person sat: each item counts by the share who answered it."""
    chosen = draws.spread(int(np.clip(20_000 / len(exposure), 40, 200))).item_values
    parts = chunks(len(chosen), 64 * len(exposure) * len(theta))
    totals = np.vstack([exposure @ draws.family.information(chosen[x], theta) for x in parts])
    errors = 1 / np.sqrt(np.maximum(totals, 1e-12))
    return pd.DataFrame({"theta": theta} | band("information", totals) | band("se", errors))


def item_information(draws: Pooled, names: tuple[str, ...], theta: Array) -> pd.DataFrame:
    """A row for each item and ability."""
    draws, parts = draws.spread(int(np.clip(50_000 / len(names), 40, 200))), []
    for items in chunks(len(names), 8 * len(draws) * len(theta)):
        found = draws.family.information(draws.item_values[:, :, items], theta)
        parts.append(pd.DataFrame(band("information", found.reshape(len(draws), -1))))
    table = {"item": np.repeat(np.array(names, object), len(theta))}
    table["theta"] = np.tile(theta, len(names))
    return pd.DataFrame(table).join(pd.concat(parts, ignore_index=True))


def estimate_reliability(responses: Responses, patterns: Patterns, draws: Pooled) -> pd.Series:
    """Return the squared correlation of EAP scores with true abilities, and its 90% interval.

    Each set of plausible values is a posterior draw of the true abilities, and so gives a posterior
    draw of the correlation. Persons without answers are excluded.
    """
    draws, rng = draws.spread(_RELIABILITY_DRAWS), np.random.default_rng(0)
    has_answers = responses.answered > 0
    likelihood = Likelihood(patterns, resolving_grid(patterns, draws, 0.9))
    scores = _score_under_common_prior(responses, likelihood, draws)[has_answers]
    if np.ptp(scores) < 1e-4:
        return pd.Series(band("reliability", np.zeros(1)))
    scores = (scores - scores.mean()) / scores.std()
    set_count = int(np.clip(_SIMULATED_PERSONS / len(scores), 1, _MAX_SETS))
    rows = np.tile(patterns.of_person[has_answers], set_count)
    summaries, correlations = np.empty((len(rows), 3)), []
    for posteriors in posteriors_by_draw(likelihood, draws, range(likelihood.count)):
        summarise(posteriors, rows, likelihood.nodes, rng.random((len(rows), 1)), summaries)
        abilities = summaries[:, 2].reshape(set_count, -1)
        correlations.append(abilities @ scores / (len(scores) * abilities.std(1)))
    # There are too few item draws for tail quantiles, and Fisher's z is close to normal.
    fisher_z = np.arctanh(np.clip(correlations, -1 + 1e-9, 1 - 1e-9))
    margin = special.stdtrit(max(len(draws) - 1, 1), 0.95) * fisher_z.std()
    bounds = np.tanh(np.maximum(fisher_z.mean() + np.array([0, -margin, margin]), 0)) ** 2
    return pd.Series(bounds, ["reliability", "reliability_q05", "reliability_q95"])


def _score_under_common_prior(responses: Responses, likelihood: Likelihood, draws: Pooled) -> Array:
    """Return standardised EAP scores that use the answers only, not groups or covariates."""
    draws = draws.spread(_SCORING_DRAWS)
    if responses.design is not None:
        frames = Mixture.of(draws, responses).frames
        draws = replace(draws, population=Anchored(), population_values=frames)
        patterns = find_patterns(replace(responses, design=None))
        likelihood = Likelihood(patterns, resolving_grid(patterns, draws, 0.9))
    return likelihood.summaries(draws)[likelihood.patterns.of_person, 0]
