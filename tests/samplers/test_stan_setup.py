"""Finding a toolchain and compiling with it. A stand-in downloader keeps these off the network."""

import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import irtstan
from irtstan.samplers.stan import toolchain
from tests.helpers import LSAT, assert_same_posterior


def first_toolchain():
    return next(toolchain.toolchains())


@pytest.fixture
def bare_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("IRTSTAN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(Path, "home", lambda: tmp_path)
    for name in ("CMDSTAN", "CXX", "IRTSTAN_NO_DOWNLOAD"):
        monkeypatch.delenv(name, raising=False)
    downloads, run = [], toolchain.processes.run

    def download(command, **options):
        if "download.py" not in str(command):
            return run(command, **options)
        tools = Path(command[3], "bin")
        downloads.append(tools.exists())
        tools.mkdir(parents=True)
        (tools / "any-c++").touch()
        threading.Event().wait(0.1)
        return (1, "connection lost") if (tmp_path / "offline").exists() else (0, "")

    monkeypatch.setattr(toolchain.processes, "run", download)
    return downloads


def test_opting_out_points_to_grid_which_needs_no_toolchain(bare_machine, monkeypatch):
    monkeypatch.setenv("IRTSTAN_NO_DOWNLOAD", "1")
    with pytest.raises(irtstan.EnvironmentFailure, match=r"IRTSTAN_NO_DOWNLOAD.*sampler='grid'"):
        irtstan.fit(irtstan.example())
    assert irtstan.fit(irtstan.example(), sampler="grid", seed=1).converged
    assert not bare_machine


def test_two_first_runs_download_once_and_say_so(bare_machine, capsys):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: first_toolchain(), range(2))
    assert first == second and len(bare_machine) == 1
    assert "IRTSTAN_NO_DOWNLOAD" in capsys.readouterr().err


def test_an_interrupted_download_starts_again_from_a_clean_folder(bare_machine, tmp_path):
    (tmp_path / "offline").touch()
    with pytest.raises(irtstan.EnvironmentFailure, match="connection lost"):
        first_toolchain()
    (tmp_path / "offline").unlink()
    assert first_toolchain().compiler[0].endswith("any-c++")
    assert bare_machine == [False, False]


@pytest.mark.parametrize(
    ("version", "compiler", "complaint"),
    [
        ("2.38.0", "sh -e", None),
        ("2.31.0", "sh", "older than 2.37"),
        ("2.38.0", "no-such-g++", "compiler is not on the path"),
    ],
)
def test_an_installed_cmdstan_is_used_with_its_own_compiler_or_we_say_why_not(
    bare_machine, tmp_path, capsys, version, compiler, complaint
):
    if not shutil.which("make"):
        pytest.skip("needs make")
    home = tmp_path / ".cmdstan" / f"cmdstan-{version}"
    (home / "bin").mkdir(parents=True)
    (home / "bin" / "stanc").touch()
    (home / "makefile").write_text(
        f"CMDSTAN_VERSION := {version}\nCXX = {compiler}\nprint-%: ; @echo $* = $($*)\n"
    )
    found = first_toolchain()
    if complaint:
        assert found.is_ours and complaint in capsys.readouterr().err
    else:
        assert (found.cmdstan, found.compiler) == (home, ("sh", "-e"))


