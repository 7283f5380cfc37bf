"""The result of a fit."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from irtstan.arrays import Array
from irtstan.data.audit import Fault, find_faults
from irtstan.data.classical import OptionTally, tally_options
from irtstan.data.writing import write_csv
from irtstan.diagnostics import judge
from irtstan.engine.patterns import find_patterns
from irtstan.errors import ON_COMMAND_LINE, InputError, require_count, spell
from irtstan.files import PathLike
from irtstan.model.tables.mirt import to_mirt
from irtstan.model.tables.reading import GROUP_COLUMNS, REFERENCE_COLUMNS
from irtstan.posterior import precision
from irtstan.posterior.abilities import summarise_abilities
from irtstan.posterior.checks import Checks
from irtstan.posterior.datatree import to_datatree
from irtstan.posterior.decisions.options import options_table
from irtstan.posterior.decisions.short_form import MOST_PERSONS, select_items
from irtstan.posterior.findings.gathering import find_all
from irtstan.posterior.findings.kinds import Finding, as_table
from irtstan.posterior.grouped_fit import GroupedFit
from irtstan.posterior.item_table import coding_columns, item_table
from irtstan.posterior.loo import Loo, leave_one_out
from irtstan.posterior.record import PROGRAM_PRIORS
from irtstan.posterior.scales import Cuts, Scale
from irtstan.posterior.storage import FIT_FOLDER, POSTERIOR, read_posterior, write_posterior

if TYPE_CHECKING:
    import xarray

# What the yardstick of ESS per second counts.
SAMPLER_PHASES = ("preparation", "warmup", "sampling", "certificate")
_MOST_TABULATED = 1_000  # points. The work of a score table grows with their square
_MIN_FORM_PROPORTION = 0.9  # of a form's points, which somebody must have been able to win


@dataclass(frozen=True, eq=False, repr=False)
class Fit(GroupedFit):
    """Posterior draws with their data and their verdict. `fit` and `load` return one.

    Attributes:
        responses: the data.
        model: what was fitted: the items' family, the population and the prior.
        draws: every parameter's draws. `fit.draws["a"]` is (chains, draws, items).
        run: the record of the run, as in `run.json`.
        tracked: the positions of the persons whose ability draws were kept.
        warmup_lp: the log posterior at evenly spaced points of warm-up, by chain.
        running_abilities: the mean and sd of the sampler's own ability draws, if it made any.
        earlier: the answers of a linked fit's persons, who were fitted again beside these.
        known: results that are computed already.
        fixed_scoring_prior: the `scoring_prior` that a linked fit passed on.
        fixed_reference_moments: likewise, the mean and sd of theta that a scale stands for.
        earlier_samples: the sampling designs of any linked surveys.

    Example:
        >>> fit = irtstan.fit(irtstan.example("lsat7"), sampler="grid", seed=1)
        >>> fit.items().shape, fit.abilities().shape
        ((5, 11), (1000, 7))
    """

    @property
    def converged(self) -> bool:
        """Whether the draws can be trusted. If not, `warnings` says why."""
        return bool(self.run["converged"])

    @property
    def warnings(self) -> list[str]:
        """The audit's warnings, then any reasons why the fit has not converged."""
        return list(self.run["warnings"])

    @property
    def priors_kind(self) -> str:
        """As in `run.json`, which lacks it in a fit saved in format 1."""
        return self.run.get("priors_kind", self.model.priors_kind)

    @property
    def cpu_seconds(self) -> float:
        """Spent on preparation, warm-up, sampling and the certificate."""
        return sum(
            spent["cpu"] for name, spent in self.run["seconds"].items() if name in SAMPLER_PHASES
        )

    @cached_property
    def idata(self) -> "xarray.DataTree":
        """The draws as an ArviZ DataTree. It is a copy: changing it does not change the fit."""
        return to_datatree(self).copy(deep=True)

    @cached_property
    def checks(self) -> Checks:
        """Tables of item fit, person fit and reliability, each computed when first used."""
        return Checks(
            self.modelled,
            self.model,
            self.draws,
            has_program_priors=self.priors_kind == PROGRAM_PRIORS,
            estimate_reliability=self._estimate_survey_reliability if self.is_survey else None,
        )

    def __repr__(self) -> str:
        persons, items = self.responses.shape
        verdict = "converged" if self.converged else "NOT converged"
        title = f"{self.model.name} by {self.run['sampler']}, {persons:,} persons x {items:,} items"
        priors = f"Priors: {self.priors_kind}"
        return f"Fit({title}: {verdict})\n{self.model.family.formula}\n{priors}"

    def findings(self) -> pd.DataFrame:
        """What the audit, the checks and DIF found, worst first.

        A row has its `level` (serious, review or note) and `kind`, whether it is `misfit` to the
        model, its `items`, what was `seen`, its `size`, and the `action` to take.
        """
        return as_table(self.finding_list)

    @property
    def finding_list(self) -> list[Finding]:
        """What lies behind `findings`, with each item's figure."""
        # Their advice names options as flags or as keywords.
        return self._once(f"findings {ON_COMMAND_LINE.get()}", lambda: find_all(self))

    @property
    def faults(self) -> list[Fault]:
        """The audit's part of the findings."""
        model = self.model
        return self._once(
            "faults", lambda: find_faults(self.responses, model.name, len(model.core.fixed))
        )

    def summary(self) -> pd.DataFrame:
        """A row for each estimated parameter, with its diagnostics."""
        return self._once("verdict", lambda: judge(self.model, self.draws)).summary.copy()

    def items(self) -> pd.DataFrame:
        """A row an item: posterior means and sds, and `difficulty`, the median of b / a.

        That is empty for an item too flat to have one.
        """
        table = self._once(
            "items", lambda: item_table(self.model.items, self.pooled, self._split_whole[0])
        )
        return table.assign(**self._population_columns)

    def options(self, *, scale: Scale = None) -> pd.DataFrame:
        """With a key, a row for each item and option.

        It has the `share` who chose it, its `point_biserial` correlation with the rest of the
        score, and their `mean_ability`.

        Args:
            scale: as in `abilities`.
        """
        options, found = self.option_tally, self._abilities(self.reporting.updated(scale))
        return options_table(self.responses, options, found["mean"].to_numpy())

    @cached_property
    def option_tally(self) -> OptionTally:
        """What lies behind `options`."""
        if self.responses.choices is None:
            raise InputError(
                f"This fit holds no options. Fit the options chosen, with {spell('key', ...)}."
            )
        return tally_options(self.responses)

    def to_mirt(self) -> pd.DataFrame:
        """Posterior means in R mirt's convention, with its names for the columns."""
        table = to_mirt(
            self.model.family, self.pooled.mean().item_values[0], self.model.items.names
        )
        return table.assign(
            **coding_columns(self._split_whole[0].coding), **self._population_columns
        )

    def loo(self) -> Loo:
        """How well the model predicts a new person's answers, by leaving each one out."""
        return self._once(
            "loo", lambda: leave_one_out(self.responses.persons, self._patterns, self.pooled)
        )

    def add_log_likelihood(self) -> "xarray.DataTree":
        """Add to `idata`, and return it, the log likelihood of each person's `answers`.

        Ability is summed out, so `arviz.loo(fit.idata)` then leaves one person out, as `loo` does.
        """
        from irtstan.posterior.for_arviz import add_log_likelihood

        add_log_likelihood(self.idata, self.modelled, self._patterns, self.pooled)
        return self.idata

    def add_posterior_predictive(self, *, seed: int | None = None) -> "xarray.DataTree":
        """Add to `idata`, and return it, replicates of `score` and of `proportion_correct`.

        Each draw has new persons from the population answer the same items as the real ones.

        Args:
            seed: by default the fit's.
        """
        from irtstan.posterior.for_arviz import add_posterior_predictive

        require_count("seed", seed, 0)
        entropy = [int(self.responses.fingerprint, 16), self.run["seed"] if seed is None else seed]
        add_posterior_predictive(
            self.idata, self.modelled, self.pooled, np.random.default_rng(entropy)
        )
        return self.idata

    def information(self, theta: ArrayLike | None = None, *, by_item: bool = False) -> pd.DataFrame:
        """Test information and the standard error of ability, with 90% intervals.

        Args:
            theta: the abilities; by default `ability_range`.
            by_item: give each item's information instead, in a row for each `item` and `theta`.
        """
        theta = self.ability_range if theta is None else np.atleast_1d(theta)
        if by_item:
            return precision.item_information(self.pooled, self.model.items.names, theta)
        exposure = self.modelled.item_counts.sum(1) / len(self.responses.persons)
        return precision.information(self.pooled, exposure, theta)

    def select(self, n: int, *, cut: Cuts = None, scale: Scale = None) -> list[str]:
        """The items for a short form: those that best keep the test's precision, in their order.

        Split items are left out, since they do not measure every group alike.

        Args:
            n: how many.
            cut: one or several, to keep the precision there; by default it is over all persons.
            scale: that of the cuts, as in `abilities`.
        """
        require_count("n", n, 1, optional=False)
        names, split = self.whole.items, self._recipe.split if self._recipe else ()
        eligible = np.flatnonzero([name not in split for name in names])
        if n > len(eligible):
            items = "items that are not split" if split else "items"
            raise InputError(
                f"The test has {len(eligible):,} {items}, so {n:,} cannot be selected."
            )
        theta = self.reporting.updated(scale, () if cut is None else cut).cut_abilities
        marks = None
        if not len(theta):
            sat = np.flatnonzero(self.modelled.answered)
            rows = np.random.default_rng(0).permutation(sat)[:MOST_PERSONS]
            sample, marks = self.modelled.take(rows), self.whole.take(rows).matrix()[:, eligible]
            found = summarise_abilities(sample, find_patterns(sample), self.pooled.spread(50))
            theta = found["mean"].to_numpy()
        draws = self.pooled.spread(100).of_items(self._first_copies[eligible])
        return [names[at] for at in eligible[select_items(draws, self.overall, theta, marks, n)]]

    def curves(self, items: Array | slice = slice(None)) -> dict[str, Array]:
        """The chance of a right answer, `p`, `p_q05` and `p_q95`, each (items, `ability_range`).

        For an item with more categories, it is the expected share of its points.

        Args:
            items: their positions; by default all.
        """
        scores = self.pooled.spread(100).of_items(items).curves(self.ability_range)
        return precision.band("p", scores / (self.model.items.categories[items, None] - 1))

    def category_curves(self, items: Array | slice = slice(None)) -> dict[str, Array]:
        """The same for the chance of each category: (items, categories, `ability_range`).

        Args:
            items: their positions; by default all.
        """
        values = self.pooled.spread(100).of_items(items).item_values
        return precision.band("p", self.model.family.probabilities(values, self.ability_range))

    @property
    def ability_range(self) -> Array:
        """Evenly spaced abilities, 3.5 sds either side of the mean."""
        mean, sd = self.overall
        return mean + sd * np.linspace(-3.5, 3.5, 36)

    @property
    def has_score_table(self) -> bool:
        """Whether persons were given whole forms, of a length that `save` tabulates."""
        points = (self._booklets @ self.responses.coding.points).max()
        is_whole = self.responses.highest_scores.max() >= _MIN_FORM_PROPORTION * points
        return bool(is_whole and points <= _MOST_TABULATED)

    def save(self, folder: PathLike, *, also: Callable[[Path], object] | None = None) -> None:
        """Write the tables, `run.json` and `posterior.nc`, all or none.

        Args:
            folder: new, empty, or holding an earlier fit, which is replaced.
            also: called with the unfinished folder, to add the report to the same step.
        """
        with FIT_FOLDER.staged(folder) as scratch:
            tables = {
                "items": self.items(),
                "summary": self.summary(),
                "abilities": self._abilities(self.reporting),
            }
            if self.responses.choices is not None:
                tables["options"] = self.options()
            if len(self._booklets) > 1:
                tables["booklets"] = self.booklets()
            if self.has_score_table:
                tables["score-table"] = self.score_table()
            if self.reporting.cuts:
                tables["cuts"] = self.classify().cuts
            for name, table in (tables | self.population_tables()).items():
                write_csv(table, scratch / f"{name}.csv")
            (scratch / FIT_FOLDER.record).write_text(json.dumps(self.run, indent=2) + "\n", "utf-8")
            write_posterior(self, scratch / POSTERIOR)
            if also:
                also(scratch)

    @property
    def _population_columns(self) -> dict[str, Any]:
        """A table of items cannot score anyone without the population that goes with it."""
        if not self._has_population:
            return {}
        columns = dict(zip(GROUP_COLUMNS, self.scoring_prior, strict=True))
        if self.reference_moments != (0, 1):
            columns |= dict(zip(REFERENCE_COLUMNS, self.reference_moments, strict=True))
        return columns


def load(folder: PathLike) -> Fit:
    """Open a fit that this or any earlier irtstan saved. A damaged file is refused.

    Args:
        folder: the fit's folder, or its `posterior.nc`.
    """
    return Fit(**vars(read_posterior(folder)))
