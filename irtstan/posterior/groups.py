"""What the draws say of each group and covariate, averaged over its persons by their weights."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.design import Design
from irtstan.data.recipe import Recipe
from irtstan.data.responses import Responses
from irtstan.errors import InputError, listing, spell
from irtstan.model.pooled import Pooled
from irtstan.options.model import FLAGGED
from irtstan.posterior.dif.analysis import Dif
from irtstan.posterior.scales import Reporting

_BIN_WIDTH = 0.5  # of the linear predictor, in residual sds
_MAX_BINS = 128


def interval(draws: Array, prefix: str = "") -> dict[str, Array]:
    """The 90% interval along the first axis."""
    low, high = np.quantile(draws, [0.05, 0.95], axis=0)
    return {f"{prefix}q05": low, f"{prefix}q95": high}


def group_moments(draws: Pooled, responses: Responses) -> tuple[Array, Array]:
    """Each group's mean and sd of ability, (draws, groups), with its covariates' share."""
    means, sds, coefficients = draws.population.structure(draws.population_values)
    if responses.design is None:
        return means, sds
    products = responses.design.weighted_products
    products = products / np.maximum(products[:, :1, :1], 1e-300)
    # Rounded, so that the reference group's centred covariates have a mean of exactly zero.
    predicted = coefficients @ products[:, 0, 1:].round(6).T
    squares = np.stack([(coefficients @ x[1:, 1:] * coefficients).sum(1) for x in products], axis=1)
    return means + predicted, np.sqrt(sds**2 + squares - predicted**2)


class Mixture(NamedTuple):
    """Ability among some persons: a mixture of normals over groups and, within each, covariates.

    A group's components are bins of its linear predictor. They reproduce `means` and `sds` exactly.
    """

    shares: Array  # (groups,)
    means: Array  # (draws, groups)
    sds: Array  # with the variance that covariates explain
    predictor_variances: Array | None = None  # (draws, groups): that variance
    predictor_bins: Array | None = None  # (groups, 2, bins): proportions, and standardised means

    @classmethod
    def of(cls, draws: Pooled, responses: Responses) -> Mixture:
        design, (means, sds) = responses.design, group_moments(draws, responses)
        shares = np.ones(1) if design is None else design.weighted_products[:, 0, 0]
        if design is None or not design.covariates.size:
            return cls(shares, means, sds)
        _, residual_sds, coefficients = draws.population.structure(draws.population_values)
        bins = _bin_predictor(design, coefficients.mean(0), residual_sds.mean(0))
        return cls(shares, means, sds, np.maximum(sds**2 - residual_sds**2, 0), bins)

    def of_groups(self, chosen: Array) -> Mixture:
        moments = self.shares[chosen], self.means[:, chosen], self.sds[:, chosen]
        if self.predictor_variances is None or self.predictor_bins is None:
            return Mixture(*moments)
        return Mixture(*moments, self.predictor_variances[:, chosen], self.predictor_bins[chosen])

    @property
    def frames(self) -> Array:
        """(draws, 2): the mean and the sd of all the groups together."""
        mean = np.average(self.means, 1, self.shares)
        variance = np.average(self.sds**2 + (self.means - mean[:, None]) ** 2, 1, self.shares)
        return np.column_stack([mean, np.sqrt(variance)])

    @property
    def overall(self) -> tuple[float, float]:
        mean, sd = self.frames.mean(0).tolist()
        return mean, sd

    def get_components(self, draws: Array | slice) -> tuple[Array, Array, Array]:
        """Return the normal components' weights, and their means and sds by draw."""
        means, sds = self.means[draws], self.sds[draws]
        if self.predictor_variances is None or self.predictor_bins is None:
            return self.shares, means, sds
        variances = self.predictor_variances[draws]
        proportions, offsets = self.predictor_bins.swapaxes(0, 1)
        sds = np.sqrt(sds**2 - variances * (proportions * offsets**2).sum(1))
        group, _ = used = np.nonzero(proportions)
        means = means[:, group] + np.sqrt(variances[:, group]) * offsets[used]
        return self.shares[group] * proportions[used], means, sds[:, group]

    def density(self, theta: Array, draws: Array) -> Array:
        """(draws, abilities), up to a constant."""
        weights, means, sds = self.get_components(draws)
        return np.array(
            [
                weights / sd @ np.exp(-0.5 * ((theta - mean[:, None]) / sd[:, None]) ** 2)
                for mean, sd in zip(means, sds, strict=True)
            ]
        )


