"""Any valid table survives each format."""

import gzip
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import irtstan
from irtstan.data import limits

NAME = st.from_regex(r"[a-zçãé=@+][a-zA-Zç0-9 ,;:|/*\t\n\[\]\"'_-]{0,6}[0-9]", fullmatch=True)
LABEL = st.one_of(NAME, st.from_regex(r"0[0-9]{2,5}", fullmatch=True))


@st.composite
def tables(draw):
    items = draw(st.lists(NAME, min_size=2, max_size=6, unique=True))
    persons = draw(st.lists(LABEL, min_size=1, max_size=12, unique=True))
    cells = draw(
        arrays(float, (len(persons), len(items)), elements=st.sampled_from([0, 1, np.nan]))
    )
    return pd.DataFrame(cells, pd.Index(persons, name="person"), items)


def through(suffix, write, **options):
    def read(frame, folder):
        write(frame, folder / f"table{suffix}")
        return irtstan.read_responses(folder / f"table{suffix}", **options)

    return read


def as_long(frame):
    return frame.reset_index().melt("person", var_name="item", value_name="answer")


def as_workbook(frame, path):
    with pd.ExcelWriter(path) as writer:
        frame.to_excel(writer)
        for cell in (cell for row in writer.book.active for cell in row if cell.data_type == "f"):
            cell.data_type = "s"


def as_aligned(frame, path):
    def quoted(name):
        return '"' + name.replace('"', '""') + '"'

    rows = [["person", *map(quoted, frame.columns)]]
    rows += [[quoted(name), *map(str, row)] for name, row in frame.iterrows()]
    path.write_text("".join("".join(f"{x:>24}" for x in row) + "\n" for row in rows), "utf-8")


def as_strings(frame):
    return frame.fillna(9).astype(int).astype(str).sum(axis=1).rename("answers")


def as_json_lines(frame, path):
    lines = (json.dumps({"id": name, "responses": row.to_dict()}) for name, row in frame.iterrows())
    path.write_text("\n".join(lines))


def renamed(read):
    """For a format that allows only plain names for the items."""

    def read_back(frame, folder):
        plain = [f"item{n}" for n in range(1, frame.shape[1] + 1)]
        responses = read(frame.set_axis(plain, axis=1), folder)
        assert list(responses.items) == plain
        return replace(responses, items=tuple(frame.columns))

    return read_back


def statistical(suffix, write):
    return renamed(through(suffix, lambda frame, path: write(frame.reset_index(), str(path))))


def through_packed_lines(frame, folder):
    """A line cannot hold a name with a line break, so a bar stands in for that."""
    swapped = {name: name.replace("\n", "¦") for name in frame.index}
    lines = (f"{swapped[name]:10}{answers}\n" for name, answers in as_strings(frame).items())
    (folder / "table.dat").write_text("".join(lines), "utf-8")
    found = irtstan.read_responses(
        folder / "table.dat", packed=f"11-{10 + frame.shape[1]}", missing=9
    )
    return replace(found, persons=found.persons.str.replace("¦", "\n"))


def through_options(frame, folder):
    frame.map({0: "1", 1: "1,000"}.get).to_csv(folder / "table.csv")
    pd.DataFrame({"item": frame.columns, "key": "1,000"}).to_csv(folder / "key.csv", index=False)
    assume((frame == 1).any(axis=None))  # a key that nobody chose is refused
    return irtstan.read_responses(folder / "table.csv", key=folder / "key.csv", omitted="missing")


