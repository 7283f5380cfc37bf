"""The coordinates in which an item's posterior is nearly Gaussian, as in `marginal.stan`.

They are the log slope, the logit of the proportion correct p, and the log odds u and v of the
shares of p and of 1 - p that go to c and d. With t = b / sqrt(link variance + a^2),
p = c + (1 - c - d) * Phi(-t). docs/derivations.md ("Coordinates") derives the Jacobian.
"""

from typing import Any, NamedTuple

from irtstan.arrays import Array
from irtstan.model.families.ogive.state import (
    Four,
    Limits,
    Tile,
    load_items,
    read_tile,
    store_items,
)
from irtstan.numerics.jit import inline, kernel, step
from irtstan.numerics.lanes import WIDTH, Lanes, maximum, single, sqrt, where
from irtstan.numerics.vector_maths import exp, log, normal_quantile, ogive

# Single precision cannot follow the coordinates past these, so moves in them stay inside.
_FARTHEST_T = 8.0
_LEAST_LOG_SLOPE, _LEAST_LOG_ODDS, _MOST_LOG_ODDS = -40.0, -80.0, 40.0
IMPOSSIBLE = -1e30  # a log density


class Curve(NamedTuple):
    """An item at a point, with its log prior density there, Jacobian included."""

    a: Lanes
    b: Lanes
    c: Lanes
    d: Lanes
    span: Lanes  # 1 - c - d
    log_density: Lanes
    log_strength: Lanes  # of the answer's covariance with ability, which the data pin down too


class Context(NamedTuple):
    """All that a tile's density depends on, besides the point."""

    tile: Tile
    prior: Any  # a `TilePrior`
    mean: float  # of ability, on the prior's scale
    sd: float
    link_variance: float
    has_asymptotes: bool


@inline
def slope_threshold_log_prior(a: Lanes, b: Lanes, prior: Any, mean: float, sd: float) -> Lanes:
    """Of values on the standard scale, which are first put on the prior's."""
    a = a * (1 / sd)
    return prior.slope_threshold_term(a, b + a * mean)


@inline
def _split(u: Lanes, whole: Lanes, cap: Lanes, free: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """An asymptote below `cap`, the rest of `whole`, and the asymptote's derivative in u.

    Its share s of `whole` solves exp(u) = s / ((1 - s) (1 - s * whole / cap)), a quadratic.
    """
    odds = exp(u)
    linear = 1.0 + odds * (whole / cap - 1.0)
    root = sqrt(linear * linear + 4.0 * odds)
    against = where(linear > 0.0, linear + root, 4.0 * odds / (root - linear))  # no cancellation
    scale = 1.0 / (2.0 * odds + against)
    share, rest = 2.0 * odds * scale, against * scale
    slope = 2.0 * whole * share * rest / (rest * against + 2.0 * share)
    return (
        where(free, whole * share, 0.0),
        where(free, whole * rest, whole),
        where(free, slope, 1.0),
    )


@inline
def _within_reach(log_odds: Lanes) -> Lanes:
    return (log_odds > _LEAST_LOG_ODDS) & (log_odds < _MOST_LOG_ODDS)


@step
def curve_at(
    point: Four, log_strength: Lanes, on_ridge: bool, context: Context
) -> tuple[Four, Curve]:
    """The item at a point. With `on_ridge`, the slope is first reset to keep `log_strength`."""
    log_a, logit_p, u, v = point
    tile, prior, link_variance = context.tile, context.prior, context.link_variance
    c, d = tile.fixed_c, tile.fixed_d
    odds = exp(logit_p)
    below = (1.0 - c - d) / (1.0 + odds)  # will be 1 - d - p
    above = below * odds  # will be p - c
    log_density = log(above * below)
    if context.has_asymptotes:
        guess, above, c_slope = _split(u, above, tile.max_guess, tile.free_c)
        slip, below, d_slope = _split(v, below, tile.max_slip, tile.free_d)
        c, d = c + guess, d + slip
        log_density += log(c_slope) + log(d_slope)
        log_density += where(tile.free_c, prior.guess_term(c), 0.0)
        log_density += where(tile.free_d, prior.slip_term(d), 0.0)
    span = above + below
    log_span = log(span)
    t = -normal_quantile(above / span, below / span)
    valid = (abs(t) < _FARTHEST_T) & _within_reach(u) & _within_reach(v)

    log_height = log_span - 0.5 * t * t  # of -dp/dt, up to a constant
    if on_ridge:
        squared_correlation = exp(2.0 * (log_strength - log_height))
        valid &= squared_correlation < 0.9999
        log_a = 0.5 * log(link_variance * squared_correlation / (1.0 - squared_correlation))
    a = exp(log_a)
    spread = sqrt(link_variance + a * a)
    log_spread, b = log(spread), t * spread
    log_density += prior.span_term(log_span) + log_a + log_spread - log_height
    log_density += slope_threshold_log_prior(a, b, prior, context.mean, context.sd)
    log_density = where(valid & (log_a > _LEAST_LOG_SLOPE), log_density, IMPOSSIBLE)
    curve = Curve(a, b, c, d, span, log_density, log_height + log_a - log_spread)
    return (log_a, logit_p, u, v), curve


@inline
def ridge_log_jacobian(a: Lanes, link_variance: float) -> Lanes:
    """What the density gains, up to a constant, when strength stands in for the log slope."""
    return log(link_variance + a * a)


@step
def point_of(item: Four, tile: Tile, link_variance: float) -> tuple[Four, Lanes]:
    """The inverse of `curve_at`, and the mask of estimated items that are inside its reach."""
    a, b, c, d = item
    t = b / sqrt(link_variance + a * a)
    low, high, _ = ogive(t, False)
    above, below = (1.0 - c - d) * high, (1.0 - c - d) * low
    logit_p = log((above + where(tile.free_c, c, 0.0)) / (below + where(tile.free_d, d, 0.0)))
    u = log(c / above) - log(maximum(1.0 - c / tile.max_guess, 1e-7))
    v = log(d / below) - log(maximum(1.0 - d / tile.max_slip, 1e-7))
    point = log(a), logit_p, where(tile.free_c, u, 0.0), where(tile.free_d, v, 0.0)
    inside = (abs(t) < _FARTHEST_T) & (point[2] < _MOST_LOG_ODDS) & (point[3] < _MOST_LOG_ODDS)
    return point, tile.moving & inside


@kernel
def to_coordinates(values: Array, limits: Limits, link_variance: float) -> None:
    """Replace standard-scale values, (draws, 4, padded items), by their coordinates."""
    for index in range(len(values)):
        draw = values[index]
        for at in range(0, draw.shape[1], WIDTH):
            point = point_of(load_items(draw, at), read_tile(limits, at, False), link_variance)[0]
            store_items(draw, at, point, single(1.0) > 0.0)
