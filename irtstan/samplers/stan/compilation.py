"""Compile each Stan program once, with the first toolchain that can."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from irtstan.errors import EnvironmentFailure, InputError
from irtstan.files import PathLike, resolved
from irtstan.samplers.stan.builder import (
    OPTIMISATION,
    STANC_OPTIMISER,
    Builder,
    BuildFailed,
    Program,
    new_builder,
)
from irtstan.samplers.stan.programs import stan_code, stan_programs
from irtstan.samplers.stan.stanc import read_program
from irtstan.samplers.stan.toolchain import (
    advice_on_compilers,
    pass_over,
    stan_cache,
    toolchains,
    writing_cache,
)

if TYPE_CHECKING:  # make.py starts once for each program, and should not wait for pandas
    from cmdstanpy import CmdStanModel

_FAILURE = "cannot-build.txt"


def compile_stan(program: PathLike, *, optimise: bool = False) -> "CmdStanModel":
    """Compile a Stan program, or find it in the cache, and return it as a CmdStanPy model.

    If CmdStanPy knows of no CmdStan, it is told of the one used, for `summary` and `diagnose`.

    Args:
        program: the name of one of `stan_programs()`, or the path of a `.stan` file.
        optimise: whether your own file gets stanc's optimiser, which breaks some valid programs.
            The programs that `fit` runs always do, and the teaching programs never.
    """
    import cmdstanpy

    builder, executable = build(_find(program, optimise))
    try:
        cmdstanpy.cmdstan_path()
    except ValueError:
        cmdstanpy.set_cmdstan_path(str(builder.toolchain.cmdstan))
    return _load(executable)


def describe_build(program: str) -> dict[str, str]:
    """CmdStan's version, and the flags with which `compile_stan` builds a program by default."""
    builder = build(found := _find(program, optimise=False))[0]
    flags = f"{found.stanc_flags} -O{OPTIMISATION} {builder.flags}"
    return {"cmdstan": builder.toolchain.version, "flags": flags.strip()}


def builders() -> Iterator[Builder]:
    """Those that are not known to fail, best first."""
    for toolchain in toolchains():
        builder = new_builder(toolchain, stan_cache())
        if (note := builder.folder / _FAILURE).exists():
            pass_over(toolchain.cmdstan, f"it could not build. See {note}; delete that to retry.")
        else:
            yield builder


def one_of_many(name: str, code: str, stanc_flags: str = "") -> Program:
    """A teaching program or a user's own. A copy shares its build, whatever its last newline."""
    return Program(name, code.rstrip(), stanc_flags, precompile_header=True)


def _find(program: PathLike, optimise: bool) -> Program:
    path = Path(program)
    if path.suffix != ".stan":
        code = stan_code(str(program))
        if (source := stan_programs()[str(program)]).parent.name == "tutorial":
            # Read like a user's file, so that a lesson's copy has the same text and build.
            return one_of_many(str(program), read_program(source))
        return Program(str(program), code, STANC_OPTIMISER, precompile_header=False)
    if not resolved(path).is_file():
        raise InputError(f"{path} does not exist.")
    return one_of_many(path.stem, read_program(resolved(path)), STANC_OPTIMISER if optimise else "")


def build(program: Program) -> tuple[Builder, Path]:
    """The first builder that can build the program, and the executable in its cache."""
    failures: dict[Builder, str] = {}
    for builder in builders():
        executable, cmdstan = builder.executable(program), builder.toolchain.cmdstan
        try:
            with writing_cache():
                if not executable.exists():
                    builder.build(program)
                # Only now is it clear that the others were at fault, not the program or the disk.
                for other, said in failures.items():
                    (other.folder / _FAILURE).write_text(said, encoding="utf-8")
            break
        except BuildFailed as said:
            if builder.toolchain.is_ours or builder.has_built:
                raise EnvironmentFailure(
                    f"Compiling with {cmdstan} failed:\n{said}\n{advice_on_compilers()}"
                ) from None
            failures[builder] = str(said)
            pass_over(cmdstan, f"it could not build.\n{said}")
    return builder, executable


@cache
def _load(executable: Path) -> "CmdStanModel":
    from cmdstanpy import CmdStanModel

    return CmdStanModel(exe_file=executable)
