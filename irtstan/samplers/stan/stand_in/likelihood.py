"""One fit's stand-in: built from the pilot, written out for Stan, and weighed against the truth."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from irtstan.arrays import Array, evenly_spaced
from irtstan.engine.passes import exact_passes
from irtstan.engine.tables import Tabulator
from irtstan.model.layout import Draws
from irtstan.model.pooled import Pooled
from irtstan.samplers.base import Job
from irtstan.samplers.stan.stand_in.expansion import Expansion, expand
from irtstan.samplers.stan.stand_in.framed import Framed, following
from irtstan.samplers.stan.stand_in.persons import expect
from irtstan.samplers.stan.stand_in.weights import Correction
from irtstan.samplers.stan.whitening import Whitening

NO_STAND_IN: dict[str, Any] = {
    **dict.fromkeys(["N_terms", "N_weights", "N_roots", "level", "most_curvature"], 0),
    **dict.fromkeys(["follower", "expected", "term_value", "term_column", "node_sums"], ()),
    **{"term_start": [1], "root": (), "population_root": (), "root_centre": ()},
}
_MOST_DRAWS, _TRIAL_DRAWS = 400, 64


@dataclass(frozen=True, eq=False)
class StandIn:
    job: Job
    expansion: Expansion
    follower: Array
    centre: Pooled
    level: float
    most_curvature: float
    trial: Correction = field(kw_only=True)  # on the pilot's draws

    @classmethod
    @np.errstate(all="raise", under="ignore")
    def build(cls, job: Job, whitening: Whitening, pilot: Draws, wary: bool) -> StandIn:
        """Far out, the curvature can outgrow the truth and trap a chain, so it is capped.

        The cap is a little above all that the pilot saw or, if `wary`, at the edge of that.
        """
        chosen = evenly_spaced(len(pilot.flat), _MOST_DRAWS)
        framed = following(job.model, whitening, pilot.flat[chosen])
        expansion = expand(job.responses, job.quadrature.patterns, job.quadrature.grid, framed)

        linear, curvature = expansion.parts(framed)
        tried, centre = evenly_spaced(len(chosen), _TRIAL_DRAWS), job.model.pooled(pilot).median()
        exact = _exact(job, centre, framed.draws.take(tried), np.random.default_rng(0))[0]
        # Weighed as the check will: where the stand-in is too high, it only wastes a draw.
        trial = Correction.of(exact - (linear + curvature)[tried])
        most = np.quantile(curvature, 0.98) if wary else curvature.max() + 2 * curvature.std() + 2
        return cls(job, expansion, whitening.follower, centre, linear.mean(), most, trial=trial)

    def stan_data(self) -> dict[str, Any]:
        expansion = self.expansion
        items, categories, nodes = expansion.counts.shape
        owners = np.concatenate([np.arange(items), expansion.owners])
        terms = np.concatenate([np.zeros(items, int), 1 + np.arange(len(expansion.owners))])
        weights = np.concatenate([expansion.missed, expansion.weights])
        height = items * categories
        cell, category, node = np.nonzero(weights)
        places = terms[cell], node * height + category * items + owners[cell]
        shape = 1 + len(expansion.owners), height * nodes
        matrix = sparse.csr_array((weights[cell, category, node], places), shape)
        of_terms, of_population = np.hsplit(expansion.root, [len(expansion.owners)])
        return {
            "Q": nodes,
            "nodes": expansion.nodes,
            "log_weight": np.zeros(nodes),
            "N_terms": shape[0],
            "expected": expansion.counts.swapaxes(0, 1).reshape(height, nodes),
            "follower": self.follower,
            "N_weights": matrix.nnz,
            "term_value": matrix.data,
            "term_column": matrix.indices + 1,
            "term_start": matrix.indptr + 1,
            "node_sums": expansion.node_sums,
            "N_roots": len(expansion.root),
            "root": np.pad(of_terms, ((0, 0), (1, 0))),  # the first term is `missed`
            "population_root": of_population,
            "root_centre": expansion.root_centre,
            "level": self.level,
            "most_curvature": self.most_curvature,
        }

    @np.errstate(all="ignore")  # `Correction.of` rejects log weights that are not finite
    def weigh(self, draws: Draws, rng: np.random.Generator) -> Draws:
        """One chain's draws, with the stat `stand_in` replaced by its `error`, and `log_joint`."""
        job, stats = self.job, dict(draws.stats)
        pooled = job.model.pooled(draws)
        exact, joint = _exact(job, self.centre, pooled, rng)
        stats["error"] = exact - stats.pop("stand_in")
        persons = len(job.responses.persons)
        stats["log_joint"] = job.quadrature.grid.as_density(joint, pooled.frames, persons)[None]
        return Draws(draws.layout, draws.values, stats)


def load_kernels(job: Job, framed: Framed) -> None:
    """All that a stand-in runs, given a tiny job and any draw."""
    rng = np.random.default_rng(0)
    expect(job.quadrature.patterns, job.quadrature.grid, framed)
    _exact(job, framed.draws, framed.draws, rng)
    Correction.of(rng.normal(size=100))


def _exact(job: Job, centre: Tabulator, draws: Tabulator, rng: np.random.Generator) -> Array:
    patterns, grid = job.quadrature.patterns, job.quadrature.grid
    return exact_passes(patterns, grid, job.responses.design_products, centre, draws, rng)
