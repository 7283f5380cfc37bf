"""Which blanks are skipped items, and which were not administered."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

import irtstan

ITEMS = [f"q{number}" for number in range(1, 19)]
KEY = dict.fromkeys(ITEMS, "A")
BLOCKS = np.arange(18) // 6
DESIGNS = {
    "one form": [np.ones(18, bool)],
    "disjoint": [block == BLOCKS for block in range(3)],
    "every pair of blocks": [block != BLOCKS for block in range(3)],
    "trial items": [np.arange(18) < 15, (np.arange(18) < 12) | (np.arange(18) >= 15)],
}


def simulate_sheets(booklets, person_count=120, skip_rate=0.04, seed=1):
    """Return the chosen options, with blanks, and the scores that they should get."""
    rng = np.random.default_rng(seed)
    is_given = np.array(booklets)[np.arange(person_count) % len(booklets)]
    is_skipped = rng.random(is_given.shape) < skip_rate
    options = rng.choice(list("AABCD"), is_given.shape)
    chosen = pd.DataFrame(np.where(is_given & ~is_skipped, options, ""), columns=ITEMS)
    return chosen, np.where(is_given, chosen == "A", np.nan)


def to_long(chosen):
    return chosen.rename_axis("person").reset_index().melt("person", var_name="item")


@pytest.mark.parametrize("skip_rate", [0, 0.04])
@pytest.mark.parametrize("design", DESIGNS)
def test_a_skipped_item_is_wrong_and_another_booklet_is_missing(design, skip_rate):
    chosen, expected = simulate_sheets(DESIGNS[design], skip_rate=skip_rate)
    wide = irtstan.read_responses(chosen, key=KEY)
    long = irtstan.read_responses(to_long(chosen), key=KEY, long="person,item,value")
    for responses in (wide, long):
        np.testing.assert_array_equal(responses.to_numpy(), expected)
        assert list(responses.skipped) == list(((chosen == "") & np.isfinite(expected)).sum(axis=1))


@pytest.mark.parametrize("person_count", [100, 5000])
def test_running_out_of_time_is_not_taken_for_a_design(person_count):
    for seed in range(10):
        chosen, _ = simulate_sheets(DESIGNS["one form"], person_count, seed=seed)
        rng = np.random.default_rng(seed)
        is_slow = rng.random(person_count) < 0.4
        reached_counts = np.where(is_slow, rng.integers(5, 18, person_count), 18)
        chosen = chosen.mask(np.arange(18) >= reached_counts[:, None], "")
        responses = irtstan.read_responses(chosen, key=KEY)
        np.testing.assert_array_equal(responses.to_numpy(), chosen == "A")


def test_an_empty_sheet_has_no_score():
    chosen, expected = simulate_sheets(DESIGNS["one form"])
    chosen.iloc[3], expected[3] = "", np.nan
    np.testing.assert_array_equal(irtstan.read_responses(chosen, key=KEY).to_numpy(), expected)


def test_a_long_table_lists_the_administered_items():
    rng = np.random.default_rng(1)
    is_given = rng.random((120, 18)) < 0.5
    is_given[0] = True
    chosen, expected = simulate_sheets(is_given)
    rows = to_long(chosen)[is_given.T.ravel()].sort_values("person", kind="stable")
    responses = irtstan.read_responses(rows, key=KEY, long="person,item,value")
    np.testing.assert_array_equal(responses.to_numpy(), expected)


def draw_from_bank(length):
    return np.random.default_rng(1).random((120, 18)).argsort(1) < length


def build_ambiguous_sheets(case):
    if case == "only common items answered":
        chosen, _ = simulate_sheets(DESIGNS["trial items"])
        chosen.iloc[7, 12:] = ""
        return chosen
    booklets, skip_rate = {
        "short form": ([np.ones(18, bool), BLOCKS < 2], 0.04),
        "short draws from a bank": (draw_from_bank(6), 0.04),
        "long draws from a bank": (draw_from_bank(15), 0.01),
        "booklets hidden by skips": ([np.arange(18) // 3 != x for x in range(6)], 0.15),
        "one of two items": ([np.arange(18) != 16, np.arange(18) != 17], 0.04),
    }[case]
    return simulate_sheets(booklets, skip_rate=skip_rate)[0]


@pytest.mark.parametrize(
    "case",
    [
        "short form",
        "short draws from a bank",
        "long draws from a bank",
        "booklets hidden by skips",
        "one of two items",
        "only common items answered",
    ],
)
def test_ambiguous_blanks_are_refused_and_each_named_option_works(case):
    chosen = build_ambiguous_sheets(case)
    with pytest.raises(
        irtstan.InputError, match=r"omitted='wrong'.*omitted='missing'.*omitted_code"
    ):
        irtstan.read_responses(chosen, key=KEY)
    as_wrong = irtstan.read_responses(chosen, key=KEY, omitted="wrong")
    np.testing.assert_array_equal(as_wrong.to_numpy(), chosen == "A")
    as_missing = irtstan.read_responses(chosen, key=KEY, omitted="missing")
    np.testing.assert_array_equal(
        as_missing.to_numpy(), np.where(chosen == "", np.nan, chosen == "A")
    )


@pytest.fixture
def survey():
    """Scores with 9 for a skipped item and NaN for another booklet's, and the expected scores."""
    chosen, expected = simulate_sheets(DESIGNS["every pair of blocks"])
    coded = np.where((chosen == "") & np.isfinite(expected), 9, expected)
    return pd.DataFrame(coded, columns=ITEMS), expected


