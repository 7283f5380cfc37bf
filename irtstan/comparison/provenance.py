"""What a stored run depends on, so that a study never reuses one made by other code."""

import inspect
import sys
import sysconfig
from contextlib import suppress
from pathlib import Path
from types import ModuleType

import cloudpickle

from irtstan.files import digest, file_digest
from irtstan.posterior.record import library_versions
from irtstan.samplers.stan.programs import stan_programs

_LIBRARY_FOLDERS = [sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")]


def code_digest(sampler: type) -> str:
    """Changes with the sampler's code, with irtstan's own, and with the libraries' versions."""
    files = {*Path(__file__).parents[1].rglob("*.py"), *_modules_behind(sampler)}
    files |= set(stan_programs()["marginal"].parent.iterdir())
    contents = sorted(file_digest(path) for path in files if path.is_file())
    # A class from a notebook or a function has no file of its own, and is pickled whole.
    own = getattr(sampler, "stan_code", None) or cloudpickle.dumps(sampler)
    return digest(contents, library_versions(), own)


def _modules_behind(sampler: type) -> set[Path]:
    """The files that define the class, and those of the user's own that they import from."""
    waiting = [sys.modules.get(base.__module__) for base in sampler.__mro__]
    files: set[Path] = set()
    while waiting:
        module = waiting.pop()
        if (path := _file_of(module)) is None or path in files or _is_irtstan(module):
            continue
        files.add(path)
        for value in list(vars(module).values()):
            with suppress(Exception):  # a proxy object may fail at any question
                source = inspect.getmodule(value)
                if (path := _file_of(source)) and not any(
                    map(path.is_relative_to, _LIBRARY_FOLDERS)
                ):
                    waiting.append(source)
    return files


def _file_of(module: ModuleType | None) -> Path | None:
    name = getattr(module, "__file__", None)
    return Path(name) if name else None


def _is_irtstan(module: ModuleType | None) -> bool:
    return module is not None and module.__name__.partition(".")[0] == "irtstan"
