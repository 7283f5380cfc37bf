"""In a result directory, only unchanged files that irtstan wrote are replaced or removed."""

import json
import os
import shutil
from pathlib import Path

import pytest

import irtstan
from tests.helpers import contents, run

RELEASED_DIRECTORY = Path(__file__).parents[1] / "posterior" / "saved" / "format-2"
FIT_COMMAND = "fit --example lsat7 --sampler grid --seed 1 --out"
USER_TEXT = "school,size\nNorth,30\n"


@pytest.fixture(autouse=True)
def _use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def add_extra_table(directory):
    (directory / "extra.csv").write_text("x\n1\n")


def test_users_files_survive_a_new_fit_in_a_moved_project(monkeypatch, tmp_path):
    assert run(f"{FIT_COMMAND} original --cut 0") == 0
    shutil.move("original", "moved")
    monkeypatch.setenv("IRTSTAN_CACHE", str(tmp_path / "new-cache"))
    Path("moved/plots").mkdir()
    user_paths = [Path("moved", name) for name in ("groups.csv", "notes.txt", "plots/a.txt")]
    for path in user_paths:
        path.write_text(USER_TEXT)
    assert run(f"{FIT_COMMAND} moved --seed 2") == 0
    assert all(path.read_text() == USER_TEXT for path in user_paths)
    assert irtstan.load("moved").run["seed"] == 2
    assert not Path("moved/cuts.csv").exists() and not list(Path("moved").glob("backup-*"))


def test_input_in_the_result_directory_blocks_nothing(exam_fit):
    exam_fit.save("fit")
    irtstan.write_responses(irtstan.example("lsat7"), "fit/answers.csv")
    assert run("fit fit/answers.csv --sampler grid --seed 1 --out fit") == 0


def test_edited_file_is_moved_to_a_new_backup_each_time(exam_fit):
    exam_fit.save("fit")
    expected = Path("fit/items.csv").read_bytes()
    for number in (1, 2):
        Path("fit/items.csv").write_text(f"edit {number}")
        with pytest.warns(irtstan.IrtstanWarning, match=f"Moved items.csv to .*backup-{number}"):
            exam_fit.save("fit")
        assert Path("fit/items.csv").read_bytes() == expected
    for number in (1, 2):
        assert contents(Path(f"fit/backup-{number}")) == {"items.csv": f"edit {number}".encode()}


def test_table_with_any_name_is_removed_only_while_unchanged(exam_fit):
    exam_fit.save("fit", also=add_extra_table)
    exam_fit.save("fit")
    assert not Path("fit/extra.csv").exists()
    exam_fit.save("fit", also=add_extra_table)
    Path("fit/extra.csv").write_text(USER_TEXT)
    with pytest.warns(irtstan.IrtstanWarning, match="Left extra.csv"):
        exam_fit.save("fit")
    assert Path("fit/extra.csv").read_text() == USER_TEXT


@pytest.mark.parametrize("manifest", [None, "", '{"record": "run.json", "sha256": 3}'])
def test_result_without_a_valid_manifest_loses_nothing(exam_fit, manifest):
    directory = Path(shutil.copytree(RELEASED_DIRECTORY, "fit"))
    (directory / "groups.csv").write_text(USER_TEXT)
    if manifest is not None:
        (directory / "irtstan-manifest.json").write_text(manifest)
    exam_fit.save(directory)
    assert contents(directory / "backup-1") == contents(RELEASED_DIRECTORY)
    assert (directory / "groups.csv").read_text() == USER_TEXT
    assert json.loads((directory / "run.json").read_text()) == exam_fit.run


def test_manifest_alone_identifies_a_result_directory(exam_fit):
    exam_fit.save("fit")
    for name in contents(Path("fit")).keys() - {"irtstan-manifest.json"}:
        Path("fit", name).unlink()
    Path("fit/notes.txt").write_text(USER_TEXT)
    exam_fit.save("fit")
    assert irtstan.load("fit").run == exam_fit.run


def test_manifest_cannot_remove_a_file_outside_its_directory(exam_fit):
    exam_fit.save("fit")
    shutil.copy("fit/items.csv", "items.csv")
    manifest = json.loads((path := Path("fit/irtstan-manifest.json")).read_text())
    manifest["sha256"]["../items.csv"] = manifest["sha256"]["items.csv"]
    path.write_text(json.dumps(manifest))
    exam_fit.save("fit")
    assert Path("items.csv").exists()


def test_failed_replacement_restores_an_edited_file(exam_fit, monkeypatch):
    exam_fit.save(directory := Path("fit"))
    Path("fit/items.csv").write_text(USER_TEXT)
    expected, replace = contents(directory), os.replace

    def replace_unless_summary(source, target):
        if Path(target).name == "summary.csv":
            raise PermissionError(13, "The file is being used by another process")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_summary)
    with pytest.raises(irtstan.EnvironmentFailure):
        exam_fit.save(directory)
    assert contents(directory) == expected and not Path("fit/backup-1").exists()


def test_check_keeps_an_edited_table(exam_fit, capsys):
    exam_fit.save("fit")
    assert run("check fit --out checks") == 0
    Path("checks/persons.csv").write_text(USER_TEXT)
    assert run("check fit --out checks") == 0
    assert contents(Path("checks/backup-1")) == {"persons.csv": USER_TEXT.encode()}
    assert "Moved persons.csv" in capsys.readouterr().err


def test_report_updates_the_manifest_and_keeps_an_edited_page():
    assert run(f"{FIT_COMMAND} fit") == 0
    assert run("report fit --title June") == 0
    assert run(f"{FIT_COMMAND} fit") == 0
    Path("fit/report.html").write_text("discarded")
    assert run("report fit --overwrite") == 0
    assert not Path("fit/backup-1").exists()
    Path("fit/report.html").write_text("annotated")
    assert run("report fit") == 0
    assert contents(Path("fit/backup-1")) == {"report.html": b"annotated"}