@pytest.mark.parametrize("extension", ["csv", "sav", "dta"])
def test_omitted_code_is_wrong_and_empty_cells_are_missing(survey, extension, tmp_path):
    (frame, expected), path, code = survey, tmp_path / f"survey.{extension}", 9
    frame = frame.assign(age=[9.0, *[12.0] * 119])
    if extension == "csv":
        frame.assign(age=frame["age"].replace(9, np.nan)).to_csv(path, index=False)
    elif extension == "sav":
        pyreadstat.write_sav(frame, str(path), missing_ranges={name: [9] for name in frame})
    else:
        code = "a"
        letters = frame.astype(object).mask(frame == 9, code)
        pyreadstat.write_dta(letters, str(path), missing_user_values={x: [code] for x in frame})
    responses = irtstan.read_responses(path, items="q*", omitted_code=code)
    np.testing.assert_array_equal(responses.to_numpy(), expected)
    assert responses.background["age"].isna().tolist() == [True] + [False] * 119

    declared = {"missing": 9} if extension == "csv" else {}
    as_missing = irtstan.read_responses(path, items="q*", **declared).to_numpy()
    np.testing.assert_array_equal(as_missing, frame[ITEMS].replace(9, np.nan))
    with pytest.raises(irtstan.InputError, match=r"not administered.*omitted_code"):
        irtstan.read_responses(path, items="q*", omitted="wrong", **declared)
    both = irtstan.read_responses(path, items="q*", omitted="wrong", omitted_code=code)
    np.testing.assert_array_equal(both.to_numpy(), np.nan_to_num(expected))


@pytest.mark.parametrize("is_long", [False, True])
def test_not_reached_items_count_in_scores_but_not_in_calibration(is_long):
    nan = np.nan
    frame = pd.DataFrame([[1, 9, 1, 9, 9], [0, 1, 9, 9, nan], [nan, 9, 0, 1, 1]], columns=ITEMS[:5])
    source, layout = (to_long(frame), {"long": "person,item,value"}) if is_long else (frame, {})
    responses = irtstan.read_responses(source, omitted_code=9, not_reached="missing", **layout)
    np.testing.assert_array_equal(responses.to_numpy(), frame.replace(9, 0))
    calibrated = [[1, 0, 1, nan, nan], [0, 1, nan, nan, nan], [nan, 0, 0, 1, 1]]
    np.testing.assert_array_equal(responses.drop_not_reached().to_numpy(), calibrated)
    default = irtstan.read_responses(source, omitted_code=9, **layout)
    np.testing.assert_array_equal(default.drop_not_reached().to_numpy(), frame.replace(9, 0))


def test_a_skipped_reversed_item_gets_the_lowest_category():
    ratings = pd.DataFrame([[3, 1, 2], [3, np.nan, 4], [1, 5, 5]], columns=ITEMS[:3])
    options = {"categories": "1-5", "omitted": "wrong"}
    at_once = irtstan.read_responses(ratings, reverse="q2", **options)
    later = irtstan.read_responses(irtstan.read_responses(ratings, **options), reverse="q2")
    for responses in (at_once, later):
        assert list(responses.matrix()[:, 1]) == [4, 0, 0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"not_reached": "skip"}, "not_reached must be"),
        ({"not_reached": "missing", "omitted": "missing"}, "there are none"),
        ({"omitted_code": "NA"}, "cannot be an empty cell"),
    ],
)
def test_contradictory_options_are_refused(options, message):
    with pytest.raises(irtstan.InputError, match=message):
        irtstan.read_responses([[1, 0], [0, 1]], **options)
