"""NUTS on a user's own Stan program. docs/own-sampler.md states what it must take and give."""

import re
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from cmdstanpy import CmdStanMCMC

from irtstan.data.limits import check_memory
from irtstan.diagnostics import CUSTOM_PREFIX
from irtstan.errors import EnvironmentFailure, InputError, listing
from irtstan.files import resolved
from irtstan.model.layout import Draws
from irtstan.model.model import Model
from irtstan.samplers.base import Job, Report, Sampler
from irtstan.samplers.stan.joint import JointNuts, joint_data
from irtstan.samplers.stan.runs import ChainState, Columns, StanSampler
from irtstan.samplers.stan.stanc import list_declarations, read_program


class OwnProgram(StanSampler):
    path: ClassVar[str]
    stan_code: ClassVar[str]
    can = JointNuts.can
    most_iterations = JointNuts.most_iterations
    metric = "diag_e"
    digits = 12  # a chain goes on from its last draw, whose simplexes must still sum to one

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.states = [ChainState({}, 1.0) for _ in self.rngs]  # Stan picks the starts
        self.declarations = list_declarations(Path(self.path))
        self.custom_parameters = [
            name for name in self.declarations.parameters if name not in self.model.layout.places
        ]

    @classmethod
    def program(cls, model: Model) -> str:
        return cls.path

    def data(self) -> dict[str, Any]:
        responses, declared = self.responses, self.declarations.data
        data = joint_data(self.job) | {
            "N": len(responses.codes),
            "person": responses.answer_persons + 1,
            "item": responses.answer_items + 1,
            "y": responses.answer_categories,
        }
        if "Y" in declared:
            data["Y"] = responses.matrix()
        return {name: value for name, value in data.items() if name in declared}

    def warm_up(self) -> Draws | None:
        try:
            return self.adapt(self.warmup, acceptance=0.8)
        except EnvironmentFailure as error:
            if not (found := re.search(r"data initialization.*name=(\w+)", str(error))):
                raise
            raise InputError(
                f"{self.path} declares the data {found[1]} in a way that irtstan does not supply. "
                "It may declare I (items), J (persons), array[J, I] int Y with -1 for a gap; N "
                "(answers), array[N] int person, item and y; and the priors of joint_3pno."
            ) from error

    def draw(self, count: int, thin: int) -> Draws:
        size = sum(np.size(value) for value in self.states[0].position.values())
        needed = 24.0 * self.settings.chains * count * size
        check_memory(needed, f"Checking the parameters of {self.path}", "Ask for fewer draws.")
        return super().draw(count, thin)

    def keep(self, chain: int, columns: Columns) -> Draws:
        wanted, items = self.model.family.parameters, len(self.responses.items)
        if wrong := [x for x in wanted if x not in columns or columns[x].shape[1] != items]:
            raise InputError(
                f"For the {self.model.name}, {self.path} must give {listing(wrong)} as vector[I]: "
                "parameters, transformed parameters or generated quantities."
            )
        draws = super().keep(chain, columns)
        draws.stats["lp"] = columns["lp__"].T.copy()
        for name, values in columns.items():
            if name.partition(":")[0] in self.custom_parameters:  # a tuple's are "t:1", "t:2"
                draws.stats[CUSTOM_PREFIX + name] = values[None].copy()
        return draws

    def report(self, draws: Draws) -> Report:
        return Report(
            {**super().report(draws).details, "custom_parameters": self.custom_parameters}
        )

    def last_position(self, chain: int, fit: CmdStanMCMC, columns: Columns) -> dict[str, Any]:
        # Asking CmdStanPy for the draws would parse them all again, on this sampler's clock.
        row = np.concatenate([values[-1] for values in columns.values()])
        return {name: x.extract_reshape(row) for name, x in fit.metadata.stan_vars.items()}


def sampler_for(file: str) -> type[Sampler]:
    if not (path := resolved(file)).is_file():
        raise InputError(f"{file} does not exist.")
    return _subclass(path.name, str(path), read_program(path))


@cache
def _subclass(name: str, path: str, code: str) -> type[Sampler]:
    return type(name, (OwnProgram,), {"path": path, "stan_code": code, "prior_source": name})
