"""Make the reference posteriors in this folder: `python make.py`. It takes some minutes.

irtstan is not imported, and none of its methods is used. This is plain random-walk Metropolis, an
item at a time, on (log a, b, c, d) in double precision under the dissertation's priors, with
ability summed out on 101 nodes. The chains are independent, so the spread of their means gives
`mcse` with no estimate of autocorrelation.

The counts are LSAT section 7, from Bock and Lieberman (1970), Psychometrika 35.
"""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

PATTERNS = np.array(list(itertools.product([0, 1], repeat=5)))
COUNTS = np.ravel(
    [
        [12, 19, 1, 7, 3, 19, 3, 17, 10, 5, 3, 7, 7, 23, 8, 28],
        [7, 39, 11, 34, 14, 51, 15, 90, 6, 25, 7, 35, 18, 136, 32, 308],
    ]
)
NODES = np.linspace(-6, 6, 101)
WEIGHTS = special.softmax(-0.5 * NODES**2)
CHAINS, WARMUP, SWEEPS, THIN = 100, 3_000, 20_000, 20


def chances(item):
    """P(wrong) and P(right), (chains, 2, nodes), for an item of shape (chains, 4)."""
    log_a, b, c, d = item.T[:, :, None]
    right = c + (1 - c - d) * special.ndtr(np.exp(log_a) * NODES - b)
    return np.stack([1 - right, right], axis=1)


def log_prior(item, size):
    log_a, b, c, d = item.T
    density = log_a - (np.exp(log_a) - 1) ** 2 / 6 - b**2 / 8
    if size > 2:  # Beta(4, 12), or Dirichlet(4, 11, 1)
        density += 3 * np.log(c) + (11 if size == 3 else 10) * np.log(1 - c - d)
    return np.where(d >= 0, density, np.nan)  # NaN, outside the support, is never accepted


def joint(tables):
    """P(pattern of these items, node), (chains, patterns in binary order, nodes)."""
    product = np.broadcast_to(WEIGHTS, (CHAINS, 1, len(NODES)))
    for table in tables:
        product = (product[:, :, None] * table[:, None]).reshape(CHAINS, -1, len(NODES))
    return product


def sample(size, rng):
    """Draws (draws, chains, items, size), and each pattern's mean ability."""
    state = np.tile([0, -0.5, 0.2 * (size > 2), 0.03 * (size > 3)], (5, CHAINS, 1))
    state[:, :, :2] += rng.normal(0, 0.4, (5, CHAINS, 2))
    tables, factors = [chances(item) for item in state], [0.05 * np.eye(size)] * 5
    draws, abilities = [], []
    for sweep in range(-WARMUP, SWEEPS):
        for at in range(5):
            others = joint(tables[:at] + tables[at + 1 :])
            counts = np.moveaxis(COUNTS.reshape([2] * 5), at, -1).reshape(16, 2)
            trial = state[at].copy()
            step = rng.standard_normal((CHAINS, size)) * rng.uniform(0.2, 1.5, (CHAINS, 1))
            trial[:, :size] += step @ factors[at].T
            table = chances(trial)
            old, new = (
                (counts * np.log(others @ x.swapaxes(1, 2))).sum((1, 2)) + log_prior(item, size)
                for x, item in ((tables[at], state[at]), (table, trial))
            )
            taken = np.log(rng.random(CHAINS)) < new - old
            state[at, taken], tables[at][taken] = trial[taken], table[taken]
            if sweep < 0 and sweep % 200 == 199:
                factors[at] = np.linalg.cholesky(np.cov(state[at, :, :size].T))
        if sweep >= 0 and sweep % THIN == 0:
            draws.append(state[:, :, :size].swapaxes(0, 1).copy())
            whole = joint(tables)
            abilities.append((whole @ NODES / whole.sum(2)).mean(0))
    draws = np.array(draws)
    draws[..., 0] = np.exp(draws[..., 0])
    return draws, np.mean(abilities, axis=0)


def main():
    folder, abilities = Path(__file__).parent, {}
    for size in (2, 3, 4):
        with np.errstate(invalid="ignore", divide="ignore"):
            draws, abilities[f"{size}pno"] = sample(size, np.random.default_rng(size))
        names = [[f"item{number}" for number in range(1, 6)], list("abcd"[:size])]
        columns = {
            "mean": draws.mean((0, 1)).ravel(),
            "sd": draws.std((0, 1)).ravel(),
            "mcse": draws.mean(0).std(0, ddof=1).ravel() / np.sqrt(CHAINS),
        }
        index = pd.MultiIndex.from_product(names, names=["item", "parameter"])
        pd.DataFrame(columns, index).to_csv(folder / f"{size}pno.csv", float_format="%.5f")
    patterns = pd.Index(["".join(map(str, row)) for row in PATTERNS], name="pattern")
    pd.DataFrame(abilities, patterns).to_csv(folder / "abilities.csv", float_format="%.4f")


if __name__ == "__main__":
    main()
