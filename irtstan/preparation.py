"""From the user's responses and options to the data and the model that a sampler is given."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from irtstan.data.audit import require_fittable
from irtstan.data.categories import conformed
from irtstan.data.reading import Expected, as_responses
from irtstan.data.recipe import Recipe
from irtstan.data.recoding import joined, split_items, unlinked_groups, with_design
from irtstan.data.responses import Responses
from irtstan.data.survey_columns import build_sample_design
from irtstan.data.table import find_name
from irtstan.data.terms import write_recipe
from irtstan.errors import InputError, listed, listing, spell
from irtstan.model.families import get_family
from irtstan.model.model import Model
from irtstan.model.specification import specify
from irtstan.model.tables.reading import read_parameters
from irtstan.options.declaring import given_names
from irtstan.options.model import FLAGGED, USUAL_MODEL, ModelOptions
from irtstan.posterior.fit import Fit, load
from irtstan.posterior.groups import require_groups
from irtstan.posterior.storage import is_saved_fit


class Prepared(NamedTuple):
    own: Responses  # the user's, with the categories that any anchors give their items
    modelled: Responses  # those persons first, then any earlier ones, under the model's items
    model: Model
    earlier: Responses | None  # a linked fit's persons
    notes: list[str]


def read_for_fit(source: Any, options: Any) -> Responses:
    """By reading and model `options`. The model says whether a 2 is a category or a fault."""
    family = get_family(options.model or USUAL_MODEL)
    expected = Expected.RIGHT_OR_WRONG if family is family.core else Expected.CATEGORIES
    if (linked := load_linked_fit(options.anchors)) is None:
        return as_responses(source, options, expected)
    expected = Expected.NOTHING if options.model is None else expected
    # The new persons may have other booklets, which are inferred again.
    rules = replace(linked.responses.rules, booklets=None)
    return as_responses(source, options, expected, rules=rules)


def load_linked_fit(anchors: Any) -> Fit | None:
    """Return the fit that `anchors` is or names; None for a table of items, or for none."""
    if isinstance(anchors, str | os.PathLike) and is_saved_fit(anchors):
        return load(anchors)
    return anchors if isinstance(anchors, Fit) else None


def prepare(responses: Responses, options: ModelOptions, default_priors: str) -> Prepared:
    require_fittable(responses)
    if options.reference is not None and responses.roles.group is None:
        raise InputError(
            f"{spell('reference')} names one of the groups. Give {spell('group', ...)}."
        )
    recipe, notes = write_recipe(
        responses.background, responses.roles, options.reference, len(responses.persons)
    )
    if responses.roles.survey.is_given:
        _check_survey(responses, recipe)
    known = earlier = None
    if linked := load_linked_fit(options.anchors):
        options = _options_for_link(options, linked, responses)
        recipe, earlier = _after(linked, recipe), _borrowed(linked)
        responses = conformed(responses, earlier.items, earlier.coding)
        responses = replace(responses, rules=responses.rules.inherit(linked.responses.rules))
        if not linked.converged:
            notes.append("The linked fit had not converged. Its responses are fitted afresh.")
    elif options.anchors is not None:
        known = read_parameters(options.anchors, options.convention, responses.items)
        responses = known.conformed(responses)
    elif options.convention is not None:
        raise InputError("A convention describes a table of anchors, and none was given.")

    designed = recipe if linked or recipe.columns else None
    whole = joined(with_design(responses.drop_not_reached(), designed), earlier)
    split = (*recipe.split, *_split_names(options.split, whole, recipe))
    designed = designed and replace(designed, split=split)
    modelled, origin = split_items(whole, designed)
    model, said = specify(
        whole.items,
        options,
        default_priors,
        categories=whole.coding.categories,
        anchors=known,
        recipe=designed,
        copies=dict(zip(modelled.items, origin.tolist(), strict=True)),
        inherited=linked.unsplit_items if linked else None,
        own=len(responses.items),
    )
    if designed:
        _require_linked_groups(modelled, model, designed)
    return Prepared(responses, modelled, model, earlier, notes + said)


def _check_survey(responses: Responses, recipe: Recipe) -> None:
    """Refuse, before the sampling, a design that the second stage could not use."""
    roles, count = responses.roles.survey, len(responses.persons)
    weights = build_sample_design(responses.background, roles, count).weights
    totals = np.bincount(recipe.design(responses.background, count).group, weights)
    if weightless := [recipe.group_names[index] for index in np.flatnonzero(totals == 0)]:
        raise InputError(
            f"Column {roles.weights!r} is 0 for everyone in the group {listing(weightless)}."
        )


def _require_linked_groups(modelled: Responses, model: Model, recipe: Recipe) -> None:
    if len(apart := unlinked_groups(modelled, model.items.is_anchor)):
        others = "the anchors" if model.items.is_anchor.any() else recipe.group_names[0]
        raise InputError(
            f"No common item links the group {listing(recipe.group_names[at] for at in apart)} to "
            f"{others}, so their abilities cannot be compared."
            + f" Leave some items out of {spell('split')}."
            * bool(recipe.split)
        )


def _options_for_link(options: ModelOptions, linked: Fit, responses: Responses) -> ModelOptions:
    if options.convention is not None:
        raise InputError(f"The anchors are a saved fit, which takes no {spell('convention')}.")
    family, earlier = get_family(options.model or linked.model.name), linked.model.family
    # Ordered items may join a test that had none.
    if earlier.name not in (family.name, family.core.name):
        raise InputError(
            f"The linked fit is a {linked.model.name}, and its items must keep their model. Leave "
            f"out {spell('model')}, or fit the earlier responses again as a {options.model}."
        )
    if set(responses.items).isdisjoint(known := linked.whole.items):
        raise InputError(
            f"None of the linked fit's items ({listing(known, 4)}) is an item of the data "
            f"({listing(responses.items, 4)}). Items are matched by name."
        )
    return replace(options, model=family.name, anchors=None)


def _after(linked: Fit, recipe: Recipe) -> Recipe:
    """The recipe, with a linked fit's groups and terms before its own."""
    earlier = linked.model.population.recipe or Recipe()
    prefix = f"earlier {earlier.links + 1}" if earlier.links else "earlier"
    groups = [f"{prefix}: {name}" for name in earlier.own_groups] if earlier.group else [prefix]
    terms = (replace(term, column=f"{prefix}: {term.column}") for term in earlier.terms)
    return replace(
        recipe,
        split=earlier.split,
        earlier_groups=(*earlier.earlier_groups, *groups),
        earlier_terms=(*earlier.earlier_terms, *terms),
        links=earlier.links + 1,
    )


def _borrowed(linked: Fit) -> Responses:
    """A linked fit's answers, design and item details, but no names or background."""
    whole = linked.whole if linked.whole.design else with_design(linked.whole, Recipe())
    return replace(whole.anonymous(), item_details=linked.item_details)


def _split_names(split: Any, responses: Responses, recipe: Recipe) -> list[str]:
    if split is None or not listed(split):
        return []
    require_groups(recipe, spell("split"))
    if isinstance(split, str) and split == FLAGGED:
        raise InputError(f"Only a fit can find the flagged items. Name them in {spell('split')}.")
    wanted = given_names(split, responses.items)
    found = (responses.items[find_name(x, responses.items, "The data", "item")] for x in wanted)
    chosen = [name for name in dict.fromkeys(found) if name not in recipe.split]
    answered = dict(zip(responses.items, responses.item_counts.sum(1), strict=True))
    if unanswered := [name for name in chosen if not answered[name]]:
        raise InputError(f"Nobody answered {listing(unanswered)}, so it cannot be split.")
    return chosen
