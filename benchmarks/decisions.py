"""Findings on data that follow the model, the rates of decisions, short forms, and their time."""

import time
import tracemalloc

import numpy as np
import pandas as pd
from scipy import stats

import irtstan
from benchmarks.common import options, real_data, show, stored, verdict

GROUPS = {"groups": {"a": 0, "b": 0.5, "c": (-0.5, 1.2)}, "covariates": {"x": 0.4}}
DESIGNS = {
    "200 x 10, 2pno": {"persons": 200, "items": 10, "model": "2pno"},
    "500 x 20, 3pno": {"study": 1, "model": "3pno"},
    "2,000 x 40, 3pno, 30% missing": {"study": 2, "model": "3pno", "missing": 0.3},
    "150 x 150, rasch": {"persons": 150, "items": 150, "model": "rasch"},
    "600 x 10, graded": {"persons": 600, "items": 10, "model": "graded"},
    "1,500 x 16, 3pno,gpcm, groups": {"persons": 1500, "items": 16, "model": "3pno,gpcm"} | GROUPS,
}
SIZES = (200, 10), (5_000, 90), (50_000, 90), (300, 300), (300, 3_000), (100_000, 20)
CUT = 0.5


def fit_simulated(exam, model, seed):
    roles = {"group": "group", "covariates": "x"} if exam.background.size else {}
    return irtstan.fit(exam, model=model, sampler="grid", seed=seed, target_ess=100, **roles)


def sit_again(exam, fit, rng):
    """New answers by the same persons, from the true parameters."""
    family = fit.model.family
    values = exam.true_items.reindex(columns=family.parameters).fillna(np.inf).to_numpy().T
    above = family.at_least(values, exam.true_abilities.to_numpy())
    answers = pd.DataFrame((rng.random(above.shape[1:]) < above).sum(0).T, columns=exam.items)
    answers = answers.mask(np.isnan(exam.to_numpy())).set_axis(exam.persons)
    return answers.join(exam.background) if exam.background.size else answers


def simulated(design, seed):
    exam = irtstan.simulate(**design, seed=seed)
    fit, theta = fit_simulated(exam, design["model"], seed), exam.true_abilities.to_numpy()
    findings, decided = fit.findings(), fit.classify(CUT)
    level = decided.persons["level"]
    retested = fit.score(sit_again(exam, fit, np.random.default_rng(seed)), cut=CUT)["level"]
    return {
        "misfit": findings["misfit"].any(),
        "flat": (findings["kind"] == "flat").any(),
        "accuracy, said": decided.accuracy,
        "accuracy": (level == (theta >= CUT)).mean(),
        "consistency, said": decided.consistency,
        "consistency": (level == retested).mean(),
    }


def rates(chosen):
    rows = {
        (name, seed): stored(chosen.out / "decisions", f"{name} {seed}", simulated, design, seed)
        for name, design in DESIGNS.items()
        for seed in range(1, 41 if chosen.full else 6)
    }
    table = pd.DataFrame(rows).T.astype(float).groupby(level=0, sort=False).mean()
    show("Data simulated from the model", table)
    overall = table.mean()
    verdict("reports with a finding of misfit", overall["misfit"], most=0.1)
    for name in ("accuracy", "consistency"):
        gap = (table[name] - table[f"{name}, said"]).abs().max()
        verdict(f"{name}, largest gap from what was said", gap, most=0.015)


def on_halves(frame, seed):
    """Spearman's correlation of the new systems' sums on 50 tasks with their sums on all."""
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(frame))
    known, new = frame.iloc[order[::2]], frame.iloc[order[1::2]]

    def agreement(items):
        return stats.spearmanr(new[items].sum(axis=1), new.sum(axis=1)).statistic

    selected = agreement(irtstan.fit(known, sampler="grid", seed=seed, draws=300).select(50))
    others = np.array([agreement(rng.choice(frame.columns, 50, replace=False)) for _ in range(500)])
    median, high = np.quantile(others, [0.5, 0.95])
    beaten = (others < selected).mean()
    return {"selected": selected, "random, median": median, "random, 95%": high, "beaten": beaten}


def short_forms(chosen):
    if not (path := real_data(chosen, "swebench_verified.csv")):
        return
    frame, seeds = irtstan.read_responses(path).to_frame().astype(float), 20 if chosen.full else 4
    table = pd.DataFrame(
        stored(chosen.out / "decisions", f"halves {seed}", on_halves, frame, seed)
        for seed in range(1, seeds + 1)
    )
    show("50 of SWE-bench's tasks, chosen on half of the systems", table)
    verdict("share of random sets beaten, median split", table["beaten"].median(), least=0.95)
    print(f"Over 95% are beaten in {(table['beaten'] > 0.95).sum()} of {seeds} splits.")


def timed(folder, persons, items):
    """Seconds and peak megabytes of each step, on a fit that has just been loaded."""
    saved = folder / f"fit {persons} x {items}"
    if not saved.exists():
        exam = irtstan.simulate(persons=persons, items=items, seed=1)
        irtstan.fit(exam, sampler="grid", seed=1, warmup=50, draws=50, chains=2).save(saved)
    steps = {
        "report": lambda fit: irtstan.write_report(fit, saved / "report.html"),
        "score_table": lambda fit: fit.score_table(),
        "classify": lambda fit: fit.classify([-1, CUT]),
        "ranks": lambda fit: fit.ranks(),
        "by item": lambda fit: fit.information(by_item=True),
        "select": lambda fit: fit.select(max(items // 10, 3)),
    }
    found = {}
    for name, step in steps.items():
        tracemalloc.start()  # this run also loads the kernels
        step(irtstan.load(saved))
        found[f"{name}, MB"] = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        fit, start = irtstan.load(saved), time.perf_counter()
        step(fit)
        found[name] = time.perf_counter() - start
    return found


def speed(chosen):
    folder, sizes = (
        chosen.out / "decisions",
        [*SIZES, (1_000_000, 20)] if chosen.full else SIZES[:2],
    )
    table = pd.DataFrame(
        {f"{x:,} x {y:,}": stored(folder, f"time {x} x {y}", timed, folder, x, y) for x, y in sizes}
    )
    show("Seconds, and peak memory", table.sort_index(key=lambda x: x.str.endswith("MB")).T)
    if path := real_data(chosen, "enem2017_mt.csv"):
        fit, start = irtstan.fit(path, sampler="grid", seed=1), time.perf_counter()
        irtstan.write_report(fit, folder / "enem.html")
        verdict("seconds for the report on ENEM 2017", time.perf_counter() - start, most=1)


if __name__ == "__main__":
    sections = {"rates": rates, "short-forms": short_forms, "speed": speed}
    chosen = options(__doc__, *sections)
    for name in chosen.only:
        sections[name](chosen)
