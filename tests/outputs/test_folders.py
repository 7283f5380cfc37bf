"""A result folder holds one whole result, whatever goes wrong while it is written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import irtstan
from tests.helpers import contents, run


@pytest.fixture
def earlier(tmp_path):
    fit = irtstan.fit(irtstan.example(), sampler="grid", seed=1, draws=100)
    fit.save(tmp_path / "results")
    irtstan.write_report(fit, tmp_path / "results" / "report.html")
    return tmp_path / "results"


@pytest.mark.parametrize("name", ["run.json", "summary.csv", "posterior.nc"])
def test_a_file_that_cannot_be_replaced_leaves_both_results_whole(
    earlier, exam_fit, monkeypatch, name
):
    before, replace = contents(earlier), os.replace

    def replace_unless_open(source, target):
        if earlier / name in (Path(source), Path(target)):
            raise PermissionError(13, "The file is being used by another process")
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_open)
    with pytest.raises(irtstan.EnvironmentFailure, match=name) as caught:
        exam_fit.save(earlier)
    assert contents(earlier) == before
    kept = Path(re.search(r"new one is in (.*)\.$", str(caught.value))[1])
    assert kept.parent == earlier.parent and "irtstan-manifest.json" in contents(kept)
    assert irtstan.load(kept).run == exam_fit.run


@pytest.mark.parametrize("name", ["~$items.csv", ".~lock.items.csv#"])
def test_a_spreadsheet_s_lock_file_does_not_cost_a_finished_fit(earlier, exam_fit, name):
    (earlier / name).touch()
    exam_fit.save(earlier)
    assert irtstan.load(earlier).run == exam_fit.run and (earlier / name).exists()


def test_what_a_killed_run_left_is_removed_and_a_live_run_s_is_not(earlier, exam_fit):
    code = (
        "import irtstan, sys; "
        "irtstan.load(sys.argv[1]).save(sys.argv[1], also=lambda _: input('writing\\n'))"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code, earlier], **pipes) as writer:
        assert writer.stdout.readline() == b"writing\n"
        exam_fit.save(earlier)
        assert len(list(earlier.glob(".*/**/abilities.csv"))) == 1
        writer.kill()
    exam_fit.save(earlier)
    assert not list(earlier.glob(".*"))


def test_a_folder_of_the_user_s_with_a_name_like_ours_is_not_removed(tmp_path, exam):
    (theirs := tmp_path / ".irtstan-settings").mkdir()
    (theirs / "notes.txt").write_text("mine")
    irtstan.write_responses(exam, tmp_path / "y.csv")
    assert contents(theirs) == {"notes.txt": b"mine"}


def test_a_named_prior_is_not_taken_for_an_input_in_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("fit --example lsat7 --sampler grid --priors dissertation --seed 1 --out .") == 0
