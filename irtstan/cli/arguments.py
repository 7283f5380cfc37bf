"""The commands and their flags. Nothing heavy is imported here, so `--help` is instant.

A flag that is not given is left out, so that its default stands once, in the function it reaches.
"""

import argparse
from typing import Any

from irtstan import __version__
from irtstan.options.chains import ChainOptions
from irtstan.options.comparison import ComparisonOptions
from irtstan.options.declaring import Option, Options, declared, names
from irtstan.options.fit import FitOptions
from irtstan.options.model import CONVENTIONS_HELP, MODELS_HELP, ModelOptions
from irtstan.options.reading import ReadingOptions
from irtstan.options.reporting import ALIKE, CUT, SCALE, ReportingOptions

_GROUPS: dict[str, type[Options]] = {
    "the model": ModelOptions,
    "sampling": ChainOptions,
    "reading the responses": ReadingOptions,
    "reporting": ReportingOptions,
}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="irtstan", description="Bayesian item response theory.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    on_a_fit = _score, _report, _check, _score_table, _ranks, _select, _loo, _export
    for add in (_fit, *on_a_fit, _compare, _simulate, _enem, _stan):
        name, text = add.__name__[1:], add.__doc__
        command = commands.add_parser(
            name.replace("_", "-"), help=text, description=text, argument_default=argparse.SUPPRESS
        )
        command.set_defaults(command=name)
        add(command)
    return parser


def _fit(parser: argparse.ArgumentParser) -> None:
    """Fit a model, and write its results and a report."""
    _add_source(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="folder for the results")
    _add_options(parser, FitOptions)


def _score(parser: argparse.ArgumentParser) -> None:
    """Score persons from a saved fit or a table of item parameters."""
    _add_parameters(parser)
    parser.add_argument("file", metavar="FILE", help="responses; items are matched by name")
    _add_output_file(parser, "the scores", required=True)
    parser.add_argument(
        "--method", choices=["eap", "wle"], help="the posterior mean (default), or Warm's estimate"
    )
    parser.add_argument(
        "--plausible-values", type=int, metavar="N", help="add N draws of each ability"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="for the plausible values")
    _add_options(parser, ReportingOptions)
    _add_options(parser, ReadingOptions)


def _report(parser: argparse.ArgumentParser) -> None:
    """Write DIR/report.html for a saved fit."""
    parser.add_argument("folder", metavar="DIR")
    _add_overwrite(parser)
    _add_options(parser, ReportingOptions)


def _check(parser: argparse.ArgumentParser) -> None:
    """List a saved fit's findings, from checks of its items and persons."""
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument("--out", metavar="DIR", help="folder for the full tables")


def _score_table(parser: argparse.ArgumentParser) -> None:
    """The ability at each raw score, from a saved fit or a table of item parameters."""
    _add_parameters(parser)
    parser.add_argument(
        "--items", action="append", metavar="PATTERN", help="a booklet or a short form: A,B or 'Q*'"
    )
    parser.add_argument("--group", metavar="LEVEL", help="for one of a fit's groups")
    _add_output_file(parser, "write the table, in place of printing it")
    _add_flag(parser, "scale", SCALE)


def _ranks(parser: argparse.ArgumentParser) -> None:
    """Rank a saved fit's persons, with intervals and the chance that one beats another."""
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument(
        "--among", type=names, metavar="A,B", help="whom to print (default: the ten highest)"
    )
    _add_flag(parser, "alike", ALIKE)
    _add_output_file(parser, "write everyone's rank")


def _select(parser: argparse.ArgumentParser) -> None:
    """Name the N items of a saved fit that best keep the test's precision."""
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument("n", type=int, metavar="N")
    _add_output_file(parser, "write the names, in place of printing them")
    _add_flag(parser, "cut", CUT._replace(help="keep the precision here, not over all persons"))
    _add_flag(parser, "scale", SCALE._replace(help="the scale of the cuts"))


def _loo(parser: argparse.ArgumentParser) -> None:
    """Leave-one-out fit of a saved model, or the ranking of several."""
    parser.add_argument("folders", nargs="+", metavar="DIR")
    _add_output_file(parser, "write the table")


def _export(parser: argparse.ArgumentParser) -> None:
    """Write a saved fit's item parameters in R mirt's convention."""
    parser.add_argument("folder", metavar="DIR")
    _add_output_file(parser, "the parameters", required=True)


def _compare(parser: argparse.ArgumentParser) -> None:
    """Compare samplers in ESS per second. An interrupted study resumes."""
    _add_source(parser).add_argument(
        "--study", type=int, metavar="N", help="simulate study 1, 2 or 3"
    )
    parser.add_argument(
        "--fresh-data", action="store_true", help="simulate the study anew for each replicate"
    )
    parser.add_argument("--out", required=True, metavar="DIR", help="folder for the results")
    _add_options(parser, ComparisonOptions)


