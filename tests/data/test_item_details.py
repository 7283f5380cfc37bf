import pandas as pd
import pytest

import irtstan
from irtstan.data.recoding import among

DETAILS = pd.DataFrame(
    {"item": ["item3", "item1", "other"], "position": [7, 5, 9], "skill": ["=ratios", "área", "x"]}
)


@pytest.fixture
def described():
    return irtstan.read_responses(irtstan.example(), item_details=DETAILS)


def test_details_follow_the_items(described):
    assert irtstan.example().item_details.empty
    assert tuple(described.item_details.index) == described.items
    assert described.item_details.loc["item3"].tolist() == [7, "=ratios"]
    assert described.item_details.loc["item2"].isna().all()
    turned = among(described, described.items[::-1], described.coding).take(pd.RangeIndex(3))
    pd.testing.assert_frame_equal(turned.item_details, described.item_details.iloc[::-1])


@pytest.mark.parametrize("name", ["y.csv", "y.2024.csv.gz", "y.parquet"])
def test_details_travel_beside_a_file(described, name, tmp_path):
    irtstan.write_responses(described, tmp_path / name)
    found = irtstan.read_responses(tmp_path / name, items="item1,item3").item_details
    pd.testing.assert_frame_equal(found, described.item_details.loc[["item1", "item3"]])


def test_a_users_own_details_are_not_replaced(described, tmp_path):
    (tmp_path / "y.item-details.csv").write_text("mine")
    with pytest.raises(irtstan.InputError, match=r"y\.item-details\.csv exists"):
        irtstan.write_responses(described, tmp_path / "y.csv")
    assert not (tmp_path / "y.csv").exists()


def test_details_and_chosen_options_are_saved_with_a_fit(tmp_path):
    chosen = irtstan.example().to_frame().astype(str).replace({"1": "A", "0": "B"})
    fit = irtstan.fit(chosen, key=["A"] * 5, item_details=DETAILS, sampler="grid", seed=1, draws=50)
    fit.save(tmp_path)
    own, loaded = fit.responses, irtstan.load(tmp_path).responses
    assert own.item_details.loc["item1", "position"] == 5
    pd.testing.assert_frame_equal(loaded.item_details, own.item_details)
    assert loaded.choices[1:] == (("A", "B"), ("A",) * 5)
    assert (loaded.choices.chosen == own.choices.chosen).all()
