import numpy as np
import pytest
from arviz_stats.base import array_stats
from scipy import signal

from irtstan.numerics.importance import smoothed_leave_one_out
from irtstan.numerics.mixing import measure_mixing


def autoregressive(rho, shape, seed=1):
    noise = np.random.default_rng(seed).normal(size=(shape[0], shape[1] + 500, shape[2]))
    return signal.lfilter([1], [1, -rho], noise, axis=1)[:, 500:]


@pytest.mark.parametrize("rho", [-0.3, 0.0, 0.5, 0.9])
def test_ess_of_an_ar1_chain_is_its_known_value(rho):
    ess = measure_mixing(autoregressive(rho, (4, 20_000, 20))).ess_bulk
    exact = 80_000 * (1 - rho) / (1 + rho)
    # Geyer's estimator is biased by about its own error, so each estimate is held to that error.
    assert np.abs(ess - exact).max() < 4 * ess.std(ddof=1)


@pytest.mark.parametrize("rho", [-0.5, 0.7, 0.995])
def test_diagnostics_are_arviz_s(rho):
    draws = np.exp(0.3 * autoregressive(rho, (4, 600, 6)) * np.sqrt(1 - rho**2))
    draws[:, 1::2, 0] = draws[:, ::2, 0]  # ties, as after a refused proposal
    draws[0, :, 1] += 0.5
    found, axes = measure_mixing(draws), {"chain_axis": 0, "draw_axis": 1}
    np.testing.assert_allclose(found.r_hat, array_stats.rhat(draws, **axes), rtol=1e-4)
    np.testing.assert_allclose(found.ess_bulk, array_stats.ess(draws, **axes), rtol=1e-3)
    tail = array_stats.ess(draws, method="tail", prob=(0.05, 0.95), **axes)
    np.testing.assert_allclose(found.ess_tail, tail, rtol=1e-3)
    np.testing.assert_allclose(found.mcse, array_stats.mcse(draws, **axes), rtol=1e-3)


def test_one_chain_is_split_and_a_constant_gets_no_ess():
    draws = autoregressive(0, (1, 1001, 3))
    draws[0, :500, 1] += 1
    draws[0, :, 2] = 1
    found = measure_mixing(draws)
    assert found.r_hat[0] < 1.01 < found.r_hat[1]
    assert np.isnan([found.r_hat[2], found.ess_bulk[2], found.ess_tail[2]]).all()


def test_pareto_smoothing_is_arviz_s():
    spread = np.array([0.05, 0.3, 1.0, 2.0, 4.0])[:, None]
    log_likelihood = -20 + spread * np.random.default_rng(1).normal(size=(5, 1000))
    elpd, pareto_k, p_loo = array_stats.loo(log_likelihood[:, None])
    expected = np.stack([elpd, p_loo, pareto_k], axis=1)
    np.testing.assert_allclose(smoothed_leave_one_out(log_likelihood), expected, atol=1e-6)
