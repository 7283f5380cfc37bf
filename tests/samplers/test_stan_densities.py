"""The Stan log densities against NumPy's, up to a constant, Jacobians and far tails included."""

import json
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import irtstan
from tests.helpers import default_log_prior, log_chances, log_joint_on_nodes

pytestmark = pytest.mark.slow


def log_density(program, data, parameters):
    model = irtstan.compile_stan(program)
    return model.log_prob(parameters, data, jacobian=True, sig_figs=17)["lp__"].item()


def written_data(tmp_path, responses, **options):
    irtstan.write_stan_data(responses, tmp_path / "data.json", priors="dissertation", **options)
    return json.loads((tmp_path / "data.json").read_text())


@pytest.mark.parametrize("model", ["2pno", "3pno", "4pno", "2pl", "4pl"])
def test_joint_density(model, tmp_path):
    count, logistic, cap = int(model[0]), model.endswith("pl"), 0.6
    exam, rng = irtstan.simulate(items=5, persons=30, missing=0.2, seed=1), np.random.default_rng(1)
    program, y = f"joint_{count}pno", exam.to_numpy().T
    data = written_data(tmp_path, exam, program=program, model=model, max_guess=cap, max_slip=cap)
    gaps = []
    for reach in (1, 1, 3, 20):  # the last puts eta in the hundreds
        a, b, theta = (
            reach * rng.uniform(0.5, 1.5, 5),
            reach * rng.normal(size=5),
            3 * rng.normal(size=30),
        )
        c = rng.uniform(0, cap, 5) * (count > 2)
        room = np.minimum(cap, 1 - c)
        d = rng.uniform(0, room) * (count > 3)
        wrong, right = log_chances([a, b, c, d], theta, logistic)
        exact = wrong[y == 0].sum() + right[y == 1].sum() - 0.5 * theta @ theta + np.log(a).sum()
        exact += default_log_prior([a, b, c, d], count, 1.702 if logistic else 1).sum()
        exact += sum(
            np.log(x * (1 - x / top)).sum() for x, top in [(c, cap), (d, room)][: count - 2]
        )
        gaps.append(
            log_density(program, data, {"a": a, "b": b, "c": c, "d": d, "theta": theta}) - exact
        )
    assert np.ptp(gaps) < 1e-5


def item_from(x, fixed, cap, scale):
    """One item from its coordinates, solving the definitions numerically.

    c's share s of p - (fixed c) satisfies exp(u) = s / ((1 - s) (1 - c / cap)); d's likewise.
    """
    log_a, logit_p, *shares = x
    asymptotes, rests = list(np.nan_to_num(fixed)), []
    wholes = (1 - sum(asymptotes)) * special.expit([logit_p, -logit_p])
    for at, whole in enumerate(wholes):
        logit = -np.inf
        if np.isnan(fixed[at]):
            u = shares.pop(0)

            def gap(logit, u=u, whole=whole):
                return np.exp(logit - u) + special.expit(logit) * whole / cap - 1

            logit = optimize.brentq(gap, -300, 300, xtol=1e-15, rtol=1e-15, maxiter=2000)
            asymptotes[at] = whole * special.expit(logit)
        rests.append(whole * special.expit(-logit))
    t = -special.ndtri(min(rests) / sum(rests)) * np.sign(rests[1] - rests[0])
    return np.array([np.exp(log_a), t * np.hypot(scale, np.exp(log_a)), *asymptotes])


def numpy_marginal(x, y, nodes, fixed, model, cap):
    """x is by item, then the group's mean and log sd if there are anchors."""
    free, logistic = np.isnan(fixed), model.endswith("pl")
    scale, group = 1.702 if logistic else 1.0, (0.0, 1.0)
    values, density = fixed.copy(), 0.0
    if not free[0].all():
        group = x[-1][0], np.exp(x[-1][1])
        density += stats.norm.logpdf(x[-1], 0, [3, 1]).sum()
    for item in np.flatnonzero(free[0]):

        def natural(point, item=item):
            a, b, c, d = item_from(point, fixed[2:, item], cap, scale)
            return np.array([a / group[1], b + a / group[1] * group[0], c, d])

        point = x[item][free[:, item]]
        steps = 1e-4 * np.eye(len(point))
        jacobian = [
            (natural(point + step) - natural(point - step))[free[:, item]] / 2e-4 for step in steps
        ]
        values[:, item] = natural(point)
        count = int(model[0]) if free[2, item] else 2
        density += np.linalg.slogdet(jacobian)[1] + default_log_prior(values[:, item], count, scale)
        if free[3, item] and not free[2, item]:
            density += 10 * np.log1p(-values[2:, item].sum())
    return (
        density + special.logsumexp(log_joint_on_nodes(y, values, nodes, logistic, group), 1).sum()
    )