@pytest.mark.parametrize(
    ("platform", "advice"), [("win32", "WSL.*grid"), ("darwin", "xcode-select --install")]
)
def test_other_platforms_are_told_what_they_need(bare_machine, monkeypatch, platform, advice):
    monkeypatch.setattr(toolchain, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setenv("IRTSTAN_NO_DOWNLOAD", "1")
    with pytest.raises(irtstan.EnvironmentFailure, match=advice):
        irtstan.fit(irtstan.example())


@pytest.mark.parametrize(
    ("folder", "cause"), [("a file/cache", "spaces"), ("file/cache", "Could not write")]
)
def test_an_unusable_cache_is_named(bare_machine, tmp_path, monkeypatch, folder, cause):
    (tmp_path / "file").touch()
    monkeypatch.setenv("IRTSTAN_CACHE", str(tmp_path / folder))
    with pytest.raises(irtstan.EnvironmentFailure, match=f"{cause}.*IRTSTAN_CACHE"):
        first_toolchain()


@pytest.mark.slow
def test_two_first_compilations_build_once(tmp_path, capsys):
    source = tmp_path / "açaí model.stan"
    source.write_text(
        f"// {tmp_path.parent.name} {np.random.default_rng().random()}\n"
        + irtstan.stan_code("bernoulli")
    )
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(irtstan.compile_stan, [source, source])
    assert first.exe_file == second.exe_file
    assert capsys.readouterr().err.count("Compiling") == 1


@pytest.mark.slow
def test_a_mistake_in_a_program_is_shown_in_stan_s_words(tmp_path):
    (tmp_path / "old.stan").write_text("data { real y[3]; }")
    with pytest.raises(irtstan.InputError, match="array"):
        irtstan.compile_stan(tmp_path / "old.stan")


@pytest.fixture
def newcomer(tmp_path):
    """A home with a copy of our CmdStan in ~/.cmdstan, and a way to run `irtstan fit` from it."""
    if not (shutil.which("g++") and shutil.which("make")):
        pytest.skip("needs the system's g++ and make")
    *_, ours = toolchain.toolchains()
    cmdstan = tmp_path / ".cmdstan" / f"cmdstan-{ours.version}"
    shutil.copytree(ours.cmdstan, cmdstan, symlinks=True)
    environment = {name: x for name, x in os.environ.items() if name not in ("CMDSTAN", "CXX")}
    environment |= {"HOME": str(tmp_path), "IRTSTAN_CACHE": str(toolchain.stan_cache())}

    def fit(*flags, **variables):
        command = [sys.executable, "-m", "irtstan", "fit", *flags, "--seed", "1", "--out", "fit"]
        options = {"cwd": tmp_path, "env": environment | variables, "text": True}
        done = subprocess.run(command, capture_output=True, **options)
        assert done.returncode == 0, done.stderr
        return irtstan.load(tmp_path / "fit"), done.stderr

    yield cmdstan, fit
    shutil.rmtree(cmdstan)


@pytest.mark.slow
def test_a_fit_runs_on_a_stock_cmdstan_with_the_system_s_compiler(newcomer):
    """The joint program is built just as `marginal` is, but minutes sooner."""
    cmdstan, fit = newcomer
    (cmdstan / "make" / "local").unlink()
    result, said = fit("--example", "lsat7", "--model", "2pno", "--sampler", "nuts-joint")
    assert "Compiling the Stan program joint_2pno" in said and "Not using" not in said
    assert result.converged
    assert_same_posterior(result.summary(), pd.read_csv(LSAT / "2pno.csv"))


@pytest.mark.slow
def test_a_cmdstan_that_cannot_build_gives_way_to_ours_and_is_not_tried_twice(newcomer):
    cmdstan, fit = newcomer
    with (cmdstan / "make" / "local").open("a") as local:
        local.write("\nCXX = g++ -include missing-header.h\n")
    said = fit("--example", "lsat7", CMDSTAN=str(cmdstan))[1]
    assert f"Not using the CmdStan in {cmdstan}" in said and "missing-header.h" in said
    said = fit("--example", "lsat7", CMDSTAN=str(cmdstan))[1]
    assert "delete that to retry" in said and "Compiling" not in said


def in_new_process(code, **variables):
    environment = {name: x for name, x in os.environ.items() if name != "CMDSTAN"} | variables
    command = [sys.executable, "-c", f"import irtstan; {code}"]
    return subprocess.check_output(command, env=environment, text=True)


@pytest.mark.slow
def test_cmdstanpy_s_own_summary_and_diagnosis_work():
    code = "fit = irtstan.run_tutorial('bernoulli').fit; print(fit.summary(), fit.diagnose())"
    said = in_new_process(code)
    assert "R_hat" in said and "no problems detected" in said


@pytest.mark.slow
def test_a_comma_in_the_temporary_folder_does_no_harm(tmp_path):
    (folder := tmp_path / "Silva, Ana").mkdir()
    code = """print(irtstan.run_tutorial("bernoulli").table.shape[0], end=" ")
for sampler in ("nuts", "nuts-joint"):
    exam = irtstan.simulate(items=4, persons=50, seed=1)
    print(irtstan.fit(exam, sampler=sampler, warmup=30, draws=20).run["draws"], end=" ")"""
    assert in_new_process(code, TMPDIR=str(folder)).split() == ["1", "20", "20"]


def test_bundled_programs_print_without_a_toolchain(bare_machine):
    assert not any("#include" in irtstan.stan_code(name) for name in irtstan.stan_programs())
    assert not bare_machine
