"""A thin function a command. Each takes the given flags by name, and may return an exit code."""

import json
import math
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

import irtstan
from irtstan.cli.paths import check_output_file, list_input_paths
from irtstan.cli.terminal import show, show_findings, show_fit
from irtstan.data.background import beside
from irtstan.data.writing import check_table_file, write_csv, write_table
from irtstan.errors import InputError, escape_name, listing, require_count, spell, warn
from irtstan.files import resolved
from irtstan.options.comparison import ComparisonOptions
from irtstan.options.declaring import declared
from irtstan.options.model import USUAL_MODEL
from irtstan.options.reading import ReadingOptions
from irtstan.outputs.folders import ResultFolder
from irtstan.outputs.stdout import is_stdout

Options = dict[str, Any]
NOT_CONVERGED = 3
_READING = [entry.name for entry in declared(ReadingOptions)]
_CHECKS = ("items", "pairs", "persons", "scores", "drift")
_CHECKS_FOLDER = ResultFolder(
    "checks.json",
    tuple(f"{name}.csv" for name in (*_CHECKS, "findings", "information", "item-information")),
)


def fit(options: Options) -> int:
    from irtstan.posterior.storage import FIT_FOLDER, REPORT
    from irtstan.reporting.report import render_report

    out = options.pop("out")
    FIT_FOLDER.check(out, list_input_paths(options))
    result = irtstan.fit(_responses(options), **options)

    def add_report(folder: Path) -> None:
        write_csv(result.findings(), folder / "findings.csv")
        (folder / REPORT).write_bytes(render_report(result))

    result.save(out, also=add_report)
    show_fit(result)
    print(f"\nResults are in {out}; start with {Path(out, REPORT)}.")
    return 0 if result.converged else NOT_CONVERGED


def score(options: Options) -> None:
    from irtstan.posterior.scoring import read_for_table
    from irtstan.posterior.storage import is_saved_fit

    write_output = _prepare_table_output(options, "scores")
    source = Path(options.pop("parameters"))
    count, seed = options.pop("plausible_values", None), options.pop("seed", None)
    title, cuts = options.pop("title", None), tuple(sorted(set(options.get("cut", ()))))
    require_count("plausible_values", count, 1)
    if seed is not None and count is None:
        warn("--seed has no effect without --plausible-values.")
    if not is_saved_fit(source):
        if count is not None:
            raise InputError("Plausible values need a saved fit, not a table of parameters.")
        responses = read_for_table(source, options.pop("file"), **_take(options, _READING))
        if not options.pop("alike", True):
            raise InputError("--no-alike needs a saved fit: a table of parameters has one prior.")
        table, fitted_weights = irtstan.score(source, responses, **options), None
    elif "convention" in options:
        raise InputError(f"{source} is a saved fit, so it takes no --convention.")
    else:
        result = _load(source)
        responses = result.read(options.pop("file"), **_take(options, _READING))
        table = result.score(responses, **options)
        fitted_weights = result.responses.roles.survey.weights
        scale = options.get("scale")
        reporting = result.reporting.updated(scale, options.get("cut"), title, options.get("alike"))
        cuts, title = reporting.cuts, reporting.title
        if count is not None:
            drawn = result.plausible_values(count, responses=responses, seed=seed, scale=scale)
            table = table.join(drawn.iloc[:, 1 : 1 + count])
    write_output(beside(table, responses.background))
    if title:
        print(escape_name(title))
    if cuts and is_saved_fit(source) and reporting.alike and _has_conditioning(result):
        # True pass rates condition on the background, if these persons have one that the fit knows.
        with suppress(InputError), warnings.catch_warnings(action="ignore"):
            conditional = result.score(responses, **options | {"alike": False})
            table = conditional.assign(level=table["level"])
    if cuts:
        _show_pass_rates(table, cuts, responses, fitted_weights)


def _has_conditioning(result: Any) -> bool:
    recipe = result.model.population.recipe
    return bool(recipe and recipe.columns)


