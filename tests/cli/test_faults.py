"""Real processes, interrupted and starved."""

import os
import resource
import signal
import subprocess
import sys
import time

import psutil
import pytest

import irtstan
from tests.helpers import assert_ended

slow = pytest.mark.slow


@pytest.fixture
def start(tmp_path, exam_fit):
    """Starts a fit over an earlier result, which must be intact when the test ends."""
    out = tmp_path / "minhas análises"
    exam_fit.save(out)
    before = {path.name: path.read_bytes() for path in out.iterdir()}
    (scratch := tmp_path / "temporário com espaço").mkdir()

    def launch(flags, largest_file=None, **variables):
        def set_up():
            signal.signal(signal.SIGINT, signal.SIG_DFL)  # a background job inherits it ignored
            if largest_file:
                resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

        command = [sys.executable, "-m", "irtstan", "fit", "--example", "lsat7", "--out", out]
        environment = os.environ | {"TMPDIR": str(scratch)} | variables
        options = {"stderr": subprocess.PIPE, "text": True, "env": environment}
        launched.append(psutil.Popen([*command, *flags.split()], preexec_fn=set_up, **options))
        return launched[-1]

    launched = []
    yield launch
    for process in launched:
        if process.poll() is None:
            process.terminate()
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before
    assert not [path for path in scratch.iterdir() if path.is_dir()]


def wait_for(condition, process):
    deadline = time.monotonic() + 600
    while not (found := condition()):
        assert process.poll() is None and time.monotonic() < deadline, process.stderr.read()
        time.sleep(0.05)
    return found


def children_with(word, process):
    found = []
    for child in process.children(recursive=True):
        try:
            found += [child] if word in " ".join(child.cmdline()) else []
        except psutil.Error:
            continue
    return found


def assert_stops(process, sent, children=()):
    process.send_signal(sent)
    assert process.wait(timeout=10) == 130
    assert process.stderr.read().strip().endswith("Interrupted.")
    assert_ended(children)


@pytest.mark.parametrize(
    "flags", ["--sampler goncalves --warmup 100000000", "--sampler grid --draws 10000 --thin 1000"]
)
def test_ctrl_c_stops_a_kernel(start, flags):
    irtstan.fit(irtstan.example(), sampler=flags.split()[1], warmup=20, draws=20)  # compiles it
    process = start(flags)
    wait_for(lambda: sum(process.cpu_times()[:2]) > 5, process)
    assert_stops(process, signal.SIGINT)


@slow
@pytest.mark.parametrize(
    ("flags", "word", "sent"),
    [
        ("--warmup 10000000", "num_warmup=10000000", signal.SIGINT),
        ("--draws 100000", "num_samples=100000", signal.SIGINT),
        ("--draws 100000", "num_samples=100000", signal.SIGTERM),
    ],
)
def test_ctrl_c_stops_every_cmdstan(start, flags, word, sent):
    process = start(flags)
    assert_stops(process, sent, wait_for(lambda: children_with(word, process), process))


@slow
def test_ctrl_c_stops_the_compiler(start):
    process = start("", CXXFLAGS="-DNEVER_BUILT")
    assert_stops(
        process, signal.SIGINT, wait_for(lambda: children_with("program.hpp", process), process)
    )


@slow
@pytest.mark.parametrize(
    ("flags", "variables", "word"),
    [
        ("--warmup 10000000", {}, "num_warmup=10000000"),
        ("", {"CXXFLAGS": "-DNEVER_BUILT"}, "program.hpp"),
    ],
)
def test_children_end_when_we_are_killed_outright(start, tmp_path, flags, variables, word):
    process = start(flags, **variables)
    wait_for(lambda: children_with(word, process), process)
    children = process.children(recursive=True)
    process.kill()
    assert_ended(children)
    for folder in tmp_path.glob("temporário*/tmp*"):
        folder.rmdir()  # CmdStanPy's own, which must be empty


@slow
def test_a_killed_cmdstan_is_a_plain_error(start):
    process = start("--draws 100000")
    wait_for(lambda: children_with("num_samples=100000", process), process)[0].kill()
    assert process.wait(timeout=10) == 1
    message = process.stderr.read()
    assert "CmdStan stopped early" in message and "Traceback" not in message


@pytest.mark.parametrize("sampler", ["grid", pytest.param("nuts", marks=slow)])
def test_a_full_disk_is_a_plain_error(start, sampler):
    irtstan.fit(irtstan.example(), sampler=sampler, draws=100).abilities()  # compiles it all
    process = start(f"--sampler {sampler}", largest_file=100_000)
    assert process.wait(timeout=300) == 1
    message = process.stderr.read()
    assert message.startswith("Error:") and "Traceback" not in message


def compilations(**environment):
    code = """
import irtstan, numba.core.event
with numba.core.event.install_recorder("numba:compile") as recorder:
    irtstan.fit(irtstan.example(), sampler="goncalves", warmup=10, draws=10)
print(len(recorder.buffer))
"""
    return int(subprocess.check_output([sys.executable, "-c", code], env=os.environ | environment))


def test_a_second_process_compiles_nothing():
    compilations()
    assert compilations() == 0


@slow
def test_kernels_work_without_a_writable_cache(tmp_path):
    (tmp_path / "file").touch()
    assert compilations(IRTSTAN_CACHE=str(tmp_path / "file" / "cache")) > 0
