"""NUTS on a stand-in likelihood: its accuracy, its correction, and the way back from it."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

import irtstan
from irtstan.engine.certificate import TOLERANCE, exact_totals
from irtstan.engine.passes import exact_passes
from irtstan.model.layout import Draws, Layout
from irtstan.options.fit import FitOptions
from irtstan.preparation import prepare, read_for_fit
from irtstan.samplers.base import Job, Settings
from irtstan.samplers.grid import Pilot
from irtstan.samplers.stan.costs import Costs
from irtstan.samplers.stan.marginal import MarginalNuts
from irtstan.samplers.stan.stand_in.framed import following
from irtstan.samplers.stan.stand_in.weights import Correction, resampled
from tests.helpers import assert_same_posterior, log_joint_on_nodes, run, shared

slow = pytest.mark.slow
GROUPS = {"groups": {"a": 0, "b": (0.7, 1.3), "c": -0.5}, "covariates": {"u": 0.4, "v": -0.2}}
BY_GROUP = {"group": "group", "covariates": ["u", "v"]}


def case(name, persons=6000):
    """Responses, and the options of their fit."""
    model = {"graded": "graded", "mixed": "3pno,gpcm", "rasch": "rasch"}.get(name, "3pno")
    described = GROUPS if name in ("groups", "rasch") else {}
    missing = 0.3 * (name == "gaps")
    exam = irtstan.simulate(
        items=24, persons=persons, model=model, missing=missing, seed=1, **described
    )
    options = {"model": model, **(BY_GROUP if described else {})}
    if name in ("anchors", "bank"):
        known = exam.true_items.iloc[: 8 if name == "anchors" else None]
        options["anchors"] = known.rename_axis("item").reset_index()
    return exam, options


def job_for(responses, **options):
    options = FitOptions(**options)
    prepared = prepare(read_for_fit(responses, options), options, "learned")
    return Job(prepared.modelled, prepared.model, Settings(seed=1))


def planned(responses, **options):
    return MarginalNuts(job_for(responses, **options))


@pytest.mark.parametrize("name", ["plain", "gaps", "groups", "anchors", "bank"])
def test_the_stand_in_follows_the_likelihood_on_draws_that_it_has_not_seen(name):
    exam, options = case(name, 20_000)
    sampler = planned(exam, **options)
    quadrature, unseen = sampler.job.quadrature, sampler.piloting.sampler.draw(20, 5)
    framed = following(sampler.model, sampler.whitening, unseen.flat)
    exact = exact_totals(quadrature.patterns, quadrature.grid, framed.draws)
    linear, curvature = sampler.stand_in.expansion.parts(framed)
    error = np.std(exact - linear - curvature)
    assert error < 0.4 and error < 0.2 * np.std(exact - linear)


def test_exact_passes_keep_their_digits_on_many_persons_and_draw_everyone_s_node():
    exam = irtstan.simulate(items=12, persons=200_000, seed=1)
    pilot = Pilot(job := job_for(exam)).run(100)
    patterns, grid = job.quadrature.patterns, job.quadrature.grid
    draws, rng = job.model.pooled(pilot).spread(16), np.random.default_rng(1)
    arguments = patterns, grid, exam.design_products, draws.median()
    errors = exact_passes(*arguments, draws, rng)[0] - exact_totals(patterns, grid, draws)
    assert errors.std() < TOLERANCE  # the bound on the grid's own error

    joints = exact_passes(*arguments, draws.take(np.zeros(64, int)), rng)[1]
    values = [*draws.item_values[0], np.zeros(12)]
    exact = log_joint_on_nodes(exam.take(patterns.example).to_numpy(), values, grid.nodes)
    posterior = special.softmax(exact, axis=1)
    means = (posterior * exact).sum(1)
    variance = patterns.copies @ (posterior * (exact - means[:, None]) ** 2).sum(1)
    assert abs(joints.mean() - patterns.copies @ means) < 4 * np.sqrt(variance / 64)
    assert abs(joints.var() / variance - 1) < 4 * np.sqrt(2 / 64)


def test_resampling_turns_one_normal_into_another_and_keeps_the_order():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(2, 20_000))
    known = {"error": 0.5 * x, "place": np.tile(np.arange(20_000), (2, 1))}
    draws = resampled(Draws(Layout(()), x[..., None], known), rng.spawn(2))
    assert abs(draws.values.mean() - 0.5) < 4 * np.sqrt(2 / x.size)
    assert (np.diff(draws.stats["place"]) >= 0).all()
    np.testing.assert_array_equal(draws.values[1, :, 0], x[1, draws.stats["place"][1]])


def test_the_check_passes_harmless_weights_and_no_others():
    rng = np.random.default_rng(1)
    errors = rng.normal(size=4000)
    mild = Correction.of(0.5 * errors)
    assert mild.holds and abs(mild.efficiency - np.exp(-0.25)) < 0.02
    assert not Correction.of(2 * errors).holds
    by_chain = 0.5 * errors.reshape(4, -1)
    assert Correction.of(by_chain).holds
    assert not Correction.of(by_chain - [[0], [0], [0], [30]]).holds  # one chain is trapped
    assert Correction.of(np.log1p(1e-4 * rng.pareto(1, 4000))).holds  # a long tail, but a low one
    heavy = Correction.of(np.log1p(0.005 * (np.arange(0.5, 4000) / 4000) ** -1.0))
    assert heavy.efficiency > 0.3 and not heavy.holds
    with pytest.raises(FloatingPointError, match="1 of 4001 log weights"):
        Correction.of(np.append(0.1 * errors, np.nan))


def test_small_samples_few_patterns_and_the_option_keep_the_exact_likelihood(tmp_path):
    assert planned(irtstan.simulate(study=1, seed=1)).stand_in is None
    assert planned(irtstan.simulate(items=5, persons=50_000, seed=1)).stand_in is None
    irtstan.write_stan_data(case("plain")[0], tmp_path / "data.json")
    assert json.loads((tmp_path / "data.json").read_text())["N_terms"] == 0


def test_a_long_wait_is_foretold_before_the_pilot(monkeypatch):
    monkeypatch.setattr("irtstan.samplers.stan.marginal.Pilot", lambda job: 1 / 0)
    message = r"nuts will take roughly \d+ (minute|hour)s.*sampler='grid'.* roughly \d+ "
    with pytest.warns(irtstan.IrtstanWarning, match=message), pytest.raises(ZeroDivisionError):
        planned(irtstan.simulate(items=2000, persons=300, seed=1))


@slow
@pytest.mark.parametrize("name", ["plain", "graded", "mixed", "groups", "rasch", "anchors"])
def test_the_corrected_posterior_is_grid_s(name):
    exam, options = case(name)
    fit, other = (irtstan.fit(exam, sampler=x, seed=1, **options) for x in ("nuts", "grid"))
    assert fit.converged and fit.run["stand_in"]["efficiency"] > 0.7
    assert_same_posterior(fit.summary(), other.summary())
    ours, theirs = fit.draws.stats["lp"], other.draws.stats["lp"]
    assert abs(ours.mean() - theirs.mean()) < 4 * theirs.std() * np.sqrt(2 / 400)


@slow
def test_a_known_bank_s_population_is_that_of_numerical_integration():
    exam, options = case("bank")
    nodes, items = np.linspace(-7, 7, 141), exam.true_items
    values = [items["a"], items["b"], items["c"], np.zeros(len(items))]
    curves = np.exp(log_joint_on_nodes(exam.to_numpy(), values, nodes) + nodes**2 / 2)
    mean, log_sd = np.mgrid[-0.1:0.1:41j, -0.1:0.1:41j].reshape(2, -1)
    marginals = curves @ stats.norm.pdf(nodes[:, None], mean, np.exp(log_sd))
    weights = special.softmax(np.log(marginals).sum(0) - mean**2 / 18 - log_sd**2 / 2)
    fit = irtstan.fit(exam, seed=1, draws=2000, **options)
    found = fit.summary()
    assert fit.converged and "stand_in" in fit.run
    assert (
        abs(found["mean"] - [weights @ mean, weights @ np.exp(log_sd)]) < 4 * found["mcse"]
    ).all()


def with_planted_error(size):
    """The first item's first curvature term, whose posterior sd is 1, gains this slope."""

    class Planted(MarginalNuts):
        def build_stand_in(self, draws):
            sound = super().build_stand_in(draws)
            expansion, missed = sound.expansion, sound.expansion.missed.copy()
            term = np.flatnonzero(expansion.owners == 0)[-1]
            missed[0] += size * expansion.weights[term]
            return replace(sound, expansion=replace(expansion, missed=missed))

    return Planted