def _simulate(parser: argparse.ArgumentParser) -> None:
    """Simulate responses as in the dissertation's studies."""
    parser.add_argument("--study", type=int, metavar="N", help="1, 2 or 3")
    parser.add_argument("--items", type=int, metavar="I")
    parser.add_argument("--persons", type=int, metavar="J")
    _add_output_file(parser, "the responses", required=True)
    parser.add_argument("--truth", metavar="FILE", help="write the true item parameters too")
    parser.add_argument("--model", metavar="M", help=f"{MODELS_HELP} (default 3pno)")
    parser.add_argument("--seed", type=int, metavar="N")
    parser.add_argument(
        "--categories", type=int, metavar="N", help="of an ordered item (default 4)"
    )
    for flag, metavar, text in (
        ("--groups", "A=MEAN[:SD],...", "groups of equal size, in the column `group`"),
        ("--covariates", "X=COEFFICIENT,...", "standard normal columns that predict ability"),
        ("--dif", "ITEM=SHIFT,...", "how much harder these are for every group but the first"),
    ):
        parser.add_argument(flag, type=_by_name, metavar=metavar, help=text)


def _by_name(text: str) -> dict[str, list[str]]:
    pairs = (pair.partition("=") for pair in names(text))
    return {name.strip(): value.split(":") for name, _, value in pairs}


def _enem(parser: argparse.ArgumentParser) -> None:
    """Turn INEP's ENEM microdata into a response file."""
    parser.add_argument(
        "microdata",
        metavar="MICRODATA",
        help="INEP's .zip, or its MICRODADOS_ENEM_<year>.csv or RESULTADOS_<year>.csv",
    )
    parser.add_argument(
        "items", nargs="?", metavar="ITEMS", help="ITENS_PROVA_<year>.csv; not needed with the .zip"
    )
    parser.add_argument("--area", required=True, help="MT, CN, CH or LC")
    parser.add_argument(
        "--form",
        metavar="NAME",
        help="a digital or resit form: digital, resit or a booklet's CO_PROVA (default main)",
    )
    _add_output_file(parser, "the responses", required=True)
    parser.add_argument("--sample", type=int, metavar="N", help="keep N examinees at random")
    parser.add_argument("--seed", type=int, metavar="N")
    parser.add_argument("--keep", metavar="A,B", help="background columns, such as TP_ESCOLA")
    parser.add_argument(
        "--blank-sheets",
        choices=["wrong", "missing"],
        help="a wholly blank sheet (default missing, which keeps it out of a fit)",
    )


def _stan(parser: argparse.ArgumentParser) -> None:
    """List the Stan programs, print one, write its data, or run a tutorial one."""
    parser.add_argument("name", nargs="?", metavar="NAME")
    action = parser.add_mutually_exclusive_group()
    action.add_argument(
        "--run", action="store_true", help="fit a tutorial program to simulated data"
    )
    action.add_argument(
        "--data", metavar="FILE", dest="file", help="responses to write an IRT program's data from"
    )
    _add_output_file(parser, "where that JSON goes")
    parser.add_argument("--seed", type=int, metavar="N")
    _add_options(parser, ModelOptions)
    _add_options(parser, ReadingOptions)


def _add_output_file(
    parser: argparse.ArgumentParser, description: str, *, required: bool = False
) -> None:
    parser.add_argument(
        "--out", required=required, metavar="FILE", help=f"{description}; - is stdout"
    )
    _add_overwrite(parser)


def _add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--overwrite", action="store_true", help="replace an existing output file, never an input"
    )


def _add_parameters(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("parameters", metavar="DIR|PARAMETERS.csv")
    parser.add_argument("--convention", metavar="NAME", help=f"of the table: {CONVENTIONS_HELP}")


def _add_source(parser: argparse.ArgumentParser) -> Any:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument(
        "file",
        nargs="?",
        default=None,
        metavar="FILE",
        help="CSV, TSV, Excel, Parquet, SPSS, Stata or SAS; a row a person",
    )
    source.add_argument("--example", metavar="NAME", help="lsat6 or lsat7")
    return source


def _add_options(parser: argparse.ArgumentParser, kind: type[Options]) -> None:
    """A flag for each option, under the heading of the group that declares it."""
    places: dict[str, Any] = {}
    for title, group in _GROUPS.items():
        if issubclass(kind, group):
            section = parser.add_argument_group(title)
            places |= {entry.name: section for entry in declared(group)}
    for name, option, default, _ in declared(kind):
        _add_flag(places.get(name, parser), name, option, default)


def _add_flag(place: Any, name: str, option: Option, default: Any = None) -> None:
    flag = f"--{name.replace('_', '-')}"
    if option.is_negatable:
        place.add_argument(flag, action=argparse.BooleanOptionalAction, help=option.help)
    elif default is False:
        place.add_argument(flag, action="store_true", help=option.help)
    elif option.metavar is not None:
        notes = [f"default {default}"] * (default not in (None, ()))
        notes += ["may be repeated"] * option.repeats
        place.add_argument(
            flag,
            type=option.parse,
            action="append" if option.repeats else "store",
            metavar=option.metavar,
            help=option.help + "".join(f" ({note})" for note in notes),
        )
