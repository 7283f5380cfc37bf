"""compare_samplers(): every sampler on one posterior, judged against a reference."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from irtstan import __version__
from irtstan.comparison.entries import Entry, entry_digest, get_ready, list_entries, prepared
from irtstan.comparison.measurement import make_reference, measure
from irtstan.comparison.result import Comparison
from irtstan.comparison.workers import Record, run_all, write_json
from irtstan.data.audit import audit
from irtstan.data.responses import Responses
from irtstan.data.writing import write_csv
from irtstan.errors import InputError, spell, warn
from irtstan.files import digest
from irtstan.options.chains import ChainOptions
from irtstan.options.comparison import AUTO, ComparisonOptions
from irtstan.options.declaring import takes
from irtstan.options.model import ModelOptions
from irtstan.outputs.folders import ResultFolder
from irtstan.preparation import read_for_fit

RECORD, REPORT, PLOT = "study.json", "report.html", "comparison.png"
_TABLES = {"comparison.csv": "table"} | {
    f"{name}.csv": name for name in ("replicates", "estimates", "starts", "criteria", "ratios")
}
STUDY_FOLDER = ResultFolder(RECORD, (REPORT, PLOT, *_TABLES))

Tasks = dict[str, Callable[[], Record]]


@takes(ComparisonOptions)
def compare_samplers(responses: Any, options: ComparisonOptions) -> Comparison:
    """Fit with each sampler on one thread, and rank them by effective draws per CPU second.

    Each run goes on until it has converged or spent `max_seconds`. A sampler is ranked only if it
    agrees with a reference posterior, which is made off the clock.

    Args:
        responses: `Responses`, or anything that `read_responses` takes. Or a function from a seed
            to those, which then gives each replicate fresh data.
        options: ...

    Returns:
        The `Comparison`, whose `table` has a row a sampler.

    Example:
        >>> exam = irtstan.simulate(items=6, persons=100, model="2pno", seed=1)
        >>> race = irtstan.compare_samplers(exam, model="2pno", samplers=["grid", "goncalves"])
        >>> list(race.table["status"])
        ['ok', 'ok']
    """
    if options.dask and options.executor:
        raise InputError(f"Give either {spell('dask')} or {spell('executor')}, not both.")
    if options.workers and (options.executor or options.dask):
        warn(f"{spell('workers')} has no effect when the runs go elsewhere.")
    if is_fresh := callable(responses):
        seeds = range(options.seed, options.seed + options.replicates)
        data_sets = [read_for_fit(responses(seed), options) for seed in seeds]
    else:
        data_sets = [read_for_fit(responses, options)] * options.replicates
    first, common = data_sets[0], options.select(ModelOptions) | options.select(ChainOptions)
    if options.priors is None:  # all samplers must share one posterior
        common["priors"] = "dissertation"
    if options.max_seconds == AUTO:
        common["max_seconds"] = max(len(first.codes) // 1_000, 100)
    entries = list_entries(first, options.samplers, common)

    _, modelled, model, _, notes = prepared(first, common)
    study = {"model": model.name, "priors": model.describe(), "seed": options.seed}
    folder = None if options.out is None else STUDY_FOLDER.check(options.out)
    if folder:
        _check_same_study(folder, study)
    warnings = notes + audit(first, model.name, len(model.core.fixed))
    study |= {
        "size": "{:,} persons, {:,} items".format(*first.shape),
        "priors_kind": model.priors_kind,
        "data": modelled.fingerprint,
        "fresh_data": is_fresh,
        "max_seconds": common["max_seconds"],
        "warnings": warnings,
    }
    for note in warnings:
        warn(note)
    for entry in entries.values():
        get_ready(first, entry)
    record = study | {"versions": {"irtstan": __version__}}
    if folder and not (folder / RECORD).exists():
        with STUDY_FOLDER.stage_update(folder) as scratch:
            write_json(scratch / RECORD, record)

    shared = {name: common[name] for name in options.select(ModelOptions)}
    references, tasks = _references(data_sets, shared, options.seed)
    runs = _runs(data_sets, entries, options.seed)
    done = run_all(tasks | runs, folder and folder / "runs", options)
    order = list(entries)
    result = Comparison(
        study,
        sorted((done[x] for x in runs), key=lambda x: (order.index(x["sampler"]), x["replicate"])),
        {data: done[name] for data, name in references.items()},
    )
    if folder:
        with STUDY_FOLDER.staged(folder) as scratch:
            write_json(scratch / RECORD, record)
            for file, table in _TABLES.items():
                write_csv(getattr(result, table), scratch / file)
    return result


def _references(
    data_sets: list[Responses], shared: Entry, seed: int
) -> tuple[dict[str, str], Tasks]:
    """The name of each data set's task, by its fingerprint; and the tasks."""
    names, tasks = {}, Tasks()
    for data, responses in {x.fingerprint: x for x in data_sets}.items():
        made_of = entry_digest(responses, shared | {"sampler": "grid"})
        names[data] = f"reference-{digest(seed, made_of)}"
        options = shared | {"seed": _own_seed(seed, 0, "")}
        tasks[names[data]] = partial(make_reference, responses, options)
    return names, tasks


def _runs(data_sets: list[Responses], entries: dict[str, Entry], seed: int) -> Tasks:
    """Replicates take turns, each in another order, so that drift in the machine favours nobody."""
    labels, tasks = list(entries), Tasks()
    for replicate, responses in enumerate(data_sets, 1):
        for label in labels if replicate % 2 else labels[::-1]:
            name = digest(label, seed, entry_digest(responses, entries[label]))
            options = entries[label] | {"seed": _own_seed(seed, replicate, label)}
            tasks[f"{name}-{replicate}"] = partial(measure, responses, label, replicate, options)
    return tasks


def _own_seed(seed: int, replicate: int, label: str) -> int:
    """Runs that shared a seed could agree through shared luck."""
    return int(np.random.default_rng([seed, replicate, *label.encode()]).integers(2**31))


def _check_same_study(folder: Path, study: dict[str, Any]) -> None:
    earlier = STUDY_FOLDER.read_record(folder) or study
    if differing := [name for name, value in study.items() if earlier.get(name) != value]:
        raise InputError(f"{folder} holds a study with other {differing[0]}. Name a new folder.")
