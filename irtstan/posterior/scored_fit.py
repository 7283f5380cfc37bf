"""The part of a fit that is about persons: their scores, and the decisions that rest on those."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.background import beside
from irtstan.data.booklets import infer_design
from irtstan.data.responses import Responses, item_positions
from irtstan.data.table import find_name
from irtstan.engine.grid import Grid
from irtstan.errors import InputError, listed, listing, require_count, spell
from irtstan.posterior import abilities
from irtstan.posterior.decisions.classification import Classification, classify
from irtstan.posterior.decisions.ranks import chances_to_beat, rank_table
from irtstan.posterior.decisions.score_table import tabulate_scores
from irtstan.posterior.fitted_population import FittedPopulation, ScoringInputs
from irtstan.posterior.groups import Mixture, require_groups
from irtstan.posterior.scales import Cuts, Reporting, Scale
from irtstan.posterior.scoring import (
    add_raw_scores,
    chosen_items,
    estimate_abilities,
    warn_of_doubts,
)
from irtstan.posterior.scoring_points import align_grid
from irtstan.posterior.survey.tables import replace_pass_rates

_LEADERS = 10


@dataclass(frozen=True, eq=False, repr=False)
class ScoredFit(FittedPopulation):
    @property
    def reporting(self) -> Reporting:
        """The `scale`, `cuts`, `title` and `alike` of the fit, which are its defaults."""
        defaults = Reporting(reference_moments=self.reference_moments)
        return defaults.updated(**self.run.get("reporting", {}))

    @property
    def item_origins(self) -> list[str]:
        """For each of the model's items, its name before any split."""
        return [self.whole.items[at] for at in self._split_whole[1]]

    def abilities(
        self, *, scale: Scale = None, cut: Cuts = None, alike: bool | None = None
    ) -> pd.DataFrame:
        """One row per person, in input order: `person`, `mean`, `sd`, `q05` and `q95`.

        The last columns are `raw_score`, and the number of items `answered`.

        Args:
            scale: the mean and sd to report on, or ENEM's own for an area, as in "enem:MT". By
                default it is the fit's.
            cut: one or several, on that scale; by default the fit's. Each adds a column
                `chance_X`, of truly reaching it, and `level` counts those that `mean` reaches.
            alike: give everyone one prior, so that equal answers get equal scores; or, if false,
                that of their group and covariates. By default the fit's, which is true unless set.
        """
        return self._abilities(self.reporting.updated(scale, cut, alike=alike)).copy()

    def score(
        self,
        responses: Any,
        *,
        scale: Scale = None,
        cut: Cuts = None,
        method: str = "eap",
        alike: bool | None = None,
    ) -> pd.DataFrame:
        """Abilities of new persons, which carry the items' uncertainty.

        Args:
            responses: anything that `read_responses` takes, which is read under the fit's scoring
                rules. Items are matched by name, and may be a subset of the fit's. Split items
                need the group's column.
            scale: as in `abilities`.
            cut: likewise.
            method: "eap" for the posterior, or "wle" for Warm's estimate. That takes the items at
                their posterior means, and has no prior.
            alike: as in `abilities`. If false, any group and covariates must be among the columns.
        """
        reporting, source = self.reporting.updated(scale, cut, alike=alike), self.read(responses)
        inputs = self._prepare_scoring(source, alike=reporting.alike or method == "wle")
        if method == "eap":
            draws = inputs.scoring_draws
            grid = align_grid(_resolve_grid(inputs), self._get_fitted_grid(reporting.alike))
        else:
            draws, grid = inputs.draws.mean(), None
        table = estimate_abilities(*inputs[:2], draws, reporting, method, grid)
        warn_of_doubts(inputs.responses, inputs.draws)
        return add_raw_scores(table, source)

    def plausible_values(
        self, count: int = 5, *, responses: Any = None, scale: Scale = None, seed: int | None = None
    ) -> pd.DataFrame:
        """Draws of each person's ability, in the columns `pv1`, `pv2` and so on.

        They are conditioned on the fit's group and covariates. Any background columns follow, and
        it warns of those that the fit was not told of.

        Args:
            count: how many for each person.
            responses: new persons, as in `score`; by default the fitted ones.
            scale: as in `abilities`.
            seed: by default the fit's. Other persons get other random numbers from the same seed.
        """
        require_count("count", count, 1, optional=False)
        require_count("seed", seed, 0)
        reporting = self.reporting.updated(scale)
        source = self.responses if responses is None else self.read(responses)
        persons, patterns, draws, _ = (
            self.get_scoring_inputs(alike=False)
            if responses is None
            else self._prepare_scoring(source, alike=False)
        )
        abilities.warn_of_unused(self.list_unnamed_columns(source.background))
        seed = self.run["seed"] if seed is None else seed
        theta = abilities.plausible_values(persons, patterns, draws, count, seed)
        table = pd.DataFrame(
            reporting.reported(theta.T), columns=[f"pv{n + 1}" for n in range(count)]
        )
        table.insert(0, "person", persons.persons)
        return beside(table, source.background)

    def score_table(
        self, *, items: Any = None, group: str | None = None, scale: Scale = None
    ) -> pd.DataFrame:
        """A row a `raw` score: the `mean` and `sd` of ability at it, and its `percentile`.

        It is for a person who answers every item. The percentile is the model's: the share who
        score less, and half of those who score the same. If the persons were given `booklets`, it
        has each one's rows in turn, and starts with the column `booklet`.

        Args:
            items: names or patterns, for one booklet or a short form.
            group: for this group alone; by default for all the persons together.
            scale: as in `abilities`.
        """
        reporting = self.reporting.updated(scale)

        def tabulate() -> pd.DataFrame:
            if items is not None:
                return self._tabulate(chosen_items(items, self.whole.items), group, reporting)
            if len(self._booklets) == 1:
                return self._tabulate(self.responses.items, group, reporting)
            tables = {
                number: self._tabulate(tuple(rows["item"]), group, reporting)
                for number, rows in self.booklets().groupby("booklet")
            }
            return pd.concat(tables, names=["booklet"]).reset_index(0).reset_index(drop=True)

        is_usual = (items is None, group, reporting.scale) == (True, None, self.reporting.scale)
        return self._once("score table", tabulate, keep=is_usual).copy()

    def booklets(self) -> pd.DataFrame:
        """One row per `booklet` and `item`, as the blanks show them. One test is booklet 1."""
        booklet, item = np.nonzero(self._booklets)
        names = np.array(self.responses.items, object)[item]
        return pd.DataFrame({"booklet": booklet + 1, "item": names})

    def classify(
        self, cuts: Cuts = None, *, scale: Scale = None, alike: bool | None = None
    ) -> Classification:
        """Each person's chance of reaching each cut, with pass rates, accuracy and consistency.

        Args:
            cuts: one or several, on the reported scale; by default the fit's.
            scale: as in `abilities`.
            alike: as in `abilities`, for the decisions. True pass rates and error rates always
                condition on the group and covariates.

        Returns:
            The tables `persons`, `cuts` and `groups`, and the `accuracy` and `consistency` of all
            the cuts together. Rates follow any weights, and leave out those who answered nothing.
        """
        reporting = self.reporting.updated(scale, cuts, alike=alike)
        if not reporting.cuts:
            raise InputError("Give at least one cut.")

        def decide() -> Classification:
            responses, _, draws, _ = self.get_scoring_inputs(alike=False)
            design, persons = responses.design, self._abilities(reporting)
            is_conditional = design is None or not reporting.alike
            result = classify(
                persons,
                persons if is_conditional else self._abilities(reporting._replace(alike=False)),
                responses,
                draws,
                self.get_scoring_inputs(reporting.alike).scoring_draws,
                reporting,
                dict(zip(self._group_names, design.members, strict=True)) if design else {},
            )
            if not self.is_survey:
                return result
            rates = self._survey.estimate_pass_rates(
                reporting.cut_abilities, responses.answered > 0
            )
            return replace_pass_rates(result, rates, self._group_names)

        return deepcopy(self._once("classification", decide, keep=self._is_default(reporting)))

    def ranks(self, *, alike: bool | None = None) -> pd.DataFrame:
        """A row a person: the `rank` of their posterior mean, from 1 for the highest.

        `q05` and `q95` bound the rank of their true ability.

        Args:
            alike: as in `abilities`.
        """
        reporting = self.reporting.updated(alike=alike)
        inputs = self.get_scoring_inputs(reporting.alike)
        return rank_table(self._abilities(reporting), *inputs[:3], reporting)

    def beats(self, persons: Any = None, *, alike: bool | None = None) -> pd.DataFrame:
        """The chance that the row's person is truly above the column's, the highest first.

        Args:
            persons: their names; by default the ten highest.
            alike: as in `abilities`.
        """
        reporting = self.reporting.updated(alike=alike)
        table = self._abilities(reporting)
        responses, _, draws, _ = self.get_scoring_inputs(reporting.alike)
        if persons is None:
            rows = table["mean"][responses.answered > 0].nlargest(_LEADERS).index.to_numpy()
        else:
            rows = person_positions(responses, persons, "persons")
            rows = rows[np.argsort(-table["mean"].to_numpy()[rows], kind="stable")]
        if len(rows) < 2:
            raise InputError("Name at least two persons to compare.")
        names = responses.persons[rows]
        chances = chances_to_beat(responses.take(rows), draws)
        return pd.DataFrame(chances, names.rename("person"), names.rename(None))

    def _abilities(self, reporting: Reporting) -> pd.DataFrame:
        """The fit's own table is kept, since its files and its report all start from it."""

        def estimate() -> pd.DataFrame:
            responses, patterns, _, draws = self.get_scoring_inputs(reporting.alike)
            grid = self._get_fitted_grid(reporting.alike)
            table = estimate_abilities(responses, patterns, draws, reporting, "eap", grid)
            return add_raw_scores(table, self.responses)

        return self._once("abilities", estimate, keep=self._is_default(reporting))

    def _is_default(self, reporting: Reporting) -> bool:
        return reporting._replace(title=self.reporting.title) == self.reporting

    def _get_fitted_grid(self, alike: bool) -> Grid:
        return self._once(f"grid {alike}", lambda: _resolve_grid(self.get_scoring_inputs(alike)))

    def _tabulate(
        self, items: tuple[str, ...], group: str | None, reporting: Reporting
    ) -> pd.DataFrame:
        persons, forms = self._mixture, self._places_by_group(items)
        if group is not None:
            require_groups(self._recipe, spell("group"))
            at = np.array([find_name(str(group), self._group_names, "The fit", "group")])
            persons, forms = persons.of_groups(at)._replace(shares=np.ones(1)), forms[at]
        table = tabulate_scores(self._population_draws, persons, forms, reporting)
        if group is not None or self.fixed_scoring_prior is None or not reporting.alike:
            return table
        # A linked fit scores under the inherited prior, but ranks among its own persons.
        mean, sd = (np.full(persons.means.shape, value) for value in self.fixed_scoring_prior)
        prior = Mixture(persons.shares, mean, sd)
        scores = tabulate_scores(self._population_draws, prior, forms, reporting)
        return scores.assign(percentile=table["percentile"])

    @property
    def _booklets(self) -> Array:
        return self._once("booklets", lambda: infer_design(self.responses).booklets)

    @property
    def _group_names(self) -> tuple[str, ...]:
        return self._recipe.group_names if self._recipe else ("all",)

    def _places_by_group(self, items: tuple[str, ...]) -> Array:
        """(groups, items): their places in the model, where a split item has one for each group."""
        first = self._first_copies[item_positions(items, self.whole.items)]
        places = np.tile(first, (len(self._group_names), 1))
        known = pd.Index(self.model.items.names)
        for at in np.flatnonzero(np.isin(items, self._recipe.split if self._recipe else ())):
            own = known.get_indexer([f"{items[at]}[{group}]" for group in self._group_names])
            places[own >= 0, at] = own[own >= 0]
        return places


def _resolve_grid(inputs: ScoringInputs) -> Grid:
    return abilities.resolving_grid(inputs.patterns, inputs.scoring_draws, 2.5)


def person_positions(responses: Responses, persons: Any, option: str) -> Array:
    wanted = [str(person) for person in listed(persons)]
    labels = responses.persons.astype("str") if wanted else pd.Index([])
    if unknown := [person for person in wanted if person not in labels]:
        raise InputError(
            f"{spell(option)} names persons who are not in the data: {listing(unknown)}."
        )
    return np.flatnonzero(labels.isin(wanted))
