"""Moves of an asymptote's distribution that carry every item's asymptote along.

Where the data say little about each c, hundreds of them pin their distribution down, and it pins
them: neither can move alone. See docs/derivations.md ("Learned priors").
"""

import math

from numpy.random import Generator

from irtstan.arrays import Array
from irtstan.engine.nodes import Persons
from irtstan.model.families.ogive.counts import gather_counts, log_likelihood
from irtstan.model.families.ogive.state import Items, load_items
from irtstan.model.priors.learned.given_items import beta_log_constants, tuned
from irtstan.model.priors.learned.state import Asymptote, beta_weights, log_hyperprior
from irtstan.numerics.jit import inline, managed_step, step
from irtstan.numerics.lanes import WIDTH, Lanes, count, double, load, single, store, total, where
from irtstan.numerics.vector_maths import exp, log

_ROUNDS = 3
_LEAST_VALUE = 1e-30  # single precision holds little below


@managed_step
def carry_items(
    asymptote: Asymptote, row: int, items: Items, persons: Persons, rng: Generator, gain: float
) -> None:
    """`row` is 2 for c and 3 for d. Each move costs a pass over the items' counts."""
    block, steps = asymptote.block, asymptote.carrying_step
    # After warm-up, the move is made only if it goes further than one given the items does.
    if not len(asymptote.caps) or not (gain or steps[1] > 2 * block.step[1]):
        return
    density = _log_density(asymptote, row, items, persons, 0.0, 1.0)
    if density == -math.inf:  # no move could come back here
        return
    for number in range(2 if gain else 2 * _ROUNDS):
        at = number % 2
        earlier, (centre, spread) = block.x[at], _logit_moments(block.x)
        block.x[at] += steps[at] * rng.standard_normal()
        new_centre, new_spread = _logit_moments(block.x)
        slope = new_spread / spread
        offset = new_centre - slope * centre
        new = _log_density(asymptote, row, items, persons, offset, slope)
        log_jacobian = asymptote.copies.sum() * math.log(slope)
        taken = new + log_jacobian - density > -rng.standard_exponential()
        if taken:
            density = new
            for item in range(0, items.size, WIDTH):
                store(items.values, (row, item), _carried(items, row, item, offset, slope))
        else:
            block.x[at] = earlier
        steps[at] = tuned(steps[at], taken, gain)


@inline
def _logit_moments(x: Array) -> tuple[float, float]:
    """Nearly the mean and the sd of the logit of a Beta variable."""
    alpha, beta = beta_weights(x[0], x[1])
    return math.log((alpha - 0.5) / (beta - 0.5)), math.sqrt(1 / (alpha - 0.5) + 1 / (beta - 0.5))


@inline
def _is_free(items: Items, row: int, at: int) -> Lanes:
    return load(items.limits.free_c if row == 2 else items.limits.free_d, at) > 0.0


@inline
def _carried(items: Items, row: int, at: int, offset: float, slope: float) -> Lanes:
    """A tile's asymptotes, after their logits become offset + slope * logit."""
    x = double(load(items.values, (row, at)))
    odds = exp(offset + slope * log(x / (1.0 - x)))
    return single(where(_is_free(items, row, at), odds / (1.0 + odds), x))


@step
def _log_density(
    asymptote: Asymptote, row: int, items: Items, persons: Persons, offset: float, slope: float
) -> float:
    """Of the distribution's coordinates and the items' carried logits, given the counts."""
    alpha, beta = beta_weights(asymptote.block.x[0], asymptote.block.x[1])
    caps, sums = items.limits.max_guess if row == 2 else items.limits.max_slip, double(0.0)
    for at in range(0, items.size, WIDTH):
        (a, b, c, d), is_free = load_items(items.values, at), _is_free(items, row, at)
        x = _carried(items, row, at, offset, slope)
        c, d = (x, d) if row == 2 else (c, x)
        if count(is_free & ~((x > _LEAST_VALUE) & (x < load(caps, at)) & (c + d < 1.0))):
            return -math.inf
        likelihood = log_likelihood(
            (a, b, c, d), 1.0 - c - d, items, gather_counts(items, persons, at)
        )
        prior = alpha * log(double(x)) + beta * log(1.0 - double(x))  # of the logit
        sums += where(is_free, likelihood + prior, 0.0)
    return total(sums) - beta_log_constants(asymptote) + log_hyperprior(asymptote.block)
