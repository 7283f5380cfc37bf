"""The `nuts-joint` sampler: the textbook form, with every ability a parameter."""

from dataclasses import replace
from typing import Any

from irtstan.data.limits import check_memory
from irtstan.model.families.ogive.family import LOGISTIC_LINK
from irtstan.model.layout import Draws
from irtstan.model.model import Model
from irtstan.samplers.abilities import AbilityLog, standardised_scores
from irtstan.samplers.base import Job, Report
from irtstan.samplers.stan.runs import ChainState, Columns, StanSampler


class JointNuts(StanSampler):
    usual_warmup = 500
    most_iterations = 16_000
    can = (LOGISTIC_LINK,)
    metric = "diag_e"

    def __init__(self, job: Job) -> None:
        responses, model, settings = job.responses, job.model, job.settings
        running = min(settings.chains, settings.threads)
        check_memory(300.0 * len(responses.codes) * running, "nuts-joint", "Use nuts or grid.")
        super().__init__(job)
        self.logs = [AbilityLog(len(responses.persons), settings.tracked) for _ in self.rngs]
        theta = standardised_scores(responses.scores, responses.answered)
        starts = (model.family.start(model.items, responses.item_counts, rng) for rng in self.rngs)
        self.states = [
            ChainState(dict(zip(model.family.parameters, start, strict=True), theta=theta), 0.1)
            for start in starts
        ]

    @classmethod
    def program(cls, model: Model) -> str:
        return f"joint_{len(model.family.parameters)}pno"

    def data(self) -> dict[str, Any]:
        return joint_data(self.job)

    def warm_up(self) -> Draws | None:
        draws = self.adapt(self.warmup, acceptance=0.85)
        self._forget_abilities()
        return draws

    def keep(self, chain: int, columns: Columns) -> Draws:
        stats = self.logs[chain].add(columns["theta"], columns["log_likelihood"][:, 0])
        return replace(super().keep(chain, columns), stats=stats)

    def shrink_step(self) -> bool:
        if shrunk := super().shrink_step():
            self._forget_abilities()
        return shrunk

    def report(self, draws: Draws) -> Report:
        return super().report(draws)._replace(abilities=AbilityLog.moments(self.logs))

    def _forget_abilities(self) -> None:
        for log in self.logs:
            log.forget()


def joint_data(job: Job) -> dict[str, Any]:
    responses = job.responses
    person, item = responses.answer_persons + 1, responses.answer_items + 1
    right = responses.answer_categories > 0
    data = job.model.stan_data(responses.item_counts) | {"J": len(responses.persons)}
    for size, name, chosen in (("R", "right", right), ("W", "wrong", ~right)):
        data |= {size: chosen.sum(), f"{name}_item": item[chosen], f"{name}_person": person[chosen]}
    return data
