"""Reading a user's Stan program with stanc, so that it is parsed exactly as Stan parses it."""

import json
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

from irtstan.errors import InputError
from irtstan.samplers.stan.toolchain import toolchains


class Declarations(NamedTuple):
    """The names that a program declares in its `data` and `parameters` blocks."""

    data: tuple[str, ...]
    parameters: tuple[str, ...]


def read_program(path: Path) -> str:
    """Return the text of `path`, with its includes expanded relative to its directory."""
    code = path.read_text(encoding="utf-8")
    # Expansion also reformats, which would change the line numbers in Stan's runtime errors.
    if "#include" not in code:
        return code
    return _run_stanc(path, "--auto-format", "--canonicalize=includes")


def list_declarations(path: Path) -> Declarations:
    return _list_declarations(path, read_program(path))


@cache
def _list_declarations(path: Path, _code: str) -> Declarations:
    info = json.loads(_run_stanc(path, "--info"))
    return Declarations(tuple(info["inputs"]), tuple(info["parameters"]))


def _run_stanc(path: Path, *flags: str) -> str:
    # stanc splits --include-paths at commas, so the directory is passed as the working directory.
    command = [str(next(toolchains()).stanc), *flags, "--include-paths=.", str(path.absolute())]
    result = subprocess.run(command, cwd=path.parent, capture_output=True, encoding="utf-8")
    if result.returncode:
        raise InputError(result.stderr.strip())
    return result.stdout
