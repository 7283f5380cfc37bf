"""Each person's group, covariates and weight as numbers. A sampler does not use the weights."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from irtstan.arrays import Array


@dataclass(frozen=True, eq=False)
class Design:
    groups: int  # how many there are. Group 0 is the reference
    group: Array  # (persons,)
    covariates: Array  # (persons, terms) in single precision, centred and scaled
    weights: Array  # (persons,): all 1, except in a survey's second stage

    def take(self, rows: Array) -> Design:
        return Design(self.groups, self.group[rows], self.covariates[rows], self.weights[rows])

    def followed_by(self, earlier: Design) -> Design:
        """With the persons of an earlier design, whose groups and terms are this one's first."""
        lacking = self.covariates.shape[1] - earlier.covariates.shape[1]
        return Design(
            self.groups,
            np.concatenate([self.group, earlier.group]),
            np.vstack([self.covariates, np.pad(earlier.covariates, ((0, 0), (0, lacking)))]),
            np.concatenate([self.weights, earlier.weights]),
        )

    @cached_property
    def members(self) -> list[Array]:
        """The positions of each group's persons."""
        order = np.argsort(self.group, kind="stable")
        bounds = np.searchsorted(self.group[order], np.arange(self.groups + 1))
        return [order[start:stop] for start, stop in pairwise(bounds)]

    @cached_property
    def products(self) -> Array:
        """(groups, 1 + terms, 1 + terms): X'X in each group, where X starts with a column of 1."""
        return self._products(np.ones(len(self.group)))

    @cached_property
    def weighted_products(self) -> Array:
        """X'WX, likewise."""
        return self._products(self.weights)

    def _products(self, weights: Array) -> Array:
        def of_group(rows: Array) -> Array:
            x = np.column_stack([np.ones(len(rows)), self.covariates[rows]])
            return x.T * weights[rows] @ x

        return np.array([of_group(rows) for rows in self.members])
