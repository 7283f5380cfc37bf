"""The one table from a sampler's name to its class."""

import pkgutil
import re

from irtstan.errors import InputError
from irtstan.files import PathLike
from irtstan.model.model import Model
from irtstan.model.priors.learned.prior import LEARNING
from irtstan.samplers.base import Sampler
from irtstan.samplers.own import load_class

# Under irtstan.samplers. Each is imported when first used.
SAMPLERS = {
    "nuts": "stan.marginal:MarginalNuts",
    "nuts-joint": "stan.joint:JointNuts",
    "beguin-glas": "dissertation.beguin_glas:BeguinGlas",
    "goncalves": "dissertation.goncalves:Goncalves",
    "metropolis-1": "dissertation.metropolis_1:MetropolisOne",
    "metropolis-2": "dissertation.metropolis_2:MetropolisTwo",
    "grid": "grid:GridGibbs",
}


def get_sampler(sampler: PathLike | type[Sampler]) -> type[Sampler]:
    """By its name, its class, or the user's FILE.py:CLASS or FILE.stan."""
    if isinstance(sampler, type) and issubclass(sampler, Sampler):
        return sampler
    name = str(sampler)
    if name in SAMPLERS:
        return pkgutil.resolve_name(f"irtstan.samplers.{SAMPLERS[name]}")
    if name.endswith(".stan"):
        from irtstan.samplers.stan.own import sampler_for

        return sampler_for(name)
    if found := re.fullmatch(r"(.+\.py)(?::(\w+))?", name):
        return load_class(*found.groups())
    raise InputError(
        f"Unknown sampler {name!r}. Choose from {', '.join(SAMPLERS)}; or give a subclass of "
        "irtstan.Sampler as FILE.py:CLASS, or a FILE.stan."
    )


def default_priors(kind: type[Sampler]) -> str:
    return "learned" if kind.can is None or LEARNING in kind.can else "dissertation"


def able_samplers(model: Model) -> list[str]:
    return [name for name in SAMPLERS if not _unmet_needs(get_sampler(name), model)]


def require_able(kind: type[Sampler], name: str, model: Model) -> None:
    if unmet := _unmet_needs(kind, model):
        able = " or ".join(able_samplers(model))
        raise InputError(f"{name} cannot {' or '.join(unmet)}. Use {able}.")


def _unmet_needs(kind: type[Sampler], model: Model) -> list[str]:
    return [] if kind.can is None else sorted(model.needs.difference(kind.can))
