"""Find the CmdStans that are installed, and provision our own when none will do."""

import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from filelock import FileLock

from irtstan.errors import EnvironmentFailure, spell
from irtstan.files import cache_folder, resolved, writing
from irtstan.samplers.stan import processes

OLDEST_CMDSTAN = (2, 37)
PROVISIONED_CMDSTAN = "2.39"
REAL_MAKE = "IRTSTAN_REAL_MAKE"  # what $MAKE was, before `set_up_cmdstanpy` replaced it


@dataclass(frozen=True)
class Toolchain:
    cmdstan: Path
    make: str
    compiler: tuple[str, ...]  # a command, such as ("ccache", "g++")
    is_ours: bool = False

    @property
    def version(self) -> str:
        return ".".join(map(str, _version(self.cmdstan)))

    @property
    def stanc(self) -> Path:
        return self.cmdstan / "bin" / "stanc"


def toolchains() -> Iterator[Toolchain]:
    """$CMDSTAN, then the newest in ~/.cmdstan, then our own, which is fetched only if reached."""
    if sys.platform == "win32":
        raise EnvironmentFailure(f"irtstan runs Stan on Windows only inside WSL. {_use_grid()}")
    named = [Path(os.environ["CMDSTAN"])] if os.environ.get("CMDSTAN") else []
    newest = sorted(Path.home().glob(".cmdstan/cmdstan-*"), key=_version)[-1:]
    for cmdstan in dict.fromkeys(map(resolved, [*named, *newest])):
        # $CMDSTAN may name our own copy, since CmdStanPy is told of it that way.
        is_ours = cmdstan.is_relative_to(resolved(_our_prefix()))
        if not is_ours and (toolchain := _installed(cmdstan)):
            yield toolchain
    yield _provisioned()


@cache
def pass_over(cmdstan: Path, reason: str) -> None:
    """Tell the user, once, why their CmdStan is not used."""
    print(f"Not using the CmdStan in {cmdstan}: {reason}", file=sys.stderr)


def real_make() -> str:
    return os.environ.get(REAL_MAKE) or os.environ.get("MAKE") or "make"


def advice_on_compilers() -> str:
    if sys.platform != "darwin":
        return _use_grid()
    return (
        "On macOS every compiler, conda-forge's too, needs Xcode's command-line tools: "
        f"run `xcode-select --install`. {_use_grid()}"
    )


def stan_cache() -> Path:
    folder = cache_folder()
    if not re.fullmatch(r"[\w/.+@~-]+", folder.as_posix()):
        raise EnvironmentFailure(
            f"Stan cannot build under {folder}: make breaks on spaces and punctuation in a path. "
            f"Set IRTSTAN_CACHE to a folder with a plain name. {_use_grid()}"
        )
    return folder


def folder_for_draws() -> Path:
    """The system's temporary folder, unless CmdStan would read its path as a list of files."""
    folder = Path(tempfile.gettempdir())
    return stan_cache() if "," in str(folder) else folder


def writing_cache() -> AbstractContextManager[None]:
    return writing(cache_folder(), f"Set IRTSTAN_CACHE to a folder with room. {_use_grid()}")


def _use_grid() -> str:
    return f"With {spell('sampler', 'grid')}, irtstan's built-in models need no compiler."


def _installed(cmdstan: Path) -> Toolchain | None:
    make = shutil.which(real_make())
    if not _version(cmdstan):
        reason = "there is none."
    elif _version(cmdstan) < OLDEST_CMDSTAN:
        reason = "it is older than {}.{}.".format(*OLDEST_CMDSTAN)
    elif not (cmdstan / "bin" / "stanc").exists():
        reason = "it has not been built. Run `make build` there."
    elif not make:
        reason = "make is not on the path."
    elif compiler := _compiler(cmdstan, make, os.environ.get("CXX")):
        return Toolchain(cmdstan, make, compiler)
    else:
        reason = "its C++ compiler is not on the path."
    pass_over(cmdstan, reason)
    return None


@cache
def _compiler(cmdstan: Path, make: str, _cxx: str | None) -> tuple[str, ...]:
    """The one that CmdStan itself would use: from its `make/local`, $CXX or its default."""
    # Without a type, Stan's makefiles stop at a compiler that they do not know by name.
    output = processes.run([make, "print-CXX", "TBB_CXX_TYPE=gcc"], cwd=cmdstan)[1]
    found = re.search(r"^CXX = (\S.*)", output, re.MULTILINE)
    command = tuple(shlex.split(found[1])) if found else ()
    return command if command and shutil.which(command[0]) else ()


def _our_prefix() -> Path:
    return cache_folder() / f"cmdstan-{PROVISIONED_CMDSTAN}"


def _provisioned() -> Toolchain:
    stan_cache()
    prefix = _our_prefix()
    finished = prefix / "irtstan-installed"
    if not finished.exists():
        if os.environ.get("IRTSTAN_NO_DOWNLOAD", "0") not in ("", "0"):
            raise EnvironmentFailure(
                "No usable CmdStan (2.37 or newer, with make and a C++ compiler) is in $CMDSTAN "
                "or ~/.cmdstan, and IRTSTAN_NO_DOWNLOAD forbids fetching one. "
                + advice_on_compilers()
            )
        with writing_cache(), FileLock(f"{prefix}.lock"):
            if not finished.exists():
                _download(prefix)
                finished.touch()
    tools = prefix / "bin"
    compiler = next(iter([*tools.glob("*-c++"), *tools.glob("*-clang++")]), None)
    if compiler is None:
        raise EnvironmentFailure(f"{prefix} holds no compiler. Delete it and retry. {_use_grid()}")
    return Toolchain(tools / "cmdstan", str(tools / "make"), (str(compiler),), is_ours=True)


def _download(prefix: Path) -> None:
    print(
        f"Downloading CmdStan {PROVISIONED_CMDSTAN} and a C++ compiler from conda-forge, once "
        f"(210 MB; 1 GB in {prefix.parent}).\n"
        f"To forbid this, set IRTSTAN_NO_DOWNLOAD=1, or use {spell('sampler', 'grid')}.",
        file=sys.stderr,
    )
    # A conda prefix cannot be moved into place, so an unfinished one is wiped instead.
    shutil.rmtree(prefix, ignore_errors=True)
    script = Path(__file__).with_name("download.py")
    with processes.workspace(prefix.parent) as packages:
        command = [sys.executable, "-P", script, prefix, packages, f"cmdstan={PROVISIONED_CMDSTAN}"]
        code, output = processes.run(command, show_errors=True)
    if code:
        raise EnvironmentFailure(f"Could not install CmdStan: {output.strip()}\n{_use_grid()}")


def _version(cmdstan: Path) -> tuple[int, ...]:
    try:
        makefile = (cmdstan / "makefile").read_text(encoding="utf-8")
    except OSError:
        return ()
    found = re.search(r"CMDSTAN_VERSION := (\d+)\.(\d+)\.(\d+)", makefile)
    return tuple(map(int, found.groups())) if found else ()
