"""`--overwrite` and `--out -`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import irtstan
from tests.data.test_enem import ITEMS, PEOPLE
from tests.helpers import contents, run

TABLE_COMMANDS = [
    "score fit y.csv --cut 0 --title June",
    "score-table fit",
    "ranks fit",
    "select fit 3",
    "loo fit",
    "export fit",
    "simulate --items 3 --persons 5 --seed 1",
    "stan joint_3pno --data y.csv",
]


@pytest.fixture(scope="module")
def small_fit():
    responses = irtstan.simulate(items=5, persons=100, seed=1)
    return irtstan.fit(responses, sampler="grid", seed=1, draws=100)


@pytest.fixture(autouse=True)
def _create_project(tmp_path, monkeypatch, small_fit):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IRTSTAN_CACHE", str(tmp_path / "cache"))
    small_fit.save("fit")
    small_fit.responses.to_frame().to_csv("y.csv")


@pytest.mark.parametrize("command", TABLE_COMMANDS)
def test_existing_file_needs_overwrite_and_stdout_gets_the_same_table(command, capsys):
    Path("out.txt").write_text("existing")
    assert run(f"{command} --out out.txt") == 2
    assert "--overwrite" in capsys.readouterr().err and Path("out.txt").read_text() == "existing"
    assert run(f"{command} --out out.txt --overwrite") == 0
    capsys.readouterr()
    assert run(f"{command} --out -") == 0
    output = capsys.readouterr()
    assert output.out == Path("out.txt").read_text() and "to stdout" in output.err
    assert not Path("-").exists()


def test_score_with_a_new_cache_names_overwrite(monkeypatch, tmp_path, capsys):
    assert run("score fit y.csv --out fit/s.csv") == 0
    monkeypatch.setenv("IRTSTAN_CACHE", str(tmp_path / "new-cache"))
    assert run("score fit y.csv --out fit/s.csv") == 2 and "--overwrite" in capsys.readouterr().err
    assert run("score fit y.csv --out fit/s.csv --overwrite") == 0


@pytest.mark.parametrize(
    "command",
    [
        "score fit y.csv --out ./y.csv",
        "score fit y.csv --out symlink.csv",
        "score fit y.csv --out hardlink.csv",
        "score fit y.csv --out y.item-details.csv",
        "score fit y.csv --key key.csv --out key.csv",
        "score fit/items.csv y.csv --out fit/items.csv",
        "score-table fit/items.csv --out fit/items.csv",
        "ranks fit --out fit/abilities.csv",
        "loo fit --out fit/summary.csv",
        "stan marginal --data y.csv --out y.csv",
    ],
)
def test_overwrite_never_replaces_an_input(command, tmp_path, capsys):
    Path("symlink.csv").symlink_to("y.csv")
    Path("hardlink.csv").hardlink_to("y.csv")
    for name in ("key.csv", "y.item-details.csv"):
        Path(name).write_text("item,key\nitem1,1\n")
    expected = contents(tmp_path)
    assert run(f"{command} --overwrite") == 2
    assert "an input" in capsys.readouterr().err and contents(tmp_path) == expected


def test_enem_overwrites_both_files_and_prints_only_the_responses(capsys):
    for name, text in (("people.csv", PEOPLE), ("items.csv", ITEMS)):
        Path(name).write_text(text, "latin-1")
    for name in ("mt.csv", "mt.item-details.csv"):
        Path(name).write_text("existing")
    command = "enem people.csv items.csv --area MT --out"
    assert run(f"{command} mt.csv") == 2 and run(f"{command} mt.csv --overwrite") == 0
    assert Path("mt.item-details.csv").read_text().startswith("item,")
    capsys.readouterr()
    assert run(f"{command} -") == 0
    output = capsys.readouterr()
    assert output.out == Path("mt.csv").read_text() and "item details" in output.err


@pytest.mark.parametrize("output_name", ["RESULTADOS_2024.csv", "ITENS_PROVA_2024.csv"])
def test_enem_never_replaces_an_input(output_name):
    for name in ("RESULTADOS_2024.csv", "ITENS_PROVA_2024.csv"):
        Path(name).write_text("CO_ITEM;SG_AREA\n1;MT\n")
    with pytest.raises(irtstan.InputError, match="an input"):
        irtstan.read_enem("RESULTADOS_2024.csv", area="MT", out=output_name, overwrite=True)


@pytest.mark.parametrize("command", ["fit y.csv --sampler grid", "check fit", "compare y.csv"])
def test_output_directory_cannot_be_stdout(command, capsys):
    assert run(f"{command} --out -") == 2
    assert "Name a directory" in capsys.readouterr().err and not Path("-").exists()


def test_write_responses_takes_overwrite(small_fit):
    Path("out.txt").write_text("existing")
    with pytest.raises(irtstan.InputError, match="overwrite=True"):
        irtstan.write_responses(small_fit.responses, "out.txt")
    irtstan.write_responses(small_fit.responses, "out.txt", overwrite=True)
    assert irtstan.read_responses("out.txt").same_answers(small_fit.responses)


def test_closed_pipe_ends_the_command_silently():
    read_end, write_end = os.pipe()
    os.close(read_end)
    command = [sys.executable, "-m", "irtstan", "export", "fit", "--out", "-"]
    process = subprocess.run(command, stdout=write_end, stderr=subprocess.PIPE, text=True)
    os.close(write_end)
    assert process.returncode == 1 and "Error" not in process.stderr
