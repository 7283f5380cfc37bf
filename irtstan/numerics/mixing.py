"""Rank-normalised R-hat and ESS (Vehtari et al. 2021), for many parameters at once.

The results are ArviZ's, and tests hold them to it. ArviZ takes milliseconds a parameter, which is
longer than a fast fit spends sampling.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import fft, special

from irtstan.arrays import Array
from irtstan.numerics.jit import inline, kernel, managed_kernel

_CHUNK_VALUES = 1 << 17


class Mixing(NamedTuple):
    """An entry a parameter. A parameter that never varies has NaN for ESS and R-hat."""

    mean: Array
    sd: Array
    q05: Array
    q50: Array
    q95: Array
    mcse: Array
    ess_bulk: Array
    ess_tail: Array
    r_hat: Array


def measure_mixing(draws: Array) -> Mixing:
    """Summarise draws of shape (chains, draws, parameters). Chains are split in half."""
    chains, length, count = draws.shape
    half = length // 2
    size = 2 * chains * half
    result = np.empty((len(Mixing._fields), count))
    step = max(_CHUNK_VALUES // size, 1)
    for start in range(0, count, step):
        part = draws[:, :, start : start + step].transpose(2, 0, 1)
        flat = np.concatenate([part[..., :half], part[..., length - half :]], axis=2)
        flat = np.ascontiguousarray(flat.reshape(-1, size), np.float64)
        quantiles, series = np.empty((len(flat), 3)), np.empty((len(flat), 5, size), np.float32)
        mean, sd = flat.mean(1), flat.std(1, ddof=1)
        _derive_series(flat, np.argsort(flat), _normal_scores(size), quantiles, series)
        ess, r_hat = _ess_and_r_hat(series.reshape(len(flat), 5, 2 * chains, half))
        found = [sd / np.sqrt(ess[:, 0]), ess[:, 3], ess[:, 1:3].min(1), np.fmax(*r_hat[:, 3:].T)]
        found = np.where(np.ptp(flat, axis=1) > 0, found, np.nan)  # type: ignore[assignment]
        result[:, start : start + step] = mean, sd, *quantiles.T, *found
    return Mixing(*result)


def autocovariance(centred: Array) -> Array:
    """At every lag, averaged over the chains of (..., chains, draws)."""
    chains, length = centred.shape[-2:]
    size = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(centred, size)
    power = (np.square(spectrum.real) + np.square(spectrum.imag)).sum(-2)
    return fft.irfft(power, size)[..., :length] / (chains * length)


def _ess_and_r_hat(series: Array) -> tuple[Array, Array]:
    chains, length = series.shape[-2:]
    means = series.mean(-1)
    series -= means[..., None]
    biased = np.einsum("psct,psct->ps", series, series) / (chains * length)
    within, pooled = biased * length / (length - 1), biased + means.var(-1, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        correlation = (
            1 - (within[:, :4, None] - autocovariance(series[:, :4])) / pooled[:, :4, None]
        )
        r_hat = np.sqrt(pooled / within)
    times = np.empty(correlation.shape[:2])
    _autocorrelation_times(correlation.reshape(-1, length), times.ravel())
    return chains * length / np.maximum(times, 1 / np.log10(chains * length)), r_hat


@lru_cache(maxsize=4)
def _normal_scores(size: int) -> Array:
    """For ranks 1, 1.5, 2, ...: ties take their average rank."""
    return special.ndtri((np.arange(2, 2 * size + 1) / 2 - 3 / 8) / (size + 1 / 4))


@managed_kernel
def _derive_series(
    flat: Array, orders: Array, scores: Array, quantiles: Array, series: Array
) -> None:
    """The draws, their two tail indicators, their normal scores, and those of their distances."""
    size = flat.shape[1]
    ordered, distances, folded_order = np.empty(size), np.empty(size), np.empty(size, np.int64)
    for parameter in range(len(flat)):
        x, order, derived = flat[parameter], orders[parameter], series[parameter]
        for at in range(size):
            ordered[at] = x[order[at]]
        low, median, high = (
            _quantile(ordered, 0.05),
            _quantile(ordered, 0.5),
            _quantile(ordered, 0.95),
        )
        quantiles[parameter, 0], quantiles[parameter, 1], quantiles[parameter, 2] = (
            low,
            median,
            high,
        )
        for at in range(size):
            derived[0, at], derived[1, at], derived[2, at] = (
                x[at] - median,
                x[at] <= low,
                x[at] <= high,
            )
        _rank_normalise(ordered, order, scores, derived[3])
        # Distances from the median come out in order by walking outward from it.
        left, right = size // 2 - 1, size // 2
        for at in range(size):
            go_right = left < 0 or (
                right < size and ordered[right] - median < median - ordered[left]
            )
            pick = right if go_right else left
            distances[at], folded_order[at] = abs(ordered[pick] - median), order[pick]
            right += go_right
            left -= not go_right
        _rank_normalise(distances, folded_order, scores, derived[4])


@inline
def _quantile(ordered: Array, probability: float) -> float:
    below = int(probability * (len(ordered) - 1))
    share = probability * (len(ordered) - 1) - below
    return ordered[below] + share * (ordered[below + 1] - ordered[below])


@inline
def _rank_normalise(ordered: Array, order: Array, scores: Array, series: Array) -> None:
    start = 0
    for stop in range(1, len(ordered) + 1):
        if stop == len(ordered) or ordered[stop] != ordered[start]:
            for at in range(start, stop):
                series[order[at]] = scores[start + stop - 1]
            start = stop


@kernel
def _autocorrelation_times(correlations: Array, times: Array) -> None:
    """Geyer's initial monotone sequence, with Stan's correction for antithetic chains."""
    for row in range(len(times)):
        correlation = correlations[row]
        lag, even, odd, time, pair = 0, 1.0, correlation[1], -1.0, np.inf
        while lag + 4 < len(correlation) and even + odd > 0:
            pair = min(pair, even + odd)
            time += 2 * pair
            lag += 2
            even, odd = correlation[lag], correlation[lag + 1]
        time += even if even > 0 or even + odd >= 0 else 0.0
        times[row] = 1.0 if np.isnan(odd) else time  # an indicator that never changes
