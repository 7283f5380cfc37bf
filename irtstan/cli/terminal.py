"""Results as text for a terminal: tables cut short, and then the findings."""

import math
import shutil
import textwrap
from typing import TYPE_CHECKING, Any

from irtstan.errors import escape_name

if TYPE_CHECKING:
    import pandas as pd

    from irtstan.posterior.fit import Fit

_MOST_ROWS, _ROWS_WHEN_CUT = 30, 15
_WIDEST = 120


def show(table: pd.DataFrame, rest: str | None = None, **layout: Any) -> None:
    """If the `rest` is to be had somewhere, a long table is cut short."""
    shown = table.head(_ROWS_WHEN_CUT) if rest and len(table) > _MOST_ROWS else table
    # Escaped before the layout, so that the columns stay aligned.
    shown = shown.rename(index=_escape_cell, columns=_escape_cell)
    shown = shown.apply(lambda x: x.map(_escape_cell) if x.dtype.kind == "O" else x)
    print(shown.to_string(float_format="{:.3f}".format, na_rep="", **{"index": False} | layout))
    if more := len(table) - len(shown):
        print(f"... and {more:,} more rows, {rest}.")


def _escape_cell(value: Any) -> Any:
    return escape_name(value) if isinstance(value, str) else value


def show_fit(fit: Fit) -> None:
    from irtstan.reporting.items import shown_estimates

    items = shown_estimates(fit).drop(columns=["model", "lowest"], errors="ignore")
    items.insert(3, "item_rest", fit.checks.items["item_rest"])
    if fit.reporting.title:
        print(escape_name(fit.reporting.title), end="\n\n")
    # With many thresholds, their sds are left out, so that a row fits on a line.
    show(items.filter(regex=r"^(?!b\d+_sd)") if "b3" in items else items, "in items.csv")
    scale = fit.reporting.scale if fit.is_survey else None
    if fit.survey_description:
        print(f"\nSurvey design: {escape_name(fit.survey_description)}")
    if scale:
        print("The tables below are on the reported scale. Their files are in theta.")
    _show_population(fit.population_tables(scale=scale))
    if fit.reporting.cuts:
        print(f"\n{fit.classify()}")
    print(f"\n{fit}")
    show_findings(fit)


def show_findings(fit: Fit) -> None:
    line = "Reliability is {:.3f} (90% interval {:.3f} to {:.3f})".format(*fit.checks.reliability)
    alpha = fit.checks.alpha
    print(f"{line}, and Cronbach's alpha {alpha:.3f}." if math.isfinite(alpha) else f"{line}.")
    findings, width = fit.finding_list, min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST)
    print("\nFindings, worst first:" if findings else "\nThe checks found nothing.")
    for x in findings:
        text = f"{x.level:<8} {' '.join(filter(None, [x.seen, x.size, x.action]))}"
        # Names and flags stay whole, to be copied.
        whole = {"break_long_words": False, "break_on_hyphens": False}
        print(textwrap.fill(escape_name(text), width, subsequent_indent=" " * 9, **whole))  # type: ignore[arg-type]


def _show_population(tables: dict[str, pd.DataFrame]) -> None:
    for name in ("groups", "population", "regression"):
        if name in tables:
            print()
            show(tables[name], f"in {name}.csv")
    if "dif" in tables:
        flagged = tables["dif"].query("flagged")
        print("\nItems flagged for DIF:" + " none." * flagged.empty)
        if len(flagged):
            show(flagged.drop(columns="flagged"), "in dif.csv")
        if len(flagged) or "population" in tables:
            print("\nGaps from the reference group, and how far the flagged items moved them:")
            show(tables["gaps"], "in gaps.csv")
