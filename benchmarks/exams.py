"""Exam-sized jobs: reading, scoring, and whole fits of up to a million persons."""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import irtstan
from benchmarks.common import (
    FIXED_FLAGS,
    command,
    fit_fixed,
    options,
    real_data,
    run_r,
    show,
    stored,
    verdict,
)


def fit_command(source, scratch, *flags):
    found = command("fit", source, "--out", scratch / "fit", "--seed", 1, *FIXED_FLAGS, *flags)
    run = json.loads((scratch / "fit" / "run.json").read_text())
    return found | {
        name: run[name] for name in ("converged", "iterations", "min_ess_bulk", "seconds", "warmup")
    }


def nuts(chosen, scratch):
    irtstan.write_responses(irtstan.simulate(study=3, seed=1), scratch / "study 3.csv")
    sources = [scratch / "study 3.csv", chosen.full and real_data(chosen, "enem2017_mt.csv")]
    rows = {
        path.stem: stored(chosen.out / "exams", f"nuts {path.stem}", fit_command, path, scratch)
        for path in filter(None, sources)
    }
    show("The default fit, whole process", pd.DataFrame(rows).T.drop(columns=["seconds", "said"]))
    verdict("study 3, peak MB with the CmdStan processes", rows["study 3"]["peak_mb"], most=1000)


def gradients(chosen, _):
    """Does the cost of `nuts` follow the observed responses, or the whole table?"""

    def measure(path):
        fit = fit_fixed(path, seed=1, chains=1, warmup=0, draws=30, exact_likelihood=True)
        each = fit.run["seconds"]["sampling"]["cpu"] / fit.draws.stats["n_steps"].sum()
        sizes = {"cells": int(np.prod(fit.responses.shape)), "observed": len(fit.responses.codes)}
        return sizes | {
            "ms a gradient": each * 1e3,
            "ns a response": each / sizes["observed"] * 1e9,
        }

    names = "enem2017_mt.csv", "timss07_g8_rus_math.csv", "swebench_verified.csv"
    paths = filter(None, (real_data(chosen, name) for name in names))
    rows = {x.stem: stored(chosen.out / "exams", f"gradient {x.stem}", measure, x) for x in paths}
    show("A gradient of nuts", pd.DataFrame(rows).T)


def large_fit(persons, scratch):
    exam = irtstan.simulate(items=45, persons=persons, seed=1)
    irtstan.write_responses(exam, scratch / "large.csv")
    found = fit_command(scratch / "large.csv", scratch, "--sampler", "grid")
    items = pd.read_csv(scratch / "fit" / "summary.csv")
    abilities = pd.read_csv(scratch / "fit" / "abilities.csv")
    true_items = exam.true_items[list("abc")].to_numpy().T.ravel()
    for name, table, truth in (
        ("items", items, true_items),
        ("abilities", abilities, exam.true_abilities.values),
    ):
        found[f"cover {name}"] = ((table["q05"] < truth) & (truth < table["q95"])).mean()
    return found | {
        "ns a person and sweep": found["seconds"]["sampling"]["cpu"]
        / (4 * found["iterations"] * persons)
        * 1e9
    }


def million(chosen, scratch):
    sizes = (100_000, 1_000_000) if chosen.full else (10_000, 100_000)
    rows = {
        size: stored(chosen.out / "exams", f"grid {size}", large_fit, size, scratch)
        for size in sizes
    }
    show("grid on 45 items, whole process", pd.DataFrame(rows).T.drop(columns=["seconds", "said"]))
    small, large = rows.values()
    verdict("peak MB", large["peak_mb"] if large["converged"] else np.inf, most=2000)
    verdict(
        "growth of time a person and sweep",
        large["ns a person and sweep"] / small["ns a person and sweep"],
        most=1.1,
    )


def fastest(function, *arguments):
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        function(*arguments)
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def scoring(chosen, scratch):
    def measure():
        persons = 10**6 if chosen.full else 10**5
        exam = irtstan.simulate(items=45, persons=persons, model="3pl", seed=1)
        known = exam.true_items
        pd.DataFrame({"a1": known["a"], "d": -known["b"], "g": known["c"], "u": 1}).to_csv(
            scratch / "known.csv"
        )
        mirt = run_r("mirt_scores.R", exam, scratch / "known.csv", scratch / "scores.csv")[
            "seconds"
        ]
        gap = irtstan.score(known, exam)["mean"][:1000] - pd.read_csv(scratch / "scores.csv")["F1"]
        return fastest(irtstan.score, known, exam), mirt, gap.abs().max()

    ours, mirt, gap = stored(chosen.out / "exams", "scoring", measure)
    verdict("largest difference from R mirt's scores", gap, most=0.01)
    verdict(f"R mirt's fscores ({mirt:.0f} s) over score ({ours:.2f} s)", mirt / ours, least=50)


if __name__ == "__main__":
    sections = {section.__name__: section for section in (scoring, million, nuts, gradients)}
    chosen = options(__doc__, *sections)
    for name in chosen.only:
        with tempfile.TemporaryDirectory() as folder:
            sections[name](chosen, Path(folder))
