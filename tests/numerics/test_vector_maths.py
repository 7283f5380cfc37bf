import numba
import numpy as np
import pytest
from scipy import special

from irtstan.numerics import vector_maths as maths
from irtstan.numerics.jit import inline
from irtstan.numerics.lanes import WIDTH, load, running_total, store

PRECISIONS = [(np.float32, 2e-6), (np.float64, 1e-10)]


def apply(function, x):
    @numba.njit
    def loop(x, out):
        for at in range(0, len(x), WIDTH):
            store(out, at, function(load(x, at)))

    out = np.empty_like(x)
    loop(x, out)
    return x.astype(float), out.astype(float)


def points(low, high, dtype):
    return np.linspace(low, high, 1000 * WIDTH).astype(dtype)


@pytest.mark.parametrize(("dtype", "error"), PRECISIONS)
def test_exp_and_log(dtype, error):
    x, found = apply(maths.exp, points(-80, 80, dtype))
    np.testing.assert_allclose(found, np.exp(x), rtol=error)
    x, found = apply(maths.log, np.exp(points(-80, 80, dtype)))
    np.testing.assert_allclose(found, np.log(x), rtol=error, atol=error / 10)


@pytest.mark.parametrize(("dtype", "error"), PRECISIONS)
def test_phi_keeps_its_digits_in_the_tail(dtype, error):
    x, found = apply(inline(lambda x: maths.ogive(x, False)[0]), points(-5, 8, dtype))
    np.testing.assert_allclose(found, special.ndtr(x), rtol=error)


@pytest.mark.parametrize(("dtype", "error"), PRECISIONS)
@pytest.mark.parametrize(
    ("logistic", "exact"), [(False, special.log_ndtr), (True, special.log_expit)]
)
def test_log_ogive_never_reaches_minus_infinity(dtype, error, logistic, exact):
    right = inline(lambda x: maths.log_chances(x, 0.0 * x, 0.0 * x, 1.0, logistic)[1])
    x, found = apply(right, points(-400, 10, dtype))
    np.testing.assert_allclose(found, exact(x), rtol=error, atol=error)


@pytest.mark.parametrize(("dtype", "error"), PRECISIONS)
def test_normal_quantile(dtype, error):
    p = np.concatenate([np.exp(points(-68, -0.7, dtype)), points(0.001, 0.999, dtype)])
    p, found = apply(inline(lambda p: maths.normal_quantile(p, 1.0 - p)), p)
    np.testing.assert_allclose(found, special.ndtri(p), rtol=error, atol=error)


def test_running_total():
    x, found = apply(running_total, np.arange(WIDTH, dtype=np.float32) ** 2)
    np.testing.assert_array_equal(found, x.cumsum())
