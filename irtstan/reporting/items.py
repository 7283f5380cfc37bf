"""The items as the report shows them: a row of the table and a card for each."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.responses import chunks
from irtstan.model.tables.reading import GROUP_COLUMNS, REFERENCE_COLUMNS
from irtstan.posterior.decisions.options import FIFTHS, option_traces
from irtstan.posterior.findings.kinds import LEVELS, NOTE, Finding
from irtstan.posterior.fit import Fit
from irtstan.posterior.scales import Reporting
from irtstan.reporting.charts import BLUE, COLOURS, GREY
from irtstan.reporting.svg import Panel

_MOST_CARDS = 3_000
_MOST_OPTIONS = 8  # on a card; typed answers may have hundreds
_TRACE_PANEL = Panel(-0.3, FIFTHS - 0.7)


def shown_estimates(fit: Fit) -> pd.DataFrame:
    """`items`, with no difficulty where it is the prior's doing rather than the answers'."""
    table, checked = (
        fit.items().drop(columns=GROUP_COLUMNS + REFERENCE_COLUMNS, errors="ignore"),
        fit.checks.items,
    )
    is_constant = table["proportion_correct"].isin([0, 1]) | (table["n"] == 0)
    is_flat = checked["flat"] & fit.model.items.is_free("a")
    table["difficulty"] = table["difficulty"].mask(
        (is_flat | is_constant) & ~fit.model.items.is_anchor
    )
    return table


def describe_items(
    fit: Fit, findings: list[Finding], reporting: Reporting, panel: Panel
) -> dict[str, Any]:
    """The values of `items.html`."""
    estimates, checked, origins = shown_estimates(fit), fit.checks.items, fit.item_origins
    details = fit.item_details.reindex(origins).astype("string").fillna("")
    figures = {
        "n": [f"{x:,}" for x in estimates["n"].tolist()],
        "share": _texts(estimates["proportion_correct"]),
        "item_rest": _texts(checked["item_rest"]),
        "biserial": _texts(checked["biserial"]),
        "difficulty": _texts(reporting.reported(estimates["difficulty"]), reporting.decimals),
        "infit": _texts(checked["infit"]),
        "outfit": _texts(checked["outfit"]),
        "rmsd": _texts(checked["rmsd"].where(checked["infit"].notna())),
    }
    parameters, found, marks = _parameters(fit, estimates), defaultdict(list), _marks(fit)
    for finding in findings:
        for item, figure in finding.items.items():
            found[item].append((finding.level, finding.kind, figure))

    rows = []
    for at, (name, told) in enumerate(zip(estimates["item"], details.to_numpy(), strict=True)):
        own = found[name] + (found[origins[at]] if origins[at] != name else [])
        row = {"at": at, "name": name, "marks": marks[at], "details": told, "findings": own}
        row["level"] = min((level for level, *_ in own), key=LEVELS.index, default="")
        row["order"] = f"{LEVELS.index(row['level'])} {own[0][1]}" if own else ""
        row["parameters"] = [column[at] for column in parameters.values()]
        rows.append(row | {key: column[at] for key, column in figures.items()})

    urgency = [LEVELS.index(row["level"] or NOTE) for row in rows]
    shown = np.argsort(urgency, kind="stable")[:_MOST_CARDS]
    for at, curve in zip(shown, _curves(fit, shown, panel), strict=True):
        rows[at]["curve"] = curve
    if fit.responses.choices is not None:
        by_item = dict(zip(fit.responses.items, _options(fit), strict=True))
        for at in shown:
            rows[at]["options"] = by_item.get(origins[at])
    return {
        "rows": rows,
        "cards": [rows[at] for at in shown],
        "card_of": {x: at for at in shown[::-1].tolist() for x in (origins[at], rows[at]["name"])},
        "detail_names": list(details),
        "parameter_names": list(parameters),
    }


def _texts(values: pd.Series, decimals: int = 2) -> list[str]:
    return [f"{x:z.{decimals}f}" if x == x else "" for x in values.tolist()]


def _parameters(fit: Fit, estimates: pd.DataFrame) -> dict[str, list[tuple[str, str]]]:
    """By name, each item's mean with its sd, or with the word "fixed"."""
    items, columns = fit.model.items, {}
    for name in filter(estimates.__contains__, items.family.parameters):
        means, sds = _texts(estimates[name]), _texts(estimates[f"{name}_sd"])
        columns[name] = [
            (mean, mean and (f"±{sd}" if is_free else "fixed"))
            for mean, sd, is_free in zip(means, sds, items.is_free(name), strict=True)
        ]
    return columns


def _marks(fit: Fit) -> list[list[str]]:
    origins, earlier = fit.item_origins, fit.earlier.items if fit.earlier is not None else ()
    is_own, is_split = (
        np.isin(origins, fit.responses.items),
        np.array(origins) != fit.model.items.names,
    )
    flags = {
        "anchor": fit.model.items.is_anchor | (np.isin(origins, earlier) & is_own & ~is_split),
        "earlier test": ~is_own,
        "split": is_split,
        "reverse-scored": fit.modelled.coding.is_reversed,
    }
    return [[mark for mark, has in flags.items() if has[at]] for at in range(len(origins))]


def _curves(fit: Fit, shown: Array, panel: Panel) -> Iterator[dict[str, Any]]:
    """As SVG points. Hundreds of Matplotlib figures would take minutes."""
    theta, categories = fit.ability_range, fit.model.items.categories
    (seen_theta, seen_share), around = fit.checks.observed, np.concatenate([theta, theta[::-1]])
    typical = fit.pooled.spread(100).median()
    for part in chunks(len(shown), 400 * len(theta)):
        items = shown[part]
        curves = fit.curves(items)
        edges = np.hstack([curves["p_q05"], curves["p_q95"][:, ::-1]])
        by_category = typical.family.probabilities(typical.item_values[0][:, items], theta)
        for row, item in enumerate(items):
            thin = by_category[row, : categories[item]] if categories[item] > 2 else ()
            yield {
                "line": panel.points(theta, curves["p"][row]),
                "band": panel.points(around, edges[row]),
                "categories": [panel.points(theta, x) for x in thin],
                "dots": panel.dots(seen_theta[item], seen_share[item]),
            }


def _options(fit: Fit) -> Iterator[list[dict[str, Any]]]:
    """For each keyed item, its key and its commonest options, each with a trace."""
    tally, fifths = fit.option_tally, np.arange(FIFTHS)
    traces, correlations = option_traces(fit.responses, tally), tally.point_biserials
    for item, shares in enumerate(tally.shares):
        names, is_key = tally.names[item], tally.is_key[item]
        kept = np.sort(np.argsort(-shares - is_key, kind="stable")[:_MOST_OPTIONS])
        yield [
            {
                "name": names[at],
                "is_key": is_key[at],
                "colour": BLUE if is_key[at] else colour,
                "share": f"{shares[at]:.0%}",
                "correlation": _texts(correlations[item, [at]])[0],
                "trace": _TRACE_PANEL.points(fifths, traces[item, at]),
            }
            for at, colour in zip(kept, cycle([*COLOURS[1:], GREY]))
            if names[at] is not None
        ]
