"""From named columns to a design, and what is refused on the way."""

import numpy as np
import pandas as pd
import pytest

import irtstan
from irtstan.data.terms import write_recipe

PERSONS = pd.DataFrame(
    {
        "land": ["b", "b", "a", "a", "a", "c", "c", "c"],
        "grade": [10, 9, 10, 9, 9, 10, 9, 10],
        "age": [11, 12, 10, 14, None, 13, 9, 12],
        "sex": ["m", "f", "f", "m", "f", None, "m", "m"],
        "w": [1, 2, 3, 1, 0, 2, 1, 1.5],
    }
)


def coded(frame=PERSONS, reference=None, **options):
    responses = irtstan.read_responses(frame.assign(q1=0, q2=1), items="q?", **options)
    recipe, notes = write_recipe(responses.background, responses.roles, reference, len(frame))
    return recipe, recipe.design(responses.background, len(frame)), notes


def test_the_reference_is_first_in_order_unless_it_is_named():
    assert coded(group="land")[0].group_names == ("a", "b", "c")
    assert coded(group="grade")[0].group_names == ("9", "10")
    recipe, design, _ = coded(group="land", reference="C")
    assert recipe.group_names == ("c", "a", "b") and list(design.group) == [2, 2, 1, 1, 1, 0, 0, 0]
    assert coded(group="grade", reference=10.0)[0].group_names == ("10", "9")


def test_terms_are_centred_on_the_reference_group_and_weights_add_none():
    recipe, design, _ = coded(group="land", covariates="grade", weights="w")
    assert recipe.term_names == ("grade",)
    np.testing.assert_allclose(design.covariates[:, 0], PERSONS["grade"] - 28 / 3, rtol=1e-6)


def test_an_empty_cell_keeps_its_person_and_is_mentioned():
    recipe, design, notes = coded(covariates="age,sex")
    assert recipe.term_names == ("age", "age[missing]", "sex[m]", "sex[missing]")
    assert design.covariates.shape == (8, 4) and np.isfinite(design.covariates).all()
    assert "'age' is empty for 1 persons (4)" in notes[0] and "'sex'" in notes[1]
    recipe, _, notes = coded(PERSONS.replace({"b": None}), group="land")
    assert recipe.group_names == ("a", "c", "(missing)") and "form the group" in notes[0]


def test_terms_of_our_own_that_add_nothing_go_quietly():
    frame = PERSONS.assign(books=[3, 1, 2, 2, None, 1, 5, 4])
    recipe = coded(frame, group="land", covariates="age,books")[0]
    assert recipe.term_names == ("age", "age[missing]", "books")


def test_numbers_among_words_are_categories_and_that_is_said():
    recipe, _, notes = coded(PERSONS.assign(k=["1", "2", "3+", "1"] * 2), covariates="k")
    assert recipe.term_names == ("k[2]", "k[3+]") and "values are categories: 1, 2, 3+" in notes[0]


def test_a_missing_code_in_a_covariate_is_pointed_out():
    assert "'grade' holds 9, which missing names" in coded(covariates="grade", missing=9)[2][0]


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"k": 3}, {"covariates": "grade,k"}, "'k' holds only '3', so it is constant"),
        ({"k": "x"}, {"group": "k"}, "'k' holds only 'x'"),
        ({"k": np.nan}, {"covariates": "k"}, "'k' is empty"),
        (
            {"k": 3 - 2 * PERSONS["grade"]},
            {"covariates": "w,grade,k"},
            "k is collinear with grade,",
        ),
        (
            {"k": PERSONS["land"] == "a"},
            {"covariates": "k", "group": "land"},
            "k.True. is collinear with land",
        ),
        ({"k": list("xxxxyyyz")}, {"group": "k"}, "'z' makes a group of one person"),
        ({}, {"group": "sex"}, "an empty cell makes a group of one"),
        ({"k": list("xxxxyyYY")}, {"group": "k"}, "'Y', 'y', which differ only in case"),
        ({}, {"group": "land", "covariates": "land"}, "land is named twice"),
        ({}, {"group": "land", "reference": "z"}, "no group 'z'. It has a, b, c"),
    ],
)
def test_what_could_not_be_estimated_is_named(columns, options, message):
    with pytest.raises(irtstan.InputError, match=message):
        coded(PERSONS.assign(**columns), **options)


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        ([*map(str, range(2499)), "12 years"], {"covariates": "k"}, "mostly numbers.*'12 years'"),
        ([*range(2499), np.inf], {"covariates": "k"}, "mostly numbers.*'inf'"),
        (np.arange(2500) // 2, {"group": "k"}, "1,250 different values, past the limit"),
        ([f"s{n // 5}" for n in range(2500)], {"covariates": "k"}, "499 terms, past the limit"),
    ],
)
def test_a_column_of_too_many_values_is_refused(cells, options, message):
    with pytest.raises(irtstan.InputError, match=message):
        coded(pd.DataFrame({"x": 0, "k": cells}), **options)
