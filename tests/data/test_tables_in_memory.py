"""Tables and arrays from other libraries keep their names and their values."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import irtstan

EXAM = irtstan.simulate(items=6, persons=30, missing=0.1, seed=1)
FRAME = pd.DataFrame(EXAM.to_numpy(), columns=EXAM.items).iloc[:, ::-1]
TABLES = {
    "arrow": pa.Table.from_pandas,
    "polars": pl.from_pandas,
    "DataArray": lambda frame: xr.DataArray(frame, dims=["row", "column"]),
    "Dataset": lambda frame: frame.to_xarray(),
}


@pytest.mark.parametrize(
    "convert",
    [*TABLES.values(), lambda frame: [row for _, row in frame.iterrows()]],
    ids=[*TABLES, "rows"],
)
def test_items_are_matched_by_name(convert):
    found = irtstan.score(EXAM.true_items, convert(FRAME))
    np.testing.assert_allclose(
        found["mean"], irtstan.score(EXAM.true_items, EXAM)["mean"], atol=1e-4
    )


@pytest.mark.parametrize("kind", ["arrow", "polars", "Dataset"])
def test_parameters_may_be_such_a_table_too(kind):
    table = TABLES[kind](EXAM.true_items.reset_index())
    pd.testing.assert_frame_equal(irtstan.score(table, EXAM), irtstan.score(EXAM.true_items, EXAM))


@pytest.mark.parametrize("wrap", [np.asarray, xr.DataArray, pd.DataFrame])
def test_big_endian_numbers_are_read(wrap):
    found = irtstan.read_responses(wrap(EXAM.to_numpy().astype(">f8")))
    np.testing.assert_array_equal(found.to_numpy(), EXAM.to_numpy())


@pytest.mark.parametrize(
    "key",
    [
        pd.Series(["B", "A"], pd.Index(["72", "71"], object)),
        pd.Series(["B", "A"], [72, 71]),
        pd.DataFrame({"key": ["B", "A"]}, [72, 71]),
        pa.table({"item": [72, 71], "key": ["B", "A"]}),
    ],
)
def test_a_key_that_names_its_items_is_matched_by_name(key):
    chosen = pd.DataFrame({"71": ["A", "B"], "72": ["B", "B"]})
    assert irtstan.read_responses(chosen, key=key).to_numpy().tolist() == [[1, 1], [0, 1]]


@pytest.mark.parametrize("name", ["a\0b", "a\udcffb"])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_name_that_could_not_be_saved_is_refused_before_the_fit(name, axis):
    frame = pd.DataFrame([[0, 1], [1, 0]]).set_axis(pd.Index([name, "c"], object), axis=axis)
    with pytest.raises(irtstan.InputError, match="no file can store"):
        irtstan.fit(frame)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.array([[1, 2]], np.int8), "holds 2"),
        (np.array([[1, 255]], np.uint8), "holds 255"),
        (np.array([[1, np.nan]]), "read_responses"),
        (np.array([[1, 0, 1]], np.int8), "1 x 3"),
    ],
)
def test_a_bad_matrix_is_refused(matrix, message):
    with pytest.raises(irtstan.InputError, match=message):
        irtstan.Responses.from_matrix(matrix, ["x", "y"])


def test_a_matrix_may_have_any_type_of_integer():
    assert irtstan.Responses.from_matrix(np.array([[1, -1]]), ["x", "y"]).matrix().tolist() == [
        [1, -1]
    ]


def test_reading_options_that_have_no_effect_are_named():
    with pytest.warns(irtstan.IrtstanWarning, match="only a workbook"):
        irtstan.read_responses(FRAME, sheet="2024")
    long = pd.DataFrame({"p": [1, 1], "i": ["x", "y"], "r": [1, 0]})
    with pytest.warns(irtstan.IrtstanWarning, match="no effect on a long table"):
        irtstan.read_responses(long, long="p,i,r", person="p")


def test_a_column_named_coords_does_not_make_a_frame_xarray():
    named = FRAME.rename(columns={FRAME.columns[0]: "coords"})
    assert list(irtstan.read_responses(named).items) == list(named.columns)
