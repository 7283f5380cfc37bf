"""Plots and the one-page report of a comparison of samplers."""

import base64
import io
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

from irtstan.comparison.result import Comparison
from irtstan.comparison.study import PLOT, REPORT, STUDY_FOLDER
from irtstan.files import PathLike
from irtstan.outputs.folders import resolve_output_directory
from irtstan.outputs.single import staged_file
from irtstan.reporting.pages import render_page
from irtstan.reporting.plots import BLUE, GREY, prepare

_SHOWN_PARAMETERS = 20


def plot_comparison(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """Each sampler's least ESS per second, a dot a replicate. Those not ranked are grey.

    Args:
        comparison: from `compare_samplers`.
        ax: where to draw; by default a new figure. It is returned.
    """
    ax = prepare(ax, "The worst item parameter", "bulk ESS per CPU second", "")
    table, runs, labels = comparison.table[::-1], comparison.replicates, []
    for row, (name, status) in enumerate(zip(table["sampler"], table["status"], strict=True)):
        labels.append(name if status == "ok" else f"{name}\n({status})")
        for run in runs[runs["sampler"] == name].itertuples():
            colour = BLUE if status == "ok" else GREY
            ax.plot(
                run.min_ess_per_second,
                row,
                "<" if run.ess_is_bound else "o",
                color=colour,
                alpha=0.8,
            )
    ax.set_yticks(range(len(labels)), labels, parse_math=False)
    ax.set(
        xscale="log" if runs["min_ess_per_second"].notna().any() else "linear",
        ylim=(-0.5, len(labels) - 0.5),
    )
    if ax.get_xscale() == "log":  # its usual labels collide within a decade or two
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
        ax.xaxis.set_major_formatter("{x:,g}")
        ax.tick_params(axis="x", which="minor", labelbottom=False)
    ax.grid(axis="x", alpha=0.3)
    return ax


def plot_autocorrelation(comparison: Comparison, *, ax: Axes | None = None) -> Axes:
    """The autocorrelation of the joint log posterior, in each sampler's first replicate.

    Args:
        comparison: from `compare_samplers`.
        ax: where to draw; by default a new figure. It is returned.
    """
    ax = prepare(ax, "The joint log posterior", "lag, in iterations", "autocorrelation")
    for run in _first_runs(comparison):
        ax.plot(
            run["lags"], np.array(run["autocorrelation"], float), ".-", ms=3, label=run["sampler"]
        )
    ax.set_xlim(0, 200)
    if ax.lines:
        ax.legend(frameon=False)
    return ax


def write_comparison_report(
    comparison: Comparison, folder: PathLike, *, overwrite: bool = False
) -> None:
    """Write `report.html` and `comparison.png`.

    Args:
        comparison: from `compare_samplers`.
        folder: usually the study's own.
        overwrite: replace existing files even if they are not unchanged output of irtstan.
    """
    directory = resolve_output_directory(folder)
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    left, right = figure.subplots(1, 2)
    plot_comparison(comparison, ax=left)
    plot_autocorrelation(comparison, ax=right)
    png, table, estimates = _png(figure), comparison.table, comparison.estimates

    def columns(pattern: str) -> pd.DataFrame:
        return table.filter(regex=f"^sampler$|{pattern}")

    page = render_page(
        "comparison.html",
        figure=base64.b64encode(png).decode(),
        details=base64.b64encode(_png(_details(comparison))).decode(),
        machines=sorted({run["machine"] for run in comparison.runs}),
        replicates=table["replicates"].max(),
        references=list(comparison.references.values()),
        estimates=_side_by_side(estimates),
        starts=comparison.starts,
        study=comparison.study,
        ranked=table.query("status == 'ok'").fillna({"beats_next": False}).to_dict("records"),
        headline=comparison.headline(),
        families=columns("^min_ess_per_second_").rename(
            columns=lambda name: name.removeprefix("min_ess_per_second_")
        ),
        phases=columns("_cpu$|^iterations|^divergences"),
        acceptance=columns("^acceptance"),
        criteria=comparison.criteria,
        ratios=comparison.ratios.query("criterion == 'ess_in_60_seconds'").drop(
            columns="criterion"
        ),
    )
    contents = {REPORT: page, PLOT: png}
    if (STUDY_FOLDER.read_record(directory) or {}).items() >= comparison.study.items():
        with STUDY_FOLDER.stage_update(directory, overwrite=overwrite) as scratch:
            for name, content in contents.items():
                (scratch / name).write_bytes(content)
        return
    for name, content in contents.items():
        path = directory / name
        with staged_file(path, "reports", [path.suffix], overwrite=overwrite) as scratch:
            scratch.write_bytes(content)


def _first_runs(comparison: Comparison) -> list[dict[str, Any]]:
    return [run for run in comparison.finished_runs if run["replicate"] == 1]


def _details(comparison: Comparison) -> Figure:
    """A row a sampler: its traces, and its estimates against the reference's."""
    runs, estimates = _first_runs(comparison), comparison.estimates
    figure = Figure(figsize=(11, 2.1 * max(len(runs), 1)), layout="constrained")
    for run, row in zip(
        runs, figure.subfigures(max(len(runs), 1), squeeze=False)[:, 0], strict=False
    ):
        row.suptitle(run["sampler"], x=0.005, ha="left", weight="bold", parse_math=False)
        *axes, last = row.subplots(1, 4)
        traces = (
            ("warmup_trace", run["warmup"], "warm-up iteration", "log posterior"),
            ("lp_trace", run["iterations"], "iteration", "log posterior"),
            ("worst_trace", run["iterations"], "iteration", ""),
        )
        for ax, (name, length, x_label, y_label) in zip(axes, traces, strict=True):
            prepare(ax, "", x_label, "").set_ylabel(
                y_label or run["worst_parameter"], parse_math=False
            )
            for chain in run[name]:
                ax.plot(np.linspace(0, length, len(chain)), chain, lw=0.6)
            ax.locator_params(nbins=4)
            ax.set_visible(bool(run[name]))
        z = estimates.loc[estimates["sampler"] == run["sampler"], "z"].to_numpy()
        prepare(last, "", "parameter", "z from the reference").axhspan(-2, 2, color=GREY, alpha=0.2)
        last.plot(np.arange(1, len(z) + 1), z, ".", color=BLUE, ms=4)
    return figure


def _side_by_side(estimates: pd.DataFrame) -> pd.DataFrame:
    """Each sampler's posterior means, for the parameters on which any differs most."""
    estimates = estimates.assign(
        place=estimates.groupby("sampler").cumcount(), z=estimates["z"].abs()
    )
    means = estimates.pivot_table("mean", "place", "sampler", sort=False)
    by_place = estimates.groupby("place")
    means.insert(0, "parameter", by_place["parameter"].first(), allow_duplicates=True)
    means.insert(2, "its sd", by_place["sd"].first(), allow_duplicates=True)
    return means.loc[by_place["z"].max().nlargest(_SHOWN_PARAMETERS).index]


def _png(figure: Figure) -> bytes:
    figure.savefig(image := io.BytesIO(), format="png", dpi=110)
    return image.getvalue()