def _show_pass_rates(
    table: Any, cuts: tuple[float, ...], responses: Any, fitted_weights: str | None
) -> None:
    """Weighted by the column that the user names, or else by the one that the fit used."""
    from irtstan.data.recipe import column_of
    from irtstan.data.survey_columns import as_weights
    from irtstan.posterior.decisions.classification import pass_rates

    weights = responses.answered > 0
    if column := responses.roles.survey.weights or fitted_weights:
        try:
            weights = weights * as_weights(column_of(responses.background, column))
        except InputError as error:
            warn(f"The scores are written, but there are no pass rates. {error}")
            return
    if weights.any():
        show(pass_rates(table, cuts, weights))


def score_table(options: Options) -> None:
    from irtstan.posterior.storage import is_saved_fit

    write_output = _prepare_table_output(options, "score tables", default=show)
    source = options.pop("parameters")
    is_fit = is_saved_fit(source)
    if (idle := "convention" if is_fit else "group") in options:
        raise InputError(
            f"{source} is {'a' if is_fit else 'no'} saved fit, so it takes no --{idle}."
        )
    table = (
        _load(source).score_table(**options) if is_fit else irtstan.score_table(source, **options)
    )
    write_output(table)


def ranks(options: Options) -> None:
    write_output = _prepare_table_output(options, "ranks")
    result, alike = _load(options["folder"]), options.get("alike")
    table, chances = result.ranks(alike=alike), result.beats(options.get("among"), alike=alike)
    show(table[table["person"].isin(chances.index)].sort_values("rank", kind="stable"))
    print("\nThe chance that the row is truly above the column:")
    show(chances.rename_axis(None), index=True)
    write_output(table)


def select(options: Options) -> None:
    def print_names(table: pd.DataFrame) -> None:
        print(*map(escape_name, table["item"]), sep="\n")

    write_output = _prepare_table_output(options, "short forms", default=print_names)
    result = _load(options.pop("folder"))
    write_output(pd.DataFrame({"item": result.select(**options)}))


def report(options: Options) -> None:
    from irtstan.posterior.storage import REPORT

    source = Path(options.pop("folder"))
    path = (source if resolved(source).is_dir() else source.parent) / REPORT
    irtstan.write_report(_load(source), path, **options)
    print(f"Wrote {path}.")


def check(options: Options) -> None:
    if "out" in options:
        _CHECKS_FOLDER.check(options["out"])
    result = _load(options["folder"])
    checks = result.checks
    if "out" in options:
        tables = {name: getattr(checks, name) for name in _CHECKS} | {
            "findings": result.findings(),
            "information": result.information(),
            "item-information": result.information(by_item=True),
        }
        with _CHECKS_FOLDER.staged(options["out"]) as folder:
            for name, table in tables.items():
                write_csv(table, folder / f"{name}.csv")
            record = checks.reliability.to_dict() | {
                "alpha": checks.alpha if math.isfinite(checks.alpha) else None,
                "priors_kind": result.priors_kind,
                "versions": result.run["versions"],
            }
            (folder / _CHECKS_FOLDER.record).write_text(json.dumps(record, indent=2), "utf-8")
    show_findings(result)


def loo(options: Options) -> None:
    write_output = _prepare_table_output(options, "LOO tables")
    fits = {folder: _load(folder) for folder in options["folders"]}
    if len(fits) > 1:
        show(table := irtstan.compare_models(fits))
    else:
        print(only := fits.popitem()[1].loo())
        table = only.pointwise
    write_output(table)


def export(options: Options) -> None:
    write_output = _prepare_table_output(options, "exported parameters")
    write_output(_load(options["folder"]).to_mirt())


