"""The default reference group, and covariate values that are refused."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

import irtstan
from irtstan.data.recipe import Recipe
from irtstan.data.terms import write_recipe

RNG = np.random.default_rng(1)
NORMAL, AGES = RNG.normal(size=600), RNG.integers(18, 90, 600)
SKEWED = {
    "income": RNG.lognormal(10, 1.5, 5000).round(),
    "wealth": RNG.pareto(1.5, 5000),
    "mostly zero": RNG.lognormal(8, 1, 600) * (RNG.random(600) < 0.05),
    "counts": RNG.negative_binomial(0.3, 0.05, 600),
    "percentage": np.append(RNG.integers(0, 60, 100), 99),
    "rare indicator": np.append(np.zeros(600), 1),
}


def build_recipe(values, role="covariates", reference=None):
    frame = pd.DataFrame({"q1": 0, "q2": 1, "x": values})
    responses = irtstan.read_responses(frame, **{role: "x"})
    return write_recipe(responses.background, responses.roles, reference, len(frame))[0]


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        ((2, 400, 500), "bac"),
        ((5, 6, 25), "cab"),
        ((60, 5000, 5000), "bac"),
        ((20, 25, 30), "abc"),
        ((60, 400, 400), "abc"),
        ((100, 5000, 5000), "abc"),
    ],
)
def test_default_reference_is_first_group_that_is_large_enough(sizes, expected):
    groups = np.repeat(list("abc"), sizes)
    assert build_recipe(groups, "group").group_names == tuple(expected)
    assert build_recipe(groups, "group", reference="a").group_names == tuple("abc")


@pytest.mark.parametrize(
    ("values", "outliers", "named"),
    [
        (NORMAL, [9999], "9999 for person 600"),
        (NORMAL, [-250], "-250 for"),
        (NORMAL, [9999, -9999], "9999, -9999 for"),
        (NORMAL, [99] * 200, "99 for"),
        (AGES, [999, 998], "999, 998 for"),
        (AGES, [1987], "1987 for"),
        (AGES % 2, [99], "99 for"),
        (SKEWED["income"], [999_999_999], "999999999 for"),
    ],
)
def test_outlier_is_refused_by_value(values, outliers, named):
    with pytest.raises(irtstan.InputError, match=f"'x' holds {named}"):
        build_recipe(np.append(values, outliers))


@pytest.mark.parametrize("name", SKEWED)
def test_skewed_covariate_is_accepted_in_fitting_and_scoring(name):
    recipe = build_recipe(SKEWED[name])
    assert recipe.check_new(pd.DataFrame({"x": [0, 2 * SKEWED[name].max()]})) == []


@pytest.mark.parametrize("has_saved_range", [True, False])
def test_new_value_far_outside_fitted_range_is_refused(has_saved_range):
    saved = asdict(build_recipe(NORMAL))
    if not has_saved_range:
        fields = "column", "kind", "level", "fill", "centre", "scale"
        saved["terms"] = [{name: term[name] for name in fields} for term in saved["terms"]]
    recipe = Recipe.from_dict(saved)
    assert recipe.check_new(pd.DataFrame({"x": [-6, 6]})) == []
    with pytest.raises(irtstan.InputError, match="'x' holds 999 for person 1"):
        recipe.check_new(pd.DataFrame({"x": [0, 999]}))
