"""Ability draws, made afterwards, to go with draws that have none."""

from dataclasses import replace

import numpy as np

from irtstan.arrays import Array
from irtstan.engine.grid import Grid
from irtstan.engine.likelihood import Likelihood, draw_abilities
from irtstan.engine.nodes import draw_nodes, draw_uniforms, fold_counts, new_persons
from irtstan.engine.patterns import find_patterns
from irtstan.model.layout import Draws
from irtstan.model.pooled import Pooled
from irtstan.numerics.streams import new_streams
from irtstan.samplers.base import Job


def with_abilities(job: Job, runs: list[Draws]) -> list[Draws]:
    """Add the stats `log_joint`, and `theta` for tracked persons, where a run lacks them."""
    node_rng, theta_rng = (job.settings.generators(purpose)[0] for purpose in (3, 4))
    completed, phase = [], job.monitor.stopwatch.phase
    for draws in runs:
        pooled, stats, shape = job.model.pooled(draws), dict(draws.stats), draws.values.shape[:2]
        if not {"log_joint", "lp"} & stats.keys():
            with phase("log_posterior"):
                stats["log_joint"] = _log_joint(job, pooled, node_rng).reshape(shape)
        if "theta" not in stats and len(job.settings.tracked):
            with phase("abilities"):
                stats["theta"] = _tracked_abilities(job, pooled, theta_rng).reshape(*shape, -1)
        completed.append(replace(draws, stats=stats))
    return completed


def _log_joint(job: Job, draws: Pooled, rng: np.random.Generator) -> Array:
    """Draw everyone's node for each draw, and score the responses and abilities together."""
    patterns, grid = job.quadrature.patterns, job.quadrature.grid
    likelihood, streams = Likelihood(patterns, grid), new_streams(rng)
    persons = new_persons(patterns, grid, 1)._replace(
        table=likelihood.table, normals=likelihood.normals
    )
    log_probability = np.empty(len(draws))
    for index in range(len(draws)):
        likelihood.tabulate(draws, index)
        draw_uniforms(persons, streams)
        draw_nodes(persons, 0)
        log_probability[index] = fold_counts(persons)
    return grid.as_density(log_probability, draws.frames, job.responses.shape[0])


def _tracked_abilities(job: Job, draws: Pooled, rng: np.random.Generator) -> Array:
    patterns, grid = find_patterns(job.responses.take(job.settings.tracked)), job.quadrature.grid
    finer = Grid.covering(grid.low, grid.high, grid.spacing / 3)
    return draw_abilities(Likelihood(patterns, finer), draws, rng)
