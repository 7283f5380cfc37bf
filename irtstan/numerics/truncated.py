"""Exact truncated draws of item parameters. Each takes a few tries, however far out the limit."""

import math

import numpy as np
from numpy.random import Generator
from scipy import special

from irtstan.arrays import Array
from irtstan.numerics.jit import managed_kernel, step

_TINY = 1e-300


@managed_kernel
def normal_above_zero(mean: float, sd: float, rng: Generator) -> float:
    limit = -mean / sd
    if limit < 0.3:
        while True:
            draw = mean + sd * rng.standard_normal()
            if not draw <= 0:
                return draw
    # Robert's (1995) exponential envelope.
    rate = 0.5 * (limit + math.sqrt(limit * limit + 4))
    while True:
        excess = rng.standard_exponential() / rate
        if not 0.5 * (limit + excess - rate) ** 2 > rng.standard_exponential():
            return sd * excess


def variance_above_zero(mean: Array, sd: Array) -> Array:
    """Of a normal distribution that is truncated to be positive."""
    limit = -mean / sd
    hazard = np.sqrt(2 / np.pi) / special.erfcx(limit / np.sqrt(2))
    return sd**2 * (1 + limit * hazard - hazard**2)


@step
def log_incomplete_beta(alpha: float, beta: float, cap: float) -> float:
    """The log of the integral of x^(alpha - 1) (1 - x)^(beta - 1) from 0 to `cap`."""
    whole = math.lgamma(alpha) + math.lgamma(beta) - math.lgamma(alpha + beta)
    if cap >= 1:
        return whole
    # The series is short only below the mean. Above it, take the other tail from the whole.
    if cap * (alpha + beta + 2) < alpha + 1:
        return _log_lower_tail(alpha, beta, cap)
    return whole + math.log1p(-math.exp(_log_lower_tail(beta, alpha, 1 - cap) - whole))


@step
def _log_lower_tail(alpha: float, beta: float, x: float) -> float:
    """By the hypergeometric series, whose terms are all positive."""
    term, series, count = 1.0, 1.0, 0
    while term > 1e-12 * series:
        term *= x * (alpha + beta + count) / (alpha + 1 + count)
        series, count = series + term, count + 1
    return alpha * math.log(x) + beta * math.log1p(-x) + math.log(series / alpha)


@managed_kernel
def _gamma_below(shape: float, rate: float, cap: float, rng: Generator) -> float:
    # The density of log x is concave. Where it still climbs at the cap, its tangent there is a
    # close envelope; otherwise a good share of the mass is below the cap.
    curvature = rate * cap
    slope = shape - curvature
    if slope < 0.5 * math.sqrt(curvature):
        while True:
            draw = rng.standard_gamma(shape) / rate
            if draw < cap:
                return max(draw, _TINY)
    while True:
        drop = rng.standard_exponential() / slope
        if not curvature * (math.expm1(-drop) + drop) > rng.standard_exponential():
            return max(cap * math.exp(-drop), _TINY)


@managed_kernel
def capped_dirichlet(
    first: float, middle: float, last: float, first_cap: float, last_cap: float, rng: Generator
) -> tuple[float, float]:
    """The first and last parts of a Dirichlet, below their caps. `middle` must be at least 1.

    With `last` = 0 that part is absent, and the first is a truncated Beta(first, middle).
    """
    if first_cap >= 1 and (last_cap >= 1 or last == 0):
        x = rng.standard_gamma(first)
        y = rng.standard_gamma(last) if last else 0.0
        whole = x + y + rng.standard_gamma(middle)
        return max(x / whole, _TINY), y / whole

    # Bounding (middle - 1) log(1 - x - y) by a tangent leaves two independent truncated Gammas.
    # Any rate is exact; this one touches at the constrained mode, whichever caps bind.
    rate = first + middle + last
    for mass, room in (
        (middle + last, 1 - first_cap),
        (middle + first, 1 - last_cap),
        (middle + 0.0, 1 - first_cap - last_cap),
    ):
        if room > 0:
            rate = min(rate, mass / room)
    touch = (middle - 1) / rate
    while True:
        x = _gamma_below(first, rate, first_cap, rng)
        y = _gamma_below(last, rate, last_cap, rng) if last else 0.0
        rest = 1 - x - y
        if rest > 0:
            bend = (middle - 1) * math.log(rest / touch) if touch else 0.0
            if not rate * (rest - touch) - bend > rng.standard_exponential():
                return x, y
