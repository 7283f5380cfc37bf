"""Groups, covariates, DIF and linking: their error rates, and their time beside R's."""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

import irtstan
from benchmarks import calibration
from benchmarks.common import command, options, real_data, run_r, show, stored, verdict

FIMS, TIMSS = "assessments/fims_aus_jpn.csv", "assessments/timss11_g4_aut.csv"
BIASED = [f"item{number}" for number in range(1, 7)]


def rate_limits(rate, replicates):
    """Three binomial standard errors either side."""
    margin = 3 * (rate * (1 - rate) / replicates) ** 0.5
    return {"least": round(rate - margin, 3), "most": min(round(rate + margin, 3), 1)}


def one_dif(model, gap, seed):
    design = {"groups": {"a": 0, "b": gap}, "dif": dict.fromkeys(BIASED, 0.5)}
    exam = irtstan.simulate(items=30, persons=2000, model=model, seed=seed, **design)
    told = {"model": model, "group": "group", "sampler": "grid", "seed": seed}
    fit = irtstan.fit(exam, **told)
    table, theta = fit.dif(), gap + special.ndtri((np.arange(500) + 0.5) / 500)
    values = exam.true_items.drop(columns="model").to_numpy().T
    harder, fair = (fit.model.family.curves(values, theta - x).mean(1) for x in (0.5, 0))
    truth = (harder - fair) * table["item"].isin(BIASED)
    (before,), (after,) = (
        x.gaps().itertuples() for x in (fit, irtstan.fit(exam, split="flagged", **told))
    )
    return {
        "flagged, of the six": table["flagged"][:6].mean(),
        "flagged, of the rest": table["flagged"][6:].mean(),
        "DIF covered": truth.between(table["q05"], table["q95"]).mean(),
        "gap covered": before.q05 < gap < before.q95,
        "after the split": after.q05 < gap < after.q95,
        "error of the move": abs(before.gap - before.moved - after.gap),
    }


def over_seeds(measure, replicates, *arguments):
    return pd.DataFrame(measure(*arguments, seed) for seed in range(replicates)).mean().to_dict()


def dif(chosen):
    replicates, designs = 100 if chosen.full else 10, [("3pno", 1), ("3pno", -1), ("2pl", 1)]
    rows = {
        name: stored(chosen.out / "groups", name, over_seeds, one_dif, replicates, model, gap)
        for model, gap in designs
        if (name := f"dif {model} {gap:+}")
    }
    show("2 x 1,000 persons, and 6 of 30 items harder by 0.5", pd.DataFrame(rows).T)
    for name, row in rows.items():
        verdict(f"{name}: the six flagged", row["flagged, of the six"], least=0.8)
        verdict(f"{name}: the rest flagged", row["flagged, of the rest"], most=0.03)
        verdict(f"{name}: gap covered", row["after the split"], **rate_limits(0.9, replicates))


def one_link(model, seed):
    """Two forms of 25 items, with 10 in common. The new persons are N(0.5, 1.2)."""
    groups = {"old": 0, "new": (0.5, 1.2)}
    exam = irtstan.simulate(items=40, persons=4000, model=model, groups=groups, seed=seed)
    frame, settings = exam.to_frame(), {"model": model, "sampler": "grid", "seed": seed}
    old, new = irtstan.fit(frame.iloc[:500, :25], **settings), frame.iloc[2000:, 15:]
    linked = irtstan.fit(new, anchors=old, **settings)
    held = irtstan.fit(new, anchors=old.items(), **settings)
    truth = exam.true_items.drop(columns="model").iloc[25:].rename_axis(columns="parameter").stack()
    truth = pd.concat([truth, pd.Series({("(group)", "mean"): 0.5, ("(group)", "sd"): 1.2})])

    def covered(fit):
        found = fit.summary().set_index(["item", "parameter"]).loc[truth.index]
        return truth.between(found["q05"], found["q95"])

    return {
        "mean covered": covered(linked).iloc[-2],
        "sd covered": covered(linked).iloc[-1],
        "new items covered": covered(linked).iloc[:-2].mean(),
        "an anchor flagged": any("drifted" in note for note in linked.warnings),
        "mean covered, anchors held fixed": covered(held).iloc[-2],
    }


def linking(chosen):
    replicates = 100 if chosen.full else 10
    rows = {
        model: stored(
            chosen.out / "groups", f"link {model}", over_seeds, one_link, replicates, model
        )
        for model in ("3pno", "2pl")
    }
    show("Linking 2,000 persons to a fit of 500", pd.DataFrame(rows).T)
    for model, row in rows.items():
        for name in ("mean covered", "sd covered", "new items covered"):
            verdict(f"{model}: {name}", row[name], **rate_limits(0.9, replicates))
        verdict(f"{model}: runs that flag a sound anchor", row["an anchor flagged"], most=0.1)


