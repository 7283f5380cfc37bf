"""Leave-one-person-out model comparison, with ability summed out (PSIS-LOO)."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.engine.likelihood import Likelihood
from irtstan.engine.patterns import Patterns
from irtstan.errors import InputError, warn
from irtstan.model.pooled import Pooled
from irtstan.numerics.importance import smoothed_leave_one_out
from irtstan.posterior.abilities import resolving_grid

_FEWEST_DRAWS, _MOST_DRAWS = 100, 4_000


@dataclass(frozen=True, eq=False, repr=False)
class Loo:
    """The expected log predictive density of a new person's whole answer sheet."""

    pointwise: pd.DataFrame  # person, elpd, p_loo, pareto_k
    max_k: float  # above this, a person's estimate cannot be trusted

    @property
    def elpd(self) -> float:
        return float(self.pointwise["elpd"].sum())

    @property
    def se(self) -> float:
        return standard_error(self.pointwise["elpd"].to_numpy())

    @property
    def p_loo(self) -> float:
        return float(self.pointwise["p_loo"].sum())

    @property
    def unreliable(self) -> int:
        return int((self.pointwise["pareto_k"] > self.max_k).sum())

    @property
    def warning(self) -> str | None:
        if not self.unreliable:
            return None
        return (
            f"LOO is unreliable: Pareto k is above {self.max_k:.2f} for {self.unreliable:,} of "
            f"{len(self.pointwise):,} persons. Leaving one out moves the items too far, as it does "
            "on long tests with few persons."
        )

    def __repr__(self) -> str:
        text = f"elpd {self.elpd:,.1f} (se {self.se:,.1f}), p_loo {self.p_loo:,.1f}"
        return f"{text}\n{self.warning}" if self.warning else text


def leave_one_out(persons: pd.Index, patterns: Patterns, draws: Pooled) -> Loo:
    if len(draws) < _FEWEST_DRAWS:
        raise InputError(f"LOO needs at least {_FEWEST_DRAWS} draws; this fit has {len(draws)}.")
    grid = resolving_grid(patterns, draws.spread(_MOST_DRAWS), 0.9)
    # The more persons, the less any one of them moves the items, and the fewer draws it takes.
    # On a long test the tables are costly, and more draws would not make the estimate reliable.
    affordable = min(4e6 / len(patterns.copies), 2e8 / (len(patterns.parent) * grid.size))
    draws = draws.spread(int(np.clip(affordable, 250, _MOST_DRAWS)))
    count, likelihood = len(draws), Likelihood(patterns, grid)
    found = np.empty((likelihood.count, 3))
    for run in likelihood.runs(width=count // 4):
        found[run.start : run.stop] = smoothed_leave_one_out(likelihood.by_draw(draws, run).T)
    pointwise = pd.DataFrame(found[patterns.of_person], columns=["elpd", "p_loo", "pareto_k"])
    pointwise.insert(0, "person", persons)
    result = Loo(pointwise, min(1 - 1 / math.log10(count), 0.7))
    if result.warning:
        warn(result.warning)
    return result


def standard_error(terms: Array) -> float:
    return math.sqrt(len(terms) * terms.var())
