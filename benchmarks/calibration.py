"""Simulation-based calibration (Talts et al. 2018) of every sampler, with rank plots.

Parameters drawn from the prior must rank uniformly among the draws of their own posterior.
"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import special, stats

import irtstan
from benchmarks.common import DISSERTATION, options, show, stored, verdict

ITEMS, PERSONS, DRAWS, BINS = 5, 32, 39, 10
THIN = {"nuts": 2, "nuts-joint": 3, "grid": 10} | dict.fromkeys(DISSERTATION, 150)
THIN |= {"nuts+learned": 3, "grid+learned": 20}


def from_fixed_priors(rng, slipping):
    c, _, d = rng.dirichlet([4, 11, 1], ITEMS).T
    a = stats.truncnorm.rvs(-(3**-0.5), np.inf, 1, 3**0.5, ITEMS, random_state=rng)
    return {"a": a, "b": rng.normal(0, 2, ITEMS), "c": c, "d": d * slipping}


def from_learned_priors(rng, slipping):
    """As docs/models.md states them."""
    while True:
        own = {"a_mean": rng.lognormal(0, 0.6), "a_sd": rng.lognormal(np.log(0.6), 0.5)}
        own |= {"b_mean": rng.normal(0, 2), "b_slope": rng.normal(0, 1)}
        own |= {"b_sd": rng.lognormal(np.log(1.5), 0.5)}
        mean, sd = own["a_mean"], own["a_sd"]
        a = stats.truncnorm.rvs(-mean / sd, np.inf, mean, sd, ITEMS, random_state=rng)
        items = {"a": a, "b": rng.normal(own["b_mean"] + own["b_slope"] * a, own["b_sd"])}
        for name, shape, odds in (("c", 3, 4), ("d", 1, 25)):
            alpha = own[f"{name}_alpha"] = 1 + rng.lognormal(np.log(shape), 0.5)
            beta = own[f"{name}_beta"] = 1 + alpha * rng.lognormal(np.log(odds), 1)
            items[name] = rng.beta(alpha, beta, ITEMS) * (slipping or name == "c")
        if (items["c"] + items["d"] < 1).all():
            return items | {f"prior_{name}": np.array([value]) for name, value in own.items()}


def ranks(label, model, replicates):
    """By parameter: (replicates, items). The abilities of the first persons stand in for items."""
    found, (sampler, _, learned) = {}, label.partition("+")
    for seed in range(replicates):
        rng = np.random.default_rng([seed, int(model[0])])
        truth = (from_learned_priors if learned else from_fixed_priors)(rng, model == "4pno")
        truth["theta"], c = rng.normal(size=PERSONS), truth["c"]
        ogive = special.ndtr(np.outer(truth["theta"], truth["a"]) - truth["b"])
        y = rng.random(ogive.shape) < c + (1 - c - truth["d"]) * ogive
        lengths = {
            "draws": DRAWS,
            "thin": THIN[label],
            "warmup": 1000 if sampler in DISSERTATION else 150,
        }
        fit = irtstan.fit(
            y,
            model=model,
            sampler=sampler,
            priors=learned or "dissertation",
            seed=seed,
            chains=1,
            track=range(1, ITEMS + 1),
            **lengths,
        )
        for name, draws in fit.idata.posterior.data_vars.items():
            below = draws.values[0].reshape(DRAWS, -1) < truth[name][:ITEMS]
            found.setdefault(name, []).append(below.sum(0).tolist())
    return found


def largest_z(rank):
    """For the ranks' mean and their spread. Replicates are independent, though items are not."""
    centred = (np.array(rank) - DRAWS / 2) / np.sqrt(DRAWS * (DRAWS + 2) / 12)
    moments = centred.mean(1), (centred**2).mean(1) - 1
    return max(abs(x.mean()) / x.std(ddof=1) * np.sqrt(len(x)) for x in moments)


def plot(results, path):
    names = [x for x in next(iter(results.values())) if not x.startswith("prior_")]
    figure = Figure(figsize=(2 * len(names), 1.1 * len(results)), layout="constrained")
    axes = figure.subplots(len(results), len(names), squeeze=False, sharey=True)
    for row, (sampler, found) in zip(axes, results.items(), strict=True):
        row[0].set_ylabel(sampler, rotation=0, ha="right", va="center")
        for ax, name in zip(row, names, strict=True):
            count = np.size(found[name])
            ax.hist(np.ravel(found[name]), BINS, range=(0, DRAWS + 1))
            ax.axhspan(*stats.binom.ppf([0.005, 0.995], count, 1 / BINS), color="black", alpha=0.15)
            ax.set(xticks=[], yticks=[], title=name if row[0] is axes[0, 0] else "")
    figure.savefig(path, dpi=80)


def main():
    chosen = options(__doc__, *THIN)
    folder, table = chosen.out / "calibration", {}
    for model in ("3pno", "4pno"):
        results = {
            sampler: stored(
                folder, f"{model} {sampler}", ranks, sampler, model, 100 if chosen.full else 25
            )
            for sampler in chosen.only
        }
        plot(results, folder / f"ranks-{model}.png")
        for sampler, found in results.items():
            table[model, sampler] = {name: largest_z(rank) for name, rank in found.items()}
    show("Largest |z| of the ranks' mean and spread", pd.DataFrame(table).T)
    verdict("largest |z| of all", pd.DataFrame(table).max(axis=None), most=4)


if __name__ == "__main__":
    main()
