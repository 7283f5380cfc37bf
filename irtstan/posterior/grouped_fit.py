"""The part of a fit that is about its population: groups, coefficients, gaps and DIF."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from irtstan.data.recipe import Recipe
from irtstan.errors import InputError, spell
from irtstan.posterior import groups
from irtstan.posterior.dif.analysis import Dif
from irtstan.posterior.scales import Scale
from irtstan.posterior.scored_fit import ScoredFit
from irtstan.posterior.survey import tables as survey_tables


@dataclass(frozen=True, eq=False, repr=False)
class GroupedFit(ScoredFit):
    def groups(self, *, scale: Scale = None) -> pd.DataFrame:
        """A row a group: `n`, and the `mean` and `sd` of ability, each with its uncertainty.

        They include what the covariates explain. In a survey they are weighted, their uncertainty
        is the design's, and there is a `design_effect`.

        Args:
            scale: as in `abilities`, but by default the table is in theta.
        """
        if self.is_survey:
            return self._rescale(self._tabulate_domains().iloc[:-1], scale)
        return self._rescale(groups.groups_table(self.pooled, self.whole), scale)

    def get_population(self, *, scale: Scale = None) -> pd.DataFrame:
        """For a survey, the row of `groups` for all its persons together.

        Args:
            scale: as in `groups`.
        """
        if not self.is_survey:
            raise InputError(
                f"This fit has no sampling design. Give {spell('weights', ...)} or "
                f"{spell('clusters', ...)}, or use fit.overall."
            )
        return self._rescale(self._tabulate_domains().tail(1).reset_index(drop=True), scale)

    def regression(self, *, scale: Scale = None) -> pd.DataFrame:
        """A row a `term`: the change in ability for one unit of it, within a group.

        Args:
            scale: as in `groups`.
        """
        if not self.is_survey:
            return self._rescale(groups.regression_table(self.pooled), scale)
        names = (self._population_recipe or Recipe()).term_names
        table = survey_tables.tabulate_coefficients(self._survey.estimate_coefficients(), names)
        return self._rescale(table, scale)

    def dif(self) -> pd.DataFrame:
        """A row for each item and focal group: whether it works otherwise for them.

        `gap` is their expected score less the reference group's at the same abilities, with its 90%
        interval. `class` is A (negligible), B or C (large), and B and C are `flagged`.
        """
        return self.dif_analysis.table.copy()

    def gaps(self, *, scale: Scale = None) -> pd.DataFrame:
        """Each group's mean less the reference group's, and how far flagged items `moved` it.

        Args:
            scale: as in `groups`.
        """
        table = groups.gaps_table(self.pooled, self.whole, self.dif_analysis)
        if self.is_survey:
            table = survey_tables.replace_gaps(table, self._survey_moments)
        return self._rescale(table, scale)

    @cached_property
    def dif_analysis(self) -> Dif:
        """What lies behind `dif`, with each group's curves."""
        groups.require_groups(self._recipe, "DIF")
        return Dif(self.whole, self.pooled.spread(500).median().of_items(self._first_copies))

    def population_tables(self, *, scale: Scale = None) -> dict[str, pd.DataFrame]:
        """Those of `groups`, `population`, `regression`, `dif` and `gaps` that it has, by name.

        Args:
            scale: as in `groups`.
        """
        tables = {"groups": self.groups(scale=scale)} if self._has_population else {}
        has_groups = len(tables.get("groups", ())) > 1
        if self.is_survey and has_groups:
            tables["population"] = self.get_population(scale=scale)
        if len(regression := self.regression(scale=scale)):
            tables["regression"] = regression
        if has_groups:
            tables |= {"dif": self.dif(), "gaps": self.gaps(scale=scale)}
        return tables

    @property
    def _has_population(self) -> bool:
        """Whether the distribution of ability is estimated, and not N(0, 1) by definition."""
        return self.is_survey or bool(self.model.population.variables)

    def _tabulate_domains(self) -> pd.DataFrame:
        design = self._survey.responses.design
        assert design is not None
        counts = np.append(np.bincount(design.group), len(self.responses.persons))
        names = [*self._group_names, "(all)"]
        return survey_tables.tabulate_moments(self._survey_moments, names, counts)

    def _estimate_survey_reliability(self) -> pd.Series:
        table = self._abilities(self.reporting._replace(alike=True))
        scores = (table["mean"].to_numpy() - self.reporting.reported(0)) / self.reporting.unit
        moments = self._survey.estimate_score_moments(scores, self.responses.answered > 0)
        return survey_tables.summarise_reliability(moments)

    def _rescale(self, table: pd.DataFrame, scale: Scale) -> pd.DataFrame:
        return (
            table if scale is None else groups.rescale_table(table, self.reporting.updated(scale))
        )
