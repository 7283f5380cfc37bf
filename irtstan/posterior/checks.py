"""Every check of a fit, each computed when first asked for."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd

from irtstan.arrays import Array, evenly_spaced
from irtstan.data.adaptive import detect_adaptive_selection, has_valid_rest_scores
from irtstan.data.classical import cronbach_alpha, minority
from irtstan.data.responses import Responses
from irtstan.engine.patterns import find_patterns
from irtstan.errors import listing
from irtstan.model.layout import Draws
from irtstan.model.model import Model
from irtstan.model.priors.base import Advice
from irtstan.posterior import item_checks, person_checks, precision
from irtstan.posterior.abilities import plausible_values, summarise_abilities

_SAMPLED_ANSWERS = 500_000
_SAMPLED_PER_ITEM = 2_000
_BINS = 10


class Checks:
    """On large data, all but `persons` and the classical figures use a fixed random sample."""

    def __init__(
        self,
        responses: Responses,
        model: Model,
        draws: Draws,
        *,
        has_program_priors: bool = False,
        estimate_reliability: Callable[[], pd.Series] | None = None,
    ) -> None:
        self._estimate_reliability = estimate_reliability  # a survey's, which is weighted
        self._has_program_priors = has_program_priors
        self._responses, self._model, self._draws = responses, model, model.pooled(draws)
        self._values = draws.flat[evenly_spaced(len(draws.flat), 1000)]
        answers = max(_SAMPLED_ANSWERS, _SAMPLED_PER_ITEM * len(responses.items))
        self.sample = responses.take(responses.sample(answers))
        self._patterns = find_patterns(self.sample)
        self._estimate = self._draws.spread(500).median()

    @cached_property
    def is_adaptive(self) -> bool:
        """Whether the items that a person has depend on their answers."""
        return detect_adaptive_selection(self.sample)

    @cached_property
    def _has_valid_rest_scores(self) -> bool:
        return not self.is_adaptive or has_valid_rest_scores(self.sample)

    @cached_property
    def _plausible_values(self) -> Array:
        """One plausible value for each sampled person, under the point estimate."""
        return plausible_values(self.sample, self._patterns, self._estimate, 1, seed=0)[0]

    @cached_property
    def _predictive(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        if self.is_adaptive:
            return item_checks.run_adaptive_checks(
                self.sample, self._estimate, self._plausible_values
            )
        return item_checks.predictive_checks(self.sample, self._draws)

    @property
    def scores(self) -> pd.DataFrame:
        """Persons at each raw score, with the range that the model predicts, and any `heap`."""
        return self._predictive[0]

    @cached_property
    def items(self) -> pd.DataFrame:
        """Item fit, discrimination, reliance on the prior, and pressure on a cap."""
        reliance = item_checks.prior_reliance(self._model, self._values)
        if self._has_program_priors:  # these columns would describe a prior that was not used
            reliance = reliance.assign(prior_share=np.nan, leans_on_prior=False, unusual="")
        sets = 1 + _SAMPLED_ANSWERS // (4 * len(self.sample.codes))  # large data needs only one
        squares = item_checks.mean_squares(self.sample, self._estimate, self.abilities[:sets])
        discrimination = item_checks.discrimination(self._responses)
        discrimination["flat"] &= self._has_valid_rest_scores
        return self._predictive[1].join([squares, reliance, discrimination])

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Local dependence (Q3)."""
        if self.is_adaptive:  # the bias of Q3 at point estimates would differ from pair to pair
            theta = self._plausible_values
        else:
            theta = summarise_abilities(self.sample, self._patterns, self._estimate)["mean"].values
        return item_checks.dependent_pairs(self.sample, self._estimate, theta)

    @cached_property
    def persons(self) -> pd.DataFrame:
        """Person fit, for everyone."""
        if self.sample.shape == self._responses.shape:
            return self.sampled_persons
        return self._compute_person_fit(self._responses)

    @cached_property
    def sampled_persons(self) -> pd.DataFrame:
        return self._compute_person_fit(self.sample)

    def _compute_person_fit(self, responses: Responses) -> pd.DataFrame:
        """A run of skipped items is not odd or random answering, so only answers count."""
        answers = responses.drop_omissions()
        patterns = self._patterns if answers is self.sample else find_patterns(answers)
        return person_checks.person_fit(answers, patterns, self._estimate)

    @cached_property
    def abilities(self) -> Array:
        """Five plausible values for each sampled person, (5, persons)."""
        return plausible_values(self.sample, self._patterns, self._draws, 5, seed=0)

    @cached_property
    def drift(self) -> pd.DataFrame:
        """The abilities' distribution against the assumed one."""
        mean, sd = self._estimate.structure(0).by_person(self.sample.design)
        return person_checks.ability_drift((self.abilities - mean) / sd)

    @cached_property
    def reliability(self) -> pd.Series:
        """The squared correlation of scores with true abilities, and its 90% interval."""
        if self._estimate_reliability is not None:
            return self._estimate_reliability()
        return precision.estimate_reliability(self.sample, self._patterns, self._draws)

    @cached_property
    def alpha(self) -> float:
        """Cronbach's. It is NaN for an adaptive test, whose raw score does not measure ability."""
        return cronbach_alpha(self._responses) if self._has_valid_rest_scores else np.nan

    @cached_property
    def observed(self) -> tuple[Array, Array]:
        """Mean ability and share of the points, (items, tenths of ability); NaN where thin.

        Abilities are plausible values. Point estimates shrink, and would make good items look bad.
        """
        shape = len(self.sample.items), _BINS
        sums, cell = np.zeros((3, shape[0] * _BINS)), self.sample.answer_items.astype(int) * _BINS
        scores = self.sample.answer_categories / self.sample.coding.points[self.sample.answer_items]
        for theta in self.abilities[:3]:
            tenth = np.searchsorted(np.quantile(theta, np.arange(1, _BINS) / _BINS), theta)
            place, each = (
                cell + np.repeat(tenth, self.sample.answered),
                np.repeat(theta, self.sample.answered),
            )
            sums += [np.bincount(place, terms, sums.shape[1]) for terms in (None, each, scores)]
        theta, right = sums[1:] / np.where(sums[0] >= 15, sums[0], np.nan)
        return theta.reshape(shape), right.reshape(shape)

    @cached_property
    def attention(self) -> pd.DataFrame:
        """A row for each item and reason that deserves a look."""
        items, pairs = self.items, self.pairs.query("dependent")
        reasons = {
            "flat": "barely tells strong persons from weak, or favours the weak: check its key",
            "misfit": "does not follow its curve",
            "leans_on_prior": "leans on its prior",
            "at_cap": "presses against a cap",
        }
        is_varied = minority(self._responses) > 0  # the audit has named the others
        rows = [
            (item, reason)
            for flag, reason in reasons.items()
            for item in items["item"][items[flag] & is_varied]
        ]
        unusual = items.query("unusual != ''")
        rows += [(x.item, f"is unlike the others in {x.unusual}") for x in unusual.itertuples()]
        rows += [
            (pair.item, f"depends on {pair.other} (Q3 {pair.q3:.2f})")
            for pair in pairs.itertuples()
        ]
        return pd.DataFrame(rows, columns=["item", "reason"])

    @property
    def advice(self) -> list[str]:
        """What learned priors say about the choice of model."""
        return [" ".join(parts) for parts in self.advice_in_parts]

    @cached_property
    def advice_in_parts(self) -> list[Advice]:
        return self._model.prior.advice(self._model.core, self._model.split(self._values).prior)

    @cached_property
    def person_warnings(self) -> list[str]:
        found = [
            f"The abilities' {row.moment} is {row.found:.2f}, "
            f"where the model assumes {row.assumed:g}."
            for row in self.drift.query("drifts").itertuples()
        ]
        if len(random := self.sampled_persons.query("random")):
            checked = f"{len(random):,} of {len(self.sample.persons):,} persons checked"
            found.append(f"{checked} seem to answer at random: {listing(random['person'])}.")
        return found
