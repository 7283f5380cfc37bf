import numpy as np
import pytest
from scipy import special

import irtstan
from irtstan.numerics.mixing import measure_mixing
from tests.helpers import log_joint_on_nodes


def test_loo_agrees_with_leaving_each_person_out():
    y = irtstan.simulate(items=4, persons=40, model="2pno", seed=1).to_numpy()
    options, nodes = {"model": "2pno", "sampler": "grid", "draws": 1000}, np.linspace(-6, 6, 101)

    def likelihoods(fit, person):
        joint = [
            log_joint_on_nodes(y[[person]], [a, b, 0 * a, 0 * a], nodes)
            for a, b in fit.pooled.item_values[::4]
        ]
        return np.exp(special.logsumexp(joint, axis=(1, 2))).reshape(4, -1, 1)

    whole = irtstan.fit(y, seed=1, **options)
    loo, corrections = whole.loo().pointwise, []
    for person in np.unique(y, axis=0, return_index=True)[1]:
        left_out = measure_mixing(
            likelihoods(irtstan.fit(np.delete(y, person, 0), seed=2, **options), person)
        )
        ratios = measure_mixing(1 / likelihoods(whole, person))
        error = np.hypot(left_out.mcse / left_out.mean, ratios.mcse / ratios.mean)
        assert abs(loo["elpd"][person] - np.log(left_out.mean)) < 4 * error
        corrections.append(loo["p_loo"][person] / error)
    assert max(corrections) > 8  # so the in-sample density would have failed


@pytest.mark.slow
@pytest.mark.parametrize("truth", ["3pno", "4pno"])
def test_loo_prefers_the_generating_model_in_section_4_3(truth):
    exam = irtstan.simulate(study=3, model=truth, seed=1)
    fits = {
        model: irtstan.fit(exam, model=model, priors="dissertation", sampler="grid", seed=1)
        for model in ("3pno", "4pno")
    }
    best, other = irtstan.compare_models(fits).itertuples()
    assert best.model == truth and other.difference < -2 * other.difference_se


def test_loo_says_when_it_is_unreliable(exam_fit):
    assert exam_fit.loo().warning is None
    long_test = irtstan.simulate(items=300, persons=30, model="2pno", seed=1)
    fit = irtstan.fit(long_test, model="2pno", sampler="grid", seed=1, draws=250)
    with pytest.warns(irtstan.IrtstanWarning, match="Pareto k"):
        assert fit.loo().unreliable > 15


def test_only_fits_of_the_same_responses_compare(exam, exam_fit):
    flipped = irtstan.fit(exam.to_frame().iloc[:, ::-1], model="2pno", sampler="grid", seed=1)
    assert list(irtstan.compare_models({"2pno": flipped, "3pno": exam_fit})["model"]) == [
        "3pno",
        "2pno",
    ]
    other = irtstan.fit(irtstan.simulate(items=20, persons=1000, seed=2), sampler="grid", draws=50)
    with pytest.raises(irtstan.InputError, match="different responses"):
        irtstan.compare_models({"one": exam_fit, "other": other})
