"""Survey estimates against simulated truth, and what a sampling design costs in time and memory.

python -m benchmarks.surveys [--full] [--only coverage timss large] [--data DIR]
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import linalg, optimize, special, stats

import irtstan
from benchmarks.common import command, options, real_data, show, stored, verdict

SLOPES, THRESHOLDS = np.tile([0.8, 1.1, 1.4], 4), np.linspace(-1.5, 1.8, 12)
# Each group is half of a low stratum and half of a high one. The groups' means are 0 and GAP.
GAP, STRATUM_OFFSET, SCHOOL_SD, PUPIL_SD, OVERSAMPLING, CUT = 0.3, 0.5, 0.35, 0.8, 3, 0.5
SCHOOL_COUNT, SCHOOL_SIZE, BATCH_SIZE = 128, 10, 20
METHODS = {
    "clusters": {"clusters": "school"},
    "zones": {"jackknife_zones": "zone,half"},
    **{
        method: {"replicate_weights": f"{method}_*", "replicate_method": method}
        for method in ("jk1", "jk2", "brr", "fay")
    },
}
# By kind of sample: its arguments, and the variance methods that suit it.
SAMPLES = {
    "schools": ({}, METHODS),
    "stratified": (
        {"is_stratified": True},
        {"strata": {"clusters": "school", "strata": "stratum"}},
    ),
    "persons": ({"school_count": SCHOOL_COUNT * SCHOOL_SIZE, "school_size": 1}, {"weights": {}}),
}


def simulate_survey(seed, school_count=SCHOOL_COUNT, school_size=SCHOOL_SIZE, is_stratified=False):
    """Group a oversamples its low schools, and group b its high ones."""
    rng, school = np.random.default_rng([seed, 1]), np.arange(school_count)
    group = 2 * school // school_count
    if is_stratified:
        is_oversampled = school % (OVERSAMPLING + 1) > 0
    else:
        is_oversampled = rng.random(school_count) < OVERSAMPLING / (OVERSAMPLING + 1)
    means = GAP * group + np.where(is_oversampled == group, STRATUM_OFFSET, -STRATUM_OFFSET)
    means += rng.normal(0, SCHOOL_SD, school_count)
    theta = means.repeat(school_size) + rng.normal(0, PUPIL_SD, school_count * school_size)
    answers = rng.random((len(theta), len(SLOPES))) < compute_curves(theta, SLOPES, THRESHOLDS)
    schools = {
        "group": np.array(["a", "b"])[group],
        "school": school,
        "stratum": 2 * group + is_oversampled,
        "weight": np.where(is_oversampled, 10.0, 10.0 * OVERSAMPLING),
        "zone": school // 2,
        "half": school % 2,
    }
    background = pd.DataFrame(schools).iloc[school.repeat(school_size)].reset_index(drop=True)
    return pd.DataFrame(answers.astype(np.int8)).add_prefix("q").join(background)


def compute_curves(theta, slopes, thresholds):
    return special.ndtr(np.asarray(slopes) * theta[:, None] - np.asarray(thresholds))


def add_replicates(table, method):
    """Return `table` with the replicate weights of its schools or zones, as METHOD_1 and so on."""
    school, zone, sign = table["school"].to_numpy(), table["zone"].to_numpy(), 2 * table["half"] - 1
    count, sign = zone.max() + 1, sign.to_numpy()[:, None]
    if method == "jk1":
        factors = (school[:, None] != np.arange(2 * count)) * 2 * count / (2 * count - 1)
    elif method == "jk2":
        factors = 1 + sign * (zone[:, None] == np.arange(count))
    else:
        factors = 1 + sign * linalg.hadamard(count)[zone] * (0.5 if method == "fay" else 1)
    weights = pd.DataFrame(table[["weight"]].to_numpy() * factors)
    return table.join(weights.rename(columns=lambda index: f"{method}_{index + 1}"))


def link_scales(items):
    """Return the origin and unit at which the true test curve is closest to the estimated one."""
    theta = stats.norm.ppf(np.linspace(0.02, 0.98, 49))
    estimated = compute_curves(theta, items["a"], items["b"]).sum(1)

    def compute_differences(line):
        return compute_curves(line[0] + line[1] * theta, SLOPES, THRESHOLDS).sum(1) - estimated

    return optimize.least_squares(compute_differences, [0, 1]).x


def measure_sample(seed, sample_arguments, methods):
    """Return, by method and figure, the error in true units and whether the interval covers."""
    table = simulate_survey(seed, **sample_arguments)
    reading = {"items": "q*", "group": "group", "weights": "weight"}
    fit = irtstan.fit(table, model="2pno", sampler="grid", seed=seed, target_ess=100, **reading)
    origin, unit = link_scales(fit.items())
    means = np.array([0, GAP])
    stratum_means = means[:, None] + [-STRATUM_OFFSET, STRATUM_OFFSET]
    rates = stats.norm.sf(CUT, stratum_means, np.hypot(SCHOOL_SD, PUPIL_SD)).mean(1)
    rows = []
    for method, design in methods.items():
        source = add_replicates(table, method) if "replicate_method" in design else table
        # The sampler does not see the design, so one set of draws serves every method.
        responses = irtstan.read_responses(source, **reading, **design)
        survey = replace(fit, responses=responses, known={})
        groups = pd.concat([survey.groups(), survey.get_population()])
        decisions = survey.classify((CUT - origin) / unit)
        figures = {
            "mean": (origin + unit * groups[["mean", "mean_q05", "mean_q95"]], [*means, GAP / 2]),
            "gap": (unit * survey.gaps()[["gap", "q05", "q95"]], [GAP]),
            "pass rate": (
                pd.concat([decisions.groups, decisions.cuts])[["pass_rate", "q05", "q95"]],
                [*rates, rates.mean()],
            ),
        }
        for figure, (estimates, truth) in figures.items():
            value, low, high = estimates.to_numpy().T
            is_covered = (low <= truth) & (truth <= high)
            row = {"error": np.mean(value - truth), "coverage": 100 * is_covered.mean()}
            rows.append({"method": method, "figure": figure} | row)
    return rows


def measure_batch(first_seed, kind):
    seeds = range(first_seed, first_seed + BATCH_SIZE)
    return [row for seed in seeds for row in measure_sample(seed, *SAMPLES[kind])]


def report_coverage(chosen):
    rows = [
        row
        for kind in SAMPLES
        for seed in range(0, 400 if chosen.full else BATCH_SIZE, BATCH_SIZE)
        for row in stored(chosen.out / "surveys", f"{kind} {seed}", measure_batch, seed, kind)
    ]
    table = pd.DataFrame(rows).groupby(["method", "figure"], sort=False).agg(["mean", "sem"])
    show("Errors, and the coverage of 90% intervals", table)
    verdict("lowest coverage", table["coverage", "mean"].min(), least=86)
    verdict("highest coverage", table["coverage", "mean"].max(), most=94)
    gap_errors = table["error"].xs("gap", level="figure")
    verdict(
        "largest |z| of a gap's bias", (gap_errors["mean"] / gap_errors["sem"]).abs().max(), most=3
    )


def time_timss(path):
    """Return the CPU seconds of a fit with its tables and decisions, without and with a design."""
    table = pd.read_csv(path).rename(columns={"jk_rep": "half"})
    table = add_replicates(table.assign(zone=table["jk_zone"] - 1), "jk2")
    seconds = {}
    for _ in range(2):  # the first pass loads the code
        for name, design in (("plain", {}), ("design", {"weights": "weight", **METHODS["jk2"]})):
            start = time.process_time()
            fit = irtstan.fit(table, items="M*", group="female", sampler="grid", seed=1, **design)
            _ = (
                fit.population_tables(),
                fit.classify([-1.7, -0.5, 0.7, 1.9]),
                fit.checks.reliability,
            )
            seconds[name] = time.process_time() - start
    return seconds


def time_large(person_count):
    """Time the whole command on a Parquet file, without and with 80 replicates."""
    table = simulate_survey(1, school_count=person_count // 25, school_size=25)
    table["zone"] %= 80
    table["weight"] *= np.random.default_rng(1).uniform(0.8, 1.2, person_count // 25).repeat(25)
    fit_flags = "--items", "q*", "--group", "group", "--model", "2pno", "--cut", 0, "--seed", 1
    design_flags = (
        "--weights",
        "weight",
        "--replicate-weights",
        "jk2_*",
        "--replicate-method",
        "jk2",
    )
    results = {}
    with tempfile.TemporaryDirectory() as directory:
        for name, flags in (("plain", ()), ("design", design_flags)):
            path = Path(directory, f"{name}.parquet")
            (add_replicates(table, "jk2") if flags else table).to_parquet(path)
            output = "--sampler", "grid", "--out", Path(directory, name)
            results[name] = command("fit", path, *fit_flags, *flags, *output)
    return results


def main():
    chosen = options(__doc__, "coverage", "timss", "large")
    if "coverage" in chosen.only:
        report_coverage(chosen)
    if "timss" in chosen.only and (path := real_data(chosen, "assessments/timss11_g4_aut.csv")):
        seconds = stored(chosen.out / "surveys", "timss", time_timss, path)
        verdict(
            "TIMSS: time added by 75 replicates", seconds["design"] / seconds["plain"] - 1, most=0.5
        )
    if "large" in chosen.only:
        for count in (50_000, 500_000) if chosen.full else (50_000,):
            results = stored(chosen.out / "surveys", f"large {count}", time_large, count)
            show(f"{count:,} persons", pd.DataFrame(results).T[["wall", "cpu", "peak_mb"]])


if __name__ == "__main__":
    main()
