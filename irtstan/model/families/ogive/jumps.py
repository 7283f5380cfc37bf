"""A jump between one item's modes, with the nodes summed out. See docs/derivations.md ("Jumps").

The nodes adapt to an item's current curve, and so hold it there. Here sixteen candidates, the
current curve among them, share its proportion correct and its strength but have fresh asymptotes.
One pass over the persons gives all their marginal likelihoods, and one is drawn by its weight.
"""

from typing import Any

from irtstan.arrays import Array
from irtstan.engine.candidates import marginal_log_ratios
from irtstan.engine.nodes import Persons
from irtstan.model.families.ogive.coordinates import (
    IMPOSSIBLE,
    Curve,
    curve_at,
    point_of,
    ridge_log_jacobian,
)
from irtstan.model.families.ogive.state import Items
from irtstan.model.families.ogive.steps import context_of
from irtstan.numerics.jit import inline, kernel, step
from irtstan.numerics.lanes import (
    Lanes,
    count,
    lane_numbers,
    largest,
    last,
    minimum,
    running_total,
    single,
    store,
    where,
)
from irtstan.numerics.streams import uniform, uniform_pair
from irtstan.numerics.vector_maths import exp, log, log_chances

# Of the logistic distribution from which the asymptotes' coordinates are drawn.
_CENTRE, _SPREAD = -0.5, 1.2


@kernel
def jump_item(items: Items, item: int, persons: Persons, prior: Any, frame: Array) -> bool:
    values, context = items.values, context_of(items, prior, frame, item, True)
    a, b = single(values[0, item]), single(values[1, item])
    current = a, b, single(values[2, item]), single(values[3, item])
    point, movable = point_of(current, context.tile, items.link_variance)
    if not count(movable):
        return False
    log_strength = curve_at(point, a, False, context)[1].log_strength

    is_current = lane_numbers() < 1.0
    u, u_density = _candidates(point[2], is_current | ~context.tile.free_c, items.streams)
    v, v_density = _candidates(point[3], is_current | ~context.tile.free_d, items.streams)
    curves = curve_at((point[0], point[1], u, v), log_strength, True, context)[1]
    possible = curves.log_density > IMPOSSIBLE / 10
    if not count(possible & is_current):
        return False
    log_weight = curves.log_density + ridge_log_jacobian(curves.a, items.link_variance)
    log_weight = log_weight - u_density - v_density
    _fill_ratios(items, item, curves, persons)
    log_weight += marginal_log_ratios(items.first_codes[item], items.ratios, persons)

    log_weight = where(possible, log_weight, IMPOSSIBLE)
    cumulative = running_total(where(possible, exp(log_weight - largest(log_weight)), 0.0))
    chosen = count(cumulative < last(uniform(items.streams)) * last(cumulative))
    items.tally.jumps += 1
    if not (chosen and count(possible & (lane_numbers() == chosen))):
        return False
    items.tally.jumps_taken += 1
    for parameter in range(4):
        store(items.candidates, (parameter, 0), curves[parameter])
        values[parameter, item] = items.candidates[parameter, chosen]
    return True


@inline
def _candidates(current: Lanes, keep: Lanes, streams: Array) -> tuple[Lanes, Lanes]:
    """Fresh coordinates outside `keep`, and the proposal's log density in every lane."""
    share, rest = uniform_pair(streams)
    drawn = where(keep, current, _CENTRE + _SPREAD * log(share / rest))
    distance = abs(drawn - _CENTRE) * (1 / _SPREAD)
    return drawn, -distance - 2.0 * log(1.0 + exp(-distance))


@step
def _fill_ratios(items: Items, item: int, curves: Curve, persons: Persons) -> None:
    for node in range(len(persons.nodes)):
        eta = curves.a * persons.nodes[node] - curves.b
        candidates = log_chances(eta, curves.c, curves.d, curves.span, items.logistic)
        for answer in range(2):
            log_ratio = candidates[answer] - persons.table[items.first_codes[item] + answer, node]
            store(items.ratios, (answer, node, 0), exp(minimum(log_ratio, 60.0)))
