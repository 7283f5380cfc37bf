"""A fit's population, weighted if it is a survey, and the priors under which persons are scored."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.recipe import Recipe, column_of
from irtstan.data.recoding import joined, split_items, with_design
from irtstan.data.responses import Responses, item_positions
from irtstan.data.sample_design import SampleDesign
from irtstan.data.survey_columns import build_sample_design, describe_design
from irtstan.engine.patterns import Patterns, find_patterns
from irtstan.errors import InputError, listing
from irtstan.model.pooled import Pooled
from irtstan.model.populations.anchored import Anchored
from irtstan.posterior.fitted_data import FittedData
from irtstan.posterior.groups import Mixture, group_moments
from irtstan.posterior.scoring_points import choose_scoring_draws
from irtstan.posterior.survey.estimator import DomainMeans, SurveyEstimator


class ScoringInputs(NamedTuple):
    responses: Responses  # under the model's items; with a design if persons have their own priors
    patterns: Patterns
    draws: Pooled  # of those items, with the prior for ability
    scoring_draws: Pooled  # the few of them that a score is averaged over


@dataclass(frozen=True, eq=False, repr=False)
class FittedPopulation(FittedData):
    @property
    def is_survey(self) -> bool:
        """Whether this fit, or one that it is linked to, has weights or a sampling design."""
        return self.responses.roles.survey.is_given or bool(self.earlier_samples)

    @cached_property
    def samples(self) -> tuple[SampleDesign, ...]:
        """The design of the fit's own persons, and then those of any linked fits."""
        responses = self.responses
        own = build_sample_design(responses.background, responses.roles.survey, responses.shape[0])
        if self.earlier is None or self.earlier_samples:
            return own, *self.earlier_samples
        return own, SampleDesign.from_weights(np.ones(len(self.earlier.persons)))

    @property
    def survey_description(self) -> str | None:
        """The design that the standard errors follow, in words; None if it is not a survey."""
        if not self.is_survey:
            return None
        return describe_design(self.samples[0], self.responses.roles.survey)

    @property
    def overall(self) -> tuple[float, float]:
        """The mean and the sd of ability among all the persons together."""
        return self._mixture.overall

    @property
    def scoring_prior(self) -> tuple[float, float]:
        """The mean and sd of the one prior under which persons are scored alike."""
        return self.fixed_scoring_prior or self.overall

    @cached_property
    def reference_moments(self) -> tuple[float, float]:
        """The mean and sd of theta in the reference group; (0, 1) if anchors set the scale."""
        if self.fixed_reference_moments is not None:
            return self.fixed_reference_moments
        if self.model.population.needs_anchors:
            return 0.0, 1.0
        if self.is_survey:
            means, squares = self._survey_moments.by_draw[:, 0].T
            return float(means.mean()), float(np.sqrt(squares - means**2).mean())
        return 0.0, float(group_moments(self.pooled, self.whole)[1][:, 0].mean())

    def list_unnamed_columns(self, background: pd.DataFrame) -> list[str]:
        """Return the columns of `background` that no option of the fit named."""
        roles, fitted = self.responses.roles.survey, list(self.responses.background)
        named = [*roles.named_columns, *roles.find_replicate_columns(fitted, "the fit")]
        named += self._recipe.columns if self._recipe else []
        return [name for name in background if name.lower() not in set(map(str.lower, named))]

    def get_scoring_inputs(self, alike: bool) -> ScoringInputs:
        """What the fitted persons' scores are computed from, under one prior if `alike`."""
        alike = alike and self._population_recipe is not None
        is_recoded = self.earlier is not None or self.responses.rules.not_reached == "missing"
        if not (alike or is_recoded or self.is_survey):
            scoring_draws = self.pooled.take(self._scoring_indexes)
            return ScoringInputs(self.modelled, self._patterns, self.pooled, scoring_draws)
        return self._once(
            f"scoring inputs {alike}", lambda: self._prepare_scoring(self.responses, alike=alike)
        )

    def _prepare_scoring(self, source: Responses, *, alike: bool) -> ScoringInputs:
        """For fitted and new persons in the same way, so that they get the same scores."""
        recipe, is_new = self._population_recipe, source is not self.responses
        draws, indexes = self.pooled, self._scoring_indexes
        if recipe is not None and alike:
            if is_new:
                _require_plausible_covariates(source.background, recipe)
            source = _choose_split_copies(source, recipe)
            is_fixed = self.is_survey or self.fixed_scoring_prior is not None
            frames = (
                np.tile(self.scoring_prior, (len(draws), 1)) if is_fixed else self._mixture.frames
            )
            draws = replace(draws, population=Anchored(), population_values=frames)
        elif recipe is not None:
            if is_new:
                source = replace(
                    source, notes=(*source.notes, *recipe.check_new(source.background))
                )
            source = split_items(with_design(source, recipe), recipe)[0]
            if self.is_survey:
                draws, indexes = self._survey.draws, np.arange(len(indexes))
                source = source if is_new else _set_weights(source, self.samples[0].weights)
        if source.items != self.model.items.names:
            draws = draws.of_items(item_positions(source.items, self.model.items.names))
        return ScoringInputs(source, find_patterns(source), draws, draws.take(indexes))

    @property
    def _scoring_indexes(self) -> Array:
        return self._once(
            "scoring draws", lambda: choose_scoring_draws(self.pooled, self._patterns)
        )

    @property
    def _population_recipe(self) -> Recipe | None:
        return (self._recipe or Recipe()).drop_log_weights() if self.is_survey else self._recipe

    @property
    def _population_draws(self) -> Pooled:
        return self._survey.draws if self.is_survey else self.pooled

    @cached_property
    def _mixture(self) -> Mixture:
        """The population of the fit's own persons, for each of `_population_draws`."""
        if not self.is_survey:
            return Mixture.of(self.pooled, self.modelled)
        design, own_rows = self._survey.responses.design, np.arange(len(self.responses.persons))
        own = replace(self.responses, design=design and design.take(own_rows))
        return Mixture.of(self._survey.draws, own)

    @cached_property
    def _survey_moments(self) -> DomainMeans:
        return self._survey.estimate_moments()

    @cached_property
    def _survey(self) -> SurveyEstimator:
        """Not-reached items count as wrong here, as they do in plausible values."""
        model_recipe = self._recipe or Recipe()
        whole = joined(with_design(self.responses, model_recipe), self.earlier)
        assert whole.design is not None
        is_kept = [term.kind != "log weight" for term in model_recipe.all_terms]
        design = replace(whole.design, covariates=whole.design.covariates.compress(is_kept, axis=1))
        weights = np.concatenate([sample.weights for sample in self.samples])
        responses = split_items(_set_weights(replace(whole, design=design), weights), model_recipe)[
            0
        ]
        has_anchors = self.model.population.needs_anchors
        return SurveyEstimator(
            responses,
            model_recipe.drop_log_weights(),
            self.samples,
            self.pooled.take(self._scoring_indexes),
            has_fixed_location=has_anchors,
            has_fixed_unit=has_anchors or self.model.family.fixes_slopes,
        )


def _set_weights(responses: Responses, weights: Array) -> Responses:
    assert responses.design is not None
    return replace(responses, design=replace(responses.design, weights=weights))


def _choose_split_copies(source: Responses, recipe: Recipe) -> Responses:
    """Under one prior, a person's group only selects their copy of each split item."""
    if not (split := [item for item in source.items if item in recipe.split]):
        return source
    if recipe.group and recipe.group.lower() not in map(str.lower, source.background):
        raise InputError(
            f"{listing(split)} has parameters for each group, so the responses need the "
            f"column {recipe.group!r}."
        )
    groups_only = replace(recipe, terms=(), earlier_terms=(), base_levels=())
    return replace(split_items(with_design(source, groups_only), recipe)[0], design=None)


def _require_plausible_covariates(background: pd.DataFrame, recipe: Recipe) -> None:
    """One prior needs no covariates, but any that are given also condition the pass rates."""
    given = {name.lower() for name in background}
    for term in recipe.terms:
        if term.kind == "number" and term.column.lower() in given:
            term.require_in_range(column_of(background, term.column))
