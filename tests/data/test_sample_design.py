"""Sampling designs: their variances against R's survey package, and what is refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import irtstan
from irtstan.data.survey_columns import build_sample_design

REFERENCE = Path(__file__).parents[1] / "reference" / "survey"
SAMPLE = pd.read_csv(REFERENCE / "sample.csv").assign(q1=[0, 1] * 42, q2=[0, 1, 1] * 28)
COVARIANCES = pd.read_csv(REFERENCE / "covariances.csv", index_col=0)


def name_replicates(method):
    return {"replicate_weights": f"{method}_*", "replicate_method": method}


def build_design(table=SAMPLE, **options):
    responses = irtstan.read_responses(table, items="q?", weights="weight", **options)
    return build_sample_design(responses.background, responses.roles.survey, len(table))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("weights", {}),
        ("strata", {"strata": "stratum"}),
        ("clusters", {"clusters": "school"}),
        ("both", {"clusters": "school", "strata": "stratum"}),
        ("jk1", name_replicates("jk1")),
        ("jk2", name_replicates("jk2")),
        ("jk2", {"jackknife_zones": "zone,half"}),
        ("jk2", {"clusters": "half", "strata": "zone"}),
        ("brr", name_replicates("brr")),
        ("fay", name_replicates("fay") | {"fay_factor": 0.3}),
    ],
)
def test_covariance_of_totals_equals_that_of_r_survey(name, options):
    design, (xx, xy, yy, degrees) = build_design(**options), COVARIANCES.loc[name]
    covariance = design.estimate_covariance(sparse.csr_array(SAMPLE[["x", "y"]].to_numpy()))
    np.testing.assert_allclose(covariance, [[xx, xy], [xy, yy]], rtol=1e-5)
    # survey's degf() gives 6 for JK2's replicates, but 7 for the same pairs declared as strata.
    assert design.degrees_of_freedom == (7 if name == "jk2" else degrees)


def test_design_columns_are_no_items_and_the_full_weight_is_no_replicate():
    table = SAMPLE[["q1", "q2", "weight", "jk2_1", "jk2_2"]].rename(columns={"weight": "jk2_0"})
    responses = irtstan.read_responses(table, weights="jk2_0", **name_replicates("jk2"))
    design = build_sample_design(responses.background, responses.roles.survey, len(table))
    assert responses.items == ("q1", "q2") and len(design.replicates) == 2


def change_cell(column, value):
    return {column: SAMPLE[column].mask(SAMPLE.index == 5, value)}


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"clusters": "class"}, "no column 'class'"),
        ({}, {"jackknife_zones": "zone,rep"}, "no column 'rep'"),
        (
            {},
            name_replicates("jk1") | {"replicate_weights": "rw*"},
            r"'rw\*' must match at least two",
        ),
        (
            change_cell("stratum", 9),
            {"clusters": "school", "strata": "stratum"},
            "stratum 9 has only one",
        ),
        ({"school": 1}, {"clusters": "school"}, "'school' has one cluster"),
        (change_cell("school", None), {"clusters": "school"}, "'school'.*empty for person 5"),
        (change_cell("brr_3", None), name_replicates("brr"), "'brr_3' gives no weight to person 5"),
        ({"brr_3": 1}, name_replicates("brr"), "'brr_3'.*not multipliers"),
        (change_cell("weight", -2), {}, "'weight' gives a negative weight to person 5"),
        (change_cell("weight", None), {}, "'weight' gives no weight to person 5"),
        ({"weight": "heavy"}, {}, "'weight' must hold numbers, but it holds 'heavy'"),
        ({"weight": SAMPLE["half"]}, {"group": "half"}, "0 for everyone in the group 0"),
        ({}, {"jackknife_zones": "half,zone"}, "'zone' must hold two values"),
        ({}, {"jackknife_zones": "zone"}, "two column names"),
        ({}, {"replicate_weights": "jk1_*"}, "replicate_method must be one of"),
        ({}, {"replicate_method": "jk1"}, "needs replicate_weights"),
        ({}, name_replicates("brr") | {"fay_factor": 0.3}, "needs replicate_method='fay'"),
        ({}, name_replicates("fay") | {"fay_factor": 1}, "below 1"),
        ({}, name_replicates("jk1") | {"clusters": "school"}, "clusters and replicate_weights"),
    ],
)
def test_an_unusable_design_is_refused_by_name(columns, options, message):
    with pytest.raises(irtstan.InputError, match=message):
        irtstan.fit(SAMPLE.assign(**columns), items="q?", weights="weight", **options)
