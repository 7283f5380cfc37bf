"""Tables of mirt's item types that are refused, since reading them would drop a parameter."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import irtstan

ANSWERS = pd.DataFrame({"q1": [0, 2, 1], "q2": [1, 2, 0]})
GRADED = {"a1": [1.2, 0.8], "d1": 1.0, "d2": -1.0}
PARTIAL_CREDIT = {"ak0": 0, "ak1": 1, "ak2": 2, "d0": 0, "d1": 0.5, "d2": -0.2}


def score_table(columns, answers=ANSWERS, convention="mirt"):
    table = pd.DataFrame({"item": ["q1", "q2"]} | columns)
    return irtstan.score(table, answers, convention=convention)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (GRADED | {"c": [0, 0.9]}, "q2 has numbered thresholds.*grsm"),
        ({"a1": 1.3, "b1": 0.5, "b2": -0.5, "c": [0, 0.9]}, "'b1', as mirt's grsm"),
        (PARTIAL_CREDIT | {"a1": 1.3, "d": -1, "g": 0, "u": 1}, "q1, q2 has .*nested logit"),
        (PARTIAL_CREDIT | {"a1": 1}, "Rasch.*group_sd"),
    ],
    ids=["grsm with intercepts", "grsm and rsm", "nested logit", "partial credit Rasch"],
)
def test_mirt_table_that_would_be_misread_is_refused(columns, message):
    with pytest.raises(irtstan.InputError, match=message):
        score_table(columns)


def test_own_table_with_location_and_thresholds_is_refused():
    with pytest.raises(irtstan.InputError, match="numbered thresholds"):
        score_table({"model": "graded", "a": 1, "b": 0.7, "b1": -1, "b2": 1}, convention=None)


def test_mirt_rasch_table_is_scored_only_with_its_population():
    columns, answers = {"a1": 1, "d": [0.5, -0.5], "g": 0, "u": 1}, ANSWERS[1:2] // 2
    with pytest.raises(irtstan.InputError, match=r"Rasch.*group_sd"):
        score_table(columns, answers)
    nodes = np.linspace(-14, 14, 1001)
    posterior = special.expit(nodes + 0.5) * special.expit(nodes - 0.5) * np.exp(-(nodes**2) / 8)
    scores = score_table(columns | {"group_mean": 0, "group_sd": 2}, answers)
    assert scores["mean"].item() == pytest.approx(np.average(nodes, weights=posterior), abs=1e-4)


def test_mirt_rasch_table_anchors_without_its_population():
    exam = irtstan.simulate(items=6, persons=200, model="rasch", seed=1)
    anchors = pd.DataFrame({"a1": 1, "d": -exam.true_items["b"]})
    options = {"model": "2pl", "sampler": "grid", "seed": 1, "draws": 50}
    fit = irtstan.fit(exam, anchors=anchors, convention="mirt", **options)
    np.testing.assert_allclose(fit.items()["b"], exam.true_items["b"])
