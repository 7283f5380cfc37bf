"""CmdStan chains that can be carried on from where they stopped."""

import itertools
import json
import tempfile
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
from cmdstanpy import CmdStanMCMC, CmdStanModel, disable_logging, write_stan_json

from irtstan.arrays import Array
from irtstan.errors import EnvironmentFailure, InputError
from irtstan.files import writing
from irtstan.model.layout import Draws
from irtstan.model.model import Model
from irtstan.samplers.base import Job, Report, Sampler
from irtstan.samplers.stan import processes
from irtstan.samplers.stan.compilation import compile_stan, describe_build
from irtstan.samplers.stan.toolchain import folder_for_draws

_STATS = {
    "divergent__": "diverging",
    "energy__": "energy",
    "accept_stat__": "acceptance_rate",
    "n_leapfrog__": "n_steps",
    "treedepth__": "tree_depth",
    "stepsize__": "step_size",
}
_MAKE_ROOM = "Set TMPDIR to a folder with room."
_MOST_SHRINKS = 4
_DEPTHS = 3, 10  # deep enough for too long a step to diverge; and Stan's default
_VALUES_PER_READ = 1 << 20
_VALUES_PER_FILE = 1 << 22  # CmdStanPy reads a whole file to check it

Columns = Mapping[str, Array]  # a variable's draws, (draws, size), by name, in Stan's order


class StanRunFailure(EnvironmentFailure):
    """A CmdStan process failed, or wrote output that cannot be parsed."""


def write_json(path: Path, data: Mapping[str, Any]) -> None:
    text = json.dumps(data, default=lambda array: array.tolist(), separators=(",", ":"))
    path.write_text(text, encoding="ascii")


@dataclass
class ChainState:
    position: dict[str, Any]
    step_size: float
    inv_metric: Array | None = None


