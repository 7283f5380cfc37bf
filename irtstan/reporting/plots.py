"""Plots of a fit. Each draws on `ax`, or on a new figure, and returns the axes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from irtstan.data.responses import item_positions
from irtstan.errors import InputError
from irtstan.posterior.fit import Fit
from irtstan.reporting import charts
from irtstan.reporting.charts import BLUE, GREY, ORANGE, Chart, Layer, with_band

_CHANCES = -0.02, 1.02


def prepare(ax: Axes | None, title: str, x_label: str, y_label: str) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    ax.set_title(title, parse_math=False)  # an item's name may hold a dollar sign
    ax.set(xlabel=x_label, ylabel=y_label)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def plot_item(fit: Fit, item: str, *, ax: Axes | None = None) -> Axes:
    """An item's curve with its 90% band, over the observed proportions by tenth of ability.

    For an item with more than two categories, it shows the expected share of the points.

    Args:
        fit: from `fit` or `load`.
        item: its name.
        ax: where to draw; by default a new figure. It is returned.
    """
    place = item_positions([str(item)], fit.model.items.names)
    curve = {name: rows[0] for name, rows in fit.curves(place).items()}
    layers = with_band(fit.ability_range, curve, "p", BLUE, "model, with 90% band")
    theta, right = (rows[place[0]] for rows in fit.checks.observed)
    layers.append(Layer("dots", theta, right, ORANGE, label="observed"))
    height = _height(fit.model.items.categories[place[0]])
    return _draw(Chart(str(item), "ability", height, layers, _CHANCES), ax)


def plot_categories(fit: Fit, item: str, *, ax: Axes | None = None) -> Axes:
    """The chance of each of an item's categories, with its 90% band.

    Args:
        fit: from `fit` or `load`.
        item: its name.
        ax: where to draw; by default a new figure. It is returned.
    """
    place, coding = item_positions([str(item)], fit.model.items.names), fit.modelled.coding
    curves, layers = fit.category_curves(place), []
    for category, value in enumerate(coding.value_of[coding.item_of == place[0]]):
        curve = {name: rows[0, category] for name, rows in curves.items()}
        layers += with_band(fit.ability_range, curve, "p", f"C{category}", str(value))
    ax = _draw(Chart(str(item), "ability", "probability", layers, _CHANCES), ax)
    ax.legend(title="answer", frameon=False)
    return ax


def plot_dif(fit: Fit, item: str, *, ax: Axes | None = None) -> Axes:
    """An item's curve in each group, over that group's observed proportions.

    Args:
        fit: one with groups, or a linked one.
        item: its name, before any split.
        ax: where to draw; by default a new figure. It is returned.
    """
    place, theta = item_positions([str(item)], fit.whole.items)[0], fit.ability_range
    by_group = fit.dif_analysis.curves(place, theta)
    ax = prepare(ax, str(item), "ability", _height(fit.whole.coding.categories[place]))
    lines = []
    for curve, observed in by_group.values():
        lines += ax.plot(theta, curve)
        ax.plot(*observed, "o", color=lines[-1].get_color())
    ax.set_ylim(_CHANCES)
    for text in ax.legend(lines, list(by_group), frameon=False).get_texts():
        text.set_parse_math(False)
    return ax


def plot_information(fit: Fit, *, standard_error: bool = False, ax: Axes | None = None) -> Axes:
    """Test information, or the standard error of ability, with its 90% band.

    Args:
        fit: from `fit` or `load`.
        standard_error: whether to show that in place of the information.
        ax: where to draw; by default a new figure. It is returned.
    """
    return _draw(charts.information(fit)[bool(standard_error)], ax)


def plot_person_item_map(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Persons above the axis and item difficulties below it, on one scale.

    Args:
        fit: from `fit` or `load`.
        ax: where to draw; by default a new figure. It is returned.
    """
    return _draw(charts.person_item_map(fit), ax)


def plot_scores(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """The observed raw scores against the model's 90% predictive band.

    Args:
        fit: from `fit` or `load`.
        ax: where to draw; by default a new figure. It is returned.
    """
    return _draw(charts.scores(fit), ax)


def plot_trace(
    fit: Fit, parameter: str | None = None, item: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Each chain's draws of one parameter.

    Args:
        fit: from `fit` or `load`.
        parameter: as in the summary, or "lp" for the log posterior.
        item: as in the summary. Of what these two leave open, the one with the least ESS is shown.
        ax: where to draw; by default a new figure. It is returned.
    """
    return _draw(charts.trace(fit, parameter, item), ax)


def plot_ranks(
    fit: Fit, parameter: str | None = None, item: str | None = None, *, ax: Axes | None = None
) -> Axes:
    """Each chain's ranks among all the draws. Chains that mix are all flat.

    Args:
        fit: from `fit` or `load`.
        parameter: as in the summary, or "lp" for the log posterior.
        item: as in the summary. Of what these two leave open, the one with the least ESS is shown.
        ax: where to draw; by default a new figure. It is returned.
    """
    return _draw(charts.ranks(fit, parameter, item), ax)


def plot_recovery(fit: Fit, truth: Any, parameter: str = "a", *, ax: Axes | None = None) -> Axes:
    """Estimates with 90% intervals against the true values.

    Args:
        fit: from `fit` or `load`.
        truth: the result of `simulate`, or a table of true item parameters indexed by item.
        parameter: as in the summary, or "theta".
        ax: where to draw; by default a new figure. It is returned.
    """
    if parameter == "theta":
        rows = fit.responses.sample(400 * len(fit.responses.items))
        estimates, true = (
            fit.abilities(scale=(0, 1)).iloc[rows],
            np.asarray(getattr(truth, "true_abilities", truth))[rows],
        )
    else:
        table: pd.DataFrame = getattr(truth, "true_items", truth)
        estimates = fit.summary().query("parameter == @parameter")
        if estimates.empty:
            raise InputError(f"{fit.model.name} does not estimate {parameter!r}.")
        true = table.reindex(columns=[parameter], fill_value=0.0)[parameter].iloc[
            item_positions(estimates["item"], table.index)
        ]
    ax = prepare(ax, f"Recovery of {parameter}", "true", "estimate")
    ax.vlines(true, estimates["q05"], estimates["q95"], color=BLUE, alpha=0.3)
    ax.plot(true, estimates["mean"], ".", color=BLUE)
    ax.axline((np.mean(true),) * 2, slope=1, color=GREY, ls="--")
    return ax


def _height(categories: int) -> str:
    return "P(correct)" if categories == 2 else "expected share of the points"


def _draw(chart: Chart, ax: Axes | None) -> Axes:
    ax = prepare(ax, chart.title, chart.x_label, chart.y_label)
    for kind, x, y, colour, base, label in chart.layers:
        if kind == "band":
            ax.fill_between(x, base, y, color=colour, alpha=0.25, lw=0, label=label)
        elif kind == "steps":
            ax.stairs(y, x, baseline=base, fill=True, color=colour, alpha=0.7, label=label)
        else:
            width = 0.6 if kind == "thin line" else None
            ax.plot(x, y, "o" if kind == "dots" else "-", color=colour, lw=width, ms=4, label=label)
    if chart.y_limits:
        ax.set_ylim(chart.y_limits)
    if chart.y_ticks:
        ax.set_yticks(list(chart.y_ticks), chart.y_ticks.values())
    if any(layer.label for layer in chart.layers):
        ax.legend(frameon=False)
    return ax
