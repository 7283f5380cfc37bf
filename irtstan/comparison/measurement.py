"""One run of one sampler, reduced to plain numbers."""

import platform
import warnings
from typing import Any

import numpy as np
from llvmlite import binding
from loky import cpu_count

from irtstan.arrays import Array, evenly_spaced
from irtstan.comparison.criteria import chain_criteria
from irtstan.comparison.entries import get_ready
from irtstan.data.responses import Responses
from irtstan.errors import IrtstanWarning
from irtstan.fitting import fit
from irtstan.numerics.mixing import measure_mixing
from irtstan.posterior.fit import Fit
from irtstan.samplers.monitor import OutOfTime

_REFERENCE_ESS = 2_000
_TRACE_POINTS = 200
_FROM_RUN = "converged", "stuck", "chains", "warmup", "iterations", "divergences"


def make_reference(responses: Responses, options: dict[str, Any]) -> dict[str, Any]:
    """A long, untimed run of `grid`, whose error is certified."""
    result = _quiet_fit(responses, sampler="grid", target_ess=_REFERENCE_ESS, **options)
    summary = result.summary()
    return {
        "converged": result.converged,
        "min_ess_bulk": result.run["min_ess_bulk"],
        "parameters": _parameter_names(result),
        "estimates": summary[["mean", "sd", "mcse"]].to_numpy().T.tolist(),
    }


def measure(
    responses: Responses, label: str, replicate: int, options: dict[str, Any]
) -> dict[str, Any]:
    """CPU time is the whole process's, so a process must do one of these at a time."""
    get_ready(responses, options)
    record: dict[str, Any] = {"sampler": label, "replicate": replicate, "seed": options["seed"]}
    record |= {"data": responses.fingerprint, "machine": _machine()}
    # As in the dissertation, four abilities are followed: both extremes and two between.
    by_score = np.argsort(responses.scores / np.maximum(responses.highest_scores, 1), kind="stable")
    tracked = responses.persons[by_score[np.linspace(0, len(by_score) - 1, 4).astype(int)]]
    try:
        result = _quiet_fit(responses, track=tracked, **options)
    except OutOfTime:
        return record | {"out_of_time": True}

    run, summary, seconds = result.run, result.summary(), result.cpu_seconds
    record |= {name: value for name, value in run.items() if name in _FROM_RUN}
    record |= {f"acceptance_{block}": rate for block, rate in run.get("acceptance", {}).items()}
    for phase, spent in run["seconds"].items():
        record |= {f"{phase}_cpu": spent["cpu"], f"{phase}_wall": spent["wall"]}
    sampling = record["sampling_cpu"]
    families = {"": summary} | {f"_{name}": rows for name, rows in summary.groupby("parameter")}
    families["_theta"] = measure_mixing(result.draws.stats["theta"])._asdict()
    for family, rows in families.items():
        # A sampler that sums abilities out pays for drawing them afterwards.
        spent = seconds + record.get("abilities_cpu", 0) * (family == "_theta")
        for kind, infix in (("ess_bulk", ""), ("ess_tail", "_tail")):
            for name, reduce in (("min", np.min), ("median", np.median)):
                record[f"{name}{infix}_ess_per_second{family}"] = (
                    reduce(np.nan_to_num(rows[kind])) / spent
                )
    worst = int(np.nan_to_num(summary["ess_bulk"]).argmin())
    return record | {
        "out_of_time": False,
        "worst_parameter": _parameter_names(result)[worst],
        "worst_trace": _trace(result.draws.values[..., np.flatnonzero(result.model.free)[worst]]),
        "lp_trace": _trace(result.draws.stats["lp"]),
        "warmup_trace": [] if result.warmup_lp is None else _trace(result.warmup_lp),
        "cpu_seconds": seconds,
        "setup_seconds": seconds - sampling,
        "seconds_per_iteration": sampling / (run["chains"] * run["iterations"]),
        "min_ess_bulk": np.nan_to_num(summary["ess_bulk"]).min(),
        "max_r_hat": summary["r_hat"].max(skipna=False),
        "lp_ess": measure_mixing(result.draws.stats["lp"][..., None]).ess_bulk[0],
        "estimates": summary[["mean", "sd", "mcse"]].to_numpy().T.tolist(),
        **chain_criteria(result),
    }


def _quiet_fit(responses: Responses, **options: Any) -> Fit:
    with warnings.catch_warnings(action="ignore", category=IrtstanWarning):
        return fit(responses, threads=1, progress=False, **options)


def _parameter_names(result: Fit) -> list[str]:
    summary = result.summary()
    return list(summary["parameter"] + " of " + summary["item"])


def _trace(chains: Array) -> list[list[float]]:
    return chains[:, evenly_spaced(chains.shape[1], _TRACE_POINTS)].tolist()


def _machine() -> str:
    processor = f"{platform.machine()} {binding.get_host_cpu_name()}"
    return f"{processor}, {cpu_count()} cores, {platform.system()}"
