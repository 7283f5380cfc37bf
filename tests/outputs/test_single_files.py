"""An output file replaces only an earlier one of its kind, and is what its name says."""

import gzip
import os
import stat
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import irtstan
from tests.helpers import contents, run

THEIRS = b"item1,item2\n1,0\n0,1\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, exam, exam_fit):
    monkeypatch.chdir(tmp_path)
    exam_fit.save("fit")
    exam.to_frame().to_csv("answers.csv")
    Path("theirs.csv").write_bytes(THEIRS)
    return tmp_path


@pytest.mark.parametrize(
    "command",
    [
        "score fit answers.csv --out nope/../answers.csv",
        "score fit answers.csv --out theirs.csv",
        "score fit/items.csv answers.csv --out fit/posterior.nc",
        "score fit/posterior.nc answers.csv --out fit/abilities.csv",
        "score fit answers.csv --out link.csv",
        "simulate --study 1 --out answers.csv",
        "simulate --study 1 --out new.csv --truth theirs.csv",
        "export fit --out theirs.csv",
        "loo fit --out theirs.csv",
        "stan marginal --data answers.csv --out fit/run.json",
        "fit answers.csv --sampler grid --anchors fit/items.csv --out fit",
    ],
)
def test_a_command_replaces_nothing_that_is_not_its_own(command, folder, capsys):
    Path("link.csv").symlink_to("theirs.csv")
    before = contents(folder)
    assert run(command) == 2
    assert contents(folder) == before
    assert "Name a" in capsys.readouterr().err or "posterior.nc" in command


def test_nor_does_python(folder, exam):
    other = irtstan.fit(irtstan.example(), sampler="grid", seed=1, draws=100)
    assert run("report fit") == 0
    Path("index.html").write_text("my page")
    before = contents(folder)
    for write in (
        lambda: irtstan.write_responses(exam, "theirs.csv"),
        lambda: irtstan.write_report(other, "index.html"),
        lambda: irtstan.write_report(other, "fit/report.html"),
    ):
        with pytest.raises(irtstan.InputError, match="replaces only"):
            write()
    assert contents(folder) == before


def test_our_own_output_is_replaced_until_somebody_changes_it():
    assert run("score fit answers.csv --out s.csv") == 0
    assert run("score fit answers.csv --out s.csv --scale 50,10") == 0
    assert pd.read_csv("s.csv")["mean"].mean() == pytest.approx(50, abs=1)
    assert run("export fit --out s.csv") == 2  # another kind
    pd.read_csv("s.csv").assign(remark="seen").to_csv("s.csv")
    assert run("score fit answers.csv --out s.csv") == 2
    assert "remark" in pd.read_csv("s.csv")


def test_a_simulation_never_replaces_real_responses():
    irtstan.write_responses(irtstan.example(), "real.csv")
    assert run("simulate --study 1 --out real.csv") == 2


def test_a_pipe_is_refused_and_stays_a_pipe():
    os.mkfifo("pipe")
    assert run("export fit --out pipe") == 2
    assert stat.S_ISFIFO(Path("pipe").stat().st_mode)


def test_a_private_file_stays_private(exam_fit):
    Path("s.csv").touch(0o600)
    Path("fit/abilities.csv").chmod(0o600)
    assert run("score fit answers.csv --out s.csv") == 0
    exam_fit.save("fit")
    for name in ("s.csv", "fit/abilities.csv"):
        assert stat.S_IMODE(Path(name).stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("x.csv.gz", lambda name: pd.read_csv(gzip.open(name))),  # noqa: SIM115
        ("x.csv.bz2", pd.read_csv),
        ("x.tsv", pd.read_table),
        ("x.parquet", pd.read_parquet),
    ],
)
def test_a_table_has_the_format_that_its_name_promises(name, read, exam, exam_fit):
    assert run(f"export fit --out {name}") == 0
    np.testing.assert_allclose(read(name)["a1"], exam_fit.to_mirt()["a1"])
    irtstan.write_responses(exam, f"y{name}")
    assert irtstan.read_responses(f"y{name}").same_answers(exam)


@pytest.mark.parametrize("name", ["x.xlsx", "x.csv.zip", "x.parquet.gz", "x.html"])
def test_a_format_that_we_cannot_write_is_refused(name):
    assert run(f"export fit --out {name}") == 2
    assert not Path(name).exists()


@pytest.mark.parametrize("name", ["loop", "loop/x.csv", "a\0b", "x" * 300])
@pytest.mark.parametrize(
    "command",
    [
        "export fit --out {}",
        "fit answers.csv --sampler grid --out {}",
        "fit {} --out new",
        "report {}",
        "score {} answers.csv --out s.csv",
        "enem {} theirs.csv --area MT --out s.csv",
    ],
)
def test_a_name_that_no_file_can_have_is_bad_input(command, name):
    Path("loop").symlink_to("loop")
    assert run(command.format(name)) == 2
