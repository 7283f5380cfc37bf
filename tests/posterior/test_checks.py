import numpy as np
import pytest
from scipy import special, stats

import irtstan
from irtstan.posterior.precision import band


def checked(y, **options):
    return irtstan.fit(y, sampler="grid", seed=1, draws=500, **options).checks


@pytest.mark.parametrize(("seed", "missing"), [(1, 0), (2, 0), (3, 0.3)])
def test_clean_data_raises_no_alarm(seed, missing):
    checks = checked(irtstan.simulate(study=2, seed=seed, missing=missing))
    assert not checks.items[["misfit", "at_cap"]].any(axis=None)
    assert not checks.pairs["dependent"].any() and checks.person_warnings == []
    inside = checks.scores["observed"].between(checks.scores["q05"], checks.scores["q95"])
    assert inside.mean() > 0.9 - 4 * np.sqrt(0.09 / len(inside))


@pytest.mark.parametrize(("priors", "dip"), [("dissertation", 0.45), ("learned", 0.6)])
def test_planted_faults_are_found_and_nothing_else(priors, dip):
    exam, rng = irtstan.simulate(study=2, seed=1), np.random.default_rng(1)
    y, theta = exam.to_numpy(), exam.true_abilities.to_numpy()
    y[:, 0] = rng.random(2000) < special.ndtr(theta) - dip * np.exp(-2 * (theta - 1) ** 2)
    shared_passage = rng.normal(size=2000)
    for item in (1, 2):
        y[:, item] = theta + shared_passage + rng.normal(size=2000) > 0
    y[7] = rng.random(40) < 0.5
    checks = checked(y, priors=priors)
    assert list(checks.items.query("misfit")["item"]) == ["item1"]
    assert checks.pairs.query("dependent")[["item", "other"]].values.tolist() == [
        ["item2", "item3"]
    ]
    assert list(checks.persons.query("random")["person"]) == [8]
    assert checks.persons["lz"].idxmin() == 7
    assert {"item1", "item2"} <= set(checks.attention["item"])


def test_a_binding_cap_is_flagged():
    rng = np.random.default_rng(1)
    exam = irtstan.simulate(items=15, persons=2000, seed=1)
    y = exam.to_numpy()
    y[:, 0] = rng.random(2000) < 0.4 + 0.6 * special.ndtr(2 * exam.true_abilities - 2)
    assert list(checked(y, max_guess=0.3).items.query("at_cap")["item"]) == ["item1"]


def test_skewed_abilities_are_flagged():
    rng = np.random.default_rng(1)
    theta = stats.gamma.rvs(2, size=(2000, 1), random_state=rng) / np.sqrt(2) - np.sqrt(2)
    y = 1.5 * theta + rng.normal(size=(2000, 40)) > np.linspace(-2, 3, 40)
    assert "skewness" in checked(y, model="2pno").person_warnings[0]


def test_reliability_is_the_squared_correlation_with_the_truth(exam, exam_fit):
    found, low, high = exam_fit.checks.reliability
    r = np.corrcoef(exam_fit.abilities()["mean"], exam.true_abilities)[0, 1]
    assert low < found < high
    assert abs(found - r**2) < 4 * 2 * r * (1 - r**2) / np.sqrt(1000)


def test_band_from_few_draws_holds_90_percent_of_posterior():
    bounds = band("x", np.random.default_rng(1).normal(size=(40, 2000)))
    coverage = special.ndtr(bounds["x_q95"]) - special.ndtr(bounds["x_q05"])
    assert abs(coverage.mean() - 0.9) < 4 * stats.sem(coverage)


def test_information_is_the_textbook_formula(exam_fit):
    theta = np.array([-1.0, 0.5])
    a, b, c = (exam_fit.pooled[name][..., None] for name in "abc")
    p = c + (1 - c) * special.ndtr(a * theta - b)
    totals = ((a * (1 - c) * stats.norm.pdf(a * theta - b)) ** 2 / (p * (1 - p) + 1e-300)).sum(1)
    table = exam_fit.information(theta)
    assert (
        np.abs(table["information"] - np.median(totals, 0))
        < 4 * 1.25 * totals.std(0) / np.sqrt(200)
    ).all()
    np.testing.assert_allclose(table["se"], table["information"] ** -0.5, rtol=1e-3)
    assert (table["information_q05"] < table["information"]).all()
