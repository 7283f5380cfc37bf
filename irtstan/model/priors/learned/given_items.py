"""Updates of the learned prior's parameters given the items, from a few sums over them."""

import math
from typing import Any, NamedTuple

from numpy.random import Generator

from irtstan.arrays import Array
from irtstan.model.families.ogive.state import Items, load_items
from irtstan.model.priors.learned.state import (
    Asymptote,
    Block,
    Learned,
    beta_weights,
    log_hyperprior,
)
from irtstan.numerics.jit import inline, managed_step, step
from irtstan.numerics.lanes import WIDTH, double, load, maximum, total, where
from irtstan.numerics.truncated import log_incomplete_beta
from irtstan.numerics.vector_maths import log

_PASSES, _TARGET_ACCEPTANCE = 5, 0.44
_SLOPES, _THRESHOLDS, _ASYMPTOTE = range(3)


class Sums(NamedTuple):
    """Over some of the items, on the prior's scale."""

    size: float
    a: float
    aa: float
    b: float
    ab: float
    bb: float


@managed_step
def update_given_items(
    prior: Learned, items: Items, frame: Array, rng: Generator, gain: float
) -> None:
    sums = _slope_threshold_sums(items, items.limits.estimated, frame)
    sloped = _slope_threshold_sums(items, items.limits.free_a, frame)
    _draw_line(prior.thresholds, sums, rng)
    _walk(_SLOPES, prior.slopes, 0, sloped, prior.guessing, (0.0, 0.0), rng, gain)
    _walk(_THRESHOLDS, prior.thresholds, 2, sums, prior.guessing, (0.0, 0.0), rng, gain)
    for row, asymptote, free in (
        (2, prior.guessing, items.limits.free_c),
        (3, prior.slipping, items.limits.free_d),
    ):
        if len(asymptote.caps):
            logs = _log_sums(items.values[row], free)
            _walk(_ASYMPTOTE, asymptote.block, 0, sums, asymptote, logs, rng, gain)


@step
def _slope_threshold_sums(items: Items, counted: Array, frame: Array) -> Sums:
    size = a_sum = aa = b_sum = ab = bb = double(0.0)
    for at in range(0, items.size, WIDTH):
        estimated, (a, b, _, _) = (
            double(load(counted, at)),
            load_items(items.values, at),
        )
        a = estimated * a * (1 / frame[1])
        b = estimated * b + a * frame[0]
        size, a_sum, b_sum = size + estimated, a_sum + a, b_sum + b
        aa, ab, bb = aa + a * a, ab + a * b, bb + b * b
    return Sums(total(size), total(a_sum), total(aa), total(b_sum), total(ab), total(bb))


@step
def _log_sums(values: Array, free: Array) -> tuple[float, float]:
    """Of log x and of log(1 - x), where x is free."""
    first, second = double(0.0), double(0.0)
    for at in range(0, len(values), WIDTH):
        x, is_free = double(load(values, at)), load(free, at) > 0.0
        first += where(is_free, log(x), 0.0)
        second += where(is_free, log(maximum(1.0 - x, 1e-30)), 0.0)
    return total(first), total(second)


@managed_step
def _draw_line(block: Block, sums: Sums, rng: Generator) -> None:
    """b_mean and b_slope are a linear regression of b on a, whose priors are centred on zero."""
    weight = math.exp(-2 * block.x[2])
    first, cross = weight * sums.size + block.sd[0] ** -2, weight * sums.a
    margin = weight * sums.aa + block.sd[1] ** -2 - cross * cross / first
    linear = weight * (sums.ab - cross * sums.b / first)
    block.x[1] = (linear + math.sqrt(margin) * rng.standard_normal()) / margin
    block.x[0] = (
        weight * sums.b - cross * block.x[1] + math.sqrt(first) * rng.standard_normal()
    ) / first


@managed_step
def _walk(
    kind: int,
    block: Block,
    first: int,
    sums: Sums,
    asymptote: Asymptote,
    logs: Any,
    rng: Generator,
    gain: float,
) -> None:
    """Random walks on each coordinate from `first` on. `gain` tunes their steps."""
    density = _log_density(kind, block, sums, asymptote, logs)
    for _ in range(_PASSES):
        for at in range(first, len(block.x)):
            earlier = block.x[at]
            block.x[at] += block.step[at] * rng.standard_normal()
            new = _log_density(kind, block, sums, asymptote, logs)
            taken = new - density > -rng.standard_exponential()
            density, block.x[at] = (new, block.x[at]) if taken else (density, earlier)
            block.step[at] = tuned(block.step[at], taken, gain)


@inline
def tuned(size: float, taken: bool, gain: float) -> float:
    return size * math.exp(gain * (taken - _TARGET_ACCEPTANCE)) if gain else size


@step
def _log_density(kind: int, block: Block, sums: Sums, asymptote: Asymptote, logs: Any) -> float:
    x = block.x
    if kind == _SLOPES:
        mean, sd = math.exp(x[0]), math.exp(x[1])
        squares = sums.aa - 2 * mean * sums.a + sums.size * mean * mean
        density = -0.5 * squares / sd**2 - sums.size * slope_log_constant(block)
    elif kind == _THRESHOLDS:
        squares = sums.bb - 2 * (x[0] * sums.b + x[1] * sums.ab - x[0] * x[1] * sums.a)
        squares += x[0] ** 2 * sums.size + x[1] ** 2 * sums.aa
        density = -0.5 * squares * math.exp(-2 * x[2]) - sums.size * x[2]
    else:
        alpha, beta = beta_weights(x[0], x[1])
        density = (alpha - 1) * logs[0] + (beta - 1) * logs[1] - beta_log_constants(asymptote)
    return density + log_hyperprior(block)


@inline
def slope_log_constant(slopes: Block) -> float:
    """The log of what normalises one slope's truncated normal density, up to a constant."""
    return slopes.x[1] + math.log(math.erfc(-math.exp(slopes.x[0] - slopes.x[1]) / math.sqrt(2)))


@step
def beta_log_constants(asymptote: Asymptote) -> float:
    """The same for the truncated Beta densities of all items together."""
    alpha, beta = beta_weights(asymptote.block.x[0], asymptote.block.x[1])
    constants = 0.0
    for at in range(len(asymptote.caps)):
        constants += asymptote.copies[at] * log_incomplete_beta(alpha, beta, asymptote.caps[at])
    return constants
