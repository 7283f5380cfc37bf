"""Random draws on lanes, from sixteen xoshiro128+ generators (Blackman and Vigna) side by side."""

import numpy as np

from irtstan.arrays import Array
from irtstan.numerics.jit import inline, step
from irtstan.numerics.lanes import WIDTH, Lanes, count, load, minimum, single, sqrt, store, where
from irtstan.numerics.vector_maths import log, normal_quantile

_BELOW_ONE = 1 - 2.0**-24
_FAR_TAIL = -8.0


def new_streams(rng: np.random.Generator) -> Array:
    return rng.integers(1, 2**32, (4, WIDTH), dtype=np.uint32)


@inline
def uniform_pair(streams: Array) -> tuple[Lanes, Lanes]:
    """u and 1 - u, each with 31 bits of resolution near zero, and neither ever 0 or 1."""
    first, second = load(streams, (0, 0)), load(streams, (1, 0))
    third, fourth = load(streams, (2, 0)), load(streams, (3, 0))
    bits = (first + fourth) >> 1
    third ^= first
    fourth ^= second
    store(streams, (0, 0), first ^ fourth)
    store(streams, (1, 0), second ^ third)
    store(streams, (2, 0), third ^ (second << 9))
    store(streams, (3, 0), (fourth << 11) | (fourth >> 21))
    return (
        minimum(single(bits) * 2.0**-31 + 2.0**-32, _BELOW_ONE),
        minimum(single(bits ^ 0x7FFFFFFF) * 2.0**-31 + 2.0**-32, _BELOW_ONE),
    )


@inline
def uniform(streams: Array) -> Lanes:
    return uniform_pair(streams)[0]


@inline
def normal(streams: Array) -> Lanes:
    u, complement = uniform_pair(streams)
    return normal_quantile(u, complement)


@inline
def accepts(log_ratio: Lanes, streams: Array) -> Lanes:
    """The Metropolis decision in each lane. A NaN ratio is refused."""
    return log(uniform(streams)) < log_ratio


@inline
def positive_normal(mean: Lanes, above: Lanes, below: Lanes, streams: Array) -> Lanes:
    """N(mean, 1) truncated to be positive, given above = Phi(mean) and below = Phi(-mean)."""
    u, complement = uniform_pair(streams)
    draw = mean - normal_quantile(u * above, complement + u * below)
    if count(mean < _FAR_TAIL):
        draw = _redraw_far_tail(draw, mean, streams)
    return draw


@step
def _redraw_far_tail(draw: Lanes, mean: Lanes, streams: Array) -> Lanes:
    """Marsaglia's rejection method, for lanes where inversion would underflow."""
    pending = mean < _FAR_TAIL
    while count(pending):
        excess = -2.0 * log(uniform(streams))
        proposal = sqrt(mean * mean + excess)
        taken = pending & (uniform(streams) * proposal < -mean)
        draw = where(taken, excess / (proposal - mean), draw)
        pending &= ~taken
    return draw
