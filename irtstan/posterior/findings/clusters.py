"""Background columns that look like the clusters of a sample, but were not named as such."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy import special

from irtstan.arrays import Array
from irtstan.errors import spell
from irtstan.posterior.findings.kinds import Finding

_MIN_CLUSTER_COUNT, _MIN_MEAN_SIZE = 10, 3
_MIN_INTRACLASS_CORRELATION, _MIN_DESIGN_EFFECT, _FALSE_ALARM_RATE = 0.05, 1.5, 0.001
_TREND_DEGREE = 3


def find_unnamed_clusters(
    background: pd.DataFrame, has_answers: Array, compute_residuals: Callable[[], Array]
) -> Iterator[Finding]:
    """`compute_residuals` returns each person's ability less what the model predicts for them."""
    candidates = [x[has_answers] for _, x in background.items() if _has_cluster_levels(x)]
    if not candidates:
        return
    residuals = compute_residuals()[has_answers]
    design_effect, correlation, cells = max(
        ((*_estimate_design_effect(x, residuals), x) for x in candidates), key=lambda x: x[1]
    )
    if design_effect >= _MIN_DESIGN_EFFECT and correlation >= _MIN_INTRACLASS_CORRELATION:
        yield Finding.of(
            "clusters",
            f"{correlation:.0%} of the variance lies between its {cells.nunique():,} levels, so "
            f"the interval of a mean may need to be {np.sqrt(design_effect):.1f} times as wide.",
            seen=f"Column {cells.name!r} looks like the clusters of a sample.",
            action=(
                "If persons were sampled by it, and you report means, gaps or pass rates, say "
                f"{spell('clusters', cells.name)}."
            ),
        )


def _has_cluster_levels(cells: pd.Series) -> bool:
    if cells.dtype.kind == "f" and (cells % 1 > 0).any():
        return False
    return _MIN_CLUSTER_COUNT <= cells.nunique() <= cells.count() / _MIN_MEAN_SIZE


def _estimate_design_effect(cells: pd.Series, residuals: Array) -> tuple[float, float]:
    """Return Kish's design effect and the intraclass correlation, or (1, 0) if not significant."""
    residuals, cells = residuals[cells.notna().to_numpy()], cells.dropna()
    codes, levels = pd.factorize(cells)
    level_count, total_variance = len(levels), residuals.var()
    if not _MIN_CLUSTER_COUNT <= level_count < len(codes) or not total_variance:
        return 1.0, 0.0
    if cells.dtype.kind in "iuf":  # a smooth trend marks a measurement, such as age
        numbers = cells.to_numpy(float)
        residuals = residuals - np.polynomial.Polynomial.fit(numbers, residuals, _TREND_DEGREE)(
            numbers
        )
    sizes = np.bincount(codes)
    means = np.bincount(codes, residuals) / sizes
    degrees = level_count - 1, len(codes) - level_count
    between = sizes @ (means - residuals.mean()) ** 2 / degrees[0]
    within = max(np.square(residuals - means[codes]).sum() / degrees[1], 1e-12)
    if special.fdtrc(*degrees, between / within) > _FALSE_ALARM_RATE:
        return 1.0, 0.0
    correlation = min((between - within) / sizes.mean() / total_variance, 1.0)
    return 1 + (sizes @ sizes / sizes.sum() - 1) * correlation, correlation
