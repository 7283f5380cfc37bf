"""Where a sweep of `grid` spends its time.

The steps have no public handle, so this script alone reaches inside the package.
"""

import time

import numba
import pandas as pd

import irtstan
from benchmarks.common import show
from irtstan.engine import nodes
from irtstan.model.specification import specify
from irtstan.model.sweep import before_nodes
from irtstan.options.model import ModelOptions
from irtstan.samplers.base import Job, Settings
from irtstan.samplers.grid import GridGibbs

REPEATS = 300


def timer(step):
    @numba.njit
    def repeat(times, *arguments):
        for _ in range(times):
            step(*arguments)

    def microseconds(*arguments):
        repeat(1, *arguments)
        start = time.process_time()
        repeat(REPEATS, *arguments)
        return (time.process_time() - start) / REPEATS * 1e6

    return microseconds


@numba.njit
def update_items(chain, persons):
    chain.items.update(persons, chain.prior, chain.population.frame, False)


@numba.njit
def update_the_rest(chain, persons, rng):
    chain.prior.update(chain.items, persons, chain.population.frame, rng, False)
    chain.population.update(chain.items, chain.prior, persons, rng, False)


def main():
    steps = before_nodes, nodes.fold_counts, nodes.draw_nodes, update_items, update_the_rest
    before, fold, draw, update, finish = map(timer, steps)
    rows = {}
    for study in (1, 2, 3):
        responses = irtstan.simulate(study=study, seed=1)
        model = specify(responses.items, ModelOptions())[0]
        sampler = GridGibbs(job := Job(responses, model, Settings(seed=1, chains=1)))
        sampler.warm_up()
        persons = nodes.new_persons(
            job.quadrature.patterns, job.quadrature.grid.on_whole_lanes(), 1
        )
        chain = sampler.chains[0].on_grid(persons)
        tables = before(chain, persons, -1)
        row = {"1 tables": tables + fold(persons), "1 nodes": draw(persons, 0)}
        nodes.fold_counts(persons)
        row["2 jumps"] = (before(chain, persons, 0) - tables) * sampler.jump_chances.sum()
        row["2 items"] = update(chain, persons)
        row["3 scale"] = finish(chain, persons, sampler.rngs[0])
        rows[f"study {study}"] = row
    show("Microseconds a sweep", pd.DataFrame(rows).T)


if __name__ == "__main__":
    main()
