"""Independent answers, written with NumPy and SciPy alone, and small aids to the tests."""

import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from scipy import special, stats

from irtstan.cli import main

SHARED = Path(__file__).parents[2] / "shared"
LSAT = Path(__file__).parent / "reference" / "lsat7"
GEWEKE_LIMIT = 4.0
DISSERTATION = ["beguin-glas", "goncalves", "metropolis-1", "metropolis-2"]
STAN = [pytest.param(name, marks=pytest.mark.slow) for name in ("nuts", "nuts-joint")]


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs ../shared/{name}, which is not part of the project")
    return SHARED / name


def run(command):
    """The exit code of an `irtstan` command."""
    return main(command.split())


def contents(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def assert_ended(processes):
    def is_running(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 5
    while running := list(filter(is_running, processes)):
        assert time.monotonic() < deadline, running
        time.sleep(0.05)


def log_chances(values, theta, logistic=False):
    """log P(wrong) and log P(right), each (items, abilities)."""
    a, b, c, d = np.asarray(values, float)[:, :, None]
    log_ogive = special.log_expit if logistic else special.log_ndtr
    eta, log_span = a * np.asarray(theta) - b, np.log1p(-c - d)
    with np.errstate(divide="ignore"):
        return (
            np.logaddexp(np.log(d), log_span + log_ogive(-eta)),
            np.logaddexp(np.log(c), log_span + log_ogive(eta)),
        )


def log_joint_on_nodes(y, values, nodes, logistic=False, group=(0, 1)):
    """(persons, nodes): log P(answers, node), for responses of 1, 0 and NaN."""
    wrong, right = log_chances(values, group[0] + group[1] * nodes, logistic)
    return (
        (y == 0) @ wrong + (y == 1) @ right + stats.norm.logpdf(nodes) + np.log(nodes[1] - nodes[0])
    )


def log_marginals(y, values, logistic=False):
    return special.logsumexp(log_joint_on_nodes(y, values, np.linspace(-8, 8, 801), logistic), 1)


def default_log_prior(values, parameters, scale=1.0):
    """By item."""
    a, b, c, d = values
    density = stats.norm.logpdf(a, scale, np.sqrt(3) * scale) + stats.norm.logpdf(b, 0, 2 * scale)
    if parameters == 3:
        density += stats.beta.logpdf(c, 4, 12)
    if parameters == 4:
        density += 3 * np.log(c) + 10 * np.log1p(-c - d)
    return density


def draw_from_prior(rng, items, parameters, cap=1.0):
    """(4, items), with the caps met by rejection."""
    a = stats.truncnorm.rvs(-1 / np.sqrt(3), np.inf, 1, np.sqrt(3), items, random_state=rng)
    c, _, d = rng.dirichlet([4, 11, 1], 20 * items + 200).T
    d *= parameters == 4
    c *= parameters > 2
    allowed = (c < cap) & (d < cap)
    return np.array([a, rng.normal(0, 2, items), c[allowed][:items], d[allowed][:items]])


def assert_same_posterior(summary, reference, least_ess=400):
    """No |z| above 4.5 in Monte Carlo standard errors, their RMS under 1.5, and equal spread.

    A run that mixes badly has large errors, which would excuse anything: hence `least_ess`.
    """
    assert summary["ess_bulk"].min() >= least_ess
    both = summary.merge(reference, on=["item", "parameter"], suffixes=("", "_reference"))
    assert len(both) == len(reference) == len(summary)
    z = (both["mean"] - both["mean_reference"]) / np.hypot(both["mcse"], both["mcse_reference"])
    assert z.abs().max() <= 4.5
    assert np.sqrt((z**2).mean()) < 1.5
    assert abs((both["sd"] / both["sd_reference"]).median() - 1) < 0.1


def largest_z(found, exact):
    """For Geweke's test: a row of statistics for each run, and one for each draw of the prior."""
    error = np.sqrt(found.var(0) / len(found) + exact.var(0) / len(exact))
    return np.abs((found.mean(0) - exact.mean(0))[error > 1e-9] / error[error > 1e-9]).max()
