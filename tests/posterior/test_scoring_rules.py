"""A fit applies its own rules to new data, so a person's score depends on their answers alone."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import irtstan

GRID = {"sampler": "grid", "seed": 1, "draws": 200}
PERSON_COUNT, ITEMS = 240, [f"q{number}" for number in range(1, 13)]
QUADRATURE_ERROR = 1e-4  # the grid's range follows the persons who are scored
IS_RIGHT = irtstan.simulate(items=12, persons=PERSON_COUNT, seed=1).to_numpy() == 1
RANDOM = np.random.default_rng(1).random((3, *IS_RIGHT.shape))
IS_SKIPPED = RANDOM[0] < 0.05
IS_SKIPPED[::10, 10:] = IS_SKIPPED[5::10, 11:] = True
IS_SKIPPED[:, 8] = False  # so that every person's booklet can be told
IS_OTHER_BOOKLET = np.arange(12) // 4 == np.arange(PERSON_COUNT)[:, None] % 3
WRONG_INDEX = (3 * RANDOM[1]).astype(int)
RATINGS = 1 + 2 * IS_RIGHT + WRONG_INDEX


def encode(right, wrong, skipped="", has_booklets=False):
    cells = np.where(IS_RIGHT, right, np.asarray(wrong, object)[WRONG_INDEX % len(wrong)])
    return to_table(cells, skipped, has_booklets)


def to_table(cells, skipped="", has_booklets=False):
    cells = np.where(IS_SKIPPED, skipped, cells.astype(object))
    table = pd.DataFrame(np.where(IS_OTHER_BOOKLET & has_booklets, "", cells), columns=ITEMS)
    table.insert(0, "id", [f"p{number}" for number in range(PERSON_COUNT)])
    return table


def repeat_key(entry):
    return dict.fromkeys(ITEMS, entry)


CODINGS = {
    "binary": (encode(1, [0]), {}),
    "blank is wrong": (encode(1, [0]), {"omitted": "wrong"}),
    "missing code": (encode(1, [0], -9), {"missing": -9}),
    "one and two": (encode(2, [1], 9), {"correct": 2, "omitted_code": 9}),
    "points": (encode(np.arange(12) % 3 + 1, [0]), {}),
    "highest": (encode(3, [0, 1, 2]), {"correct": "highest"}),
    "letters": (encode("B", list("ACD")), {"key": repeat_key("B")}),
    "digits": (encode(1, [2, 3, 4]), {"key": [1] * 12}),
    "two keys": (encode(np.where(RANDOM[2] < 0.5, "A", "C"), ["B"]), {"key": repeat_key("A,C")}),
    "respelled key": (encode("Paris", ["Lyon", "None"]), {"key": repeat_key("paris")}),
    "booklets": (encode("B", list("ACD"), has_booklets=True), {"key": repeat_key("B")}),
    "not reached": (
        encode(1, [0], 9, has_booklets=True),
        {"omitted_code": 9, "not_reached": "missing"},
    ),
    "ratings": (to_table(RATINGS), {"model": "graded", "omitted": "wrong", "reverse": "q2,q4"}),
}


@pytest.fixture(scope="module", params=CODINGS)
def case(request, tmp_path_factory):
    table, options = CODINGS[request.param]
    directory = tmp_path_factory.mktemp("fit")
    fit = irtstan.fit(table, **options, **GRID)
    fit.save(directory)
    reading_options = {name: value for name, value in options.items() if name != "model"}
    return table, reading_options, fit, irtstan.load(directory)


def assert_same_scores(actual, expected):
    pd.testing.assert_frame_equal(
        actual, expected.reset_index(drop=True), atol=QUADRATURE_ERROR, rtol=0, check_dtype=False
    )


@settings(
    derandomize=True,
    database=None,
    max_examples=8,
    deadline=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(
    rows=st.lists(st.integers(0, PERSON_COUNT - 1), min_size=1, max_size=6, unique=True),
    is_loaded=st.booleans(),
    repeats_options=st.booleans(),
    is_long=st.booleans(),
)
def test_a_person_scores_the_same_alone_in_a_batch_and_after_loading(
    case, rows, is_loaded, repeats_options, is_long, tmp_path
):
    table, options, fit, loaded = case
    options = options if repeats_options else {}
    for batch in (rows[:1], rows):
        source = table.iloc[batch]
        if is_long:
            source, options = source.melt("id"), options | {"long": "id,variable,value"}
        source.to_csv(tmp_path / "new.csv", index=False)
        scorer = loaded if is_loaded else fit
        actual = scorer.score(scorer.read(tmp_path / "new.csv", **options))
        assert_same_scores(actual, fit.abilities().iloc[batch])


def test_the_whole_file_scores_as_in_the_fit(case):
    table, _, fit, loaded = case
    assert_same_scores(loaded.score(table), fit.abilities())
    assert loaded.responses.rules == fit.responses.rules
    np.testing.assert_array_equal(loaded.modelled.matrix(), fit.modelled.matrix())


@pytest.mark.parametrize("coding", ["letters", "digits", "one and two", "points"])
def test_responses_that_are_already_0_and_1_need_no_key(coding):
    table, options = CODINGS[coding]
    fit = irtstan.fit(table, **options, **GRID)
    scores = fit.score(fit.responses.to_frame())
    assert_same_scores(scores.drop(columns="answered"), fit.abilities().drop(columns="answered"))


def test_full_marks_are_the_fit_s_and_not_the_new_file_s():
    table, options = CODINGS["highest"]
    fit = irtstan.fit(table, **options, **GRID)
    part_marks = pd.DataFrame([[2] * 12], columns=ITEMS)
    assert fit.score(fit.read(part_marks, correct="highest"))["raw_score"].item() == 0
    with pytest.raises(irtstan.InputError, match=r"'4'.*up to 3"):
        fit.score(part_marks * 2)
    with pytest.raises(irtstan.InputError, match="too few persons"):
        irtstan.score(fit.items(), part_marks, correct="highest")


def test_a_table_of_parameters_infers_no_booklets():
    table, options = CODINGS["booklets"]
    items = irtstan.fit(table, **options, **GRID).items()
    with pytest.raises(irtstan.InputError, match=r"3 booklets.*omitted='missing'"):
        irtstan.score(items, table, **options)


def test_not_reached_items_are_left_out_of_calibration_and_wrong_in_scores():
    table, options = CODINGS["not reached"]
    fit, cells = irtstan.fit(table, **options, **GRID), table[ITEMS]
    is_answer = cells.isin([0, 1])
    is_trailing = is_answer.iloc[:, ::-1].cumsum(axis=1).iloc[:, ::-1] == 0
    calibration = irtstan.fit(cells.replace(9, 0).mask(is_trailing, ""), **GRID)
    pd.testing.assert_frame_equal(fit.items(), calibration.items())
    expected = calibration.score(cells.replace(9, 0))
    assert list(fit.abilities()["mean"]) == pytest.approx(expected["mean"], abs=QUADRATURE_ERROR)
    assert list(fit.abilities()["answered"]) == list(is_answer.sum(axis=1))
    assert list(fit.abilities()["raw_score"]) == list((cells == 1).sum(axis=1))


def test_a_large_batch_does_not_change_a_score(exam, exam_fit):
    others = irtstan.simulate(items=20, persons=60_000, seed=2).to_numpy()
    scores = exam_fit.score(np.vstack([exam.to_numpy(), others]))
    assert_same_scores(scores.head(1000), exam_fit.abilities())


def test_scoring_draws_represent_the_posterior(exam, exam_fit):
    nodes, answers = np.linspace(-6, 6, 121), exam.to_numpy()[:50]
    moments = []
    for curves in exam_fit.pooled.spread(1000).curves(nodes).clip(1e-12, 1 - 1e-12):
        density = np.exp(
            answers @ np.log(curves) + (1 - answers) @ np.log1p(-curves) - nodes**2 / 2
        )
        moments.append(density @ np.column_stack([nodes, nodes**2]) / density.sum(1)[:, None])
    mean, square = np.mean(moments, 0).T
    mcse = np.std(moments, 0)[:, 0] / np.sqrt(48)  # of as many independent draws
    actual = exam_fit.abilities().head(50)
    assert (np.abs(actual["mean"] - mean) < 4 * mcse).all()
    assert list(actual["sd"]) == pytest.approx(np.sqrt(square - mean**2), rel=0.03)
