"""Rough costs, which choose the plan of `nuts` and warn of a long wait.

They come from the data's shape and not from a clock, so a seed gives the same draws under any load.
The constants are seconds on the machine of docs/benchmarks.md.
"""

import math

import numpy as np

from irtstan.arrays import evenly_spaced
from irtstan.engine.grid_choice import first_grid
from irtstan.errors import spell
from irtstan.samplers.base import Job
from irtstan.samplers.grid import sluggishness

_LEAST_ANSWERS = 100  # to the average item, or a stand-in errs too much
# With fewer persons it errs more, so it is tried only to save such a wait.
_MANY_PERSONS, _SHORT_WAIT = 1_000, 10.0
_MOST_CODES = 1_200  # its quadratic form grows with their square
_NUTS_ITERATIONS, _GRID_SWEEPS = 2_400, 6_000  # to converge, over all chains
_NEIGHBOURS = 64
_LONG_WAIT = 90.0


class Costs:
    def __init__(self, job: Job) -> None:
        self.job, responses = job, job.responses
        persons, distinct = len(responses.persons), len(job.quadrature.patterns.copies)
        codes, answers = responses.coding.size, len(responses.codes) * distinct / persons
        self.first_node_count = first_grid(responses.answered.max()).size
        table = codes * self.first_node_count
        self.steps = 1.1 * math.sqrt(job.model.free.sum())  # gradients in an iteration
        self.exact_gradient = 5e-5 + 1.1e-8 * distinct * _block_width(job) + 3.5e-8 * table
        self.stand_in_gradient = 4e-5 + 1e-6 * codes + 2e-9 * codes * min(codes, persons)
        self.sweep = 5e-5 + 1e-8 * persons + 6e-10 * answers + 1e-8 * table
        self.exact_pass = 3e-9 * persons + 1e-10 * answers

    @property
    def suits_stand_in(self) -> bool:
        """Whether it is likely to be both accurate and quicker."""
        responses, (persons, items) = self.job.responses, self.job.responses.shape
        wait = _NUTS_ITERATIONS * self.steps * self.exact_gradient
        return (
            (persons >= _MANY_PERSONS or wait > _SHORT_WAIT)
            and len(responses.codes) >= _LEAST_ANSWERS * items
            and responses.coding.size <= _MOST_CODES
            and self.exact_gradient > 2 * self.stand_in_gradient
        )

    @property
    def iterations_per_pass(self) -> int:
        """Where an exact pass costs more than an iteration, only unrelated draws deserve one."""
        return min(1 + int(self.exact_pass / (self.steps * self.stand_in_gradient)), 3)

    @property
    def suits_rehearsal(self) -> bool:
        """Whether the pilot's sweeps are so dear that draws from a stand-in should replace most."""
        return self.suits_stand_in and self.iterations_per_pass > 1

    @property
    def pilot_sweeps(self) -> int:
        """Enough to whiten so many parameters well, unless that would cost more than it saves."""
        wanted = max(1_200, min(12 * int(self.job.model.free.sum()), 7_000))
        gradient = self.stand_in_gradient if self.suits_stand_in else self.exact_gradient
        affordable = 0.2 * _NUTS_ITERATIONS * self.steps * gradient / self.sweep
        fewest = (100 if self.suits_rehearsal else 240) * sluggishness(self.job.responses)
        return int(min(max(affordable, fewest), wanted))

    def long_wait(self) -> str | None:
        """A warning, if the exact likelihood will be slow."""
        settings = self.job.settings
        iterations = settings.chains * settings.thin * (settings.draws or 0) or _NUTS_ITERATIONS
        cores = min(settings.threads, settings.chains)
        # After the pilot, very steep items may have made the grid ten times finer.
        scale = max(self.job.quadrature.grid.size / self.first_node_count, 1) / cores
        nuts = iterations * self.steps * self.exact_gradient * scale
        if min(nuts, settings.max_seconds or math.inf) < _LONG_WAIT:
            return None
        return (
            f"nuts will take roughly {_in_words(nuts)} on these data. {spell('sampler', 'grid')} "
            f"samples the same posterior in roughly {_in_words(_GRID_SWEEPS * self.sweep * scale)}."
        )


def _block_width(job: Job) -> float:
    """A block has a column for each answer that any of its persons gave, so gaps are dear."""
    examples = job.quadrature.patterns.example
    starts = evenly_spaced(max(len(examples) - _NEIGHBOURS, 1), 16)
    blocks = (job.responses.take(examples[at : at + _NEIGHBOURS]) for at in starts)
    return float(np.mean([np.count_nonzero(block.item_counts[:, 1:]) for block in blocks]))


def _in_words(seconds: float) -> str:
    unit, size = next(
        (unit, size)
        for unit, size in (("hour", 3600), ("minute", 60), ("second", 1))
        if seconds >= 1.5 * size or size == 1
    )
    count = max(round(float(f"{seconds / size:.1g}")), 1)
    return f"{count:,} {unit}{'s' * (count > 1)}"
