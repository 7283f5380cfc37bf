"""All that `fit` takes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from irtstan.options.chains import PROGRESS, ChainOptions
from irtstan.options.declaring import Option, count, names
from irtstan.options.model import ModelOptions
from irtstan.options.reading import ReadingOptions
from irtstan.options.reporting import ReportingOptions

if TYPE_CHECKING:
    from irtstan.samplers.base import Sampler


@dataclass(frozen=True, kw_only=True, eq=False)
class FitOptions(ReportingOptions, ReadingOptions, ChainOptions, ModelOptions):
    sampler: Annotated[
        "str | type[Sampler]",
        Option(
            "nuts, grid, nuts-joint, beguin-glas, goncalves, metropolis-1 or metropolis-2; or your "
            "own, as FILE.py:CLASS or FILE.stan",
            "S",
            in_python="Or a subclass of `Sampler`.",
        ),
    ] = "nuts"
    seed: Annotated[
        int | None, count("the same seed gives the same draws; by default a random one", 0)
    ] = None
    threads: Annotated[int | None, count("by default, one for every core", 1)] = None
    track: Annotated[
        Any,
        Option(
            "the persons whose ability draws are kept, or all",
            "A,B|all",
            lambda text: text if text == "all" else names(text),
        ),
    ] = ()
    progress: Annotated[bool | None, PROGRESS] = None
