"""exp, log, Phi and its inverse on lanes, shared by every sampler.

Each is a Chebyshev interpolant of SciPy's function on a reduced range. The error is near 1e-6 in
single precision and 1e-11 in double, and tests hold it there.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial
from scipy import special

from irtstan.arrays import Array
from irtstan.numerics import lanes
from irtstan.numerics.jit import inline
from irtstan.numerics.lanes import Lanes, maximum, minimum, where

SMALLEST_TAIL = 1e-30  # the inverse of Phi is accurate down to here
_LOWEST_LOG = -70.0  # keeps products of probabilities clear of single precision's denormals
_LOG_2 = math.log(2)


def _interpolant(function: Callable[[Array], Array], low: float, high: float, *degrees: int) -> Any:
    fits = (Chebyshev.interpolate(function, degree, [low, high]) for degree in degrees)
    return lanes.polynomial(*(fit.convert(kind=Polynomial).coef.tolist() for fit in fits))


def _scaled_tail(centred: Array) -> Array:
    t = centred + 0.5
    return special.erfcx((4 / t - 4) / math.sqrt(2)) / (2 * t)


def _quantile_gap(centred: Array) -> Array:
    root = 1 / (centred + 0.2) - 2
    return root + special.ndtri_exp(-0.5 * root**2)


_exp_near_zero = _interpolant(np.exp, -_LOG_2 / 2, _LOG_2 / 2, 5, 9)
_log1p_ratio = _interpolant(lambda f: np.log1p(f) / f, 0.5**0.5 - 1, 2**0.5 - 1, 7, 14)
_tail_ratio = _interpolant(_scaled_tail, -0.5, 0.5, 9, 16)
_gap_to_quantile = _interpolant(_quantile_gap, 1 / 14 - 0.2, 1 / 3.177 - 0.2, 8, 16)


@inline
def exp_below_zero(x: Lanes) -> Lanes:
    """exp for x that cannot overflow; it levels off at exp(-87)."""
    x = maximum(x, -87.0)
    power = lanes.nearest(x * (1 / _LOG_2))
    return lanes.times_power_of_two(_exp_near_zero(x - power * _LOG_2), power)


@inline
def exp(x: Lanes) -> Lanes:
    return exp_below_zero(minimum(x, 87.0))


@inline
def log(x: Lanes) -> Lanes:
    """For positive x."""
    fraction = lanes.mantissa(x) - 1.0
    return fraction * _log1p_ratio(fraction) + lanes.exponent(x) * _LOG_2


@inline
def ogive(x: Lanes, logistic: bool) -> tuple[Lanes, Lanes, Lanes]:
    """F(x) and F(-x), each computed directly, where F is Phi or the logistic function.

    The smaller of the two is held above exp(-70). The third value, added to its log, undoes that.
    """
    distance = abs(x)
    if logistic:
        power = -distance
        decay = exp_below_zero(maximum(power, _LOWEST_LOG))
        tail = decay / (1.0 + decay)
    else:
        power = -0.5 * distance * distance
        t = 4.0 / (4.0 + distance)
        tail = t * _tail_ratio(t - 0.5) * exp_below_zero(maximum(power, _LOWEST_LOG))
    below = x < 0.0
    underflow = minimum(power - _LOWEST_LOG, 0.0)
    return where(below, tail, 1.0 - tail), where(below, 1.0 - tail, tail), underflow


@inline
def chance(x: Lanes, floor: Lanes, span: Lanes, logistic: bool) -> tuple[Lanes, Lanes]:
    """floor + span * F(x), and what to add to its log where it was held back from underflow."""
    height, _, underflow = ogive(x, logistic)
    return floor + span * height, where((x < 0.0) & (floor <= 0.0), underflow, 0.0)


@inline
def log_chances(eta: Lanes, c: Lanes, d: Lanes, span: Lanes, logistic: bool) -> tuple[Lanes, Lanes]:
    """The log probabilities of a wrong answer and of a right one, finite for any eta."""
    up, down, underflow = ogive(eta, logistic)
    wrong = log(d + span * down) + where((eta > 0.0) & (d <= 0.0), underflow, 0.0)
    right = log(c + span * up) + where((eta < 0.0) & (c <= 0.0), underflow, 0.0)
    return wrong, right


@inline
def normal_quantile(p: Lanes, complement: Lanes) -> Lanes:
    """The inverse of Phi at p. It takes 1 - p too, so that the upper tail keeps its digits."""
    root = lanes.sqrt(-2.0 * log(maximum(minimum(p, complement), SMALLEST_TAIL)))
    distance = root - _gap_to_quantile(1.0 / (root + 2.0) - 0.2)
    return where(p < complement, -distance, distance)
