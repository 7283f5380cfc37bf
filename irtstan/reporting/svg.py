"""A chart laid out for `chart.html`. Matplotlib would take longer than a small fit does."""

from typing import Any, NamedTuple

import numpy as np

from irtstan.arrays import Array
from irtstan.posterior.scales import Reporting
from irtstan.reporting.charts import Chart, Layer, round_numbers

_WIDTH, _HEIGHT = 300, 200  # of the area inside the axes


class Panel(NamedTuple):
    """A card's small plot, 700 by 400, of shares from 0 to 1 against x from `left` to `right`."""

    left: float
    right: float

    def points(self, x: Array, y: Array, form: str = "%d,%d ") -> str:
        pairs = np.empty((len(x), 2))
        pairs[:, 0], pairs[:, 1] = self._across(x), 400.5 - 400 * y
        pairs = pairs[np.isfinite(pairs.sum(1))]
        return form * len(pairs) % tuple(pairs.astype(int).ravel().tolist())

    def dots(self, x: Array, y: Array) -> str:
        return self.points(x, y, "M%d,%dh0")

    def ticks(self, reporting: Reporting) -> list[tuple[int, str]]:
        """For an axis of ability, in round numbers of the reported scale."""
        shown = round_numbers(reporting.reported(self.left), reporting.reported(self.right), 5)
        theta = (shown - reporting.reported(0)) / reporting.unit
        return [(int(x), f"{y:g}") for x, y in zip(self._across(theta), shown, strict=True)]

    def _across(self, x: Array) -> Array:
        return (x - self.left) * (700 / (self.right - self.left)) + 0.5


def laid_out(chart: Chart) -> dict[str, Any]:
    outlines = [_outline(layer) for layer in chart.layers]
    left, right = _limits(np.concatenate([x for x, _ in outlines]))
    bottom, top = chart.y_limits or _limits(np.concatenate([y for _, y in outlines]))

    def across(x: Any) -> Any:
        return np.round((x - left) / (right - left) * _WIDTH, 1)

    def down(y: Any) -> Any:
        return np.round(np.clip((top - y) / (top - bottom), -9, 9) * _HEIGHT, 1)

    def path(layer: Layer, x: Array, y: Array) -> str:
        points = [f"{a:g},{b:g}" for a, b in zip(across(x).tolist(), down(y).tolist(), strict=True)]
        return (
            "".join(f"M{x}h0" for x in points) if layer.kind == "dots" else "M" + " ".join(points)
        )

    y_ticks = chart.y_ticks or {y: f"{y:,g}" for y in round_numbers(bottom, top)}
    return chart._asdict() | {
        "width": _WIDTH,
        "height": _HEIGHT,
        "paths": [(x, path(x, *line)) for x, line in zip(chart.layers, outlines, strict=True)],
        "x_ticks": [(across(x), f"{x:,g}") for x in round_numbers(left, right)],
        "y_ticks": [(down(y), text) for y, text in y_ticks.items()],
    }


def _outline(layer: Layer) -> tuple[Array, Array]:
    x, y = np.asarray(layer.x, float), np.asarray(layer.y, float)
    if layer.kind == "steps":
        x, y = np.repeat(x, 2)[1:-1], np.repeat(y, 2)
    if layer.kind in ("steps", "band"):  # and back along the base
        x, y = np.append(x, x[::-1]), np.append(y, np.broadcast_to(layer.base, y.shape)[::-1])
    return x, y


def _limits(values: Array) -> tuple[float, float]:
    margin = 0.04 * np.ptp(values) or 1.0
    return values.min() - margin, values.max() + margin
