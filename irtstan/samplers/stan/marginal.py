"""The `nuts` sampler: `marginal.stan`, set up from a short pilot run of grid Gibbs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from irtstan.errors import warn
from irtstan.model.layout import Draws
from irtstan.model.model import Model
from irtstan.samplers.base import DrawsDiscarded, Job, Report
from irtstan.samplers.grid import Pilot
from irtstan.samplers.stan.blocks import NO_BLOCKS, BlockedLikelihood
from irtstan.samplers.stan.costs import Costs
from irtstan.samplers.stan.runs import ChainState, Columns, StanRunFailure, StanSampler
from irtstan.samplers.stan.stand_in.framed import following
from irtstan.samplers.stan.stand_in.likelihood import NO_STAND_IN, StandIn, load_kernels
from irtstan.samplers.stan.stand_in.weights import Correction, resampled
from irtstan.samplers.stan.whitening import fit_whitening

_LEAST_TRIAL_EFFICIENCY = 0.4
_QUARTER_TURN = 2.0  # NUTS picks a point about three quarters along a path, which is then pi / 2
_REHEARSAL = 80  # iterations a chain
# ValueError includes LinAlgError and SciPy's check for finite input.
_NUMERICAL_ERRORS = ArithmeticError, ValueError, IndexError, StanRunFailure
_EXACT_RERUN = "exact likelihood"


class MarginalNuts(StanSampler):
    first_draws = 400
    looks_are_cheap = True
    most_iterations = 8_000
    can = None
    sums_out_ability = True
    metric = "unit_e"
    failed_stand_ins = 0
    fallback_reason: str | None = None

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        if job.settings.warmup is None:
            # The chains start in the posterior already, so warm-up has only a step size to find.
            self.warmup = max(80 // job.settings.chains, 40)
        self.costs = Costs(job)
        self.tries_stand_in = True
        self.stand_in: StandIn | None = None
        if job.settings.exact_likelihood or not self.costs.suits_stand_in:
            self._give_up_stand_in()  # before the pilot, which may be slow too
        self.piloting = Pilot(job)
        self.weighing_rngs = job.settings.generators(purpose=6)
        self._plan(self.costs.pilot_sweeps)
        if self.stand_in and self.costs.suits_rehearsal:
            self.first_draws = 320

    @cached_property
    def likelihood_details(self) -> WeakKeyDictionary[Draws, dict[str, Any]]:
        """Keyed by run: if a rerun times out, the draws that are reported are an earlier run's."""
        return WeakKeyDictionary()

    @classmethod
    def compile(cls, job: Job) -> None:
        super().compile(job)
        pilot = Pilot(job).run(40)
        whitening = fit_whitening(job.model, job.responses.item_counts, pilot.flat)
        load_kernels(job, following(job.model, whitening, pilot.flat[:1]))

    @classmethod
    def program(cls, model: Model) -> str:
        return "marginal"

    def _plan(self, sweeps: int) -> None:
        """Run the pilot on, and take from it the whitening, the starts and any stand-in."""
        self.pilot = self.piloting.run(sweeps)
        self._set_up_from(self.pilot)
        if not self.tries_stand_in:
            self.blocked = BlockedLikelihood(self.responses, self.job.quadrature)
            return
        with self._fall_back_on_error("construction"):
            self.stand_in = self.build_stand_in(self.pilot)
            if self.costs.suits_rehearsal:
                # The pilot had to be short. Draws from its stand-in are cheap, and know more.
                rehearsal = self.adapt(_REHEARSAL, acceptance=0.8)
                assert rehearsal is not None
                rehearsal = rehearsal.take(slice(_REHEARSAL // 10, None))
                self._set_up_from(rehearsal)
                self.stand_in = self.build_stand_in(rehearsal)
        if (
            self.stand_in
            and (efficiency := self.stand_in.trial.efficiency) < _LEAST_TRIAL_EFFICIENCY
        ):
            self._fall_back(
                f"construction: the efficiency on the pilot's draws is {efficiency:.2f}"
            )

    @contextmanager
    def _fall_back_on_error(self, stage: str) -> Iterator[None]:
        """Wrap code that uses the surrogate. After a numerical error, `stand_in` is None."""
        try:
            yield
        except _NUMERICAL_ERRORS as error:
            self._fall_back(f"{stage}: {type(error).__name__}: {error}")

    def _fall_back(self, reason: str) -> None:
        """Replace a failed surrogate by the exact likelihood. The chains must warm up again."""
        self.failed_stand_ins += 1
        self.fallback_reason, self.doubt, self.shrinks = reason, None, 0
        self._give_up_stand_in()
        # Exact gradients cost more, which justifies a longer pilot for the whitening.
        self._plan(2 * self.costs.pilot_sweeps)

    def _set_up_from(self, draws: Draws) -> None:
        self.whitening = fit_whitening(self.model, self.responses.item_counts, draws.flat)
        # Each chain starts where its own draws end.
        starts = self.whitening.whiten(draws.values[:, -1])
        self.states = [ChainState({"z": z}, 1.2 * len(z) ** -0.25) for z in starts]

    def build_stand_in(self, draws: Draws) -> StandIn:
        return StandIn.build(self.job, self.whitening, draws, wary=self.failed_stand_ins > 0)

    def _give_up_stand_in(self) -> None:
        self.tries_stand_in, self.stand_in = False, None
        if message := self.costs.long_wait():
            warn(message)

    def data(self) -> dict[str, Any]:
        data = self.model.stan_data(self.responses.item_counts) | self.whitening.stan_data()
        products = self.responses.design_products
        data |= {
            "answers": self.responses.item_counts.sum(1),
            "group_size": products[:, 0, 0],
            "covariate_sums": products[:, 0, 1:],
            "covariate_products": products[:, 1:, 1:].reshape(len(products), -1),
        }
        if self.stand_in:
            return data | NO_BLOCKS | self.stand_in.stan_data()
        return data | NO_STAND_IN | self.blocked.stan_data()

    def keep(self, chain: int, columns: Columns) -> Draws:
        draws = super().keep(chain, columns)
        if self.stand_in:
            draws.stats["stand_in"] = columns["stand_in"].T.copy()
        return draws

    def warm_up(self) -> Draws | None:
        draws = None  # the surrogate's warm-up draws are unweighted, so they are not returned
        if self.stand_in:
            with self._fall_back_on_error("warm-up"):
                self.adapt(self.warmup, acceptance=0.8)
        if not self.stand_in:
            draws = self.adapt(self.warmup, acceptance=0.8)
        # All chains share one geometry, so their short searches are pooled.
        step_size = float(np.exp(np.mean([np.log(state.step_size) for state in self.states])))
        # Where a stand-in holds, the posterior is close to normal. A path to the U-turn then ends
        # near the mirror image of its start, which tells little about the spread: half of one costs
        # less and tells more, and the step can grow. On a small sample, both would shun long tails.
        self.longest_path = _QUARTER_TURN if self.stand_in else None
        for state in self.states:
            state.step_size = step_size * (1.2 if self.stand_in else 1)
        return draws

    def finish(self, chain: int, draws: Draws) -> Draws:
        return self.stand_in.weigh(draws, self.weighing_rngs[chain]) if self.stand_in else draws

    def draw(self, count: int, thin: int) -> Draws:
        if self.stand_in:
            with self._fall_back_on_error("sampling"):
                return super().draw(count, thin * self.costs.iterations_per_pass)
            raise DrawsDiscarded(_EXACT_RERUN)
        if self.job.quadrature.grid is not self.blocked.grid:  # it has been refined
            self.blocked = BlockedLikelihood(self.responses, self.job.quadrature)
            self.write_data()
        return super().draw(count, thin)

    def reweight(self, draws: Draws) -> Draws:
        if not self.stand_in:
            self.likelihood_details[draws] = {"blocks": len(self.blocked.blocks)}
            return draws
        with self._fall_back_on_error("importance weighting"):
            correction = Correction.of(draws.stats["error"])
            # The same offsets at every check, so that the stopping rule cannot select among them.
            draws = resampled(draws, self.settings.generators(purpose=7))
            record = asdict(correction) | {"thin": self.costs.iterations_per_pass}
            self.likelihood_details[draws] = {"stand_in": record}
            self.doubt = (
                None if correction.holds else "The stand-in's error is too large to correct."
            )
            return draws
        raise DrawsDiscarded(_EXACT_RERUN)

    def mend(self) -> str:
        if self.failed_stand_ins:
            self._fall_back("importance weighting: the weights failed their check twice")
        else:
            # The pilot may have been too short to find the centre, so it gets one more chance.
            self.failed_stand_ins, self.doubt = 1, None
            self._plan(2 * self.costs.pilot_sweeps)
        self.warm_up()
        return "new stand-in" if self.stand_in else _EXACT_RERUN

    def report(self, draws: Draws) -> Report:
        details = {**super().report(draws).details, **self.likelihood_details[draws]}
        if self.failed_stand_ins:
            details["failed_stand_ins"] = self.failed_stand_ins
        if self.fallback_reason:
            details["surrogate_fallback"] = self.fallback_reason
        return Report(details)
