"""What the charts of a fit show. `plots` draws them with Matplotlib, and `svg` for the report."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from irtstan.arrays import Array
from irtstan.errors import InputError
from irtstan.posterior.fit import Fit
from irtstan.posterior.scales import Reporting

BLUE, ORANGE, GREY = "#1f5fa8", "#c8551b", "#777777"
COLOURS = BLUE, ORANGE, "#2b7a3d", "#8a5ab0", "#b08c00", "#1597a5"
_PLAIN = Reporting()


class Layer(NamedTuple):
    """A band and steps are filled from `base` up to `y`. Steps have one more x than y."""

    kind: Literal["line", "thin line", "dots", "band", "steps"]
    x: Any
    y: Any
    colour: str
    base: Any = 0.0
    label: str | None = None


class Chart(NamedTuple):
    title: str
    x_label: str
    y_label: str
    layers: Sequence[Layer]
    y_limits: tuple[float, float] | None = None
    y_ticks: dict[float, str] | None = None


def with_band(x: Any, table: Any, name: str, colour: str, label: str | None = None) -> list[Layer]:
    return [
        Layer("band", x, table[f"{name}_q95"], colour, table[f"{name}_q05"]),
        Layer("line", x, table[name], colour, label=label),
    ]


def information(fit: Fit, reporting: Reporting = _PLAIN) -> tuple[Chart, Chart]:
    """Test information, and the standard error of ability."""
    table = fit.information()
    table[["se", "se_q05", "se_q95"]] *= reporting.unit

    def chart(title: str, y_label: str, name: str, most: float) -> Chart:
        limits = 0, min(1.05 * table[f"{name}_q95"].max(), most) or 1
        layers = with_band(reporting.reported(table["theta"]), table, name, BLUE)
        return Chart(title, "ability", y_label, layers + _cuts(reporting, limits), limits)

    return (
        chart("Test information", "information", "information", np.inf),
        chart("Standard error of ability", "standard error", "se", 6 * table["se"].min()),
    )


def _cuts(reporting: Reporting, limits: tuple[float, float]) -> list[Layer]:
    return [Layer("line", [cut, cut], limits, GREY) for cut in reporting.cuts]


def person_item_map(fit: Fit, reporting: Reporting = _PLAIN) -> Chart:
    edges, layers = np.linspace(fit.ability_range[0], fit.ability_range[-1], 22), []
    for label, values, direction, colour in (
        ("persons", fit.checks.abilities.ravel(), 1, BLUE),
        ("items", fit.items()["difficulty"].dropna(), -1, ORANGE),
    ):
        counts = np.histogram(np.clip(values, edges[0], edges[-1]), edges)[0]
        shares = direction * counts / (counts.sum() or 1)
        layers.append(Layer("steps", reporting.reported(edges), shares, colour, label=label))
    limits = layers[1].y.min(), layers[0].y.max()
    ticks = {x: f"{abs(x):.0%}" for x in round_numbers(*limits)}
    layers += _cuts(reporting, limits)
    x_label = "ability, and difficulty (ends: or beyond)"
    return Chart("Persons and items", x_label, "share", layers, y_ticks=ticks)


def scores(fit: Fit) -> Chart:
    table = fit.checks.scores
    sides = np.add.outer(table["score"].to_numpy(), [-0.5, 0.5]).ravel()
    low, high = (np.repeat(table[name].to_numpy(), 2) for name in ("q05", "q95"))
    layers = [
        Layer("band", sides, high, BLUE, low, "predicted"),
        Layer("dots", table["score"], table["observed"], ORANGE, label="observed"),
    ]
    # The predicted band ignores the selection of items in an adaptive test.
    return Chart(
        "Raw scores", "points", "persons", layers[1:] if fit.checks.is_adaptive else layers
    )


def trace(fit: Fit, parameter: str | None = None, item: str | None = None) -> Chart:
    title, chains = _chains(fit, parameter, item)
    shown = np.arange(chains.shape[1])[:: max(chains.shape[1] // 400, 1)]
    layers = [Layer("thin line", shown, x[shown], _colour(at)) for at, x in enumerate(chains)]
    return Chart(f"Trace of {title}", "draw", "", layers)


def ranks(fit: Fit, parameter: str | None = None, item: str | None = None) -> Chart:
    title, chains = _chains(fit, parameter, item)
    order, bins = chains.ravel().argsort().argsort().reshape(chains.shape), min(20, chains.shape[1])
    counts = np.array([np.histogram(chain, bins, (0, chains.size))[0] for chain in order])
    edges, layers = np.linspace(0, chains.size, bins + 1), []
    for number, heights in enumerate(0.9 * counts / counts.max(), 1):
        layers.append(Layer("steps", edges, number + heights, _colour(number - 1), number))
        layers.append(Layer("thin line", edges[[0, -1]], [number + heights.mean()] * 2, "black"))
    ticks = {float(number): str(number) for number in range(1, len(chains) + 1)}
    return Chart(f"Ranks of {title}", "rank", "chain", layers, y_ticks=ticks)


def round_numbers(low: float, high: float, most: int = 7) -> Array:
    """For an axis, with up to `most` steps between them."""
    steps = np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10((high - low) / most))
    step = steps[np.searchsorted(steps, (high - low) / (most + 0.01))]
    return step * np.arange(np.ceil(low / step), np.floor(high / step) + 1) + 0.0


def _colour(chain: int) -> str:
    return COLOURS[chain % len(COLOURS)]


def _chains(fit: Fit, parameter: str | None, item: str | None) -> tuple[str, Array]:
    if parameter == "lp":
        return "the log posterior", fit.draws.stats["lp"]
    rows = fit.summary().set_axis(np.flatnonzero(fit.model.free))  # by place in the flat vector
    for column, wanted in (("parameter", parameter), ("item", item)):
        rows = rows if wanted is None else rows[rows[column] == str(wanted)]
        if rows.empty:
            raise InputError(f"This fit estimates nothing for the {column} {wanted!r}.")
    worst = rows.iloc[rows["ess_bulk"].fillna(0).argmin()]
    return f"{worst['parameter']}, {worst['item'][:24]}", fit.draws.values[:, :, worst.name]
