import numpy as np
import pandas as pd
import pytest
from scipy import special

import irtstan
from irtstan.reporting.report import render_report
from tests.posterior.adaptive_tests import simulate_adaptive_test

OPTIONS = {"model": "2pno", "sampler": "grid", "seed": 1, "draws": 300}


@pytest.mark.parametrize(
    "design",
    [
        {"randomness": 0},
        {"randomness": 1},
        {"stage_length": 10, "length": 20, "randomness": 0},
        {"item_count": 300, "length": 30},
    ],
    ids=["deterministic", "exposure control", "two stages", "large bank"],
)
def test_adaptive_test_has_no_finding_of_misfit(design):
    responses, theta = simulate_adaptive_test(1, **design)
    fit = irtstan.fit(responses, **OPTIONS)
    assert list(fit.findings().query("misfit or kind == 'flat'")["kind"]) == []
    estimate, low, high = fit.checks.reliability
    squared_correlation = np.corrcoef(fit.abilities()["mean"], theta)[0, 1] ** 2
    assert abs(estimate - squared_correlation) < 4 * (high - low) / 3.29


def test_adaptive_test_still_shows_item_misfit():
    responses, theta = simulate_adaptive_test(1, person_count=3000, randomness=1)
    probabilities = special.ndtr(theta) - 0.6 * np.exp(-4 * (theta - 0.8) ** 2)
    responses[:, 30] = np.random.default_rng(1).random(3000) < probabilities
    fit = irtstan.fit(responses, **OPTIONS)
    assert list(fit.checks.items.query("misfit")["item"]) == ["item31"]
    assert render_report(fit)


def test_booklets_by_group_are_not_adaptive():
    exam = irtstan.simulate(items=15, persons=2000, groups={"a": 0, "b": 1.5}, seed=1)
    frame = exam.to_frame()
    frame.iloc[:1000, :5], frame.iloc[1000:, -5:] = pd.NA, pd.NA
    options = OPTIONS | {"model": "3pno", "draws": 50}
    assert irtstan.fit(frame, **options).checks.is_adaptive
    assert not irtstan.fit(frame.join(exam.background), group="group", **options).checks.is_adaptive


@pytest.mark.parametrize(("persons", "missing"), [(30, 0.3), (300, 0.8)])
def test_random_missing_responses_are_not_adaptive(persons, missing):
    exam = irtstan.simulate(items=40, persons=persons, model="2pno", missing=missing, seed=1)
    assert not irtstan.fit(exam, **OPTIONS | {"draws": 50}).checks.is_adaptive
