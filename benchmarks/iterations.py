"""Time per iteration of the dissertation's samplers, against R sirt and as the data grow."""

import pandas as pd

import irtstan
from benchmarks.common import DISSERTATION, options, run_r, show, stored, verdict

SIZES = {"study 2": (40, 2_000), "study 3": (60, 10_000), "10 x study 3": (60, 100_000)}


def nanoseconds(sampler, responses, budget):
    cells = len(responses.codes)
    draws = max(int(budget / cells), 10)
    fit = irtstan.fit(responses, sampler=sampler, seed=1, chains=1, warmup=draws // 2, draws=draws)
    seconds, scored = fit.run["seconds"], draws + min(draws // 2, 200)
    return {
        "iteration": seconds["sampling"]["cpu"] / draws / cells * 1e9,
        "equation 6": seconds["log_posterior"]["cpu"] / scored / cells * 1e9,
    }


def main():
    chosen = options(__doc__)
    folder, rows = chosen.out / "iterations", {}
    for size, (items, persons) in SIZES.items():
        responses = irtstan.simulate(items=items, persons=persons, seed=1)
        for sampler in DISSERTATION:
            budget = 3.2e8 if chosen.full else 6e7
            rows[size, sampler] = stored(
                folder, f"{size} {sampler}", nanoseconds, sampler, responses, budget
            )
    study = irtstan.simulate(study=2, seed=1)
    sirt = stored(folder, "sirt", run_r, "sirt_3pno.R", study, 300 if chosen.full else 60)
    rows["study 2", "R sirt"] = {
        "iteration": sirt["seconds_per_iteration"] / len(study.codes) * 1e9
    }
    table = pd.DataFrame(rows).T
    show("Nanoseconds a response", table)

    cost = table["iteration"]
    gibbs = cost["study 2"][DISSERTATION[:2]]
    for sampler in DISSERTATION[:2]:
        verdict(f"R sirt over {sampler}", cost["study 2", "R sirt"] / gibbs[sampler], least=50)
    for sampler in DISSERTATION[2:]:
        verdict(f"{sampler} over the faster Gibbs", cost["study 2", sampler] / gibbs.min(), most=2)
    growth = cost["10 x study 3"] / cost["study 2"]
    verdict("growth of time per response", growth.max(), most=1.15)


if __name__ == "__main__":
    main()