@pytest.fixture(scope="module")
def plain():
    exam = irtstan.simulate(items=20, persons=3000, model="2pno", seed=1)
    return exam, irtstan.fit(exam, model="2pno", sampler="grid", seed=1, target_ess=3000).summary()


@slow
def test_a_small_planted_error_is_corrected(plain):
    class Uncorrected(with_planted_error(0.6)):
        def finish(self, chain, draws):
            draws = super().finish(chain, draws)
            draws.stats["error"] *= 0
            return draws

    fit = irtstan.fit(plain[0], model="2pno", sampler=with_planted_error(0.6), seed=1)
    assert fit.converged and fit.run["stand_in"]["error"] > 0.5
    assert_same_posterior(fit.summary(), plain[1])
    biased = irtstan.fit(plain[0], model="2pno", sampler=Uncorrected, seed=1).summary()
    assert ((biased["mean"] - plain[1]["mean"]) / biased["mcse"]).abs().max() > 10


@slow
def test_a_large_planted_error_is_caught_and_the_exact_likelihood_takes_over(plain):
    fit = irtstan.fit(plain[0], model="2pno", sampler=with_planted_error(3), seed=1)
    assert fit.converged and "stand_in" not in fit.run and fit.run["failed_stand_ins"] == 2
    assert fit.run["reruns"][:2] == ["new stand-in", "exact likelihood"]
    assert "failed their check twice" in fit.run["surrogate_fallback"]
    assert_same_posterior(fit.summary(), plain[1])


