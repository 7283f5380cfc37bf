"""The verdict on a set of draws."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.engine.certificate import Certificate
from irtstan.errors import listing
from irtstan.model.layout import Draws
from irtstan.model.model import Model
from irtstan.numerics.mixing import Mixing, measure_mixing

MAX_R_HAT = 1.01
MAX_DIVERGENT_SHARE = 0.001
_MAX_UNSEEN_SHARE = 0.04  # of a pilot's draws of any parameter
# A stat named with this prefix is a parameter of a user's program: (chains, draws, elements).
CUSTOM_PREFIX = "custom:"


@dataclass(frozen=True, eq=False)
class Verdict:
    labels: pd.DataFrame
    mixing: Mixing
    target_ess: int
    stuck: Array  # (chains, parameters)
    divergences: int
    transitions: int
    unexplored: list[str]

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The model's parameters only, as for a loaded fit."""
        table = self.labels.assign(**self.mixing._asdict())
        return table[table["parameter"] != CUSTOM_PREFIX]

    @property
    def _least_ess(self) -> Array:
        return np.nan_to_num(np.minimum(self.mixing.ess_bulk, self.mixing.ess_tail))

    @property
    def _unsettled(self) -> Array:
        return ~(self.mixing.r_hat <= MAX_R_HAT)

    @property
    def mixed(self) -> bool:
        failing = self._unsettled | (self._least_ess < self.target_ess) | self.stuck.any(0)
        return not (failing.any() or self.unexplored)

    @property
    def too_divergent(self) -> bool:
        return self.divergences > MAX_DIVERGENT_SHARE * self.transitions

    @property
    def shortfall(self) -> float:
        """Roughly how many times longer the chains need to be."""
        r_hat = np.nan_to_num(self.mixing.r_hat, nan=2, posinf=2).max()
        return max(self.target_ess / max(self._least_ess.min(), 1), (r_hat - 1) / (MAX_R_HAT - 1))

    def problems(self, certificate: Certificate | None) -> list[str]:
        """Every reason why the fit has not converged, with the items named, worst first."""
        mixing, found = self.mixing, []
        if self.stuck.any():
            chains = listing(np.flatnonzero(self.stuck.any(1)) + 1)
            found.append(f"Chain {chains} is stuck on {self._name(self.stuck.any(0))}.")
        if self._unsettled.any():
            r_hat = np.nan_to_num(mixing.r_hat, nan=np.inf, posinf=np.inf)
            names = self._name(self._unsettled, -r_hat)
            found.append(f"R-hat is above {MAX_R_HAT} (up to {r_hat.max():.3f}) for {names}.")
        if (few := self._least_ess < self.target_ess).any():
            least, names = self._least_ess.min(), self._name(few, self._least_ess)
            found.append(f"ESS is below {self.target_ess} (down to {least:.0f}) for {names}.")
        if self.unexplored:
            found.append(
                f"The chains never reached part of the posterior of {listing(self.unexplored)}, "
                "which the pilot run found."
            )
        if self.too_divergent:
            slowest = self._name(np.ones(len(self.labels), bool), self._least_ess, most=3)
            found.append(
                f"{self.divergences} of {self.transitions} transitions diverged. "
                f"The hardest items are {slowest}."
            )
        if certificate and not certificate.holds:
            found.append(
                f"The ability grid's error is {certificate.error:.3f}, "
                f"above the tolerance of {certificate.tolerance}."
            )
        return found

    def _name(self, chosen: Array, order: Array | None = None, most: int | None = None) -> str:
        items = self.labels["item"][chosen]
        if order is not None:
            items = items.iloc[np.argsort(order[chosen], kind="stable")]
        return listing(items.unique()[:most], most=12)


def get_custom_stats(draws: Draws) -> dict[str, Array]:
    return {name: stat for name, stat in draws.stats.items() if name.startswith(CUSTOM_PREFIX)}


def judge(model: Model, draws: Draws, target_ess: int = 0, pilot: Draws | None = None) -> Verdict:
    """Of every estimated parameter. The chains must also reach wherever a `pilot` run went."""
    labels = model.layout.labels()[model.free].reset_index(drop=True)
    values = draws.values[:, :, model.free]
    unexplored = []
    if pilot is not None:  # chains that all miss a mode would agree with each other
        seen = pilot.flat[:, model.free]
        outside = (seen < values.min((0, 1))) | (seen > values.max((0, 1)))
        unexplored = list(labels["item"][outside.mean(0) > _MAX_UNSEEN_SHARE].unique())
    for name, custom in get_custom_stats(draws).items():
        # Some elements are constant by construction, such as a correlation matrix's diagonal.
        varying = custom[:, :, np.ptp(custom, axis=(0, 1)) != 0]
        rows = {"item": [name.removeprefix(CUSTOM_PREFIX)] * varying.shape[2]}
        labels = pd.concat(
            [labels, pd.DataFrame(rows, dtype="str").assign(parameter=CUSTOM_PREFIX)],
            ignore_index=True,
        )
        values = np.concatenate([values, varying], axis=2)
    # A chain that never moves would otherwise be credited with a perfect ESS.
    halves = np.array_split(values, 2, axis=1)
    stuck = np.any([(half == half[:, :1]).all(1) for half in halves], axis=0)
    diverging = draws.stats.get("diverging", np.zeros(values.shape[:2]))
    counts = int(diverging.sum()), diverging.size
    return Verdict(labels, measure_mixing(values), target_ess, stuck, *counts, unexplored)
