"""Ability given only the raw score, by Lord and Wingersky's recursion."""

from functools import reduce

import numpy as np
import pandas as pd

from irtstan.arrays import Array, evenly_spaced
from irtstan.data.responses import chunks
from irtstan.model.pooled import Pooled
from irtstan.posterior.groups import Mixture
from irtstan.posterior.scales import Reporting

_BLOCK = 64  # items. On more, joining blocks by convolution is faster than the recursion
_WORK = 3e7  # steps of the recursion for one table
_SURVEY = np.linspace(-20, 20, 161)  # in sds of ability
_NEGLIGIBLE = 16.0  # a fall in log density


def tabulate_scores(
    draws: Pooled, persons: Mixture, forms: Array, reporting: Reporting
) -> pd.DataFrame:
    """A row a raw score. forms[group] holds the places of the items that the group is given."""
    distinct, form_of = np.unique(forms[persons.shares > 0], axis=0, return_inverse=True)
    persons = persons.of_groups(persons.shares > 0)
    typical = draws.spread(50).median().of_items(distinct[0])
    points = int((draws.family.categories(typical.item_values[0]) - 1).sum())
    theta = _nodes(typical, persons)
    work = len(distinct) * len(theta) * points * min(points, 4 * _BLOCK)
    chosen = evenly_spaced(len(draws), int(np.clip(_WORK / work, 24, 200)))

    joint = np.zeros((points + 1, len(theta)))
    for part in chunks(len(chosen), 32 * len(theta) * min(points, _BLOCK)):
        for form, places in enumerate(distinct):
            values = draws.item_values[chosen[part]][:, :, places]
            given = _raw_score_chances(draws.family.probabilities(values, theta))
            density = persons.of_groups(form_of.ravel() == form).density(theta, chosen[part])
            joint[: len(given)] += np.einsum("sdt,dt->st", given, density)

    mass = joint.sum(1)
    with np.errstate(invalid="ignore"):  # a score may be too unlikely for a float
        posterior = joint / mass[:, None]
    mean = posterior @ theta
    sd = np.sqrt((posterior * (theta - mean[:, None]) ** 2).sum(1))
    table = {"mean": reporting.reported(mean), "sd": reporting.unit * sd}
    percentile = 100 * (mass.cumsum() - mass / 2) / mass.sum()
    return pd.DataFrame({"raw": np.arange(points + 1)} | table | {"percentile": percentile})


def _nodes(typical: Pooled, persons: Mixture) -> Array:
    """As far out as the lowest and the highest score reach, and as close as any posterior needs."""
    family, values, (mean, sd) = typical.family, typical.item_values[0], persons.overall
    theta, items = mean + sd * _SURVEY, np.arange(values.shape[1])
    chances = family.probabilities(values, theta) + 1e-300
    prior = np.log(persons.density(theta, evenly_spaced(len(persons.means), 8)).sum(0) + 1e-300)
    ends = chances[:, 0], chances[items, family.categories(values) - 1]
    heights = np.array([prior, *(prior + np.log(x).sum(0) for x in ends)])
    held = theta[(heights > heights.max(1, keepdims=True) - _NEGLIGIBLE).any(0)]
    min_sd = persons.get_components(evenly_spaced(len(persons.means), 8))[2].mean(0).min()
    precision = family.information(values, held).sum(0).max() + min_sd**-2
    spacing = min(precision**-0.5, 0.6 / max(family.steepness(values).max(), 1e-9))
    return np.arange(held[0] - sd / 4, held[-1] + sd / 4 + spacing, max(spacing, sd / 100))


def _raw_score_chances(chances: Array) -> Array:
    """From (draws, items, categories, abilities) to (raw scores, draws, abilities)."""
    draws, items, categories, abilities = chances.shape
    chances = chances.transpose(1, 2, 0, 3).reshape(items, categories, -1)
    blocks = [_recursion(chances[at : at + _BLOCK]) for at in range(0, items, _BLOCK)]
    if len(blocks) > 1:
        by_case = zip(*(block.T for block in blocks), strict=True)
        blocks = [np.array([reduce(np.convolve, case) for case in by_case]).T]
    return blocks[0].reshape(-1, draws, abilities)


def _recursion(chances: Array) -> Array:
    """From (items, categories, cases) to (raw scores, cases), by adding one item at a time."""
    so_far = np.ones((1, chances.shape[2]))
    for item in chances:
        used = np.flatnonzero(item.any(1))
        grown = np.zeros((len(so_far) + used[-1], so_far.shape[1]))
        for points in used:
            grown[points : points + len(so_far)] += so_far * item[points]
        so_far = grown
    return so_far
