"""The options of running chains, whichever sampler runs them."""

from dataclasses import dataclass
from numbers import Real
from typing import Annotated

from irtstan.errors import InputError, spell
from irtstan.options.declaring import Option, Options, count

CPU_BUDGET = Option("count the seconds allowed in CPU time, child processes included")
MAX_KEPT = count("draws a chain, past which a run of no fixed length is thinned", 1_000)
PROGRESS = Option("whether to show a progress bar; by default, on a terminal only")


@dataclass(frozen=True, kw_only=True, eq=False)
class ChainOptions(Options):
    chains: Annotated[int, count("the number of chains", 1)] = 4
    warmup: Annotated[
        int | None, count("warm-up iterations a chain; by default the sampler chooses", 0)
    ] = None
    draws: Annotated[
        int | None, count("keep exactly this many a chain; by default, run until converged", 4)
    ] = None
    thin: Annotated[int, count("keep one iteration in this many", 1)] = 1
    target_ess: Annotated[int, count("the ESS that every parameter needs to converge", 1)] = 400
    max_seconds: Annotated[
        float | None, Option("wall time allowed for a fit, compilation apart", "X", float)
    ] = None
    cpu_budget: Annotated[bool, CPU_BUDGET] = False
    max_kept: Annotated[int, MAX_KEPT] = 8_000
    exact_likelihood: Annotated[
        bool, Option("have nuts evaluate every person at every step, and never use a stand-in")
    ] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        seconds = self.max_seconds
        if seconds not in (None, type(self).max_seconds) and not (
            isinstance(seconds, Real) and seconds > 0
        ):
            raise InputError(f"{spell('max_seconds')} must be a number above 0, not {seconds!r}.")
