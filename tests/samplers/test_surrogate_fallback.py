"""Failures of the surrogate likelihood, and which draws its importance weights cover."""

import json
from dataclasses import replace

import numpy as np
import pytest

import irtstan
from irtstan.samplers import chains
from irtstan.samplers.stan import marginal
from irtstan.samplers.stan.costs import Costs
from irtstan.samplers.stan.marginal import MarginalNuts
from irtstan.samplers.stan.stand_in.likelihood import StandIn
from tests.helpers import assert_same_posterior
from tests.samplers.awkward_responses import DEFECTS, generate_responses
from tests.samplers.test_stand_in import planned

slow = pytest.mark.slow
RESPONSES = irtstan.simulate(items=6, persons=1000, model="2pno", seed=1)


@pytest.fixture
def force_surrogate(monkeypatch):
    """RESPONSES is small, so that the exact likelihood is fast, and would get no surrogate."""
    monkeypatch.setattr(Costs, "suits_stand_in", True)


@pytest.fixture(scope="module")
def reference():
    return fit_responses("grid", target_ess=3000).summary()


def fit_responses(sampler, **options):
    return irtstan.fit(RESPONSES, model="2pno", sampler=sampler, seed=1, **options)


def invalidate_surrogate(surrogate):
    """Stan rejects the data of the result: `most_curvature` has a lower bound of 0."""
    return replace(surrogate, most_curvature=-1.0)


class OverflowInConstruction(MarginalNuts):
    def build_stand_in(self, draws):
        return StandIn.build(
            self.job,
            replace(self.whitening, frame_moves=1e-300 * self.whitening.frame_moves),
            draws,
            False,
        )


class SingularInConstruction(MarginalNuts):
    def build_stand_in(self, draws):
        return np.linalg.cholesky(np.zeros((2, 2)))


class StanFailsInWarmUp(MarginalNuts):
    def build_stand_in(self, draws):
        return invalidate_surrogate(super().build_stand_in(draws))


class StanFailsInSecondBatch(MarginalNuts):
    first_draws = 50

    def reweight(self, draws):
        if self.stand_in:
            self.stand_in = invalidate_surrogate(self.stand_in)
            self.write_data()
        return super().reweight(draws)


class NanInWeights(MarginalNuts):
    def finish(self, chain, draws):
        if self.stand_in:
            draws.stats["stand_in"][0, -1] = np.nan
        return super().finish(chain, draws)


@slow
@pytest.mark.usefixtures("force_surrogate")
@pytest.mark.parametrize(
    ("sampler", "has_second_pilot", "reason", "reruns"),
    [
        (OverflowInConstruction, False, "construction: FloatingPointError: overflow", []),
        (SingularInConstruction, False, "construction: LinAlgError", []),
        (StanFailsInWarmUp, True, "construction: StanRunFailure", []),
        (StanFailsInWarmUp, False, "warm-up: StanRunFailure", []),
        (StanFailsInSecondBatch, False, "sampling: StanRunFailure", ["exact likelihood"]),
        (NanInWeights, False, "importance weighting: FloatingPointError", ["exact likelihood"]),
    ],
)
def test_surrogate_failure_falls_back_to_exact_likelihood(
    sampler, has_second_pilot, reason, reruns, reference, monkeypatch
):
    monkeypatch.setattr(Costs, "suits_rehearsal", has_second_pilot)
    fit = fit_responses(sampler)
    assert fit.converged and fit.run["surrogate_fallback"].startswith(reason)
    assert "stand_in" not in fit.run and fit.run["blocks"] and fit.run["failed_stand_ins"] == 1
    assert [x for x in fit.run["reruns"] if x not in ("smaller step", "finer grid")] == reruns
    json.dumps(fit.run, allow_nan=False)
    assert_same_posterior(fit.summary(), reference)


@slow
def test_stan_failure_on_exact_likelihood_is_raised():
    class InvalidData(MarginalNuts):
        def data(self):
            return super().data() | {"most_curvature": -1}

    with pytest.raises(irtstan.EnvironmentFailure, match="most_curvature"):
        fit_responses(InvalidData, exact_likelihood=True)


@slow
def test_weight_diagnostics_exclude_discarded_draws():
    class DivergesInFirstRun(MarginalNuts):
        def finish(self, chain, draws):
            draws = super().finish(chain, draws)
            if not self.shrinks:
                draws.stats["diverging"][:] = True
            # A constant leaves each run's normalised weights unchanged.
            draws.stats["error"] += 5 * self.shrinks
            return draws

    responses = irtstan.simulate(items=20, persons=3000, model="2pno", seed=1)
    fit = irtstan.fit(responses, model="2pno", sampler=DivergesInFirstRun, seed=1)
    assert fit.run["reruns"] == ["smaller step"] and fit.run["stand_in"]["error"] < 1


@slow
@pytest.mark.usefixtures("force_surrogate")
def test_batches_near_deadline_are_resampled_together(monkeypatch):
    resampled_lengths, resample = [], marginal.resampled

    def record_length(draws, rngs):
        resampled_lengths.append(draws.length)
        return resample(draws, rngs)

    monkeypatch.setattr(marginal, "resampled", record_length)
    monkeypatch.setattr(chains, "_SAFE_MARGIN", np.inf)  # any deadline is near
    assert fit_responses("nuts", draws=100, max_seconds=1000).draws.length == 100
    assert set(resampled_lengths) == {100}


def test_surrogate_is_finite_for_steep_items():
    sampler = planned(generate_responses(1, ["copy"], 1000), exact_likelihood=True)
    assert sampler.pilot["a"].max() > 10
    surrogate = sampler.build_stand_in(sampler.pilot)
    assert all(np.isfinite(values).all() for values in surrogate.stan_data().values())


@slow
@pytest.mark.parametrize("seed", range(len(DEFECTS)))
def test_nuts_never_raises_on_awkward_responses(seed):
    """Each case has its own defect and a random second one. Short runs reach every stage."""
    rng = np.random.default_rng(seed)
    defects = dict.fromkeys([DEFECTS[seed], rng.choice(DEFECTS)])
    responses = generate_responses(seed, defects, rng.integers(1000, 3001), item_count=14)
    fit = irtstan.fit(responses, seed=seed, chains=2, warmup=10, draws=10)
    assert np.isfinite(fit.draws.values).all() and np.isfinite(fit.draws.stats["lp"]).all()
    json.dumps(fit.run, allow_nan=False)
    assert "stand_in" in fit.run or "surrogate_fallback" in fit.run
