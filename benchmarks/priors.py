"""Learned priors beside the dissertation's: recovery, prediction on real data, and time."""

import numpy as np
import pandas as pd

import irtstan
from benchmarks.common import options, real_data, show, stored, verdict

KINDS = ("learned", "dissertation")
SIMULATIONS = {"study 1": (1, "3pno"), "study 2": (2, "3pno"), "study 2, 4PNO": (2, "4pno")}
ENEM, TIMSS, SWE_BENCH = "enem2017_mt.csv", "timss07_g8_rus_math.csv", "swebench_verified.csv"
REAL = (ENEM, TIMSS, SWE_BENCH, "enem2019_ch.csv", "sat12_raw_options.csv", "lsat6", "lsat7")
# The most that learned priors may cost, as a multiple of the time under fixed ones.
TIMES = {("grid", ENEM): 1.3, ("grid", TIMSS): 1.3, ("grid", SWE_BENCH): 3, ("nuts", ENEM): 1.3}


def responses(chosen, name):
    if name.startswith("lsat"):
        return irtstan.example(name)
    if (path := real_data(chosen, name)) and name.startswith("sat12"):
        return irtstan.read_responses(path, key=path.with_name("sat12_key.csv"), missing=8)
    return path and irtstan.read_responses(path)


def recover(study, model, priors, seeds):
    """By parameter: the root mean square error, and the coverage of 90% intervals."""
    tables = []
    for seed in seeds:
        exam = irtstan.simulate(study=study, model=model, seed=seed)
        fit = irtstan.fit(exam, model=model, priors=priors, sampler="grid", seed=seed)
        truth = exam.true_items.drop(columns="model").rename_axis(columns="parameter").stack()
        tables.append(fit.summary().merge(truth.rename("truth").reset_index()))
    table = pd.concat(tables).eval("square = (mean - truth) ** 2\ncovered = q05 < truth < q95")
    means = table.groupby("parameter")[["square", "covered"]].mean()
    return {"error": (means["square"] ** 0.5).to_dict(), "coverage": means["covered"].to_dict()}


def recovery(chosen):
    rows, seeds = {}, range(1, 41 if chosen.full else 6)
    for name, design in SIMULATIONS.items():
        for priors in KINDS:
            found = stored(
                chosen.out / "priors", f"{name} {priors}", recover, *design, priors, seeds
            )
            rows[name, priors] = pd.DataFrame(found).unstack()
    show("Recovery", table := pd.DataFrame(rows).T)
    learned, fixed = (table.loc["study 2", priors] for priors in KINDS)
    for parameter in "abc":
        coverage = learned["coverage", parameter]
        verdict(f"study 2, coverage of {parameter}", coverage, least=0.85, most=0.95)
    verdict(
        "study 2, error of c over the fixed", learned["error", "c"] / fixed["error", "c"], most=0.5
    )


def predict(data):
    learned, fixed = (irtstan.fit(data, sampler="grid", priors=x, seed=1) for x in KINDS)
    gains = learned.loo().pointwise["elpd"] - fixed.loo().pointwise["elpd"]
    found = {"gain": gains.sum(), "se": np.sqrt(len(gains) * gains.var())}
    found |= {"unreliable": learned.loo().unreliable, "converged": learned.converged}
    for kind, fit in zip(KINDS, (learned, fixed), strict=True):
        found[f"sum of c, {kind}"] = fit.items()["c"].sum()
        found |= {f"{x.moment}, {kind}": x.found for x in fit.checks.drift.itertuples()}
    return found


def real(chosen):
    rows = {
        name: stored(chosen.out / "priors", f"loo {name}", predict, data)
        for name in REAL
        if (data := responses(chosen, name))
    }
    show("LOO's gain from learning, and the abilities' moments", table := pd.DataFrame(rows))
    verdict("the worst loss in LOO, in standard errors", -(table.T.eval("gain / se")).min(), most=2)
    if TIMSS in rows:
        verdict("TIMSS, gain in LOO", rows[TIMSS]["gain"], least=80)
    if found := rows.get(SWE_BENCH):
        verdict("SWE-bench, sum of c", found["sum of c, learned"], most=12)
        drift = max(abs(found["mean, learned"]), abs(found["sd, learned"] - 1))
        verdict("SWE-bench, drift of the mean or the sd", drift, most=0.1)


def converge(data, sampler, priors, seed):
    """CPU seconds to convergence, diagnostics included."""
    run = irtstan.fit(data, sampler=sampler, priors=priors, seed=seed).run
    spent = sum(seconds["cpu"] for phase, seconds in run["seconds"].items() if phase != "compile")
    return spent if run["converged"] else np.inf


def time(chosen):
    for (sampler, name), most in TIMES.items():
        if data := responses(chosen, name):
            # The stopping rule moves in large steps, so one seed says little.
            seeds = range(1, 1 + (1 if not chosen.full else 4 if sampler == "nuts" else 6))
            runs = [
                [
                    stored(
                        chosen.out / "priors",
                        f"{sampler} {name} {x} {seed}",
                        converge,
                        data,
                        sampler,
                        x,
                        seed,
                    )
                    for x in KINDS
                ]
                for seed in seeds
            ]
            learned, fixed = np.mean(runs, axis=0)
            verdict(
                f"{sampler} on {name}, {learned:.2f} s over {fixed:.2f} s",
                learned / fixed,
                most=most,
            )


def main():
    sections = {section.__name__: section for section in (recovery, real, time)}
    chosen = options(__doc__, *sections)
    for name in chosen.only:
        sections[name](chosen)


if __name__ == "__main__":
    main()