class StanSampler(Sampler):
    """NUTS on one program. Subclasses supply its data and the chains' starts."""

    metric: str
    digits: int | None = None  # that CmdStan writes, if not its usual number
    longest_path: float | None = None  # after warm-up, a trajectory stops doubling at this length
    states: list[ChainState]

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.rngs = job.settings.generators(purpose=2)
        self.shrinks = 0

    @classmethod
    @abstractmethod
    def program(cls, model: Model) -> str: ...

    @abstractmethod
    def data(self) -> dict[str, Any]: ...

    @classmethod
    def compile(cls, job: Job) -> None:
        compile_stan(cls.program(job.model))

    def keep(self, chain: int, columns: Columns) -> Draws:
        """What to keep of a run of one chain's draws: the model's variables, by their names."""
        return self.model.from_stan(columns)

    def last_position(self, chain: int, fit: CmdStanMCMC, columns: Columns) -> dict[str, Any]:
        """Where a chain goes on from, given a run and the last of its `columns`."""
        return {name: columns[name][-1].copy() for name in self.states[chain].position}

    def finish(self, chain: int, draws: Draws) -> Draws:
        """More work on a chain's draws after warm-up, on that chain's thread."""
        return draws

    @cached_property
    def folder(self) -> Path:
        with writing("temporary files", _MAKE_ROOM):
            return self.job.cleanup.enter_context(processes.workspace(folder_for_draws()))

    def write_data(self) -> None:
        with writing("Stan's data", _MAKE_ROOM):
            write_json(self.folder / "data.json", self.data())

    def adapt(self, iterations: int, acceptance: float) -> Draws | None:
        """The first thing that a subclass's `warm_up` does."""
        self.executable: CmdStanModel = compile_stan(self.program(self.model))
        self.write_data()
        if not iterations:
            return None
        # CmdStanPy fails on fewer than two draws after a saved warm-up.
        thin = max(iterations // 75, 1)
        options = {"iter_warmup": iterations, "iter_sampling": thin + 1, "thin": thin}

        def run_chain(chain: int) -> list[Draws]:
            return list(self._sample(chain, save_warmup=True, adapt_delta=acceptance, **options))

        return self._run("warmup", iterations, thin, run_chain).take(slice(-2))

    def draw(self, count: int, thin: int) -> Draws:
        def run_chain(chain: int) -> list[Draws]:
            size = sum(np.size(value) for value in self.states[chain].position.values())
            parts: list[Draws] = []
            for start in range(0, count, most := max(_VALUES_PER_FILE // max(size, 1), 1)):
                options = {"iter_sampling": min(most, count - start) * thin, "thin": thin}
                if self.longest_path:
                    steps = self.longest_path / self.states[chain].step_size
                    options["max_treedepth"] = int(np.clip(np.ceil(np.log2(steps + 1)), *_DEPTHS))
                parts += self._sample(chain, iter_warmup=0, adapt_engaged=False, **options)
            return [self.finish(chain, Draws.in_turn(parts))]

        return self._run("sampling", count * thin, thin, run_chain)

    def shrink_step(self) -> bool:
        if self.shrinks == _MOST_SHRINKS:
            return False
        self.shrinks += 1
        for state in self.states:
            state.step_size *= 0.55
        return True

    def report(self, draws: Draws) -> Report:
        acceptance = {"nuts": float(draws.stats["acceptance_rate"].mean())}
        return Report({"acceptance": acceptance, "stan": describe_build(self.program(self.model))})

    def _run(
        self, label: str, iterations: int, thin: int, run_chain: Callable[[int], list[Draws]]
    ) -> Draws:
        chains, lines = range(self.settings.chains), 0
        read: dict[Path, int] = {}

        def count_done() -> int:
            nonlocal lines
            for path in self.folder.glob("*/*.csv"):
                try:
                    with path.open("rb") as file:
                        file.seek(read.get(path, 0))
                        lines += sum(not line.startswith((b"#", b"lp__")) for line in file)
                        read[path] = file.tell()
                except FileNotFoundError:
                    continue
            return min(lines * thin, len(chains) * iterations)

        with disable_logging():  # our errors and progress bar say the same, more plainly
            parts = self.monitor.run(
                label,
                len(chains) * iterations,
                [partial(run_chain, chain) for chain in chains],
                self.settings.threads,
                count_done=count_done,
                abort=lambda: processes.kill(processes.children_working_in(self.folder)),
            )
        return Draws.of_chains([Draws.in_turn(chain) for chain in parts])

    def _sample(self, chain: int, **options: Any) -> Iterator[Draws]:
        """Run CmdStan once, and read its output a piece at a time."""
        state = self.states[chain]
        with (
            writing("Stan's output", _MAKE_ROOM),
            tempfile.TemporaryDirectory(dir=self.folder) as out,
        ):
            write_stan_json(str(Path(out, "start.json")), state.position)  # it handles tuples
            if state.inv_metric is not None:
                write_json(Path(out, "metric.json"), {"inv_metric": state.inv_metric})
                options["inv_metric"] = str(Path(out, "metric.json"))
            try:
                fit = self.executable.sample(
                    str(self.folder / "data.json"),
                    chains=1,
                    seed=int(self.rngs[chain].integers(1, 2**31)),
                    inits=str(Path(out, "start.json")),
                    step_size=state.step_size,
                    metric=self.metric,
                    output_dir=out,
                    show_progress=False,
                    refresh=10**6,
                    sig_figs=self.digits,
                    **options,
                )
                if options["iter_warmup"] and fit.step_size is not None:
                    state.step_size = float(fit.step_size[0])
                    state.inv_metric = None if fit.inv_metric is None else fit.inv_metric[0]
                for columns in _read_draws(next(Path(out).glob("*.csv"))):
                    part = self.keep(chain, columns)
                    part.stats.update({new: columns[old].T.copy() for old, new in _STATS.items()})
                    part.stats["diverging"] = part.stats["diverging"] > 0
                    yield part
                state.position = self.last_position(chain, fit, columns)
            except InputError:
                raise
            except (RuntimeError, ValueError) as error:
                said = [path.read_text(errors="replace") for path in Path(out).glob("*stdout*")]
                ending = "\n".join("".join(said).strip().splitlines()[-6:]) or error
                raise StanRunFailure(
                    f"CmdStan stopped early in chain {chain + 1}: it may have been killed, or run "
                    f"out of memory or disk. Its last words:\n{ending}"
                ) from error


def _read_draws(path: Path) -> Iterator[Columns]:
    with path.open(encoding="utf-8") as file:
        lines = (line for line in file if not line.startswith("#"))
        names = [name.partition(".")[0] for name in next(lines).strip().split(",")]
        starts = {name: names.index(name) for name in dict.fromkeys(names)}
        while batch := list(itertools.islice(lines, _VALUES_PER_READ // len(names) + 1)):
            table = np.loadtxt(batch, delimiter=",", ndmin=2)
            yield {name: table[:, at : at + names.count(name)] for name, at in starts.items()}
