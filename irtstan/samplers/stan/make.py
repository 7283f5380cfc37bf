"""Let plain CmdStanPy compile with our toolchain and cache.

CmdStanPy builds a program by running `$MAKE OPTIONS TARGET`. We point $MAKE at a script that runs
this module.
"""

import os
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from irtstan.errors import IrtstanError
from irtstan.files import digest
from irtstan.samplers.stan.compilation import build, builders, one_of_many
from irtstan.samplers.stan.stanc import read_program
from irtstan.samplers.stan.toolchain import REAL_MAKE, real_make, stan_cache, writing_cache


def set_up_cmdstanpy() -> None:
    """Make `cmdstanpy.CmdStanModel(stan_file=...)` work in this process, fetching Stan if need be.

    This sets $CMDSTAN and $MAKE. Programs are then built as `compile_stan` builds them, and are
    cached by their text.
    """
    cmdstan = next(builders()).toolchain.cmdstan
    text = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -P -m {__name__} "$@"\n'
    script = stan_cache() / "make" / digest(text)
    if not script.exists():
        with writing_cache():
            script.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.NamedTemporaryFile(dir=script.parent, delete=False) as draft:
                draft.write(os.fsencode(text))
            Path(draft.name).chmod(0o755)
            Path(draft.name).replace(script)
    os.environ.update({REAL_MAKE: real_make(), "MAKE": str(script), "CMDSTAN": str(cmdstan)})


def _plain_source(arguments: list[str]) -> Path | None:
    """The Stan file, if the arguments ask for one to be built with no options of the user's."""
    if not arguments or not (source := Path(f"{arguments[-1]}.stan")).is_file():
        return None
    plain = all(
        option.startswith("STANCFLAGS+=--filename-in-msg=")
        or option == f"STANCFLAGS+=--include-paths={source.parent}"
        for option in arguments[:-1]
    )
    return source if plain else None


def _main(arguments: list[str]) -> None:
    if source := _plain_source(arguments):
        _, executable = build(one_of_many(source.stem, read_program(source)))
        shutil.copy(executable, arguments[-1])
    else:
        command = [*next(builders()).make, *arguments]
        os.execve(command[0], command, os.environ | {"MAKE": command[0]})


if __name__ == "__main__":
    try:
        _main(sys.argv[1:])
    except IrtstanError as error:
        sys.exit(str(error))
