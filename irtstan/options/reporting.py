"""How results are shown: the scale, the cuts on it, the prior for scoring, and a title."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from irtstan.options.declaring import Option, Options, names

SCALE = Option(
    "report abilities with this mean and sd, or on ENEM's scale for MT, CN, CH or LC",
    "MEAN,SD|enem:AREA",
    lambda text: names(text) if "," in text else text,
    in_python='A pair, or text such as "enem:MT".',
)
CUT = Option("a pass mark, on the reported scale", "X", float, repeats=True, in_python="Or a list.")
ALIKE = Option(
    "score every person under one prior (the default), or else under that of their own group and "
    "covariates",
    is_negatable=True,
)


@dataclass(frozen=True, kw_only=True, eq=False)
class ReportingOptions(Options):
    scale: Annotated[tuple[float, float] | str | None, SCALE] = None
    cut: Annotated[float | Sequence[float] | None, CUT] = None
    title: Annotated[str | None, Option("a heading for the results", "TEXT")] = None
    alike: Annotated[bool | None, ALIKE] = None
