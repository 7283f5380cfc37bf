"""Geweke's (2004) test that one step of a sampler leaves the posterior unchanged."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.errors import InputError, listing, require_count
from irtstan.model.families.ogive.family import as_ogive
from irtstan.model.specification import specify
from irtstan.options.model import ModelOptions

State = dict[str, Array]
Step = Callable[[Array, State, np.random.Generator], Mapping[str, Any]]
_PERSONS, _ITEMS = 6, 4  # few, so that the data cannot hold the parameters still
_LARGEST_Z = 4.0
_PRIOR_DRAWS_A_RUN = 20


@dataclass(frozen=True, eq=False, repr=False)
class GewekeResult:
    """What `geweke_test` found.

    Attributes:
        table: a row a statistic: its mean under the `prior`, the mean `found`, and their `z`. Each
            variable enters as its rank in the prior, from -0.5 to 0.5.
        unmoved: variables that the step never changed, which would pass whatever they were.
    """

    table: pd.DataFrame
    unmoved: list[str]

    @property
    def largest_z(self) -> float:
        return float(self.table["z"].abs().fillna(np.inf).max())

    @property
    def passed(self) -> bool:
        """Whether everything moved, and no |z| is above 4."""
        return self.largest_z <= _LARGEST_Z and not self.unmoved

    def __repr__(self) -> str:
        if self.unmoved:
            return f"Geweke's test failed: the step never changes {listing(self.unmoved)}."
        worst = self.table["z"].abs().fillna(np.inf).idxmax()
        verdict = "passed" if self.passed else "failed"
        return f"Geweke's test {verdict}: the largest |z| is {self.largest_z:.1f}, for {worst}."


def geweke_test(
    step: Step,
    *,
    model: str = "3pno",
    priors: Any = "dissertation",
    max_guess: float | None = None,
    max_slip: float | None = None,
    gaps: bool = False,
    runs: int = 200,
    steps: int = 40,
    seed: int = 1,
) -> GewekeResult:
    """Test one iteration of a sampler, on 6 persons and 4 items.

    Each run starts from the prior, and then takes turns: fresh answers given the parameters, and a
    step given those answers. A right step leaves the parameters distributed as the prior. The runs
    are independent, so the standard errors need no ESS.

    Args:
        step: `step(y, state, rng)` returns the next state. `y` is (persons, items) of 1.0 and 0.0.
            A state is a dict of arrays: "theta", and those of "a", "b", "c" and "d" in the model.
        model: one for right-or-wrong items, with free slopes.
        priors: as in `fit`, but fixed ones only.
        max_guess: a cap on c.
        max_slip: a cap on d.
        gaps: whether some of `y` is NaN, for no answer.
        runs: more of them show a smaller fault.
        steps: in each run.
        seed: for the answers, and for the `rng` that `step` is given.
    """
    require_count("runs", runs, 30, optional=False)
    require_count("steps", steps, 1, optional=False)
    options = ModelOptions(model=model, priors=priors, max_guess=max_guess, max_slip=max_slip)
    target = specify([f"item{number + 1}" for number in range(_ITEMS)], options)[0]
    if (family := as_ogive(target.family)).fixes_slopes or target.priors_kind == "learned":
        raise InputError("Geweke's test takes fixed priors, and a model with free slopes.")
    rng, names = np.random.default_rng(seed), [*family.parameters, "theta"]
    is_gap = (np.arange(_PERSONS * _ITEMS).reshape(_PERSONS, _ITEMS) % 7 == 3) & gaps

    def from_prior() -> State:
        values = [*target.split(target.draw_prior(rng)).items, rng.normal(size=_PERSONS)]
        return dict(zip(names, values, strict=True))

    def chances(state: State) -> Array:
        return family.curves(np.array([state[x] for x in family.parameters]), state["theta"]).T

    def answers(state: State) -> Array:
        return np.where(is_gap, np.nan, rng.random(is_gap.shape) < chances(state))

    def with_misfit(state: State, y: Array) -> State:
        """A step that ignored the answers could keep the prior, but would lose its fit to them."""
        return state | {"misfit": np.square(y - chances(state))[~is_gap].mean(keepdims=True)}

    exact, found, unmoved = [], [], set(names)
    for _ in range(runs):
        exact += [with_misfit(x := from_prior(), answers(x)) for _ in range(_PRIOR_DRAWS_A_RUN)]
        state = from_prior()
        for _ in range(steps):
            y, before = answers(state), state
            state = _checked(step(y.copy(), {x: before[x].copy() for x in names}, rng), before)
            unmoved -= {x for x in unmoved if not np.allclose(state[x], before[x])}
            found.append(with_misfit(state, y))

    prior = _statistics(exact, exact)
    by_run = _statistics(found, exact).groupby(np.arange(len(found)) // steps).mean()
    z = (by_run.mean() - prior.mean()) / np.hypot(by_run.sem(), prior.sem())
    table = pd.DataFrame({"prior": prior.mean(), "found": by_run.mean(), "z": z})
    return GewekeResult(table, sorted(unmoved))


def _checked(returned: Any, before: State) -> State:
    shapes = {name: values.shape for name, values in before.items()}
    if not isinstance(returned, Mapping) or any(
        np.asarray(returned.get(name)).shape != shape for name, shape in shapes.items()
    ):
        raise InputError(f"The step must return a dict of arrays with the shapes {shapes}.")
    state = {name: np.array(returned[name], float) for name in shapes}
    if broken := [name for name, values in state.items() if not np.isfinite(values).all()]:
        raise InputError(f"The step returned values of {listing(broken)} that are not finite.")
    return state


def _statistics(states: list[State], exact: list[State]) -> pd.DataFrame:
    """Means and products of ranks in the prior. Long tails would make false alarms likelier."""
    ranks = {}
    for name in states[0]:
        ordered = np.sort([state[name] for state in exact], axis=None)
        places = np.searchsorted(ordered, [state[name][:_ITEMS] for state in states])
        ranks[name] = places / len(ordered) - 0.5
    pairs = itertools.combinations_with_replacement([x for x in ranks if x != "misfit"], 2)
    ranks |= {f"{one} * {other}": ranks[one] * ranks[other] for one, other in pairs}
    ranks["theta * another's"] = ranks["theta"][:, 1:] * ranks["theta"][:, :-1]
    return pd.DataFrame({name: values.mean(1) for name, values in ranks.items()})
