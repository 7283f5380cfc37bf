"""The adapter around a dissertation sampler's iterations: starts, warm-up and bookkeeping."""

import time
from collections.abc import Callable
from functools import partial
from typing import ClassVar

import numpy as np

from irtstan.arrays import Array, aligned_zeros
from irtstan.model.families.ogive.family import asymptote_caps
from irtstan.model.layout import Draws
from irtstan.numerics.lanes import WIDTH, padded
from irtstan.numerics.streams import new_streams
from irtstan.samplers.abilities import AbilityLog, standardised_scores
from irtstan.samplers.base import Job, Report, Sampler
from irtstan.samplers.dissertation.state import (
    SUMS,
    ItemPriors,
    JointChain,
    Kept,
    booklet_order,
    lay_out,
    log_likelihoods,
)

_BUFFERED_ABILITIES = 1 << 18


class DissertationSampler(Sampler):
    iterate: ClassVar[Callable[..., None]]
    usual_warmup = 10_000  # the dissertation's burn-in
    first_draws = 2_000

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        responses, items, settings = job.responses, job.model.items, job.settings
        self.priors = ItemPriors(*vars(job.model.prior).values(), *asymptote_caps(items))
        self.order = booklet_order(responses)
        self.place = np.argsort(self.order)
        has_guessing, has_slipping = (name in items.family.parameters for name in "cd")
        self.cells = lay_out(responses, self.order, has_guessing, has_slipping)
        self.most_iterations = int(np.clip(2e10 / self.cells.sign.size, 140_000, 2_000_000))
        self.rngs = settings.generators(purpose=1)
        self.chains = [self._new_chain(number) for number in range(settings.chains)]
        self.logs = [AbilityLog(len(self.order), self.place[settings.tracked]) for _ in self.chains]
        self.iterations = 0

    @classmethod
    def compile(cls, job: Job) -> None:
        cls(job).warm_up()

    def _start(self, number: int) -> Array:
        """Table 2's four starts in turn. Easy items get a low b; the table omits that sign."""
        counts, cells = self.responses.item_counts, self.cells
        slope, pull = [(1.0, 0.0), (1.0, 1.0), (1.5, 0.0), (1.5, 1.5)][number % 4]
        b = -pull * standardised_scores(counts[:, 1], counts.sum(1))
        c = np.minimum(0.1, self.priors.max_guess / 2) * cells.guessing
        d = np.minimum(0.02, self.priors.max_slip / 2) * cells.slipping
        return np.array([np.full(len(b), slope), b, c, d], np.float32)

    def _new_chain(self, number: int) -> JointChain:
        responses = self.responses
        persons, items = responses.shape
        values = self._start(number)
        theta = aligned_zeros((padded(persons),))
        theta[:persons] = standardised_scores(responses.scores, responses.answered)[self.order]
        item_scale = np.ones((3, items))
        item_scale[:2] = [[3.0], [1.0]] / np.sqrt(10 + responses.item_counts.sum(1))
        return JointChain(
            values,
            theta,
            new_streams(self.rngs[number]),
            scratch=aligned_zeros((items, 5, WIDTH)),
            sums=aligned_zeros((items, SUMS, WIDTH)),
            totals=np.zeros((items, SUMS)),
            proposal=values.copy(),
            theta_scale=np.full(len(theta), 0.8, np.float32),
            item_scale=item_scale,
            accepted=np.zeros(3),
            adapted=np.zeros(1),
        )

    def warm_up(self) -> Draws | None:
        if not self.warmup:
            return None
        thin = next(n for n in range(max(self.warmup // 200, 1), 0, -1) if self.warmup % n == 0)
        draws = self._run("warmup", self.warmup // thin, thin)
        for chain, log in zip(self.chains, self.logs, strict=True):
            chain.accepted[:] = 0
            log.forget()
        return draws

    def draw(self, count: int, thin: int) -> Draws:
        self.iterations += count * thin
        return self._run("sampling", count, thin)

    def _run(self, phase: str, count: int, thin: int) -> Draws:
        chains, threads = len(self.chains), self.settings.threads
        jobs = [partial(self._run_chain, n, count, thin, phase == "warmup") for n in range(chains)]
        draws, apart = zip(
            *self.monitor.run(phase, chains * count * thin, jobs, threads), strict=True
        )
        # Equation 6 is no part of any algorithm, so its time is kept apart.
        self.monitor.stopwatch.move(phase, "log_posterior", sum(apart), min(chains, threads))
        return Draws.of_chains(draws)

    def _run_chain(self, number: int, count: int, thin: int, adapt: bool) -> tuple[Draws, float]:
        chain, rng, persons = self.chains[number], self.rngs[number], self.cells.persons
        pieces, apart = [], 0.0
        for piece in self.monitor.in_pieces(count, thin, most=_BUFFERED_ABILITIES // persons):
            rows = piece.stop - piece.start
            values = np.empty((rows, *chain.values.shape), np.float32)
            kept = Kept(values, np.empty((rows, len(chain.theta)), np.float32), thin, adapt)
            # One kept draw can be many long iterations; all but its last are run unrecorded.
            if rows == 1:
                for part in self.monitor.in_pieces(thin - 1, each=0):
                    self._iterate(chain, rng, kept._replace(thin=part.stop - part.start))
                kept = kept._replace(thin=1)
            self._iterate(chain, rng, kept)
            began, log_likelihood = time.thread_time(), np.empty(rows)
            log_likelihoods(self.cells, kept, log_likelihood)
            stats = self.logs[number].add(kept.theta[:, :persons], log_likelihood)
            named = zip(self.model.family.parameters, values.swapaxes(0, 1)[:, None], strict=False)
            pieces.append(self.model.new_draws(dict(named), stats))
            apart += time.thread_time() - began
        return Draws.in_turn(pieces), apart

    def _iterate(self, chain: JointChain, rng: np.random.Generator, kept: Kept) -> None:
        type(self).iterate(self.cells, chain, self.priors, rng, kept)

    def report(self, draws: Draws) -> Report:
        persons, items = self.responses.shape
        accepted = np.mean([chain.accepted for chain in self.chains], axis=0) / self.iterations
        rates = zip(["theta", "a, b", "c, d"], accepted / [persons, items, items], strict=True)
        acceptance = {block: float(rate) for block, rate in rates if rate}
        return Report({"acceptance": acceptance}, AbilityLog.moments(self.logs)[:, self.place])
