"""The data on which one of the IRT programs runs by itself."""

from typing import Any

from irtstan.data.sources import is_file
from irtstan.errors import InputError, warn
from irtstan.files import PathLike
from irtstan.options.declaring import declared, require_known
from irtstan.options.fit import FitOptions
from irtstan.options.model import ModelOptions
from irtstan.options.reading import ReadingOptions
from irtstan.outputs.single import check_not_input, staged_file
from irtstan.preparation import prepare, read_for_fit
from irtstan.samplers.base import Job, Settings
from irtstan.samplers.registry import default_priors, require_able
from irtstan.samplers.stan.joint import JointNuts
from irtstan.samplers.stan.marginal import MarginalNuts
from irtstan.samplers.stan.runs import write_json


def write_stan_data(
    responses: Any,
    path: PathLike,
    *,
    program: str = "marginal",
    seed: int = 0,
    overwrite: bool = False,
    **options: Any,
) -> None:
    """Write the JSON on which a program in `stan/irt` runs by itself under CmdStan.

    Args:
        responses: `Responses`, or anything that `read_responses` takes.
        path: the JSON file, or "-" for stdout.
        program: "marginal", or the joint program that fits the model, such as "joint_3pno".
        seed: for the pilot run from which `marginal` gets its grid and its whitening.
        overwrite: replace an existing file at `path`, unless it is an input.
        options: those of `fit` that read the data or shape the posterior, such as `model`.
    """
    known = [x.name for kind in (ModelOptions, ReadingOptions) for x in declared(kind)]
    require_known(options, known, "write_stan_data")
    check_not_input(path, filter(is_file, [responses, *options.values()]))
    given = FitOptions(**options)
    responses = read_for_fit(responses, given)
    kind: type[MarginalNuts | JointNuts] = MarginalNuts if program == "marginal" else JointNuts
    _, modelled, model, _, notes = prepare(responses, given, default_priors(kind))
    require_able(kind, program, model)
    if kind.program(model) != program:
        raise InputError(
            f"{program} does not fit {model.name}. Use marginal or {kind.program(model)}."
        )
    for note in [*responses.notes, *notes]:
        warn(note)
    with staged_file(path, "data for Stan", [".json"], overwrite=overwrite) as scratch:
        write_json(
            scratch, kind(Job(modelled, model, Settings(seed=seed, exact_likelihood=True))).data()
        )
