"""`report.html`: the findings and the test's quality, then items, groups, persons and sampling."""

from typing import Any

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.responses import item_positions
from irtstan.files import PathLike, resolved
from irtstan.outputs.single import staged_file
from irtstan.posterior.fit import Fit
from irtstan.posterior.scales import Cuts, Reporting, Scale, chance_columns
from irtstan.posterior.storage import FIT_FOLDER, REPORT
from irtstan.reporting import charts
from irtstan.reporting.items import describe_items
from irtstan.reporting.pages import HTML, render_page
from irtstan.reporting.svg import Panel, laid_out

_MOST_DIF_CURVES = 60
_MOST_POINTS = 200  # for a score table on the page
_MAX_LISTED_PERSONS = 500


def write_report(
    fit: Fit,
    path: PathLike,
    *,
    scale: Scale = None,
    cut: Cuts = None,
    title: str | None = None,
    alike: bool | None = None,
    overwrite: bool = False,
) -> None:
    """Write a fit's report, one page that needs no other file and no network.

    Args:
        fit: from `fit` or `load`.
        path: an HTML file: a new one, an earlier report, or `report.html` in this fit's folder.
        scale: the mean and sd to report abilities on, or ENEM's own, as in "enem:MT". This and the
            next three are by default the fit's.
        cut: one or several pass marks, on that scale.
        title: the page's heading.
        alike: whether every person is scored under one prior.
        overwrite: replace an existing file even if it is not unchanged output of irtstan.
    """
    target, reporting = resolved(path), fit.reporting.updated(scale, cut, title, alike)
    if target.name == REPORT and FIT_FOLDER.read_record(target.parent) == fit.run:
        with FIT_FOLDER.stage_update(target.parent, overwrite=overwrite) as scratch:
            (scratch / REPORT).write_bytes(render_report(fit, reporting))
    else:
        with staged_file(path, "reports", HTML, overwrite=overwrite) as scratch:
            scratch.write_bytes(render_report(fit, reporting))


def render_report(fit: Fit, reporting: Reporting | None = None) -> bytes:
    reporting = reporting or fit.reporting
    findings, summary, panel = fit.finding_list, fit.summary(), Panel(*fit.ability_range[[0, -1]])
    population, scale = fit.population_tables(scale=reporting.scale), reporting.scale
    learned = summary[summary["item"] == "(prior)"]
    points = _count_booklet_points(fit)
    has_short_table = fit.has_score_table and len(points) == 1 and points[0] <= _MOST_POINTS
    return render_page(
        "fit.html",
        fit=fit,
        run=fit.run,
        checks=fit.checks,
        reporting=reporting,
        digits=f"%.{reporting.decimals}f",
        findings=findings,
        quality=_quality(fit, reporting, points),
        decisions=(
            fit.classify(reporting.cuts, scale=scale, alike=reporting.alike)
            if reporting.cuts
            else None
        ),
        test_charts=map(
            laid_out, (*charts.information(fit, reporting), charts.person_item_map(fit, reporting))
        ),
        **describe_items(fit, findings, reporting, panel),
        has_categories=fit.model.items.categories.max() > 2,
        ticks=panel.ticks(reporting),
        population=population,
        dif_curves=_dif_curves(fit, population["dif"], panel) if "dif" in population else [],
        recipe=fit.model.population.recipe,
        scores_chart=laid_out(charts.scores(fit)),
        score_table=fit.score_table(scale=scale) if has_short_table else None,
        booklet_count=len(points),
        person_list=_list_persons(fit, reporting),
        learned=learned[["parameter", "mean", "q05", "q95"]],
        chain_charts=map(laid_out, (charts.trace(fit), charts.ranks(fit))),
    )


def _quality(fit: Fit, reporting: Reporting, points: Array) -> dict[str, Any]:
    sat, (mean, sd) = fit.responses.answered > 0, fit.overall
    scores, unexplained = fit.responses.scores[sat], 1 - fit.checks.reliability["reliability"]
    weights = fit.samples[0].weights[sat] if fit.is_survey else None
    raw_mean = np.average(scores, weights=weights)
    return {
        "mean": reporting.reported(mean),
        "sd": reporting.unit * sd,
        "error": reporting.unit * sd * np.sqrt(unexplained),
        "raw_mean": raw_mean,
        "raw_sd": np.sqrt(np.average((scores - raw_mean) ** 2, weights=weights)),
        "points": " to ".join(f"{x:,}" for x in sorted({points.min(), points.max()})),
    }


def _count_booklet_points(fit: Fit) -> Array:
    """Return each booklet's points; for parts of an item bank, the most that anyone could win."""
    booklets, responses = fit.booklets(), fit.responses
    if not fit.has_score_table:
        return responses.highest_scores.max(keepdims=True)
    points = responses.coding.points[item_positions(booklets["item"], responses.items)]
    return np.bincount(booklets["booklet"] - 1, points).astype(int)


def _list_persons(fit: Fit, reporting: Reporting) -> pd.DataFrame | None:
    """Return one row per person for a class, and None for a sample too large to list."""
    responses = fit.responses
    if len(responses.persons) > _MAX_LISTED_PERSONS:
        return None
    table = fit.abilities(scale=reporting.scale, cut=reporting.cuts, alike=reporting.alike)
    missing_counts = len(responses.items) - responses.answered
    listed = table[["person", "raw_score"]].assign(blanks=responses.skipped + missing_counts)
    if responses.skipped.any() and missing_counts.any():
        listed["of_those_wrong"] = responses.skipped
    has_score = responses.answered > 0
    listed[["ability", "q05", "q95"]] = table[["mean", "q05", "q95"]][has_score]
    if cuts := reporting.cuts:
        labels = [f"below {cuts[0]:g}", *(f"reaches {cut:g}" for cut in cuts)]
        decisions = np.array(["fail", "pass"] if len(cuts) == 1 else labels)[table["level"]]
        listed["decision"] = np.where(has_score, decisions, "no answers")
        for cut, column in zip(cuts, chance_columns(cuts), strict=True):
            listed[f"chance of {cut:g}"] = np.where(
                has_score, table[column].map("{:.0%}".format), ""
            )
    return listed


def _dif_curves(fit: Fit, dif: pd.DataFrame, panel: Panel) -> list[dict[str, Any]]:
    """Each row's two curves as SVG points, the largest DIF first."""
    theta, places = fit.ability_range, pd.Index(fit.whole.items)
    rows = dif.iloc[np.lexsort([-dif["gap"].abs(), ~dif["flagged"]])[:_MOST_DIF_CURVES]]
    result = []
    for row in rows.to_dict("records"):
        by_group = fit.dif_analysis.curves(places.get_loc(row["item"]), theta)
        row["sides"] = [
            (panel.points(theta, curve), panel.dots(*observed))
            for curve, observed in (by_group[row["against"]], by_group[row["group"]])
        ]
        result.append(row)
    return result
