"""CPU seconds of each kind of model to convergence, by `grid` and `nuts`, on untuned shapes.

Each is fitted from Python, and as a whole process with its report.
"""

import os
import re
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import irtstan
from benchmarks.common import command, options, show, stored

SIZES = {"small": {"persons": 400, "items": 12}, "large": {"persons": 40_000, "items": 32}}
GROUPS = {"groups": {"a": 0, "b": 0.5, "c": (-0.4, 1.2)}}
# What to simulate, and how to fit it.
FEATURES = {
    "3pno": ({}, {}),
    "4pno": ({"model": "4pno"}, {"model": "4pno"}),
    "rasch": ({"model": "rasch"}, {"model": "rasch"}),
    "graded": ({"model": "graded"}, {"model": "graded"}),
    "3pno,gpcm": ({"model": "3pno,gpcm"}, {"model": "3pno,gpcm"}),
    "groups": (GROUPS, {"group": "group"}),
    "split": (GROUPS | {"dif": {"item1": 0.8}}, {"group": "group", "split": "flagged"}),
    "covariates": ({"covariates": {"u": 0.4, "v": -0.2}}, {"covariates": "u,v"}),
    "linked": ({}, {"anchors": "earlier"}),
}
AWKWARD = {
    "sparse 6,000 x 200": {"persons": 6_000, "items": 200, "missing": 0.9},
    "long 600 x 120": {"persons": 600, "items": 120},
}


def timed(path, keywords):
    start = sum(os.times()[:4])
    fit = irtstan.fit(path, seed=1, **keywords)
    fit.abilities()
    fit.population_tables()
    return {"python": sum(os.times()[:4]) - start, "converged": fit.converged}


def measure(size, feature, sampler):
    simulated, keywords = FEATURES[feature]
    exam, keywords = irtstan.simulate(seed=7, **SIZES[size], **simulated), dict(keywords)
    with tempfile.TemporaryDirectory() as scratch:
        if feature == "linked":
            keywords["anchors"], cut = Path(scratch, "earlier"), len(exam.persons) // 4
            earlier, exam = map(exam.take, np.split(np.arange(len(exam.persons)), [cut]))
            irtstan.fit(earlier, sampler="grid", seed=1).save(keywords["anchors"])
        irtstan.write_responses(exam, path := Path(scratch, "y.csv"))
        keywords["sampler"] = sampler
        irtstan.fit(path, seed=1, draws=4, **keywords | {"sampler": "grid"})  # loads the kernels
        found = timed(path, keywords)
        if sampler == "grid":  # what surrounds the fit is the same for nuts
            flags = [word for name, value in keywords.items() for word in (f"--{name}", value)]
            process = command("fit", path, *flags, "--seed", 1, "--out", Path(scratch, "fit"))
            found |= {"process": process["cpu"], "MB": process["peak_mb"]}
    return found


def awkward(shape, sampler):
    with warnings.catch_warnings(record=True, action="always") as said:
        found = timed(
            irtstan.simulate(seed=7, **AWKWARD[shape]), {"sampler": sampler, "threads": 1}
        )
    foretold = re.search(
        r"nuts will take roughly (\S+ \w+)", " ".join(str(x.message) for x in said)
    )
    return found | {"foretold": foretold and foretold[1]}


def main():
    chosen = options(__doc__, "grid", "nuts")
    folder, rows = chosen.out / "features", {}
    for sampler in chosen.only:
        irtstan.fit(irtstan.example(), sampler=sampler, draws=4)
        for size in SIZES if chosen.full else ["small"]:
            for feature in FEATURES:
                case = size, feature, sampler
                rows[case] = stored(folder, " ".join(case), measure, *case)
        for shape in AWKWARD if chosen.full else ():
            rows[shape, "", sampler] = stored(folder, f"{shape} {sampler}", awkward, shape, sampler)
    show("CPU seconds", pd.DataFrame(rows).T.infer_objects().unstack())


if __name__ == "__main__":
    main()
