"""Importance weights that remove a stand-in's error, and the check that they can be trusted."""

import math
from dataclasses import dataclass

import numpy as np

from irtstan.arrays import Array
from irtstan.model.layout import Draws
from irtstan.numerics.importance import pareto_k

_LEAST_EFFICIENCY, _MOST_PARETO_K = 0.3, 0.7
_HEAVY_WEIGHT = 10  # times the mean. Pareto k has no scale, so it can be high for harmless weights


@dataclass(frozen=True)
class Correction:
    """How the weights that remove the stand-in's error came out."""

    error: float  # the sd of the exact log likelihood less the stand-in
    efficiency: float  # the share of the ESS that such weights leave
    pareto_k: float | None  # None with too few draws to tell
    largest_weight: float  # over their mean

    @classmethod
    def of(cls, errors: Array) -> Correction:
        """From (chains, draws), or one chain's."""
        if invalid_count := np.count_nonzero(~np.isfinite(errors)):
            raise FloatingPointError(f"{invalid_count} of {errors.size} log weights are not finite")
        weights = _weights(errors)
        # A chain that is trapped where the stand-in is too high has no weight, and cannot be mended
        # by resampling its own draws.
        efficiency = float(np.minimum(1 / np.mean(weights**2), np.min(weights.mean(-1))))
        k = pareto_k(weights.ravel())
        known_k = k if math.isfinite(k) else None
        return cls(float(errors.std()), efficiency, known_k, float(weights.max()))

    @property
    def holds(self) -> bool:
        is_light = self.pareto_k is not None and self.pareto_k <= _MOST_PARETO_K
        is_heavy = self.largest_weight > _HEAVY_WEIGHT and not is_light
        return self.efficiency >= _LEAST_EFFICIENCY and not is_heavy


def resampled(draws: Draws, rngs: list[np.random.Generator]) -> Draws:
    """Each draw as often as its weight says. They stay in order, so the ESS shows the cost."""
    stats, chains = dict(draws.stats), []
    for number, (errors, rng) in enumerate(zip(stats.pop("error"), rngs, strict=True)):
        levels = np.arange(len(errors)) + rng.random()
        picked = np.searchsorted(_weights(errors).cumsum()[:-1], levels)
        of_chain = {name: stat[number, picked][None] for name, stat in stats.items()}
        chains.append(Draws(draws.layout, draws.values[number, picked][None], of_chain))
    return Draws.of_chains(chains)


def _weights(errors: Array) -> Array:
    """With a mean of one."""
    weights = np.exp(errors - errors.max())
    return weights / weights.mean()
