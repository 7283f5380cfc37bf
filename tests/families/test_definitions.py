"""Each family's curves against the textbook formulas, on the log scale and far into the tails."""

import json

import numpy as np
import pytest
from scipy import special

import irtstan
from irtstan.model.families import get_family
from irtstan.model.families.base import LACKING, ItemSet

ORDERED = ["graded", "graded-no", "gpcm", "pcm"]


def textbook_logs(model, a, b, theta):
    """(categories, abilities) for one item."""
    eta = a * theta - np.asarray(b)[:, None]
    if "pcm" in model:
        return special.log_softmax(np.vstack([0 * theta, eta.cumsum(0)]), axis=0)
    log_ogive = special.log_ndtr if model == "graded-no" else special.log_expit
    upper, lower = np.vstack([theta + np.inf, eta]), np.vstack([eta, theta - np.inf])
    # Either pair of tails gives the difference. The one that has not rounded to 1 gives it best.
    pairs = [(log_ogive(upper), log_ogive(lower)), (log_ogive(-lower), log_ogive(-upper))]
    with np.errstate(divide="ignore"):
        low, high = (near + np.log1p(-np.exp(far - near)) for near, far in pairs)
    return np.where(pairs[0][0] < pairs[1][0], low, high)


@pytest.mark.parametrize("model", ORDERED)
@pytest.mark.parametrize(("precision", "error"), [(np.float32, 2e-4), (np.float64, 1e-8)])
def test_curves_and_kernel(model, precision, error):
    thresholds = [[-2, -1.9, 0.5, 30], [0.3], [-1, 1] if "graded" in model else [1, -1]]
    family = ItemSet.plain(get_family(model), tuple("xyz"), [5, 2, 3]).family
    values = np.full((6, 3), LACKING)
    values[0], values[2:, 0], values[1, 1], values[2:4, 2] = (
        [1.5, 1, 4],
        *thresholds[0:1],
        0.3,
        thresholds[2],
    )
    theta = np.concatenate([np.linspace(-4, 4, 16), np.linspace(-60, 60, 48)])
    exact = np.vstack(
        [textbook_logs(model, a, b, theta) for a, b in zip(values[0], thresholds, strict=True)]
    )

    table = np.zeros((10, len(theta)), precision)
    family.fill_rows(table, values.astype(precision), theta.astype(precision))
    assert exact.min() < -200
    np.testing.assert_allclose(table, exact, rtol=error, atol=error)
    chances = family.probabilities(values, theta)
    np.testing.assert_allclose(
        chances[np.arange(5) < [[5], [2], [3]]], np.exp(exact), rtol=1e-8, atol=1e-14
    )
    np.testing.assert_allclose(chances.sum(1), 1)


@pytest.mark.slow
@pytest.mark.parametrize("model", ORDERED)
def test_stan_keeps_the_far_tails(model, tmp_path):
    """On nodes so far out that every answer but one has a chance that would round to zero."""
    exam = irtstan.simulate(
        items=3, persons=40, model=model, categories=[4, 3, 4], missing=0.1, seed=1
    )
    irtstan.write_stan_data(exam, tmp_path / "data.json", model=model, priors="dissertation")
    data, program = (
        json.loads((tmp_path / "data.json").read_text()),
        irtstan.compile_stan("marginal"),
    )
    data |= {"first_node": [1] * data["B"], "last_node": [data["Q"]] * data["B"]}
    start = {"z": np.zeros(data["K"])}
    run = program.sample(
        data,
        chains=1,
        inits=start,
        fixed_param=True,
        adapt_engaged=False,
        iter_sampling=1,
        sig_figs=17,
        show_progress=False,
    )
    a, cuts, unit = (run.stan_variable(x)[0] for x in ("a", "cuts", "unit"))

    gaps, y = [], exam.matrix()
    for offset in (0, 70, -70, 1500):
        nodes = np.array(data["nodes"]) + offset
        logs = [
            textbook_logs(model, a[i], cuts[i, :k], unit * nodes) for i, k in enumerate([3, 2, 3])
        ]
        joint = (
            sum(np.where(y[:, [i]] < 0, 0, logs[i][y[:, i]]) for i in range(3)) + data["log_weight"]
        )
        found = program.log_prob(start, data | {"nodes": nodes}, sig_figs=17)["lp__"].item()
        gaps.append(found - special.logsumexp(joint, axis=1).sum())
    assert np.ptp(gaps) < 1e-3
