"""Covariate values that lie so far from the rest that they must be codes or typing errors."""

import numpy as np

from irtstan.arrays import Array

# 99, 998, -9999 and similar, which surveys use for missing values.
_MISSING_CODES = [sign * (10**n - k) for sign in (1, -1) for n in range(2, 13) for k in (1, 2, 3)]
# The minimum gap between an outlier and the other values, in units of their range.
_MIN_CODE_GAP, _MIN_GAP = 3.0, 10.0
_MAX_OUTLIER_PROPORTION = 0.05
_NORMAL_RANGE = 6.0  # in interquartile ranges. A wider range indicates a heavy tail
_MIN_DISTINCT_VALUES = 10  # with fewer, the range underestimates the spread


def find_outliers(numbers: Array) -> Array:
    """Return the distinct values of `numbers` that a wide gap separates from all the others.

    The criterion is a gap, not a z-score, since the tail of a skewed covariate has large z-scores.
    """
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    is_code = np.isin(values, _MISSING_CODES)
    if len(others := values[~is_code]) < 2:
        return values[:0]
    gaps = np.maximum(others[0] - values, values - others[-1])
    is_outlier = gaps > _MIN_CODE_GAP * np.ptp(others)
    isolated = _find_isolated_values(values[~is_outlier], counts[~is_outlier])
    return np.union1d(values[is_outlier], isolated)


def _find_isolated_values(values: Array, counts: Array) -> Array:
    """Return the distinct `values` beyond the first wide gap, going outwards from their median."""
    lower_quartile, median, upper_quartile = np.quantile(values, [0.25, 0.5, 0.75], method="lower")
    order = np.argsort(np.abs(values - median), kind="stable")
    values, outer_counts = values[order], counts.sum() - counts[order].cumsum()[:-1]
    ranges = np.maximum.accumulate(values) - np.minimum.accumulate(values)
    inner_ranges, gaps = ranges[:-1], np.diff(ranges)
    tail_factor = inner_ranges / (_NORMAL_RANGE * (upper_quartile - lower_quartile) or np.inf)
    count_factor = _MIN_DISTINCT_VALUES / np.arange(1, len(values))
    min_gaps = _MIN_GAP * inner_ranges * np.maximum(tail_factor, count_factor).clip(min=1)
    is_rare = outer_counts <= max(_MAX_OUTLIER_PROPORTION * counts.sum(), 1)
    is_wide = (gaps > min_gaps) & (inner_ranges > 0) & is_rare
    return values[1:][np.logical_or.accumulate(is_wide)]