def ranks(sampler, replicates):
    """Three groups and two covariates, with the priors as docs/groups.md states them."""
    persons, found = 45, {}
    group, x, girl = np.arange(persons) % 3, np.sin(np.arange(persons)), np.arange(persons) % 2
    terms = np.stack([x - x[group == 0].mean(), girl - girl[group == 0].mean()], axis=1)
    for seed in range(replicates):
        rng = np.random.default_rng(seed)
        truth = calibration.from_learned_priors(rng, slipping=False)
        truth["group_sd"] = np.append(1, rng.lognormal(0, 0.5, 2))
        truth["group_mean"] = np.append(0, rng.normal(0, 3 * truth["group_sd"][1:]))
        truth["coefficient"] = rng.normal(0, [1 / x.std(), 2])
        mean = truth["group_mean"][group] + terms @ truth["coefficient"]
        truth["theta"] = rng.normal(mean, truth["group_sd"][group])
        ogive = special.ndtr(np.outer(truth["theta"], truth["a"]) - truth["b"])
        y = pd.DataFrame(rng.random(ogive.shape) < truth["c"] + (1 - truth["c"]) * ogive)
        fit = irtstan.fit(
            y.add_prefix("i").assign(group=group, x=x, girl=girl),
            group="group",
            covariates="x,girl",
            sampler=sampler,
            seed=seed,
            chains=1,
            draws=calibration.DRAWS,
            thin={"grid": 100, "nuts": 4}[sampler],
            warmup={"grid": 1000, "nuts": 150}[sampler],
            track=range(calibration.ITEMS),
        )
        for name, draws in fit.idata.posterior.data_vars.items():
            draws = draws.values[0].reshape(calibration.DRAWS, -1)
            below = (draws < truth[name][: draws.shape[1]]).sum(0)
            found.setdefault(name, []).append(below[int("group" in name) :].tolist())
    return found


def calibrated(chosen):
    table = {}
    for sampler in ("grid", "nuts"):
        found = stored(
            chosen.out / "groups", f"ranks {sampler}", ranks, sampler, 100 if chosen.full else 15
        )
        table[sampler] = {name: calibration.largest_z(rank) for name, rank in found.items()}
    show("Largest |z| of the ranks' mean and spread", pd.DataFrame(table))
    verdict("largest |z| of all", pd.DataFrame(table).max(axis=None), most=4)


def race(responses, script, columns, told, afterwards):
    """CPU seconds for the work alone, and for whole processes; ours are means over five seeds."""
    theirs, work = run_r(script, responses, *columns), []
    for seed in range(6):  # the first loads the code
        start = time.process_time()
        fit = irtstan.fit(responses, model="2pl", sampler="grid", seed=seed, **told)
        afterwards(fit)
        work.append(time.process_time() - start if fit.converged else np.inf)
    with tempfile.TemporaryDirectory() as scratch:
        irtstan.write_responses(responses, path := Path(scratch, "in.csv"))
        flags = [word for name, value in told.items() for word in (f"--{name}", value)]
        flags += ["--model", "2pl", "--sampler", "grid", "--seed", 1, "--out", Path(scratch, "out")]
        whole = command("fit", path, *flags)["cpu"]
    ours = {
        "grid": np.mean(work[1:]),
        "command": whole,
        "coefficients": list(fit.regression()["mean"]),
    }
    return ours | {f"R {name}": value for name, value in theirs.items()}


def peers(chosen):
    rows = {}
    if path := real_data(chosen, FIMS):
        responses = irtstan.read_responses(path, group="country", ignore="sex")
        arguments = responses, "mirt_dif.R", ["country"], {"group": "country"}, irtstan.Fit.dif
        rows["FIMS", 0.5] = stored(chosen.out / "groups", "mirt", race, *arguments)
    if path := real_data(chosen, TIMSS):
        responses, columns = irtstan.read_responses(path, items="M0*"), ["female", "books"]
        responses = replace(responses, background=responses.background[columns])
        complete = responses.background.notna().all(axis=1) & (responses.answered > 0)
        arguments = responses.take(np.flatnonzero(complete)), "tam_regression.R", columns
        told = {"covariates": ",".join(columns)}, irtstan.Fit.plausible_values
        rows["TIMSS 2011", 1] = stored(chosen.out / "groups", "tam", race, *arguments, *told)
    for (name, most), row in rows.items():
        show(f"{name}: CPU seconds", pd.Series(row))
        verdict(f"{name}: grid's work over R's", row["grid"] / row["R work"], most=most)
        verdict(f"{name}: the command over R's process", row["command"] / row["R cpu"], most=most)


def sweep_seconds(persons, design, told):
    """With the population and without, on the same answers: the best of three runs of each."""
    exam = irtstan.simulate(items=45, persons=persons, seed=1, **design)
    settings = {"sampler": "grid", "chains": 1, "threads": 1, "draws": 300}
    runs = [
        [irtstan.fit(exam, seed=seed, **settings, **x).run for x in ({}, told)] for seed in range(3)
    ]
    seconds = [[x["seconds"]["sampling"]["cpu"] / x["iterations"] for x in pair] for pair in runs]
    return dict(zip(["without", "with"], np.min(seconds, axis=0) * 1000, strict=True))


def sweeps(chosen):
    rng, persons = np.random.default_rng(1), 100_000 if chosen.full else 20_000
    groups = {f"g{n:02}": (rng.normal(0, 0.5), rng.uniform(0.8, 1.2)) for n in range(50)}
    covariates = {f"x{n}": rng.normal(0, 0.15) for n in range(20)}
    designs = {
        "50 groups": ({"groups": groups}, {"group": "group"}),
        "20 covariates": ({"covariates": covariates}, {"covariates": list(covariates)}),
    }
    rows = {
        name: stored(chosen.out / "groups", f"sweep {name}", sweep_seconds, persons, *design)
        for name, design in designs.items()
    }
    show(f"Milliseconds a sweep, on {persons:,} x 45", pd.DataFrame(rows).T)
    for name, row in rows.items():
        verdict(f"a sweep with {name} over one without", row["with"] / row["without"], most=1.5)


def main():
    sections = {x.__name__: x for x in (dif, linking, calibrated, peers, sweeps)}
    chosen = options(__doc__, *sections)
    for name in chosen.only:
        sections[name](chosen)


if __name__ == "__main__":
    main()
