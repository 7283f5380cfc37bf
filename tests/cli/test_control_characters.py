"""Control characters in names never reach the terminal, and stay intact in data."""

import re
import sys

import pandas as pd
import pytest
from tqdm import tqdm

import irtstan
from irtstan.cli import main
from irtstan.errors import warn

CONTROLS = "\x1b[2J\x07\x9b\u202e"
ESCAPED = r"\x1b[2J\x07\x9b\u202e"


def assert_escaped(text):
    assert ESCAPED in text and not re.search("[\x1b\x07\x9b\u202e]", text)


def test_commands_escape_names(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = irtstan.simulate(items=5, persons=100, seed=1).to_frame().assign(item5=1)
    frame = frame.add_suffix(CONTROLS).rename(index=lambda number: f"p{number}{CONTROLS}")
    frame.rename_axis("person").to_csv(source := f"y{CONTROLS}.csv")
    directory = f"fit{CONTROLS}"
    for command in (
        f"fit {source} --sampler grid --seed 1 --draws 99 --title {CONTROLS} --out {directory}",
        f"check {directory}",
        f"ranks {directory}",
        f"select {directory} 2",
        f"score {directory} {source} --out s{CONTROLS}.csv",
        f"report {directory}",
    ):
        assert main(command.split()) in (0, 3)
        output = capsys.readouterr()
        assert_escaped(output.out)
        assert_escaped(output.err)

    command = ["score", directory, source, "--out", "-"]
    assert main(command) == 0 and f"p1{CONTROLS}," in capsys.readouterr().out
    assert pd.read_csv(f"{directory}/items.csv")["item"][0] == f"item1{CONTROLS}"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert main(command) == 0
    assert_escaped(capsys.readouterr().out)


def test_command_line_errors_escape_arguments(capsys):
    assert main(["report", CONTROLS]) == 2
    assert_escaped(capsys.readouterr().err)
    with pytest.raises(SystemExit):
        main(["report", "fit", CONTROLS])
    assert_escaped(capsys.readouterr().err)


def test_python_errors_and_warnings_escape_names():
    with pytest.raises(irtstan.InputError) as error:
        irtstan.read_responses(f"{CONTROLS}.csv")
    assert_escaped(str(error.value))
    with pytest.warns(irtstan.IrtstanWarning) as warnings:
        warn(f"Item {CONTROLS} is constant.")
    assert_escaped(str(warnings[0].message))


def test_progress_bars_still_redraw(monkeypatch, capsys):
    def draw_bars(_):
        with tqdm(total=1, desc=CONTROLS), tqdm(total=1):
            pass

    monkeypatch.setattr("irtstan.cli.commands.stan", draw_bars)
    assert main(["stan"]) == 0
    output = capsys.readouterr().err
    assert f"\r{ESCAPED}" in output and "\x1b[A" in output and r"\r" not in output
