"""Child processes that never outlive us."""

import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


@contextmanager
def workspace(parent: Path) -> Iterator[Path]:
    """A temporary folder. If we are killed, it goes, with every process whose command names it."""
    with tempfile.TemporaryDirectory(prefix="irtstan-", dir=parent) as folder:
        command = [sys.executable, "-P", str(Path(__file__).with_name("watchdog.py")), folder]
        quiet = subprocess.DEVNULL
        # In a session of its own, so that a signal to our whole group spares it.
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
        ) as watchdog:
            try:
                yield Path(folder)
            finally:
                watchdog.kill()


def kill(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def children_working_in(folder: Path) -> list[psutil.Process]:
    """This process's children whose command line names a file in the folder."""
    found = []
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if any(f"{folder}/" in word for word in child.cmdline()):
                found.append(child)
    return found


def run(
    command: Sequence[object], *, cwd: Path | None = None, show_errors: bool = False
) -> tuple[int, str]:
    """Run a command to its end, and return its exit code and output."""
    with subprocess.Popen(
        [str(word) for word in command],
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=None if show_errors else subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        try:
            output = process.communicate()[0]
        except BaseException:
            with suppress(psutil.Error):
                root = psutil.Process(process.pid)
                root.suspend()  # or make starts another compiler while we list its children
                kill([*root.children(recursive=True), root])
            raise
    return process.returncode, output
