"""The record of a run, which is `fit.run` and `run.json`."""

import platform
from functools import cache
from importlib import metadata
from typing import Any, NotRequired, TypedDict

from irtstan import __version__

PROGRAM_PRIORS = "program"  # a user's Stan program defines the priors; `Model.prior` does not apply


class CertificateRecord(TypedDict):
    nodes: int
    spacing: float
    low: float
    high: float
    error: float
    tolerance: float
    holds: bool


class ScreeningRecord(TypedDict):
    """The preliminary `grid` fit in which `split="flagged"` finds the items to split."""

    converged: bool
    problems: list[str]
    seed: int
    draws: int
    flagged: list[str]


class Run(TypedDict):
    converged: bool
    warnings: list[str]  # the audit's, then the problems
    problems: list[str]  # why it has not converged, then what to try
    model: str
    formula: str
    # `Model.priors_kind`, or PROGRAM_PRIORS. Format 1 lacks it.
    priors_kind: NotRequired[str]
    priors: dict[str, str]  # in words
    fixed: NotRequired[dict[str, dict[str, float]]]  # by parameter and item; format 1 lacks it
    sampler: str
    seed: int
    chains: int
    warmup: int
    draws: int  # kept, in each chain
    thin: int
    iterations: int  # a chain, after warm-up, discarded runs included
    reruns: list[str]  # why draws were discarded
    target_ess: int
    max_r_hat: float | None
    min_ess_bulk: float | None
    min_ess_tail: float | None
    stuck: bool
    divergences: int
    certificate: CertificateRecord | None
    seconds: dict[str, dict[str, float]]  # `cpu` and `wall`, by phase
    versions: dict[str, str]
    reporting: NotRequired[dict[str, Any]]  # any `scale`, `cut`, `title` and `alike`
    screening: NotRequired[ScreeningRecord]
    # From the sampler.
    acceptance: NotRequired[dict[str, float]]
    stan: NotRequired[dict[str, str]]
    blocks: NotRequired[int]
    stand_in: NotRequired[dict[str, float | None]]  # its `Correction`, if nuts used one
    failed_stand_ins: NotRequired[int]
    surrogate_fallback: NotRequired[str]  # the failure after which nuts used the exact likelihood
    custom_parameters: NotRequired[list[str]]  # a user's program's: checked, but not stored


_version = cache(metadata.version)  # each look-up reads a file


def library_versions() -> dict[str, str]:
    libraries = {name: _version(name) for name in ("numpy", "numba", "cmdstanpy")}
    return {"irtstan": __version__, "python": platform.python_version()} | libraries
