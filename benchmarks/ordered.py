"""Rasch, graded and partial-credit items: calibration, scores beside mirt's, and time."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy import special, stats

import irtstan
from benchmarks import calibration
from benchmarks.common import PEERS, fit_fixed, options, real_data, run_r, show, stored, verdict

BFI, TIMSS = "assessments/bfi_a_n.csv", "assessments/timss_aus_twn_partial_credit.csv"
MODELS = "rasch", "graded", "graded-no", "gpcm", "pcm"


def from_priors(model, rng, items=calibration.ITEMS, persons=calibration.PERSONS):
    """The truth and its answers, under the learned priors as docs/categories.md states them."""
    unit, size = 1 if model == "graded-no" else 1.702, 1 if model == "rasch" else 3
    own = {"b_mean": rng.normal(0, 2 * unit), "b_sd": rng.lognormal(np.log(1.5 * unit), 0.5)}
    truth, a = {}, np.ones(items)
    if model in ("rasch", "pcm"):
        truth["group_sd"] = rng.lognormal(0, 1, 1)
    else:
        mean, sd = unit * rng.lognormal(0, 0.6), unit * rng.lognormal(np.log(0.6), 0.5)
        own |= {"a_mean": mean, "a_sd": sd, "b_slope": rng.normal()}
        truth["a"] = a = stats.truncnorm.rvs(-mean / sd, np.inf, mean, sd, items, random_state=rng)
    steps = rng.normal(0, 2 * unit, (size, items))
    steps = np.sort(steps, axis=0) if "graded" in model else steps
    b = rng.normal(own["b_mean"] + own.get("b_slope", 0) * a, own["b_sd"]) + steps - steps.mean(0)
    truth |= {f"b{k + 1}" if size > 1 else "b": row for k, row in enumerate(b)}
    truth["theta"] = rng.normal(0, truth.get("group_sd", 1), persons)
    eta = np.outer(truth["theta"], a) - b[:, None]
    if "graded" in model:
        at_least = special.expit(eta) if unit > 1 else special.ndtr(eta)
    else:
        at_least = 1 - special.softmax(np.insert(eta.cumsum(0), 0, 0, 0), axis=0).cumsum(0)[:-1]
    truth |= {f"prior_{name}": np.array([value]) for name, value in own.items()}
    return truth, (rng.random((persons, items)) < at_least).sum(0), f"0-{size}"


def ranks(model, sampler, replicates):
    found, lengths = {}, {"grid": (40, 400), "nuts": (3, 150)}[sampler]
    for seed in range(replicates):
        truth, y, categories = from_priors(
            model, np.random.default_rng([seed, MODELS.index(model)])
        )
        settings = dict(
            zip(["thin", "warmup"], lengths, strict=True), draws=calibration.DRAWS, chains=1
        )
        tracked = range(1, calibration.ITEMS + 1)
        fit = irtstan.fit(
            y,
            model=model,
            categories=categories,
            sampler=sampler,
            seed=seed,
            track=tracked,
            **settings,
        )
        for name, values in truth.items():
            draws = fit.idata.posterior[name].values[0].reshape(calibration.DRAWS, -1)
            found.setdefault(name, []).append((draws < values[: calibration.ITEMS]).sum(0).tolist())
    return found


def calibrated(chosen):
    table, replicates = {}, 100 if chosen.full else 10
    for model in MODELS:
        for sampler in ("grid", "nuts"):
            found = stored(
                chosen.out / "ordered",
                f"ranks {model} {sampler}",
                ranks,
                model,
                sampler,
                replicates,
            )
            table[model, sampler] = {name: calibration.largest_z(x) for name, x in found.items()}
    show("Largest |z| of the ranks' mean and spread", pd.DataFrame(table).T)
    verdict("largest |z| of all", pd.DataFrame(table).max(axis=None), most=4)


def real(chosen):
    """By name: the responses, mirt's item type, and any group."""
    found = {}
    if path := real_data(chosen, BFI):
        found["bfi N"] = irtstan.read_responses(pd.read_csv(path).filter(like="N")), "graded"
    if path := real_data(chosen, TIMSS):
        frame = pd.read_csv(path)
        found["TIMSS"] = irtstan.read_responses(frame.filter(like="M0")), "gpcm"
        grouped = irtstan.read_responses(frame.filter(regex="M0|country"), group="country")
        found["TIMSS by country"] = grouped, "gpcm", "country"
    return found


