"""The learned prior's own parameters, in the coordinates in which their priors are normal."""

from typing import Any, NamedTuple

import numpy as np

from irtstan.arrays import Array
from irtstan.numerics.jit import inline, with_kernel_methods
from irtstan.numerics.lanes import Lanes, maximum, single
from irtstan.numerics.vector_maths import log


class Block(NamedTuple):
    """The coordinates that describe one item parameter's distribution, in one chain."""

    x: Array
    centre: Array  # of their normal priors
    sd: Array
    step: Array  # of a random walk on each


class Asymptote(NamedTuple):
    """c or d. Its Beta distribution is truncated at each item's cap."""

    block: Block  # log(alpha - 1) and log((beta - 1) / alpha)
    caps: Array  # the different ones, among the items where it is free
    copies: Array  # how many items have each
    carrying_step: Array  # of the moves that carry the items along


class Learned(NamedTuple):
    slopes: Block  # log a_mean and log a_sd
    thresholds: Block  # b_mean, b_slope and log b_sd
    guessing: Asymptote
    slipping: Asymptote
    tuning: Any  # `counters`
    has_slopes: bool  # any that are free


@inline
def beta_weights(shape: Any, odds: Any) -> tuple[Any, Any]:
    """alpha and beta, from their coordinates. Both exceed 1, so the density has no pole."""
    alpha = 1 + np.exp(shape)
    return alpha, 1 + alpha * np.exp(odds)


@inline
def log_hyperprior(block: Block) -> float:
    density = 0.0
    for at in range(len(block.x)):
        density -= 0.5 * ((block.x[at] - block.centre[at]) / block.sd[at]) ** 2
    return density


@with_kernel_methods
class LearnedTile(NamedTuple):
    """The same for every item."""

    a_mean: Lanes
    a_sd: Lanes
    b_mean: Lanes
    b_slope: Lanes
    b_sd: Lanes
    c_alpha: Lanes
    c_beta: Lanes
    d_alpha: Lanes
    d_beta: Lanes

    @inline
    def slope_threshold_term(self, a: Lanes, b: Lanes) -> Lanes:
        a_score = (a - self.a_mean) / self.a_sd
        b_score = (b - self.b_mean - self.b_slope * a) / self.b_sd
        return -0.5 * (a_score * a_score + b_score * b_score)

    @inline
    def guess_term(self, c: Lanes) -> Lanes:
        return _beta_term(c, self.c_alpha, self.c_beta)

    @inline
    def slip_term(self, d: Lanes) -> Lanes:
        return _beta_term(d, self.d_alpha, self.d_beta)

    @inline
    def span_term(self, log_span: Lanes) -> Lanes:
        return single(0.0)


@inline
def _beta_term(x: Lanes, alpha: Lanes, beta: Lanes) -> Lanes:
    return (alpha - 1.0) * log(x) + (beta - 1.0) * log(maximum(1.0 - x, 1e-30))


@inline
def own_values(prior: Learned) -> tuple[float, ...]:
    """In the order of `LearnedTile`."""
    a, b, c, d = prior.slopes.x, prior.thresholds.x, prior.guessing.block.x, prior.slipping.block.x
    (c_alpha, c_beta), (d_alpha, d_beta) = beta_weights(c[0], c[1]), beta_weights(d[0], d[1])
    return np.exp(a[0]), np.exp(a[1]), b[0], b[1], np.exp(b[2]), c_alpha, c_beta, d_alpha, d_beta


@inline
def current_tile(prior: Learned) -> LearnedTile:
    x = own_values(prior)
    return LearnedTile(
        single(x[0]),
        single(x[1]),
        single(x[2]),
        single(x[3]),
        single(x[4]),
        single(x[5]),
        single(x[6]),
        single(x[7]),
        single(x[8]),
    )
