import numpy as np
import pytest
from scipy import special, stats

import irtstan


@pytest.fixture(scope="module")
def skewed_exam():
    rng = np.random.default_rng(1)
    covariate, group = rng.exponential(size=1500), np.arange(1500) % 2
    theta = 1.5 * (covariate - 1) + group + rng.normal(size=1500)
    responses = theta[:, None] + rng.normal(size=(1500, 10)) > np.linspace(-1, 2, 10)
    frame = irtstan.read_responses(responses).to_frame().assign(x=covariate, group=group)
    options = {"sampler": "grid", "seed": 1, "draws": 200}
    return frame, irtstan.fit(frame, covariates="x", group="group", **options)


@pytest.mark.parametrize("group", [None, "1"])
def test_score_table_sums_over_each_persons_prior(skewed_exam, group):
    frame, fit = skewed_exam
    rows = np.flatnonzero(frame["group"] >= (group is not None))
    draws, nodes, joint = fit.pooled.spread(200), np.linspace(-8, 18, 131), 0
    for index, (a, b, c) in enumerate(draws.item_values[..., None]):
        means, sds = draws.structure(index).by_person(fit.modelled.design)
        prior = stats.norm.pdf(nodes, means[rows, None], sds[rows, None]).mean(0)
        correct = c + (1 - c) * special.ndtr(a * nodes - b)
        joint += np.array([(1 - correct).prod(0), correct.prod(0)]) * prior
    posteriors = joint / joint.sum(1, keepdims=True)
    means = posteriors @ nodes
    extremes = fit.score_table(group=group).iloc[[0, -1]]
    np.testing.assert_allclose(extremes["mean"], means, atol=0.01)
    np.testing.assert_allclose(extremes["sd"], np.sqrt(posteriors @ nodes**2 - means**2), atol=0.01)