def score_gaps(responses, itemtype):
    with tempfile.TemporaryDirectory() as scratch:
        run_r("mirt_fscores.R", responses, itemtype, scratch)
        theirs, table = pd.read_csv(Path(scratch, "scores.csv")), Path(scratch, "items.csv")
        ours = {x: irtstan.score(table, responses, convention="mirt", method=x) for x in theirs}
    return {x: float((ours[x]["mean"] - theirs[x]).abs().max()) for x in theirs}


def scores(chosen):
    cases = {name: case for name, case in real(chosen).items() if len(case) == 2}
    cases["LSAT7"] = irtstan.example("lsat7"), "Rasch"
    rows = {x: stored(chosen.out / "ordered", f"scores {x}", score_gaps, *cases[x]) for x in cases}
    show("The largest difference from mirt's fscores", pd.DataFrame(rows).T)
    verdict("the largest of all", pd.DataFrame(rows).max(axis=None), most=1e-4)


def race(responses, model, *group):
    """CPU seconds. Ours is the mean over seeds, after a first fit that loads the code."""
    theirs, work = run_r("mirt_ordered.R", responses, model, *group), []
    for seed in range(11 if responses.shape[0] < 10_000 else 4):
        start = time.process_time()
        fit = irtstan.fit(responses, model=model, sampler="grid", seed=seed)
        work.append(time.process_time() - start if fit.converged else np.inf)
    return {
        "grid": np.mean(work[1:]),
        "mirt": theirs["work"],
        "mirt converged": theirs["converged"],
    }


def peers(chosen):
    cases = real(chosen)
    if chosen.full:
        large = irtstan.simulate(items=40, persons=20_000, model="graded", categories=5, seed=1)
        cases["20,000 x 40"] = large, "graded"
    rows = {x: stored(chosen.out / "ordered", f"race {x}", race, *cases[x]) for x in cases}
    show("CPU seconds", pd.DataFrame(rows).T)
    for name, row in rows.items():
        verdict(
            f"{name}: grid over mirt", row["grid"] / row["mirt"], most=0.5 if "," in name else 1
        )


def least_ess_rate(sampler, seed):
    exam = irtstan.simulate(items=20, persons=2000, model="graded", categories=5, seed=seed)
    if sampler == "textbook":
        program = irtstan.compile_stan(PEERS / "textbook_graded.stan", optimise=True)
        data, start = {"I": 20, "J": 2000, "K": 5, "y": exam.matrix().T + 1}, os.times()
        run = program.sample(data, chains=1, seed=seed, inits=0.5, show_progress=False)
        seconds = sum(os.times()[2:4]) - sum(start[2:4])
        draws = np.hstack([run.stan_variable(x).reshape(1000, -1) for x in "ab"])[None]
    else:
        fit = fit_fixed(exam, model="graded", sampler=sampler, seed=seed, chains=1, draws=1000)
        draws, seconds = fit.draws.values[..., fit.model.free], fit.cpu_seconds
    ess = array_stats.ess(draws, method="bulk", chain_axis=0, draw_axis=1)
    return {"least ESS": ess.min(), "seconds": seconds, "rate": ess.min() / seconds}


def yardstick(chosen):
    rows = {
        (sampler, seed): stored(
            chosen.out / "ordered", f"{sampler} {seed}", least_ess_rate, sampler, seed
        )
        for seed in range(1, 3 if chosen.full else 2)
        for sampler in ("nuts", "grid", "textbook")
    }
    table = np.exp(np.log(pd.DataFrame(rows).T).groupby(level=0).mean())
    show("2,000 x 20 graded items of 5 categories: geometric means", table)
    verdict("nuts over the textbook", table["rate"]["nuts"] / table["rate"]["textbook"], least=30)


def main():
    sections = {x.__name__: x for x in (calibrated, scores, peers, yardstick)}
    chosen = options(__doc__, *sections)
    for name in chosen.only:
        sections[name](chosen)


if __name__ == "__main__":
    main()
