"""All that `compare_samplers` takes."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from irtstan.options.chains import CPU_BUDGET, MAX_KEPT, PROGRESS, ChainOptions
from irtstan.options.declaring import Option, count, names
from irtstan.options.model import ModelOptions
from irtstan.options.reading import ReadingOptions

if TYPE_CHECKING:
    from irtstan.files import PathLike
    from irtstan.samplers.base import Sampler

AUTO = "auto"


@dataclass(frozen=True, kw_only=True, eq=False)
class ComparisonOptions(ReadingOptions, ChainOptions, ModelOptions):
    samplers: Annotated[
        "Sequence[str | type[Sampler]] | Mapping[str, Mapping[str, Any]] | None",
        Option(
            "built-in ones, or your own as FILE.py:CLASS or FILE.stan; by default, all built-in "
            "ones that can fit the model",
            "A,B,...",
            names,
            in_python="Or classes. A mapping gives each label options of `fit` of its own.",
        ),
    ] = None
    replicates: Annotated[int, count("runs of each sampler", 1)] = 2
    seed: Annotated[int, count("each run's own seed comes from it", 0)] = 1
    max_seconds: Annotated[
        Any,
        Option(
            f"CPU time allowed for a run; {AUTO} is a second for every 1,000 answers, or at "
            "least 100",
            "X",
            lambda text: text if text == AUTO else float(text),
        ),
    ] = AUTO
    cpu_budget: Annotated[bool, CPU_BUDGET] = True  # so that load cannot change the result
    # Thinning by as much as the log posterior's autocorrelation time would understate its ESS.
    max_kept: Annotated[int, MAX_KEPT] = 64_000
    workers: Annotated[
        int | None, count("runs at a time; by default one for every core, up to four", 1)
    ] = None
    out: Annotated[
        "PathLike | None", Option("a folder for the tables, from which a study can resume")
    ] = None
    dask: Annotated[
        str | None, Option("run on this Dask scheduler's one-thread workers", "ADDRESS")
    ] = None
    executor: Annotated[
        Executor | None, Option("where the runs go. It must run one task in a process at a time")
    ] = None
    progress: Annotated[bool | None, PROGRESS] = None
