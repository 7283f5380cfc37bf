"""ArviZ's own functions, on the groups that a fit adds to its DataTree on demand."""

import arviz_stats
import numpy as np
import pytest

import irtstan


@pytest.fixture(scope="module")
def fit():
    exam = irtstan.simulate(items=8, persons=200, missing=0.1, seed=1)
    return irtstan.fit(
        exam, sampler="grid", seed=1, draws=500, track=[3], fixed_guess={"item1": 0.2}
    )


def test_arviz_s_loo_is_ours(fit):
    assert "log_likelihood" not in fit.idata
    fit.add_log_likelihood()
    theirs, ours = arviz_stats.loo(fit.idata, pointwise=True, reff=1), fit.loo()
    np.testing.assert_allclose(theirs.elpd_i, ours.pointwise["elpd"], atol=2e-3)
    assert arviz_stats.loo(fit.idata).elpd == pytest.approx(ours.elpd, abs=0.1)


def test_replicates_have_the_mean_that_the_curves_imply(fit):
    replicates = fit.add_posterior_predictive()["posterior_predictive"]
    nodes = np.linspace(-6, 6, 121)
    expected = fit.pooled.curves(nodes) @ np.exp(-(nodes**2) / 2) * 0.1 / np.sqrt(2 * np.pi)
    gaps = replicates["proportion_correct"].values.reshape(expected.shape) - expected
    assert (np.abs(gaps.mean(0)) < 4 * gaps.std(0) / np.sqrt(len(gaps))).all()
    assert (replicates["score"] <= fit.idata["observed_data"]["answered"]).all()


def test_arviz_draws_its_predictive_plots(fit):
    plots = pytest.importorskip("arviz_plots", reason="needs the notebooks extra")
    fit.add_posterior_predictive()
    for plot in (plots.plot_ppc_rootogram, plots.plot_ppc_tstat):
        assert plot(fit.idata, var_names="score", backend="none").viz.children


@pytest.mark.parametrize("name", ["plot_ppc_tstat", "plot_ppc_pit", "plot_ppc_dist"])
def test_arviz_predictive_plots_need_no_variable_names(fit, name):
    plots = pytest.importorskip("arviz_plots", reason="needs the notebooks extra")
    fit.add_posterior_predictive()
    assert getattr(plots, name)(fit.idata, backend="none").viz.children


def test_the_added_groups_are_not_saved_and_a_huge_one_is_refused(fit, tmp_path, monkeypatch):
    fit.add_log_likelihood()
    fit.save(tmp_path)
    loaded = irtstan.load(tmp_path)
    assert "log_likelihood" not in loaded.idata
    monkeypatch.setattr("irtstan.data.limits.available_memory", lambda: 10**6)
    for add in (loaded.add_log_likelihood, loaded.add_posterior_predictive):
        with pytest.raises(irtstan.InputError, match="free memory"):
            add()