ANCHORS = pd.DataFrame({"item": ["item2"], "model": "3pno", "a": 1.2, "b": 0.4, "c": 0.15})


@pytest.mark.parametrize(
    ("model", "missing", "cap", "options"),
    [
        ("2pno", 0.0, 1.0, {}),
        ("3pno", 0.0, 1.0, {}),
        ("3pno", 0.3, 0.2, {"guess_items": ["item1", "item4"]}),
        ("4pno", 0.3, 1.0, {}),
        ("4pno", 0.0, 0.2, {"fixed_guess": {"item3": 0.25}}),
        ("4pl", 0.3, 0.3, {}),
        ("3pno", 0.3, 1.0, {"anchors": ANCHORS}),
    ],
)
def test_marginal_density(model, missing, cap, options, tmp_path):
    exam, rng = (
        irtstan.simulate(items=5, persons=1500, missing=missing, seed=1),
        np.random.default_rng(1),
    )
    data = written_data(tmp_path, exam, model=model, max_guess=cap, max_slip=cap, **options)
    assert max(data["copies"]) > 1 and data["B"] > 1
    # Far from the posterior the windows no longer hold, so every block gets every node.
    data |= {"first_node": [1] * data["B"], "last_node": [data["Q"]] * data["B"]}
    fixed = np.full((4, 5), np.nan)
    fixed[int(model[0]) :] = 0
    fixed[2, [1, 2, 4] if "guess_items" in options else []] = 0
    fixed[2, [2] if "fixed_guess" in options else []] = 0.25
    fixed[:, [1] if "anchors" in options else []] = [[1.2], [0.4], [0.15], [0]]
    free, size = np.isnan(fixed), data["K"]
    whitening = np.array(data["directions"]) @ np.array(data["loadings"])
    rows = np.repeat(np.arange(size), np.diff(data["factor_start"]))
    whitening[rows, np.array(data["factor_column"]) - 1] += data["factor_value"]

    gaps = []
    for steepness in (0, 0, 1.5, 3.5):  # the last makes Phi underflow across much of the grid
        flat = data["centre"] + rng.normal(0, 0.7, size)
        flat[: free[0].sum()] += steepness
        by_item = np.zeros((4, 5))
        by_item[free] = flat[: free.sum()]
        exact = numpy_marginal(
            [*by_item.T, flat[free.sum() :]],
            exam.to_numpy(),
            np.array(data["nodes"]),
            fixed,
            model,
            cap,
        )
        z = np.linalg.solve(whitening, flat - data["centre"])
        gaps.append(log_density("marginal", data, {"z": z}) - exact)
    assert np.ptp(gaps) < 1e-4


@pytest.mark.parametrize("program", ["marginal", "joint_3pno"])
def test_a_program_runs_by_itself_on_the_data_that_we_write(program, tmp_path):
    exam = irtstan.simulate(items=6, persons=200, seed=1)
    irtstan.write_stan_data(exam, tmp_path / "data.json", program=program, priors="dissertation")
    arguments = "sample num_warmup=300 num_samples=300 random seed=1 data file=data.json"
    subprocess.run(
        [irtstan.compile_stan(program).exe_file, *arguments.split()],
        cwd=tmp_path,
        check=True,
        capture_output=True,
    )
    draws = pd.read_csv(tmp_path / "output.csv", comment="#").filter(regex=r"^b\.")
    expected = irtstan.fit(exam, sampler="grid", priors="dissertation", seed=1).items()
    # Even 300 draws of NUTS have an ESS above 50.
    assert (
        np.abs(draws.mean().to_numpy() - expected["b"]) < 4 * expected["b_sd"] / np.sqrt(50)
    ).all()


@pytest.mark.parametrize("reach", [4, 8, 12])
def test_a_learned_prior_far_below_its_cap_has_a_gradient(reach, tmp_path):
    exam = irtstan.simulate(items=5, persons=200, seed=1)
    irtstan.write_stan_data(exam, tmp_path / "data.json", max_guess=0.25)
    data = json.loads((tmp_path / "data.json").read_text())
    data["centre"][-1] += reach  # the log odds against guessing
    found = irtstan.compile_stan("marginal").log_prob({"z": np.zeros(data["K"])}, data)
    assert np.isfinite(found.to_numpy()).all()