def compare(options: Options) -> int:
    from irtstan.comparison.study import STUDY_FOLDER

    STUDY_FOLDER.check(options["out"], list_input_paths(options))
    is_fresh = options.pop("fresh_data", False)
    if "study" in options:
        _refuse_reading_flags(options, "a simulated study")
        del options["file"]
        study, model = options.pop("study"), options.get("model", USUAL_MODEL)

        def simulated(seed: int) -> Any:
            return irtstan.simulate(study=study, model=model, seed=seed)

        first_seed = options.get("seed", ComparisonOptions.seed)
        responses = simulated if is_fresh else simulated(first_seed)
    elif is_fresh:
        raise InputError("--fresh-data needs a --study to simulate.")
    else:
        responses = _responses(options)
    comparison = irtstan.compare_samplers(responses, **options)
    irtstan.write_comparison_report(comparison, options["out"])
    print(f"{comparison}\nPriors: {comparison.study['priors_kind']}")
    print(f"Results are in {options['out']}; start with its report.html.")
    if comparison.table["rank"].notna().any():
        return 0
    print(
        "No sampler could be ranked: it must converge, and agree with a converged reference. "
        "For one that has not converged, try a larger --max-seconds."
    )
    return NOT_CONVERGED


def simulate(options: Options) -> None:
    out, truth = options.pop("out"), options.pop("truth", None)
    overwrite = options.pop("overwrite", False)
    if truth is not None:
        if resolved(truth) == resolved(out):
            raise InputError("--truth and --out must be different files.")
        check_table_file(truth, "true parameters", overwrite=overwrite)
    simulation = irtstan.simulate(**options)
    irtstan.write_responses(simulation, out, persons=False, overwrite=overwrite)
    _say_written(simulation.shape, out)
    if truth:
        _write(simulation.true_items, truth, "true parameters", overwrite)


def enem(options: Options) -> None:
    _say_written(irtstan.read_enem(**options), options["out"])


def stan(options: Options) -> None:
    name = options.pop("name", None)
    if name is None and not options:
        for program, path in irtstan.stan_programs().items():
            print(f"{program:<28} {path.read_text(encoding='utf-8').splitlines()[0].lstrip('/ ')}")
    elif name is not None and options.pop("run", False):
        show(irtstan.run_tutorial(name, **_take(options, ["seed"])).table)
        if options:
            warn(f"With --run, only --seed has an effect, and not {listing(map(spell, options))}.")
    elif name is not None and "file" in options and "out" in options:
        check_output_file(options)
        out = options.pop("out")
        options.setdefault("model", name.removeprefix("joint_") if "joint" in name else None)
        irtstan.write_stan_data(_responses(options), out, program=name, **options)
        print(f"Wrote the data to {_format_output_path(out)}.")
    elif name is not None and not options:
        print(irtstan.stan_code(name), end="")
    else:
        raise InputError("Give a program's NAME: alone, with --run, or with --data and --out.")


def _take(options: Options, names: Iterable[str]) -> Options:
    return {name: options.pop(name) for name in names if name in options}


def _responses(options: Options) -> Any:
    """A file, which the reading flags then go along with, or an example."""
    if (file := options.pop("file")) is not None:
        return file
    _refuse_reading_flags(options, "an example")
    return irtstan.example(options.pop("example"))


def _refuse_reading_flags(options: Options, source: str) -> None:
    if given := _take(options, _READING):
        raise InputError(f"--{next(iter(given))} applies to a file, not to {source}.")


def _load(folder: str | Path) -> Any:
    result = irtstan.load(folder)
    if not result.converged:
        warn(f"The fit in {folder} has not converged. {result.run['problems'][0]}")
    return result


def _say_written(shape: Any, path: str) -> None:
    print("Wrote {:,} persons x {:,} items to {}.".format(*shape, _format_output_path(path)))


def _prepare_table_output(
    options: Options, kind: str, default: Callable[[Any], None] = lambda _: None
) -> Callable[[Any], None]:
    """Pop and check `out` and `overwrite`. Return the table's writer, or `default` if no `out`."""
    if "out" not in options:
        if options.pop("overwrite", False):
            warn("--overwrite has no effect without --out.")
        return default
    check_output_file(options)
    path, overwrite = options.pop("out"), options.pop("overwrite", False)
    check_table_file(path, kind, overwrite=overwrite)
    return lambda table: _write(table, path, kind, overwrite)


def _write(table: Any, path: str, kind: str, overwrite: bool) -> None:
    write_table(table, path, kind, overwrite=overwrite)
    print(f"Wrote {len(table):,} rows to {_format_output_path(path)}.")


def _format_output_path(path: str) -> str:
    return "stdout" if is_stdout(path) else escape_name(path)
