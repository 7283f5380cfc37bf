"""The options that make the model."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from irtstan.options.declaring import Option, Options, names

if TYPE_CHECKING:
    from irtstan.files import PathLike
    from irtstan.model.specification import Priors

ByItem = float | Mapping[str, float] | None
MODELS_HELP = (
    "for right-or-wrong items 2pno, 3pno, 4pno, 2pl, 3pl, 4pl or rasch; for ordered categories "
    "graded, graded-no, gpcm or pcm; or one of each, as in 3pno,gpcm"
)
USUAL_MODEL, FLAGGED = "3pno", "flagged"
CONVENTIONS_HELP = "inep, mirt, logistic, logistic-1.7 or normal"


_BY_ITEM = 'Or a mapping by item name, in which "*" stands for the rest.'


@dataclass(frozen=True, kw_only=True, eq=False)
class ModelOptions(Options):
    model: Annotated[
        str | None, Option(f"{MODELS_HELP}. By default {USUAL_MODEL}, or a linked fit's", "M")
    ] = None
    priors: Annotated[
        "Priors | PathLike | None",
        Option(
            "learned from the items, the dissertation's, or a table of fixed ones. nuts and grid "
            "learn them by default; other samplers and comparisons take the dissertation's",
            "learned|dissertation|FILE",
            in_python="A `Priors` also means fixed ones.",
        ),
    ] = None
    max_guess: Annotated[ByItem, Option("a cap on c", "X", float, in_python=_BY_ITEM)] = None
    max_slip: Annotated[ByItem, Option("a cap on d", "X", float, in_python=_BY_ITEM)] = None
    guess_items: Annotated[
        Iterable[str] | None, Option("only these items have guessing", "A,B,...", names)
    ] = None
    fixed_guess: Annotated[
        ByItem, Option("hold c at this value", "X", float, in_python=_BY_ITEM)
    ] = None
    anchors: Annotated[
        Any,
        Option(
            "what sets the scale: a saved fit to link to, with its uncertainty, or a table of "
            "items to hold at known values",
            "DIR|FILE",
            in_python="Or a `Fit`.",
        ),
    ] = None
    convention: Annotated[str | None, Option(f"of the anchors: {CONVENTIONS_HELP}", "NAME")] = None
    reference: Annotated[
        object,
        Option(
            "the group that sets the scale; by default the first in order that is not very small",
            "LEVEL",
        ),
    ] = None
    split: Annotated[
        str | Sequence[str] | None,
        Option(
            "items that get their own parameters in each group, or all that are flagged for DIF",
            f"A,B|{FLAGGED}",
        ),
    ] = None
