"""What a sampler is given, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np

from irtstan.arrays import Array
from irtstan.data.responses import Responses
from irtstan.engine.quadrature import Quadrature
from irtstan.model.layout import Draws
from irtstan.model.model import Model
from irtstan.options.chains import ChainOptions
from irtstan.samplers.monitor import Monitor


@dataclass(frozen=True, kw_only=True, eq=False)
class Settings(ChainOptions):
    """How to sample: the chains' options, and what `fit` has settled besides."""

    seed: int
    threads: int = 1
    tracked: Array = field(default_factory=lambda: np.empty(0, np.int64))  # persons' positions

    def generators(self, purpose: int = 1) -> list[np.random.Generator]:
        """One for each chain. Another purpose gets unrelated ones."""
        return np.random.default_rng([purpose, self.seed]).spawn(self.chains)


@dataclass(frozen=True, eq=False)
class Job:
    """One posterior to sample, and the means to do it."""

    responses: Responses
    model: Model
    settings: Settings
    monitor: Monitor = field(default_factory=Monitor)
    cleanup: ExitStack = field(default_factory=ExitStack)  # unwound when the fit ends

    @cached_property
    def quadrature(self) -> Quadrature:
        return Quadrature(self.responses)


class Report(NamedTuple):
    """What a sampler adds to a fit."""

    details: Mapping[str, Any] = {}  # for `run.json`, such as `acceptance`
    abilities: Array | None = None  # (2, persons): the mean and sd of its own ability draws


class DrawsDiscarded(Exception):
    """A sampler changed its method, so it must warm up and draw again. The message says how."""


class Sampler(ABC):
    """A set of chains. Write `warm_up` and `draw`, and pass the class to `fit` as `sampler`.

    The fit supplies the stopping rule, the verdict, abilities and storage. `draw` may return the
    stat `log_joint`, the log density of the responses and abilities given the items, and with it
    `theta` for the persons in `settings.tracked`. If it does not, both are drawn afterwards.

    Args:
        job: the posterior to sample. Time spent here counts as preparation.

    Attributes:
        responses: the data.
        model: the `Model`. Its `new_draws` makes what `draw` returns.
        settings: `chains`, `warmup`, `threads`, and `generators()`, a seeded one for each chain.
        warmup: iterations a chain; the user's choice, or else `usual_warmup`.
        first_draws: draws a chain before the first look at convergence.
        looks_are_cheap: whether a look costs little beside the draws, so it pays to look often.
        most_iterations: iterations a chain after which an unconverged fit gives up.
        can: what it does beyond a normal ogive with fixed priors, in the words of `Model.needs`;
            None for everything. Any other model is refused by name.
        sums_out_ability: whether it uses `job.quadrature`, whose grid must then be certified.
        prior_source: the name of the program that defines its priors, if they are not `model`'s.
            Its draws must then have the stat `lp`, that program's log density.
        pilot: draws from an earlier, wider search, all of which the chains must reach.
        doubt: why its draws so far cannot be trusted, if `draw` has found a reason. See `mend`.

    Example:
        >>> class Mine(irtstan.Sampler):
        ...     def warm_up(self):
        ...         self.rngs = self.settings.generators()
        ...     def draw(self, count, thin):
        ...         b = np.stack([rng.normal(size=(count, 5)) for rng in self.rngs])
        ...         return self.model.new_draws({"a": np.exp(b / 9), "b": b})  # no real posterior
        >>> irtstan.fit(irtstan.example(), model="2pno", sampler=Mine, seed=1).run["sampler"]
        'Mine'
    """

    usual_warmup: ClassVar[int] = 1_000
    first_draws: int = 1_000
    looks_are_cheap: bool = False
    most_iterations: int = 100_000
    can: ClassVar[Collection[str] | None] = ()
    sums_out_ability: ClassVar[bool] = False
    prior_source: ClassVar[str | None] = None
    pilot: Draws | None = None
    doubt: str | None = None

    def __init__(self, job: Job) -> None:
        self.job, self.monitor = job, job.monitor
        self.responses, self.model, self.settings = job.responses, job.model, job.settings
        self.warmup = self.usual_warmup if job.settings.warmup is None else job.settings.warmup

    @abstractmethod
    def warm_up(self) -> Draws | None:
        """Tune for `warmup` iterations, and return evenly spaced draws from them, if any."""

    @abstractmethod
    def draw(self, count: int, thin: int) -> Draws:
        """Carry every chain on for `count` * `thin` iterations, keeping the last of each `thin`."""

    @classmethod
    def compile(cls, job: Job) -> None:
        """Build or load any code, off the fit's clock. `job` is a tiny one with the same model."""

    def reweight(self, draws: Draws) -> Draws:
        """Apply any importance weights to all retained `draws`, before each convergence check."""
        return draws

    def shrink_step(self) -> bool:
        """React to too many draws whose stat `diverging` is set. False if nothing can be done."""
        return False

    def mend(self) -> str | None:
        """Remove the cause of `doubt` and name the change, so that the draws are made again."""
        return None

    def report(self, draws: Draws) -> Report:
        """What to add to the fit, given its final `draws`."""
        return Report()
