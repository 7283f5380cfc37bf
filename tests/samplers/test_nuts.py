"""What surrounds NUTS: the blocks, and the guards on its grid, its step and its modes."""

import numpy as np
import pytest

import irtstan
from irtstan.diagnostics import judge
from irtstan.engine.grid import Grid
from irtstan.model.specification import specify
from irtstan.options.model import ModelOptions
from irtstan.samplers.base import Job, Settings
from irtstan.samplers.stan.marginal import MarginalNuts
from tests.helpers import assert_same_posterior


def planned(responses):
    model = specify(responses.items, ModelOptions(model="2pno"))[0]
    return MarginalNuts(Job(responses, model, Settings(seed=1, exact_likelihood=True)))


def test_a_booklet_design_costs_what_its_observed_responses_do():
    y = irtstan.simulate(items=120, persons=2400, model="2pno", seed=1).to_numpy()
    booklet = np.arange(2400) % 12
    y[(np.arange(120) // 10 - booklet[:, None]) % 12 > 1] = np.nan
    data = planned(irtstan.read_responses(y)).data()
    rows = np.diff(data["last_row"], prepend=0)
    assert rows @ data["width"] <= 1.1 * np.isfinite(y).sum()
    assert rows @ data["copies"] == 2400


def test_chains_that_all_miss_part_of_the_pilot_s_posterior_are_caught():
    exam = irtstan.simulate(items=6, persons=300, model="2pno", seed=1)
    sampler, draws = (
        planned(exam),
        irtstan.fit(exam, model="2pno", priors="dissertation", sampler="grid", seed=2).draws,
    )
    assert judge(sampler.model, draws, pilot=sampler.pilot).unexplored == []
    slopes = draws["a"][:, :, 2]
    np.minimum(slopes, np.quantile(slopes, 0.8), out=slopes)
    assert judge(sampler.model, draws, pilot=sampler.pilot).unexplored == ["item3"]


@pytest.fixture(scope="module")
def small():
    exam = irtstan.simulate(items=10, persons=300, model="2pno", seed=1)
    return exam, irtstan.fit(exam, model="2pno", sampler="goncalves", seed=1).summary()


@pytest.mark.slow
def test_a_coarse_grid_is_refined_and_the_draws_made_again(small):
    class Coarse(MarginalNuts):
        def warm_up(self):
            draws = super().warm_up()
            self.job.quadrature.grid = Grid.covering(-6, 6, 0.9)
            return draws

    fit = irtstan.fit(small[0], model="2pno", priors="dissertation", sampler=Coarse, seed=1)
    assert "finer grid" in fit.run["reruns"] and fit.run["certificate"]["spacing"] < 0.6
    assert fit.converged
    assert_same_posterior(fit.summary(), small[1])


@pytest.mark.slow
def test_divergences_shrink_the_step_until_they_end(small):
    class Reckless(MarginalNuts):
        def warm_up(self):
            draws = super().warm_up()
            for state in self.states:
                state.step_size = 2.0
            return draws

    fit = irtstan.fit(small[0], model="2pno", priors="dissertation", sampler=Reckless, seed=1)
    shrinks = fit.run["reruns"].count("smaller step")
    assert shrinks and fit.converged
    np.testing.assert_allclose(fit.idata.sample_stats["step_size"], 2 * 0.55**shrinks)
    assert_same_posterior(fit.summary(), small[1])


@pytest.mark.slow
def test_a_part_of_the_posterior_that_no_chain_reached_fails_the_verdict(small):
    class Blinkered(MarginalNuts):
        """Folds item 3's steepest slopes back, so that its chains still mix and agree."""

        def keep(self, chain, columns):
            draws = super().keep(chain, columns)
            wall = np.quantile(self.pilot["a"][..., 2], 0.85)
            draws["a"][..., 2] = wall - np.abs(draws["a"][..., 2] - wall)
            return draws

    fit = irtstan.fit(small[0], model="2pno", sampler=Blinkered, seed=1, draws=1000)
    assert not fit.converged
    assert fit.run["problems"][0].startswith(
        "The chains never reached part of the posterior of item3,"
    )
