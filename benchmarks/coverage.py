"""The coverage of every 90% interval that irtstan prints, against simulated truth."""

import time
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special, stats

import irtstan
from benchmarks.calibration import from_learned_priors
from benchmarks.common import options, show, stored, verdict

CUT, GAP, COEFFICIENT, DIF_SHIFT = 0.5, 0.5, 0.4, 0.7
BIASED_ITEMS = ["item1", "item2", "item3", "item4"]
BATCH_SIZE = 10  # replicates per stored file
fit_grid = partial(irtstan.fit, sampler="grid", target_ess=200, threads=1)


class Truth(NamedTuple):
    """Generating values, on the fit's scale."""

    items: pd.DataFrame
    theta: np.ndarray

    @property
    def values(self):
        """As a family takes them: (parameters, items), infinite where an item lacks one."""
        return self.items.fillna(np.inf).to_numpy().T


def get_truth(exam, origin=0.0):
    items = exam.true_items.drop(columns="model")
    for name in items.filter(regex="^b"):
        items[name] -= items["a"] * origin
    return Truth(items, exam.true_abilities.to_numpy() - origin)


def simulate_answers(items, theta, rng):
    """Return 3PNO responses for abilities that `irtstan.simulate` cannot generate."""
    a, b, c = (np.asarray(items[name]) for name in "abc")
    probabilities = c + (1 - c) * special.ndtr(np.outer(theta, a) - b)
    names = [f"item{number + 1}" for number in range(len(a))]
    return pd.DataFrame(rng.random(probabilities.shape) < probabilities, columns=names)


def draw_items(seed):
    return irtstan.simulate(items=20, persons=1, seed=seed).true_items.drop(columns="model")


def compute_coverage(table, truth, prefix=""):
    low, high = (np.ravel(table[f"{prefix}{name}"]) for name in ("q05", "q95"))
    return np.mean((low <= np.ravel(truth)) & (np.ravel(truth) <= high))


def measure_items(fit, truth):
    family, theta, values = fit.model.family, fit.ability_range, truth.values
    summary = fit.summary().set_index(["item", "parameter"])
    parameters = truth.items.stack().dropna()
    coverage = {
        f"item parameter {name}": compute_coverage(summary.loc[rows.index], rows)
        for name, rows in parameters.groupby(lambda key: key[1][0])
    }
    information, test = family.information(values, theta), fit.information()
    points = family.categories(values)[:, None] - 1
    return coverage | {
        "item curve": compute_coverage(fit.curves(), family.curves(values, theta) / points, "p_"),
        "category curve": compute_coverage(
            fit.category_curves(), family.probabilities(values, theta), "p_"
        ),
        "item information": compute_coverage(
            fit.information(by_item=True), information, "information_"
        ),
        "test information": compute_coverage(test, information.sum(0), "information_"),
        "standard error": compute_coverage(test, information.sum(0) ** -0.5, "se_"),
        "raw score counts": compute_coverage(fit.checks.scores, fit.checks.scores["observed"]),
    }


def measure_persons(fit, truth):
    abilities, theta = fit.abilities(), truth.theta
    squared_correlation = np.corrcoef(abilities["mean"], theta)[0, 1] ** 2
    return {
        "ability, EAP": compute_coverage(abilities, theta),
        "ability, WLE": compute_coverage(fit.score(fit.responses, method="wle"), theta),
        "rank": compute_coverage(fit.ranks(), stats.rankdata(-theta)),
        "pass rate": compute_coverage(fit.classify(CUT).cuts, np.mean(theta >= CUT)),
        "reliability": compute_coverage(
            fit.checks.reliability, squared_correlation, "reliability_"
        ),
    }


def compute_marginal_reliability(family, truth, rng):
    """Return 1 less the mean posterior variance of N(0, 1) abilities, under the true items."""
    values, nodes = truth.values, np.linspace(-5, 5, 61)
    above = family.at_least(values, special.ndtri((np.arange(10_000) + 0.5) / 10_000))
    answers = (rng.random(above.shape[1:]) < above).sum(0)
    logs = np.log(family.probabilities(values, nodes) + 1e-300)
    log_likelihood = sum((answers == k).T @ logs[:, k] for k in range(logs.shape[1]))
    posteriors = special.softmax(log_likelihood - nodes**2 / 2, axis=1)
    return 1 - np.mean(posteriors @ nodes**2 - (posteriors @ nodes) ** 2)


def measure_single_group(seed, **design):
    exam = irtstan.simulate(**design, seed=seed)
    fit, truth = fit_grid(exam, model=design["model"], seed=seed), get_truth(exam)
    marginal = compute_marginal_reliability(fit.model.family, truth, np.random.default_rng(seed))
    covered = compute_coverage(fit.checks.reliability, marginal, "reliability_")
    coverage = measure_items(fit, truth) | measure_persons(fit, truth)
    return coverage | {"reliability, of the population": covered}


def measure_hyperparameters(seed):
    """The hyperparameters have true values only if the items are drawn from the prior."""
    rng = np.random.default_rng(seed)
    values = from_learned_priors(rng, slipping=False)
    fit = fit_grid(simulate_answers(values, rng.normal(size=100), rng), seed=seed)
    summary = fit.summary()
    rows = summary.query("item == '(prior)'")
    truth = [values[f"prior_{name}"] for name in rows["parameter"]]
    return {"hyperparameter": compute_coverage(rows, truth)} | {
        f"item parameter {name}": compute_coverage(rows, values[name])
        for name, rows in summary.query("item != '(prior)'").groupby("parameter")
    }


