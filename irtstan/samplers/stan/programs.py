"""The Stan programs that ship with the package."""

import re
import textwrap
from pathlib import Path

from irtstan.errors import InputError

_PACKAGE = Path(__file__).parents[2]
# A wheel carries stan/ inside the package; a checkout has it alongside.
STAN_FOLDER = _PACKAGE / "stan" if (_PACKAGE / "stan").is_dir() else _PACKAGE.parent / "stan"


def stan_programs() -> dict[str, Path]:
    """The file of each program, by name."""
    return {path.stem: path for path in sorted(STAN_FOLDER.glob("*/*.stan"))}


def stan_code(name: str) -> str:
    """The text of a named program, complete: it compiles as it stands.

    Args:
        name: one of `stan_programs()`.
    """
    programs = stan_programs()
    if name not in programs:
        raise InputError(f"Unknown Stan program {name!r}. Choose from {', '.join(programs)}.")
    return _expand_includes(programs[name])


def _expand_includes(path: Path) -> str:
    """Needs no toolchain. Only for bundled programs, where each include has a line to itself."""

    def expand(include: re.Match[str]) -> str:
        return textwrap.indent(_expand_includes(path.parent / include[2]), include[1]).rstrip()

    pattern = r"^( *)#include (\S+)$"
    return re.sub(pattern, expand, path.read_text(encoding="utf-8"), flags=re.MULTILINE)
