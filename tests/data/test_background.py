"""Columns that describe the persons travel with their answers."""

import numpy as np
import pandas as pd
import pytest

import irtstan

WIDE = """id,land,age,class,Q.1,Q.2,Q.3,w
a1,PT,11,07,1,0,1,1.5
a2, BR ,,08,0,,1,2
a3,NA,12,07,1,1,0,0.25
"""
ANSWERS = [[1, 0, 1], [0, np.nan, 1], [1, 1, 0]]


def read(tmp_path, text, **options):
    (tmp_path / "in.csv").write_text(text, encoding="utf-8")
    return irtstan.read_responses(tmp_path / "in.csv", **options)


def cells(responses):
    table = responses.background.astype(object)
    return table.where(table.notna(), None).to_dict("list")


@pytest.mark.parametrize("items", ["Q.*", "q*", "Q.1:Q.3", ["Q.3", "Q.1:Q.2"], "Q.1, Q.2,Q.3"])
def test_items_are_chosen_and_the_rest_is_background(tmp_path, items):
    responses = read(tmp_path, WIDE, items=items)
    assert responses.items == ("Q.1", "Q.2", "Q.3")
    assert list(responses.persons) == list(responses.background.index) == ["a1", "a2", "a3"]
    np.testing.assert_array_equal(responses.to_numpy(), ANSWERS)
    assert cells(responses) == {
        "land": ["PT", "BR", None],
        "age": [11, None, 12],
        "class": ["07", "08", "07"],
        "w": [1.5, 2, 0.25],
    }


def test_a_column_with_a_role_is_no_item(tmp_path):
    responses = read(tmp_path, WIDE, group="LAND", covariates="age, class", weights="w")
    assert responses.items == ("Q.1", "Q.2", "Q.3")
    assert responses.roles.find_columns([], "") == ["LAND", "age", "class", "w"]
    female = pd.DataFrame({"female": [0, 1], "x": [1, 0], "y": [1, 1]})
    assert irtstan.read_responses(female, items="*", group="female").items == ("x", "y")


def test_every_layout_gives_the_same_background(tmp_path):
    wide = read(tmp_path, WIDE, items="Q*")
    frame = pd.read_csv(tmp_path / "in.csv", dtype={"class": str})
    long = frame.melt(["id", "land", "age", "class", "w"]).assign(seconds=range(9))
    long.loc[3:, "land"] = None  # written on each person's first row only
    irtstan.write_responses(wide, tmp_path / "out.csv")
    for responses in (
        read(
            tmp_path,
            WIDE.replace(",", ";").replace("1.5", "1,5").replace("0.25", "0,25"),
            items="Q*",
        ),
        irtstan.read_responses(frame, items="Q*"),
        irtstan.read_responses(frame.convert_dtypes(), items="Q*"),
        irtstan.read_responses(long, long="id,variable,value"),
        irtstan.read_responses(tmp_path / "out.csv", items="Q*"),
    ):
        assert responses.same_answers(wide) and cells(responses) == cells(wide)


def test_items_are_chosen_in_a_long_table(tmp_path):
    text = "id,item,right,sex\n1,M1,1,f\n1,S1,7,f\n2,S1,0,m\n3,M2,0,m\n"
    responses = read(tmp_path, text, long="id,item,right", items="M*")
    assert responses.items == ("M1", "M2") and list(responses.answered) == [1, 0, 1]
    assert cells(responses) == {"sex": ["f", "m", "m"]}


def test_a_person_in_two_groups_is_named(tmp_path):
    text = "id,item,right,sex\nana,q1,1,f\nana,q2,0,m\n"
    with pytest.raises(irtstan.InputError, match=r"'sex'.* ana has 'f' at line 2 and 'm'"):
        read(tmp_path, text, long="id,item,right", group="sex")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"items": "M*"}, "items='M\\*' matches nothing"),
        ({"items": "Q.1:Q.9"}, "no column 'Q.9'"),
        ({"items": "Q*", "group": "country"}, "no column 'country'"),
        ({"items": "Q*", "group": ["land", "age"]}, "group takes the name of one column"),
        ({"group": "land"}, "name the items with items="),
    ],
)
def test_a_wrong_choice_of_columns_is_explained(tmp_path, options, message):
    with pytest.raises(irtstan.InputError, match=message):
        read(tmp_path, WIDE, **options)


def test_a_comma_that_may_part_thousands_makes_no_number():
    frame = pd.DataFrame({"pay": ["950", "1,250"], "x": [0, 1], "y": [1, 1]})
    assert cells(irtstan.read_responses(frame, covariates="pay")) == {"pay": ["950", "1,250"]}


def test_digits_of_another_script_are_words():
    frame = pd.DataFrame({"room": ["\N{FULLWIDTH DIGIT ONE}", "2"], "x": [0, 1], "y": [1, 1]})
    assert cells(irtstan.read_responses(frame, group="room")) == {"room": list(frame["room"])}
