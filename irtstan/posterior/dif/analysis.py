"""Each item's DIF in each group, measured against the items that turn out to have none."""

import numpy as np
import pandas as pd
from scipy import special

from irtstan.arrays import Array
from irtstan.data.responses import Responses
from irtstan.model.pooled import Pooled
from irtstan.posterior.dif.curves import Curves, fit_group_curves
from irtstan.posterior.dif.linking import Contrasts, Link

# The sizes for classes B and C: as a share of the item's points, and on ETS's delta scale.
_GAP_B, _GAP_C, _DELTA_B, _DELTA_C, _DELTA_PER_LOGIT = 0.05, 0.10, 1.0, 1.5, 2.35
_FALSE_DISCOVERIES = 0.08  # as a share of the discoveries, before their size is asked
_GAP_TEST_SHARE = 0.2  # of that rate. The test of a shift has more power, and gets the rest
_Z = special.ndtri(0.95)
_OUTLYING = 2.0  # times the median item's distance from the link
_MOST_PASSES = 20


class Dif:
    """`table` has a row for each item and group that can be compared with an earlier group."""

    def __init__(self, responses: Responses, estimate: Pooled) -> None:
        recipe = estimate.population.recipe
        assert recipe is not None
        self.groups = recipe.group_names
        self._family, self._frame = estimate.family, estimate.frames[0]
        self._points = responses.coding.categories - 1
        self._found = fit_group_curves(responses, estimate)
        has_answers = self._found.curves.answers > 0
        # An item is judged against the reference group, or else the first group that had it.
        self._against, is_split = has_answers.argmax(0), np.isin(responses.items, recipe.split)
        self._lines = np.zeros((len(self.groups), 2))  # of each group's `Link`
        self._moves = Link(self._lines.copy(), np.zeros((len(self.groups), 2, 2)))
        tables = []
        for group in range(1, len(self.groups)):
            items = np.flatnonzero(has_answers[group] & (self._against < group))
            table = pd.DataFrame(self._compare(group, items, ~is_split[items]), items)
            table.insert(0, "item", np.array(responses.items, object)[items])
            table.insert(1, "group", self.groups[group])
            against = np.array(self.groups, object)[self._against[items]]
            tables.append(table.assign(against=against, split=is_split[items]))
        self.table = pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
        self.p_values = self.table.pop("p_value").to_numpy()

    def curves(self, item: int, theta: Array) -> dict[str, tuple[Array, Array]]:
        """By group that answered: its share of the points at `theta`, and observed, (2, bins)."""
        found, (mean, sd), result = self._found, self._frame, {}
        for group in np.flatnonzero(found.curves.answers[:, item]).tolist():
            (shift, slope), (x, score) = self._lines[group], found.observed[group, :, item]
            at = found.curves.take(group, np.array([item])).at(
                ((theta - mean) / sd + shift) / (1 - slope)
            )
            curve = self._family.curves(found.values[:, [item]], at)[0] / self._points[item]
            score = score / self._points[item]
            result[self.groups[group]] = (
                curve,
                np.array([mean + sd * (x - shift - slope * x), score]),
            )
        return result

    def moves(self) -> Array:
        """(3, groups): how far the unsplit flagged items move each gap, with its interval."""
        culprits = self.table.query("flagged and not split")[["group", "against"]].to_numpy()
        unit = np.isin(self.groups, culprits) * self._frame[1]
        means = self._found.abilities @ self._found.nodes
        moved = self._moves.excess(means[:, None])[:, 0]
        error = np.sqrt(np.maximum(self._moves.variance(means), 0))
        return np.array([moved, moved - _Z * error, moved + _Z * error]) * unit + 0.0

    def _compare(self, group: int, items: Array, candidates: Array) -> dict[str, Array]:
        """Flag items, and link through the rest, in turn. It sets the group's link."""
        against = self._against[items]
        own, other = (self._found.curves.take(x, items) for x in (group, against))
        other_link = Link(self._lines[against], np.zeros((2, 2)))
        contrasts = Contrasts.between(own, other, other_link)

        def sizes_given(link: Link) -> dict[str, Array]:
            return self._sizes(group, items, own, other, contrasts, link, other_link)

        def cleared_by(link: Link) -> Array:
            # Where nearly all items differ a little, leaving out every flagged one would rest the
            # link on a few that happen to agree. So only those that stand out are left out.
            distance = contrasts.distance(link)
            stands_out = distance > _OUTLYING * np.median(distance[candidates])
            return candidates & ~(sizes_given(link)["flagged"] & stands_out)

        sound = candidates
        if sound.sum() > 2:
            sound = cleared_by(contrasts.median_link(sound))
            for _ in range(_MOST_PASSES):
                sound, earlier = cleared_by(contrasts.link(sound, leave_out=True)), sound
                if (sound == earlier).all():
                    break
        sizes = sizes_given(contrasts.link(sound, leave_out=True))
        self._lines[group] = contrasts.link(sound).line

        unflagged = contrasts.link(candidates & ~sizes["flagged"])
        self._moves.line[group] = unflagged.line
        # The fit rests on the unflagged items too, so most of their error is in it already.
        self._moves.covariance[group] = (
            unflagged.covariance * (candidates & sizes["flagged"]).sum() / max(candidates.sum(), 1)
        )
        return sizes

    def _sizes(
        self,
        group: int,
        items: Array,
        own: Curves,
        other: Curves,
        contrasts: Contrasts,
        link: Link,
        other_link: Link,
    ) -> dict[str, Array]:
        nodes, points = self._found.nodes, self._points[items]
        abilities, others = (self._found.abilities[x] for x in (group, self._against[items]))
        true = nodes - link.excess(nodes)
        theirs, _, _, own_variance = self._shares(items, own, nodes, abilities)
        fair, rise, place, fair_variance = self._shares(
            items, other, true + other_link.excess(true), abilities
        )
        gap = (theirs - fair) @ abilities
        error = np.sqrt(
            own_variance + fair_variance + (rise * other.stretch) ** 2 * link.variance(place)
        )

        # Mantel and Haenszel's common odds ratio, with the nodes for strata.
        overlap = abilities * others / np.maximum(abilities + others, 1e-300)
        odds = [(overlap * x * (1 - y)).sum(1) + 1e-30 for x, y in ((theirs, fair), (fair, theirs))]
        delta = _DELTA_PER_LOGIT * np.log(odds[0] / odds[1])
        z = np.abs(contrasts.z(link))

        of_shift, of_gap = 2 * special.ndtr(-z), 2 * special.ndtr(-np.abs(gap) / error)
        p_values = np.minimum(of_shift / (1 - _GAP_TEST_SHARE), of_gap / _GAP_TEST_SHARE)
        size = np.maximum(np.abs(gap) / _GAP_B, np.abs(delta) / _DELTA_B)
        flagged = _discoveries(p_values) & (size >= 1)
        is_large = np.abs(gap) >= np.maximum(_GAP_C, _GAP_B + _Z * error)
        is_large |= (np.abs(delta) >= _DELTA_C) & (np.abs(delta) * (z - _Z) >= _DELTA_B * z)
        return {
            "gap": points * gap,
            "q05": points * np.maximum(gap - _Z * error, -1),
            "q95": points * np.minimum(gap + _Z * error, 1),
            "class": np.array(list("ABC"))[flagged.astype(int) + (flagged & is_large)],
            "flagged": flagged,
            "delta": delta,
            "p_value": p_values,
        }

    def _shares(
        self, items: Array, curves: Curves, x: Array, abilities: Array
    ) -> tuple[Array, ...]:
        """The expected share of each item's points at `x`.

        Then, of its mean over the `abilities`: its rise with the curve, the x at which that rise is
        centred, and its variance.
        """
        values, nudge = self._found.values[:, items], 1e-3
        low, high = (
            self._family.curves(values, curves.at(x) + step) / self._points[items, None]
            for step in (-nudge, nudge)
        )
        slopes = (high - low) / (2 * nudge) * abilities + 1e-30
        rise = slopes.sum(1)
        place = (slopes * x).sum(1) / rise
        variance = rise**2 * (
            curves.variance + (place - curves.centre) ** 2 * curves.stretch_variance
        )
        return (low + high) / 2, rise, place, variance


def _discoveries(p_values: Array) -> Array:
    """Benjamini and Hochberg's rule."""
    ordered, ranks = np.sort(p_values), np.arange(1, len(p_values) + 1)
    passing = ordered[ordered * len(ordered) <= _FALSE_DISCOVERIES * ranks]
    return p_values <= passing.max(initial=-1)
