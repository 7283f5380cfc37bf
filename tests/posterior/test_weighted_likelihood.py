"""Warm's estimate against a root finder on analytic derivatives."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, optimize, special, stats

import irtstan

NODES = np.linspace(-9, 9, 1801)


def compute_ogive_derivatives(model, slope, threshold, theta):
    """Return F, F' and F'' at slope * theta - threshold."""
    eta = slope * theta - threshold
    if model.endswith("no"):
        density = stats.norm.pdf(eta)
        return np.array([special.ndtr(eta), slope * density, -(slope**2) * eta * density])
    density = special.expit(eta) * special.expit(-eta)
    return np.array([special.expit(eta), slope * density, -(slope**2) * density * np.tanh(eta / 2)])


def compute_category_derivatives(item, theta):
    """Return P, P' and P'', with shape (3, categories, abilities)."""
    thresholds = item.filter(regex=r"^b\d?$").dropna().to_numpy(float)
    if item["model"] in ("gpcm", "pcm"):
        points = np.arange(len(thresholds) + 1)[:, None]
        logits = points * item["a"] * theta - np.append(0, thresholds.cumsum())[:, None]
        p = special.softmax(logits, axis=0)
        centred = item["a"] * (points - (points * p).sum(0))
        return np.array([p, p * centred, p * (centred**2 - (p * centred**2).sum(0))])
    guess, slip = item.reindex(["c", "d"]).astype(float).fillna(0)
    constant = np.array([1, 0, 0])[:, None] * np.ones_like(theta)
    at_least = [
        guess * constant
        + (1 - guess - slip) * compute_ogive_derivatives(item["model"], item["a"], x, theta)
        for x in thresholds
    ]
    return -np.diff([constant, *at_least, 0 * constant], axis=0).swapaxes(0, 1)


def compute_item_terms(items, theta):
    """Return, for each item, the score of each category, I and J."""
    terms = []
    for _, item in items.iterrows():
        p, first, second = compute_category_derivatives(item, theta)
        scores = first / np.maximum(p, 1e-14)
        terms.append((scores, (scores * first).sum(0), (scores * second).sum(0)))
    return terms


def evaluate_equation(terms, answers):
    """Return score + J / (2 I), and I."""
    score, information, bias = np.sum(
        [
            (scores[int(answer)], *rest)
            for (scores, *rest), answer in zip(terms, answers, strict=True)
            if not np.isnan(answer)
        ],
        axis=0,
    )
    return score + bias / (2 * information), information


def solve_equation(terms, answers):
    """Return the root with the largest weighted likelihood, its error and the count of maxima."""
    equation, information = evaluate_equation(terms, answers)
    objective = integrate.cumulative_trapezoid(equation, NODES, initial=0)
    maxima = np.flatnonzero((equation[:-1] > 0) & (equation[1:] <= 0) & (information[1:] > 1e-6))
    index = maxima[objective[maxima].argmax()]
    nodes = slice(index - 2, index + 4)
    polynomial = np.polynomial.Polynomial.fit(NODES[nodes], equation[nodes], 5)
    root = optimize.brentq(polynomial, NODES[index], NODES[index + 1])
    return root, np.interp(root, NODES, information**-0.5), len(maxima)


def assert_solves_equation(items, responses):
    """Return each person's count of local maxima."""
    terms = compute_item_terms(items, NODES)
    roots, errors, counts = np.array([solve_equation(terms, x) for x in responses]).T
    frame = pd.DataFrame(responses, columns=items.index)
    scores = irtstan.score(items.assign(lowest=0), frame, method="wle")
    np.testing.assert_allclose(scores["mean"], roots, atol=1e-3)
    np.testing.assert_allclose(scores["sd"], errors, rtol=2e-3)
    return counts


@pytest.mark.parametrize("missing", [0, 0.3])
@pytest.mark.parametrize(
    "model",
    "2pno 3pno 4pno 2pl 3pl 4pl rasch graded graded-no gpcm pcm 3pno,gpcm".split(),  # noqa: SIM905
)
def test_wle_solves_warm_equation(model, missing):
    exam = irtstan.simulate(items=12, persons=60, model=model, missing=missing, seed=1)
    responses = exam.to_numpy()
    responses[0], responses[1] = 0, exam.coding.points
    assert_solves_equation(exam.true_items, responses)


def test_wle_selects_highest_maximum_under_guessing():
    difficulties = np.repeat([-1.5, 1.5], 6)
    items = pd.DataFrame({"model": "3pl", "a": 2.5, "b": 2.5 * difficulties, "c": 0.2})
    items.index = pd.Index([f"q{number}" for number in range(12)], name="item")
    responses = (np.random.default_rng(1).random((200, 12)) < 0.7).astype(float)
    assert (assert_solves_equation(items, responses) > 1).sum() >= 10
