"""Wall seconds of every feature, from Python and as a whole process, on untuned shapes.

Each shape is run with ten times the persons too, to show how time and memory grow.
"""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import pandas as pd

import irtstan
from benchmarks.common import DISSERTATION, FIXED_FLAGS, command, fit_fixed, options, show, stored

SHAPES = {
    "200 x 10": {"persons": 200, "items": 10},
    "5,000 x 90": {"persons": 5_000, "items": 90},
    "50,000 x 90": {"persons": 50_000, "items": 90},
    "300 x 300": {"persons": 300, "items": 300},
    "300 x 3,000": {"persons": 300, "items": 3_000},
    "sparse 1,000 x 400": {"persons": 1_000, "items": 400, "missing": 0.95},
    "sparse 10,000 x 400": {"persons": 10_000, "items": 400, "missing": 0.95},
}
QUICK = ["200 x 10", "5,000 x 90", "300 x 300", "sparse 1,000 x 400"]


def from_python(shape, scratch):
    seconds = {}

    def timed(name, function, *arguments, **settings):
        start = time.perf_counter()
        result = function(*arguments, **settings)
        seconds[name] = time.perf_counter() - start
        return result

    exam = timed("simulate", irtstan.simulate, seed=1, **shape)
    frame = exam.to_frame()
    timed("write CSV", irtstan.write_responses, exam, scratch / "y.csv")
    frame.to_parquet(scratch / "y.parquet")
    frame.stack().dropna().rename_axis(["p", "i"]).rename("y").reset_index().to_parquet(
        scratch / "long.parquet"
    )
    sources = {
        "array": exam.to_numpy(),
        "DataFrame": frame,
        "CSV": scratch / "y.csv",
        "Parquet": scratch / "y.parquet",
    }
    if frame.size <= 100_000:
        frame.to_excel(scratch / "y.xlsx")
        sources["Excel"] = scratch / "y.xlsx"
    for name, source in sources.items():
        timed(f"read {name}", irtstan.read_responses, source)
    timed("read long", irtstan.read_responses, scratch / "long.parquet", long="p,i,y")

    fit = timed("fit by grid", fit_fixed, exam, sampler="grid", seed=1)
    seconds |= {f"  {phase}": spent["wall"] for phase, spent in fit.run["seconds"].items()}
    seconds["  converged"] = fit.converged
    for name in ("items", "abilities", "plausible_values", "information", "loo"):
        timed(name, getattr(fit, name))
    timed("score", fit.score, exam)
    timed("score from a table", irtstan.score, exam.true_items, exam)
    timed("checks", lambda: (fit.checks.attention, fit.checks.persons, fit.checks.reliability))
    timed("save", fit.save, scratch / "fit")
    timed(
        "report",
        irtstan.write_report,
        timed("load", irtstan.load, scratch / "fit"),
        scratch / "report.html",
    )

    few = {"seed": 1, "chains": 1, "warmup": 20, "draws": 20}
    runs = [("grid", model) for model in ("2pno", "3pno", "4pno", "3pl")] + [
        (x, "3pno") for x in (*DISSERTATION, "nuts")
    ]
    for sampler, model in runs + [("nuts-joint", "3pno")] * (len(exam.codes) < 30_000):
        # The starting step size of nuts is close to its final one, and its iterations are long.
        lengths = few | ({"warmup": 0, "draws": 4} if sampler == "nuts" else {})
        run = fit_fixed(exam, sampler=sampler, model=model, **lengths).run
        seconds[f"ms an iteration, {sampler} {model}"] = (
            run["seconds"]["sampling"]["cpu"] / run["draws"] * 1e3
        )
    with ThreadPoolExecutor(1) as executor:
        timed(
            "compare, 20 draws",
            irtstan.compare_samplers,
            exam,
            samplers=["grid", "goncalves"],
            replicates=1,
            executor=executor,
            **few,
        )
    return seconds


def as_processes(shape, scratch):
    source, fit = scratch / "y.csv", scratch / "fit"
    irtstan.write_responses(irtstan.simulate(seed=1, **shape), source)
    commands = {
        "fit": ["fit", source, "--out", fit, "--sampler", "grid", "--seed", 1, *FIXED_FLAGS],
        "score": ["score", fit, source, "--out", scratch / "scores.csv"],
        "report": ["report", fit],
        "check": ["check", fit],
        "loo": ["loo", fit],
    }
    found = {name: command(*words) for name, words in commands.items()}
    return {
        f"{name}, {what}": result[what]
        for what in ("wall", "peak_mb")
        for name, result in found.items()
    }


def start_up(cold, scratch):
    example = "fit", "--example", "lsat7", "--seed", 1, "--out", scratch / "fit", "--sampler"
    seconds = {"--help": command("--help")["wall"]}
    with mock.patch.dict(os.environ, {"IRTSTAN_CACHE": str(scratch / "cache")} if cold else {}):
        for sampler in ("grid", "nuts"):
            for run in ["first", "second"]:
                seconds[f"{sampler}, {run} run"] = command(*example, sampler)["wall"]
    return seconds


def main():
    chosen = options(__doc__, "python", "process", "start")
    folder, shapes = chosen.out / "interfaces", list(SHAPES) if chosen.full else QUICK
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        if "python" in chosen.only:
            from_python(SHAPES["200 x 10"], scratch)  # loads every kernel and library
        for name, measure in (("python", from_python), ("process", as_processes)):
            if name in chosen.only:
                columns = {
                    x: stored(folder, f"{name} {x}", measure, SHAPES[x], scratch) for x in shapes
                }
                show(name, pd.DataFrame(columns).astype(float))
        if "start" in chosen.only:
            show(
                "LSAT 7",
                pd.Series(stored(folder, "start", start_up, chosen.full, scratch)).to_frame(
                    "seconds"
                ),
            )


if __name__ == "__main__":
    main()