def measure_groups(seed):
    design = {"groups": {"a": 0, "b": GAP}, "covariates": {"x": COEFFICIENT}}
    exam = irtstan.simulate(items=20, persons=600, seed=seed, **design)
    fit = fit_grid(exam, group="group", covariates="x", seed=seed)
    means = [0, GAP] + COEFFICIENT * exam.background.groupby("group")["x"].mean().to_numpy()
    truth, gap = get_truth(exam, origin=means[0]), means[1] - means[0]
    focal = fit.summary().query("item == '(group b)' and parameter == 'sd'")
    return (measure_items(fit, truth) | measure_persons(fit, truth)) | {
        "group mean": compute_coverage(fit.groups()[1:], gap, "mean_"),
        "group sd": compute_coverage(focal, 1),
        "gap": compute_coverage(fit.gaps(), gap),
        "regression": compute_coverage(fit.regression(), COEFFICIENT),
        "DIF gap": compute_coverage(fit.dif(), 0),
    }


def measure_dif(seed):
    """The truth for `moved` is from the same persons and random numbers, less the flagged DIF."""

    def fit_with_dif(items):
        design = {"groups": {"a": 0, "b": GAP}, "dif": dict.fromkeys(items, DIF_SHIFT)}
        exam = irtstan.simulate(items=20, persons=1000, seed=seed, **design)
        return exam, fit_grid(exam, group="group", seed=seed, chains=1, draws=3000)

    exam, fit = fit_with_dif(BIASED_ITEMS)
    _, repaired = fit_with_dif(set(BIASED_ITEMS) - set(fit.dif().query("flagged")["item"]))
    bias = fit.groups()["mean"][1] - repaired.groups()["mean"][1]
    values = get_truth(exam).values
    theta = GAP + special.ndtri((np.arange(500) + 0.5) / 500)
    harder, fair = (fit.model.family.curves(values, theta - x).mean(1) for x in (DIF_SHIFT, 0))
    return {
        "gap": compute_coverage(fit.gaps(), GAP),
        "moved": compute_coverage(fit.gaps(), bias, "moved_"),
        "DIF gap": compute_coverage(fit.dif(), (harder - fair) * np.isin(exam.items, BIASED_ITEMS)),
    }


def measure_skew(seed):
    """Ability is a standardised Gamma(4), whose skewness is 1."""
    rng = np.random.default_rng([seed, 1])
    truth = Truth(draw_items(seed), (rng.gamma(4, size=500) - 4) / 2)
    fit = fit_grid(simulate_answers(*truth, rng), seed=seed)
    return measure_items(fit, truth) | measure_persons(fit, truth)


def measure_clusters(seed):
    """There are 30 schools of 20, with an intraclass correlation of 0.2. Groups are of schools."""
    rng, school = np.random.default_rng([seed, 1]), np.arange(600) // 20
    theta = GAP * (school % 2) + rng.normal(0, 0.2**0.5, 30)[school] + rng.normal(0, 0.8**0.5, 600)
    frame = simulate_answers(draw_items(seed), theta, rng).assign(group=school % 2)
    return {"gap": compute_coverage(fit_grid(frame, group="group", seed=seed).gaps(), GAP)}


# By name: the function that measures one replicate, and the replicate count of the full setting.
MODEL_HOLDS = {
    "exam": (partial(measure_single_group, persons=500, items=20, model="3pno"), 100),
    "class": (partial(measure_single_group, persons=30, items=20, model="3pno"), 60),
    "large": (partial(measure_single_group, persons=6000, items=12, model="2pno"), 120),
    "graded": (partial(measure_single_group, persons=400, items=8, model="graded"), 60),
    "prior": (measure_hyperparameters, 100),
    "groups": (measure_groups, 100),
}
MODEL_FAILS = {
    "dif": (measure_dif, 80),
    "skew": (measure_skew, 40),
    "clusters": (measure_clusters, 40),
}


def measure_batch(measure, first_seed):
    start = time.process_time()
    rows = [measure(seed) for seed in range(first_seed, first_seed + BATCH_SIZE)]
    return {"cpu_seconds": time.process_time() - start, "rows": rows}


def main():
    scenarios = MODEL_HOLDS | MODEL_FAILS
    chosen = options(__doc__, *scenarios)
    means, errors, cpu_seconds = {}, {}, 0.0
    for name in chosen.only:
        measure, replicate_count = scenarios[name]
        batches = [
            stored(chosen.out / "coverage", f"{name} {seed}", measure_batch, measure, seed)
            for seed in range(0, replicate_count if chosen.full else BATCH_SIZE, BATCH_SIZE)
        ]
        # Intervals of one data set are correlated, so the Monte Carlo error is between data sets.
        table = 100 * pd.DataFrame(row for batch in batches for row in batch["rows"])
        means[name], errors[name] = table.mean(), table.sem()
        cpu_seconds += sum(batch["cpu_seconds"] for batch in batches)
    means, errors = (pd.concat(x, axis=1) for x in (means, errors))
    cells = means.map("{:.0f}".format) + errors.map(" ({:.1f})".format)
    show("Coverage in per cent (Monte Carlo error)", cells.where(means.notna(), ""))
    for name in means.columns.intersection(MODEL_HOLDS):
        upper_bounds = means[name] + 2 * errors[name]
        claim = f"{name}: lowest coverage plus two errors ({upper_bounds.idxmin()})"
        verdict(claim, upper_bounds.min(), least=85)
    print(f"The runs took {cpu_seconds:.0f} CPU seconds.")


if __name__ == "__main__":
    main()