ROUTES = {
    "bars": through(".txt", lambda frame, path: frame.to_csv(path, sep="|", encoding="utf-16")),
    "spaces": through(".txt", lambda frame, path: frame.to_csv(path, sep=" ")),
    "aligned": through(".dat", as_aligned),
    "mac-roman": through(
        ".csv", lambda frame, path: frame.to_csv(path, encoding="mac_roman"), encoding="mac_roman"
    ),
    "transposed": through(
        ".csv", lambda frame, path: frame.T.to_csv(path, index_label="item"), transpose=True
    ),
    "packed-lines": renamed(through_packed_lines),
    "packed-column": renamed(
        through(
            ".csv", lambda frame, path: as_strings(frame).to_csv(path), packed="answers", missing=9
        )
    ),
    "options": through_options,
    "spss": statistical(".sav", pyreadstat.write_sav),
    "stata": statistical(".dta", pyreadstat.write_dta),
    "sas": statistical(".xpt", pyreadstat.write_xport),
    "json-lines": through(".jsonl", as_json_lines),
    "feather": through(".feather", lambda frame, path: frame.reset_index().to_feather(path)),
    "arrow": lambda frame, _: irtstan.read_responses(pa.table(frame.reset_index())),
    "csv": through(".csv", lambda frame, path: frame.to_csv(path)),
    "semicolons": through(
        ".csv", lambda frame, path: frame.to_csv(path, sep=";", decimal=",", encoding="cp1252")
    ),
    "tsv": through(
        ".tsv", lambda frame, path: frame.astype("Int8").to_csv(path, sep="\t", na_rep="NA")
    ),
    **{
        kind: through(f".csv.{kind}", lambda frame, path: frame.to_csv(path))
        for kind in ("gz", "bz2", "xz", "zip")
    },
    "excel": through(".xlsx", as_workbook),
    "parquet": through(".parquet", lambda frame, path: frame.astype("boolean").to_parquet(path)),
    "long": through(
        ".csv",
        lambda frame, path: as_long(frame).to_csv(path, index=False),
        long="person,item,answer",
    ),
    "ours": through(
        ".csv", lambda frame, path: irtstan.write_responses(irtstan.read_responses(frame), path)
    ),
    "floats": lambda frame, _: irtstan.read_responses(frame),
    "nullable": lambda frame, _: irtstan.read_responses(frame.astype("Int64")),
    "boolean": lambda frame, _: irtstan.read_responses(frame.astype("boolean").reset_index()),
}


@pytest.mark.parametrize("route", ROUTES)
@settings(
    derandomize=True,
    database=None,
    max_examples=40,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(frame=tables())
def test_round_trip(route, frame, tmp_path):
    responses = ROUTES[route](frame, tmp_path)
    assert list(responses.items) == list(frame.columns)
    assert list(responses.persons) == list(frame.index)
    np.testing.assert_array_equal(responses.to_numpy(), frame.to_numpy())


def test_arrays_masked_and_plain():
    expected = [[1, np.nan], [0, 1]]
    for source in (
        expected,
        np.array(expected, np.float32),
        np.ma.masked_equal([[1, 7], [0, 1]], 7),
    ):
        np.testing.assert_array_equal(irtstan.read_responses(source).to_numpy(), expected)
    with pytest.raises(irtstan.InputError, match=r"'item1'.*'17' at row 1"):
        irtstan.read_responses([[17, 0, 1], [18, 1, 0], [19, 1, 1]])
    with pytest.raises(irtstan.InputError, match="1 dimensions"):
        irtstan.read_responses([0, 1, 1])


def test_a_workbook_with_two_tables_needs_its_sheet_named(tmp_path):
    path, frame = tmp_path / "book.xlsx", irtstan.example().to_frame()
    with pd.ExcelWriter(path) as writer:
        pd.DataFrame(["read me"]).to_excel(writer, sheet_name="notes", index=False)
        frame.iloc[:10].to_excel(writer, sheet_name="spring")
        frame.iloc[:20].to_excel(writer, sheet_name="autumn", startrow=2, startcol=1)
    with pytest.raises(irtstan.InputError, match=r"spring, autumn.*sheet="):
        irtstan.read_responses(path)
    assert irtstan.read_responses(path, sheet="autumn").shape == (20, 5)


@pytest.mark.parametrize(
    "name", ["a.xlsx", "a.parquet", "a.csv.gz", "a.zip", "a.sav", "a.sas7bdat"]
)
def test_a_damaged_or_absent_file_is_a_plain_error(name, tmp_path):
    with pytest.raises(irtstan.InputError, match="No such file"):
        irtstan.read_responses(tmp_path / name)
    (tmp_path / name).write_bytes(b"not what it says")
    with pytest.raises(irtstan.InputError, match="Could not read"):
        irtstan.read_responses(tmp_path / name)


def test_input_past_the_limits_is_refused_before_it_is_allocated(tmp_path, monkeypatch):
    with pytest.raises(irtstan.InputError, match="limit of 10,000,000"):
        irtstan.read_responses(np.broadcast_to(np.int8(1), (10**9, 45)))
    with pytest.raises(irtstan.InputError, match="limit of 30,000"):
        irtstan.read_responses(np.broadcast_to(np.int8(1), (3, 10**6)))
    (tmp_path / "big.csv.gz").write_bytes(gzip.compress(b"q1,q2\n" + b"0,1\n" * 10**6))
    monkeypatch.setattr(
        limits.psutil, "virtual_memory", lambda: type("Memory", (), {"available": 10**6})
    )
    with pytest.raises(irtstan.InputError, match="free memory"):
        irtstan.read_responses(tmp_path / "big.csv.gz")
