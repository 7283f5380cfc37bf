import numba
import numpy as np
import pytest
from scipy import special, stats

from irtstan.numerics.lanes import WIDTH, single, store
from irtstan.numerics.streams import new_streams, positive_normal
from irtstan.numerics.truncated import capped_dirichlet, normal_above_zero
from irtstan.numerics.vector_maths import ogive

COUNT = 2_000 * WIDTH


@numba.njit
def positive_normals(mean, streams):
    out = np.empty(COUNT, np.float32)
    above, below, _ = ogive(single(mean), False)
    for at in range(0, COUNT, WIDTH):
        store(out, at, positive_normal(single(mean), above, below, streams))
    return out


@numba.njit
def normals_above_zero(mean, rng):
    return np.array([normal_above_zero(mean, 1.0, rng) for _ in range(COUNT)])


@numba.njit
def dirichlets(weights, caps, rng):
    out = np.empty((COUNT, 2))
    for row in out:
        row[0], row[1] = capped_dirichlet(*weights, *caps, rng)
    return out


def assert_uniform(levels):
    """Within 4 standard errors of uniform, at each decile and in both far tails."""
    assert np.isfinite(levels).all()
    edges = np.array([0.002, *np.arange(1, 10) / 10, 0.998])
    shares = (levels[:, None] < edges).mean(0)
    assert np.abs((shares - edges) / np.sqrt(edges * (1 - edges) / len(levels))).max() < 4


@pytest.mark.parametrize("mean", [6.0, 0.0, -0.5, -3.0, -7.9, -8.1, -40.0, -1000.0])
def test_truncated_normals(mean):
    rng = np.random.default_rng(1)
    for draws in (positive_normals(mean, new_streams(rng)), normals_above_zero(mean, rng)):
        assert_uniform(
            np.exp(special.log_ndtr(mean - draws.astype(float)) - special.log_ndtr(mean))
        )


def levels_by_quadrature(draws, log_density, x):
    """Each draw's CDF under a density tabulated at the midpoints of the edges x."""
    mass = np.exp(log_density - log_density.max())
    return np.interp(draws, x, np.concatenate([[0], mass.cumsum() / mass.sum()]))


@pytest.mark.parametrize(
    ("alpha", "beta", "cap"),
    [
        (4, 12, 1),
        (4, 12, 0.2),
        (1, 1, 0.5),
        (300, 900, 0.25),
        (3000, 3000, 0.2),
        (2, 5000, 0.2),
        (400, 1, 0.99),
    ],
)
def test_truncated_beta_even_with_all_its_mass_past_the_cap(alpha, beta, cap):
    draws = dirichlets(
        (float(alpha), float(beta), 0.0), (float(cap), 1.0), np.random.default_rng(1)
    )
    assert (draws[:, 0] < cap).all() and not draws[:, 1].any()
    x = np.linspace(0, cap, 400_001)
    density = stats.beta.logpdf((x[1:] + x[:-1]) / 2, alpha, beta)
    assert_uniform(levels_by_quadrature(draws[:, 0], density, x))


@pytest.mark.parametrize(
    ("weights", "caps"),
    [
        ((4, 11, 1), (1, 1)),
        ((4, 11, 1), (0.2, 0.2)),
        ((300, 400, 300), (0.2, 0.2)),
        ((300, 400, 20), (0.2, 1)),
        ((6, 2, 5), (0.7, 0.7)),
    ],
)
def test_truncated_dirichlet(weights, caps):
    draws = dirichlets(
        tuple(map(float, weights)), tuple(map(float, caps)), np.random.default_rng(1)
    )
    edges = [np.linspace(0, cap, 3001) for cap in caps]
    c, d = np.meshgrid(*((x[1:] + x[:-1]) / 2 for x in edges), indexing="ij", sparse=True)
    rest = np.maximum(1 - c - d, 1e-300)
    density = (
        (weights[0] - 1) * np.log(c)
        + (weights[1] - 1) * np.log(rest)
        + (weights[2] - 1) * np.log(d)
    )
    for part in (0, 1):
        margin = special.logsumexp(density, axis=1 - part)
        assert_uniform(levels_by_quadrature(draws[:, part], margin, edges[part]))
    product = draws.prod(1)
    exact = (special.softmax(density) * c * d).sum()
    assert abs(product.mean() - exact) < 4 * product.std() / np.sqrt(COUNT)
