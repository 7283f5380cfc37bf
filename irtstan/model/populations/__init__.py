"""The distributions of ability. A new population is registered in POPULATIONS."""

from irtstan.data.recipe import Recipe
from irtstan.model.populations.anchored import Anchored
from irtstan.model.populations.base import Population
from irtstan.model.populations.centred import Centred
from irtstan.model.populations.conditional.population import (
    AnchoredConditional,
    CentredConditional,
    Conditional,
)
from irtstan.model.populations.standard import Standard

POPULATIONS: dict[str, type[Population]] = {
    kind.name: kind
    for kind in (Standard, Anchored, Centred, Conditional, AnchoredConditional, CentredConditional)
}


def choose_population(has_anchors: bool, fixes_slopes: bool, recipe: Recipe | None) -> Population:
    """By what sets the scale, and by whether there is a design."""
    kind = (
        AnchoredConditional if has_anchors else CentredConditional if fixes_slopes else Conditional
    )
    return kind.reference if recipe is None else kind(recipe)
