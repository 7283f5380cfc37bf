"""A user's own sampler: loading it from a file, and trying it out before any long run."""

import inspect
import sys
from dataclasses import replace
from functools import cache
from importlib import util
from pathlib import Path
from types import ModuleType

from irtstan.arrays import evenly_spaced
from irtstan.errors import InputError, listing
from irtstan.files import digest, file_digest, resolved
from irtstan.model.layout import Draws
from irtstan.samplers.base import Job, Sampler
from irtstan.samplers.chains import checked_draw

_TRIAL_PERSONS, _TRIAL_WARMUP = 50, 12


def load_class(file: str, name: str | None) -> type[Sampler]:
    """Without a `name`, the file's only sampler."""
    if not (path := resolved(file)).is_file():
        raise InputError(f"{file} does not exist.")
    module = _run_file(path, file_digest(path))
    found = {
        label: kind
        for label, kind in inspect.getmembers(module, inspect.isclass)
        if issubclass(kind, Sampler) and (label == name or kind.__module__ == module.__name__)
    }
    if name in found or (name is None and len(found) == 1):
        return found[name or next(iter(found))]
    raise InputError(
        f"Name a subclass of irtstan.Sampler, as in {file}:CLASS. "
        f"That file has {listing(found) or 'none'}."
    )


@cache
def _run_file(path: Path, content: str) -> ModuleType:
    spec = util.spec_from_file_location(f"{path.stem}_{digest(str(path), content)}", path)
    assert spec and spec.loader
    module = sys.modules[spec.name] = util.module_from_spec(spec)
    sys.path.append(str(path.parent))  # like a script, it may import the files beside it
    spec.loader.exec_module(module)
    return module


def try_out(kind: type[Sampler], job: Job) -> None:
    """A few draws for a few of the persons. That also compiles whatever it compiles lazily."""
    if missing := sorted(kind.__abstractmethods__):
        raise InputError(f"{kind.__name__} must define {' and '.join(missing)}.")
    few = job.responses.take(evenly_spaced(len(job.responses.persons), _TRIAL_PERSONS))
    trial = Job(few, job.model, replace(job.settings, warmup=_TRIAL_WARMUP))
    with trial.cleanup:
        sampler = kind(trial)
        if not isinstance(sampler.warm_up(), Draws | None):
            raise InputError(
                f"{kind.__name__}.warm_up must return self.model.new_draws(...), or nothing."
            )
        for count, thin in ((5, 1), (7, 2)):
            checked_draw(sampler, count, thin)