def _bin_predictor(design: Design, coefficients: Array, residual_sds: Array) -> Array:
    """Return `Mixture.predictor_bins` for the linear predictor under `coefficients`."""
    predictor = (design.covariates @ coefficients.astype(np.float32)).astype(float)
    bins = np.zeros((design.groups, 2, _MAX_BINS + 1))
    for group, rows in enumerate(design.members):
        if not (total_weight := design.weights[rows].sum()):
            continue
        weights = design.weights[rows] / total_weight
        centred = predictor[rows] - weights @ predictor[rows]
        width = max(_BIN_WIDTH * residual_sds[group], np.ptp(centred) / _MAX_BINS)
        index = ((centred - centred.min()) / width).astype(int)
        standardised = centred / max(np.sqrt(weights @ centred**2), 1e-9)
        proportions, sums = (
            np.bincount(index, x, _MAX_BINS + 1) for x in (weights, weights * standardised)
        )
        bins[group] = proportions, sums / np.maximum(proportions, 1e-300)
    return bins


def groups_table(draws: Pooled, responses: Responses) -> pd.DataFrame:
    (means, sds), design = group_moments(draws, responses), responses.design
    sizes = [len(responses.persons)] if design is None else np.bincount(design.group)
    table: dict[str, Any] = {"group": (draws.population.recipe or Recipe()).group_names, "n": sizes}
    table |= {"mean": means.mean(0), "mean_sd": means.std(0, ddof=1)}
    table |= interval(means, "mean_")
    return pd.DataFrame(table | {"sd": sds.mean(0), "sd_sd": sds.std(0, ddof=1)})


def regression_table(draws: Pooled) -> pd.DataFrame:
    terms = (draws.population.recipe or Recipe()).all_terms
    coefficients = draws.population.structure(draws.population_values).coefficients
    coefficients = coefficients / [term.scale for term in terms]
    table = {"term": [term.name for term in terms]}
    summary = {"mean": coefficients.mean(0), "sd": coefficients.std(0, ddof=1)}
    return pd.DataFrame(table | summary | interval(coefficients))


def gaps_table(draws: Pooled, responses: Responses, dif: Dif) -> pd.DataFrame:
    means = group_moments(draws, responses)[0]
    gaps, flagged = means - means[:, :1], dif.table.query("flagged and not split")["group"]
    table = {"group": dif.groups, "gap": gaps.mean(0)} | interval(gaps)
    table["flagged"] = flagged.value_counts().reindex(dif.groups, fill_value=0).to_numpy()
    table |= dict(zip(["moved", "moved_q05", "moved_q95"], dif.moves(), strict=True))
    return pd.DataFrame(table).iloc[1:].reset_index(drop=True)


def rescale_table(table: pd.DataFrame, reporting: Reporting) -> pd.DataFrame:
    """Return a table of groups, gaps or coefficients, with theta put on the reported scale."""
    centre, unit = reporting.transform
    locations = ("mean", "mean_q05", "mean_q95") if "mean_sd" in table else ()
    columns = table.select_dtypes(float).columns.drop("design_effect", errors="ignore")
    return table.assign(**{x: centre * (x in locations) + unit * table[x] for x in columns})


def require_groups(recipe: Recipe | None, task: str) -> None:
    if recipe is None or len(recipe.group_names) < 2:
        raise InputError(
            f"{task} needs groups. Give {spell('group', ...)}, or link to a saved fit."
        )


def is_drift(dif: pd.DataFrame, recipe: Recipe) -> pd.Series:
    """The rows that set a linked fit's new persons against its earlier ones."""
    return dif["group"].isin(recipe.own_groups) & dif["against"].isin(recipe.earlier_groups)


def describe_split(recipe: Recipe | None) -> str:
    """What came of asking for the flagged items to be split."""
    if recipe is None or not recipe.split:
        return "No item is flagged, so none is split."
    return f"Split by group: {listing(recipe.split, 30)}."


def describe_drift(dif: pd.DataFrame, gaps: pd.DataFrame, recipe: Recipe | None) -> str | None:
    """The anchors that work otherwise for a linked fit's new persons than for its earlier ones."""
    assert recipe is not None
    drifted = dif[is_drift(dif, recipe) & dif["flagged"] & ~dif["split"]].sort_values(
        "gap", key=lambda x: -abs(x)
    )
    if drifted.empty:
        return None
    names = [
        f"{row.item} ({'easier' if row.gap > 0 else 'harder'} now)"
        for row in drifted.drop_duplicates("item").itertuples()
    ]
    moved = max(gaps["moved"][gaps["group"].isin(recipe.own_groups)], key=abs)
    return (
        f"These anchors have drifted: {listing(names, 20)}. They move the new persons' mean by "
        f"{moved:+.2f}. To link without them, say {spell('split', FLAGGED)}."
    )
