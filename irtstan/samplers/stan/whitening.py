"""A linear map that makes the posterior close to standard normal, from pilot draws.

A dense metric would cost the square of the parameters at every step. But items depend on each other
through a few directions: the location and scale of ability, and those of each booklet. So a small
factor for each item and those directions do as well. See docs/derivations.md.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from irtstan.arrays import Array, evenly_spaced
from irtstan.model.families.base import Coordinates
from irtstan.model.model import Model, Parts
from irtstan.samplers.stan.carrying import Carrying

_NUDGE = 0.02  # a small shift of ability, or the log of a small stretch
_MOST_DIRECTIONS, _LEAST_VARIANCE = 24, 1.6


@dataclass(frozen=True, eq=False)
class Whitening:
    """x = centre + factor (z + basis (stretch - 1) basis' z), with x and z as (blocks, width)."""

    model: Model
    counts: Array  # of the answers, which the coordinates may suit
    carrying: Carrying  # undone first
    places: Array  # where each of Stan's coordinates stands in the flattened blocks
    centre: Array
    factor: Array  # (blocks, width, width)
    basis: Array  # (blocks, width, directions), orthonormal
    stretch: Array  # (directions,)
    frame_moves: Array  # (blocks, width, 2): of x, for a shift of ability and for a log stretch

    def whiten(self, values: Array) -> Array:
        """Stan's z for each of the model's flat vectors."""
        x = _in_blocks(self.model, self.counts, self.carrying.undo(values))[0].values
        local = _solve(self.factor, x - self.centre)
        along = np.einsum("nik,ikr->nr", local, self.basis) * (1 / self.stretch - 1)
        z = local + np.einsum("nr,ikr->nik", along, self.basis)
        return z.reshape(len(z), -1)[:, self.places]

    @property
    def follower(self) -> Array:
        """(2, z): the shift and log stretch of the nodes that keep the items' curves stillest."""
        moves = np.linalg.solve(self.factor, self.frame_moves).reshape(-1, 2)[self.places]
        basis = self.basis.reshape(-1, len(self.stretch))[self.places]
        of_local = -np.linalg.pinv(moves)
        return of_local + (of_local @ basis * (self.stretch - 1)) @ basis.T

    def stan_data(self) -> dict[str, Any]:
        places, rows = self.places, np.arange(len(self.factor) + 1)
        factor = sparse.bsr_array((self.factor, rows[:-1], rows)).tocsr()[places][:, places]
        factor.eliminate_zeros()
        basis = self.basis.reshape(-1, len(self.stretch))[places]
        return self.carrying.stan_data() | {
            "K": len(places),
            "centre": self.centre.ravel()[places],
            "N_factor": factor.nnz,
            "factor_value": factor.data,
            "factor_column": factor.indices + 1,
            "factor_start": factor.indptr + 1,
            "N_shared": len(self.stretch),
            "directions": factor @ basis * (self.stretch - 1),
            "loadings": basis.T,
        }


def fit_whitening(model: Model, counts: Array, values: Array) -> Whitening:
    """From draws of the model's flat vector."""
    carrying = Carrying.of(model, values)
    values = carrying.undo(values)
    (x, free), places = _in_blocks(model, counts, values)
    centre = x.mean(0)
    x -= centre
    moves = _frame_moves(model, counts, values)
    factor, basis, stretch = _fit(x, free, moves)
    if (further := _further_directions(_solve(factor, x), basis)).size:
        factor, basis, stretch = _fit(x, free, np.concatenate([moves, factor @ further], axis=-1))
    return Whitening(model, counts, carrying, places, centre, factor, basis, stretch, moves)


def _fit(x: Array, free: Array, directions: Array) -> tuple[Array, Array, Array]:
    """The factor, the basis and the stretch, for centred draws and these shared directions."""
    # A fixed coordinate gets unit variance, which keeps its block's factor invertible.
    floor, own = np.eye(x.shape[2]) * (~free[:, :, None] + 1e-10), x
    for _ in range(3):
        covariance = np.matmul(own.transpose(1, 2, 0), own.transpose(1, 0, 2)) / len(x)
        factor = np.linalg.cholesky(covariance + floor)
        basis = np.linalg.qr(np.linalg.solve(factor, directions).reshape(free.size, -1)).Q
        along = _solve(factor, x).reshape(len(x), -1) @ basis
        variances, turn = np.linalg.eigh(along.T @ along / len(x))
        basis, stretch = (basis @ turn).reshape(directions.shape), np.sqrt(variances)
        # What the shared directions explain comes out of each item's own spread.
        own = x - np.tensordot(along @ turn * (1 - 1 / stretch), factor @ basis, (1, 2))
    return factor, basis, stretch


def _further_directions(local: Array, basis: Array) -> Array:
    """Any others in which the draws are spread widely, (blocks, width, directions).

    Noise makes some look wide, so they are found in two thirds of the draws and judged by the rest.
    """
    known, rest = basis.reshape(-1, basis.shape[-1]), local.reshape(len(local), -1)
    rest = rest - rest @ known @ known.T
    seen, unseen = np.split(rest, [2 * len(rest) // 3])
    found = seen[evenly_spaced(len(seen), _MOST_DIRECTIONS)].T
    for _ in range(8):  # subspace iteration toward the principal components
        found = np.linalg.svd(seen.T @ (seen @ found), full_matrices=False).U
    is_wide = np.square(unseen @ found).mean(0) > _LEAST_VARIANCE
    return found[:, is_wide].reshape(*basis.shape[:2], is_wide.sum())


def _solve(factor: Array, x: Array) -> Array:
    return np.matmul(x.transpose(1, 0, 2), np.linalg.inv(factor).mT).transpose(1, 0, 2)


def _in_blocks(model: Model, counts: Array, values: Array) -> tuple[Coordinates, Array]:
    """Every part's blocks, padded to one width, and where Stan's coordinates stand in them.

    Stan takes the parts in turn, and within a part each coordinate of all blocks in turn.
    """
    parts = model.coordinates(values, counts)
    shape = sum(len(part.free) for part in parts), max(part.free.shape[1] for part in parts)
    blocks = Coordinates(np.zeros((len(values), *shape)), np.zeros(shape, bool))
    numbers, places, start = np.arange(np.prod(shape)).reshape(shape), [], 0
    for x, free in parts:
        rows, columns = slice(start, start + len(free)), slice(free.shape[1])
        blocks.values[:, rows, columns], blocks.free[rows, columns] = np.where(free, x, 0), free
        places.append(numbers[rows, columns].T[free.T])
        start = rows.stop
    return blocks, np.concatenate(places)


def _frame_moves(model: Model, counts: Array, values: Array) -> Array:
    """How the coordinates change when all abilities shift, and when they all stretch."""
    draws = model.split(values)
    items = np.median(draws.items[evenly_spaced(len(values), 51)], axis=0)
    typical = Parts(items, draws.population.mean(0), draws.prior.mean(0))
    nudges = np.array([[_NUDGE, 1.0], [0.0, np.exp(_NUDGE)]])
    points = [typical.joined(), *(model.moved(typical, nudge).joined() for nudge in nudges)]
    base, *nudged = _in_blocks(model, counts, np.array(points))[0].values
    return np.stack([point - base for point in nudged], axis=-1) / _NUDGE
