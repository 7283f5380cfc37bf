"""Compressed files and archives, as pandas writes them."""

import zipfile
from compression import zstd

import pandas as pd
import pytest

import irtstan

FRAME = pd.DataFrame({"a": [0, 1, 1], "b": [1, 0, 1]})


@pytest.mark.parametrize("extension", ["GZ", "bz2", "xz", "zst", "zip", "tar", "tar.gz"])
def test_compressed_table_is_read(tmp_path, extension):
    path = tmp_path / f"y.csv.{extension}"
    if extension == "zst":
        path.write_bytes(zstd.compress(FRAME.to_csv(index=False).encode()))
    else:
        FRAME.to_csv(path, index=False)
    assert irtstan.read_responses(path).same_answers(irtstan.read_responses(FRAME))


def test_archive_with_several_files_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "y.zip", "w") as archive:
        archive.writestr("one.csv", FRAME.to_csv())
        archive.writestr("two.csv", FRAME.to_csv())
    with pytest.raises(irtstan.InputError, match=r"one\.csv, two\.csv"):
        irtstan.read_responses(tmp_path / "y.zip")
