import numpy as np
import pytest

import irtstan


def compute_squared_correlation(scores, exam):
    return np.corrcoef(scores["mean"], exam.true_abilities)[0, 1] ** 2


@pytest.mark.slow
def test_reliability_interval_covers_nine_samples_in_ten():
    covered = []
    for seed in range(300):
        exam = irtstan.simulate(items=12, persons=250, model="2pno", seed=seed)
        chains = {"chains": 1, "warmup": 100, "draws": 200}
        fit = irtstan.fit(exam, model="2pno", sampler="grid", seed=seed, **chains)
        _, low, high = fit.checks.reliability
        covered.append(low <= compute_squared_correlation(fit.abilities(), exam) <= high)
    assert 0.85 <= np.mean(covered) <= 0.95


def test_reliability_excludes_information_from_covariates():
    exam = irtstan.simulate(items=6, persons=2000, covariates={"x": 2.0}, seed=1)
    fit = irtstan.fit(exam, covariates="x", sampler="grid", seed=1, draws=300)
    common_prior_scores = irtstan.score(fit.items(), exam.to_frame())
    estimate, low, high = fit.checks.reliability
    error = (high - low) / 3.29
    assert abs(estimate - compute_squared_correlation(common_prior_scores, exam)) < 4 * error


def test_reliability_excludes_persons_without_answers(exam, exam_fit):
    responses = np.vstack([exam.to_numpy(), np.full((500, 20), np.nan)])
    estimate = irtstan.fit(responses, sampler="grid", seed=1, draws=300).checks.reliability.iloc[0]
    assert exam_fit.checks.reliability.iloc[1] < estimate < exam_fit.checks.reliability.iloc[2]
