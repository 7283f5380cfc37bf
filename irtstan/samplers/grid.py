"""The `grid` sampler: starts, warm-up and threads around the sweeps of `model/sweep.py`."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from irtstan.data.responses import Responses
from irtstan.engine.grid import Grid
from irtstan.engine.nodes import new_persons
from irtstan.model.layout import Draws
from irtstan.model.sweep import SweepLog, new_chain, on_own_scale, sweep, sweep_on_threads
from irtstan.samplers.base import Job, Report, Sampler

_PATTERNS_PER_THREAD = 10_000  # with fewer, handing out the work costs more than it saves
_FEWEST_WARMUP = 12  # the grid is chosen from these draws
# A sample larger than this starts from chains that warmed up on a part of it.
_MOST_COLD_PERSONS, _SAMPLE_GROWTH, _LEAST_OF_GROUP = 12_000, 6, 300
_WARM_WARMUP, _WARM_JUMP_SHARE = 30, 0.2
_DEAR_SWEEP = 500  # rows read for each parameter, past which looks at convergence are cheap
_MOST_PILOT_VALUES = 4e6
_JUMP_RELUCTANCE = 6.0  # the total need at which half of the sweeps have a jump
_EARLY_JUMP_RATE = 0.25  # jumps a sweep, before it is known which items need them


class GridGibbs(Sampler):
    can = None
    sums_out_ability = True

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        model, settings, self.quadrature = job.model, job.settings, job.quadrature
        (persons, items), counts = job.responses.shape, job.responses.item_counts
        patterns = self.quadrature.patterns
        distinct = len(patterns.copies)
        can_jump = model.family.jump_slowness(model.items, None)
        self.warmup = _usual_warmup(persons)
        if model.items.categories.max() > 2 and not can_jump.any():
            # Such items have one mode each, and reflections find it and cross it quickly.
            self.warmup, self.first_draws = 2 * self.warmup // 3, 600
        work = len(patterns.rows) + 1000 * items  # in a sweep, in table rows read
        self.most_iterations = int(np.clip(2e10 / work, 8_000, 100_000))
        if len(patterns.rows) > _DEAR_SWEEP * model.free.sum():
            self.first_draws, self.looks_are_cheap = 600, True
        self.person_threads = max(
            min(settings.threads // settings.chains, distinct // _PATTERNS_PER_THREAD), 1
        )
        # Where persons take most of a sweep, more steps on the items are nearly free.
        effort = int(np.clip(distinct / (150 * items), 1, 4))
        self.rngs = settings.generators(purpose=1)
        self.jump_chances = can_jump / max(can_jump.sum(), 1) * _EARLY_JUMP_RATE
        self.is_cold = (earlier := _warm_on_sample(job)) is None
        if earlier:
            starts = list(earlier.draws.values[:, -1])
            self.warmup = min(int(_WARM_WARMUP * sluggishness(job.responses)), self.warmup)
            self.quadrature.adopt(earlier.grid, model.pooled(earlier.draws))
            self.jump_chances *= _WARM_JUMP_SHARE
        else:
            starts = [model.start(counts, rng) for rng in self.rngs]
        self.usual_length = self.warmup
        if settings.warmup is not None:
            self.warmup = max(settings.warmup, _FEWEST_WARMUP)
        self.chains = [
            new_chain(model, start, job.responses, rng, effort)
            for start, rng in zip(starts, self.rngs, strict=True)
        ]

    @classmethod
    def compile(cls, job: Job) -> None:
        GridGibbs(job).warm_up()

    def warm_up(self) -> Draws:
        draws = self.adapt(self.warmup)
        self.quadrature.choose(self.model.pooled(_settled(draws)))
        return draws

    def adapt(self, sweeps: int) -> Draws:
        """Tune the proposals and the jumps, on a grid that is roughly right."""
        model, early = self.model, self.run("warmup", sweeps // 3, 1)
        if self.is_cold:
            self.quadrature.follow(model.pooled(early))
        draws = Draws.in_turn([early, self.run("warmup", sweeps - early.length, 1)])
        # Jumps cost a pass over the persons, so they go to the items that mixed worst.
        items = model.split(_settled(draws).values).items
        excess = np.maximum(model.family.jump_slowness(model.items, items) - 1.0, 0) ** 2
        self.jump_chances = excess / (excess.sum() + _JUMP_RELUCTANCE)
        return draws

    def draw(self, count: int, thin: int) -> Draws:
        return self.run("sampling", count, thin)

    def run(self, phase: str, count: int, thin: int) -> Draws:
        self.quadrature.grid = self.quadrature.grid.on_whole_lanes()
        chains, adapt = self.settings.chains, phase == "warmup"
        jobs = [partial(self._run_chain, number, count, thin, adapt) for number in range(chains)]
        runs = self.monitor.run(phase, chains * count * thin, jobs, self.settings.threads)
        return Draws.of_chains(runs)

    def _run_chain(self, number: int, count: int, thin: int, adapt: bool) -> Draws:
        model, grid, rng = self.model, self.quadrature.grid, self.rngs[number]
        persons = new_persons(self.quadrature.patterns, grid, self.person_threads)
        chain = self.chains[number].on_grid(persons)
        jumping = np.searchsorted(self.jump_chances.cumsum(), rng.random(count * thin), "right")
        jumping[jumping == len(self.jump_chances)] = -1
        values, log_probability = np.empty((count, model.layout.size)), np.empty(count)
        with ThreadPoolExecutor(self.person_threads) as pool:
            advance = partial(sweep_on_threads, pool) if self.person_threads > 1 else sweep
            for piece in self.monitor.in_pieces(count, thin):
                log = SweepLog.new(model, jumping[piece.start * thin : piece.stop * thin])
                advance(chain, persons, rng, adapt, log)
                values[piece] = log.values[thin - 1 :: thin]
                log_probability[piece] = log.log_probability[thin - 1 :: thin]
        draws = Draws(model.layout, on_own_scale(model, values)[None])
        density = grid.as_density(
            log_probability, model.pooled(draws).frames, self.responses.shape[0]
        )
        return replace(draws, stats={"log_joint": density[None]})

    def report(self, draws: Draws) -> Report:
        tallies = [chain.items.tallies() for chain in self.chains]
        totals = {move: np.sum([tally[move] for tally in tallies], axis=0) for move in tallies[0]}
        rates = {move: float(taken / tried) for move, (taken, tried) in totals.items() if tried}
        return Report({"acceptance": rates})


def _usual_warmup(persons: int) -> int:
    """The more persons, the more posterior sds away the starts are."""
    return 150 + int(25 * max(math.log2(persons / 1000), 0))


def sluggishness(responses: Responses) -> float:
    """How many times the usual sweeps a test needs. The shorter, the more the nodes hold it."""
    return max((40 / max(responses.answered.mean(), 1)) ** 1.5, 1.0)


def _settled(warmup: Draws) -> Draws:
    return warmup.take(slice(warmup.length // 2, None))


class _Warmed(NamedTuple):
    draws: Draws
    grid: Grid


def _warm_on_sample(job: Job) -> _Warmed | None:
    """Bring the chains from their dispersed starts cheaply, on a part of a large sample."""
    responses, persons = job.responses, len(job.responses.persons)
    if persons <= _MOST_COLD_PERSONS:
        return None
    shares = np.full(persons, 1 / _SAMPLE_GROWTH)
    if responses.design:  # a small group may be the one that sets the scale
        group = responses.design.group
        shares = np.maximum(shares, _LEAST_OF_GROUP / np.bincount(group)[group])
    chosen = np.flatnonzero(job.settings.generators(purpose=5)[0].random(persons) < shares)
    if len(chosen) > persons / 2:
        return None
    settings = replace(job.settings, warmup=None, seed=job.settings.seed + 1)
    sampler = GridGibbs(Job(responses.anonymous().take(chosen), job.model, settings, job.monitor))
    return _Warmed(_settled(sampler.adapt(sampler.warmup)), sampler.quadrature.grid)


class Pilot:
    """Runs of `grid` that show another sampler where the posterior lies."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.sampler = GridGibbs(job)
        warmup = self.sampler.adapt(self.sampler.usual_length)
        if self.sampler.is_cold:
            job.quadrature.choose(job.model.pooled(_settled(warmup)))

    def run(self, sweeps: int) -> Draws:
        """About this many more in all. The job's grid then suits them, with narrow windows."""
        job, chains = self.job, self.job.settings.chains
        each = max(sweeps // chains, sweeps // 4)
        thin = int(each * chains * job.model.layout.size / _MOST_PILOT_VALUES) + 1
        draws = self.sampler.run("pilot", each // thin, thin)
        job.quadrature.choose(job.model.pooled(draws))
        return draws