@slow
def test_a_failed_check_with_no_time_to_mend_it_fails_the_verdict(plain):
    class Late(with_planted_error(3)):
        def mend(self):
            self.monitor.deadline = 0
            return super().mend()

    fit = irtstan.fit(plain[0], model="2pno", sampler=Late, seed=1)
    assert not fit.converged and "stand-in's error" in fit.run["problems"][0]
    assert fit.run["stand_in"]["efficiency"] < 0.3


@slow
def test_the_flag_keeps_the_exact_likelihood_and_a_seed_fixes_the_draws(plain, tmp_path):
    irtstan.write_responses(plain[0], path := tmp_path / "answers.csv")
    flags = {"one": "--threads 1", "two": "--threads 2", "exact": "--exact-likelihood"}
    for name, flag in flags.items():
        run(f"fit {path} --model 2pno --seed 1 --draws 30 {flag} --out {tmp_path / name}")
    one, two, exact = (irtstan.load(tmp_path / name) for name in flags)
    assert "stand_in" in one.run and "stand_in" not in exact.run
    assert one.draws.length == 30
    np.testing.assert_array_equal(one.draws.values, two.draws.values)


@slow
def test_enem_2019_agrees_with_grid():
    fit, other = (
        irtstan.fit(shared("data/enem2019_ch.csv"), sampler=x, seed=1) for x in ("nuts", "grid")
    )
    assert fit.converged and "stand_in" in fit.run
    assert_same_posterior(fit.summary(), other.summary())


@slow
def test_enem_2017_s_steep_items_trap_no_chain():
    """On this seed, a loose cap on the curvature lets them trap three."""
    fit = irtstan.fit(shared("data/enem2017_mt.csv"), seed=2)
    assert fit.converged and "stand_in" in fit.run


@slow
def test_a_stand_in_that_is_rebuilt_from_its_own_draws_is_as_right(plain, monkeypatch):
    class PoorAtFirst(with_planted_error(1.5)):
        def build_stand_in(self, draws):
            if self.stand_in:
                return MarginalNuts.build_stand_in(self, draws)
            return super().build_stand_in(draws)

    monkeypatch.setattr(Costs, "suits_rehearsal", True)
    monkeypatch.setattr(Costs, "pilot_sweeps", 100)
    fit = irtstan.fit(plain[0], model="2pno", sampler=PoorAtFirst, seed=1)
    assert fit.converged and fit.run["stand_in"]["efficiency"] > 0.7
    assert "failed_stand_ins" not in fit.run
    assert_same_posterior(fit.summary(), plain[1])
