"""The preliminary fit of `split="flagged"`: its seed, its convergence and its time limit."""

import time

import numpy as np
import pytest

import irtstan
from irtstan import fitting
from irtstan.samplers.grid import GridGibbs
from tests.populations.test_dif import OPTIONS, exam


def fit_with_flagged_split(**options):
    return irtstan.fit(exam(persons=300)[0], split="flagged", **(OPTIONS | options))


def test_recorded_seed_reproduces_both_fits(monkeypatch):
    screening_draws = []

    class RecordingGibbs(GridGibbs):
        def report(self, draws):
            screening_draws.append(draws.values)
            return super().report(draws)

    monkeypatch.setattr(fitting, "GridGibbs", RecordingGibbs)
    original = fit_with_flagged_split(seed=None, draws=20)
    repeated = fit_with_flagged_split(seed=original.run["seed"], draws=20)
    np.testing.assert_array_equal(*screening_draws)
    np.testing.assert_array_equal(original.draws.values, repeated.draws.values)
    assert original.run["screening"] == repeated.run["screening"]


def test_unconverged_screening_fit_fails_the_convergence_check(monkeypatch):
    class DisagreeingGibbs(GridGibbs):
        def draw(self, count, thin):
            self.most_iterations = count
            draws = super().draw(count, thin)
            draws["b"][0, :, 7] += 1
            return draws

    assert fit_with_flagged_split().converged
    monkeypatch.setattr(fitting, "GridGibbs", DisagreeingGibbs)
    with pytest.warns(irtstan.IrtstanWarning, match="preliminary fit .* R-hat .* for i7"):
        fit = fit_with_flagged_split()
    assert not fit.converged and not fit.run["screening"]["converged"]
    assert fit.run["max_r_hat"] <= 1.01


def test_max_seconds_covers_both_fits(monkeypatch):
    time_limits = []

    class SlowGibbs(GridGibbs):
        def warm_up(self):
            time_limits.append(self.monitor.seconds_left)
            time.sleep(0.5)
            return super().warm_up()

    monkeypatch.setattr(fitting, "GridGibbs", SlowGibbs)
    fit = fit_with_flagged_split(sampler=SlowGibbs, max_seconds=100, draws=20)
    screening_limit, final_limit = time_limits
    assert screening_limit <= 50 and final_limit <= 99.5
    assert final_limit == pytest.approx(100 - fit.run["seconds"]["screening"]["wall"], abs=1)
