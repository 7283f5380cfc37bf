"""Who reaches each cut, and how often that decision is right or would be repeated."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from irtstan.arrays import Array
from irtstan.data.responses import Responses
from irtstan.engine.likelihood import Likelihood, draw_abilities
from irtstan.engine.patterns import find_patterns
from irtstan.model.pooled import Pooled
from irtstan.posterior.abilities import (
    posteriors_by_draw,
    resolving_grid,
    shares_above,
    summarise_abilities,
)
from irtstan.posterior.replicates import replicate
from irtstan.posterior.scales import Reporting, chance_columns

_Z = special.ndtri(0.95)
_SAMPLED_PERSONS, _RETESTS, _RETESTED_ANSWERS = 20_000, 40_000, 2_000_000
_DRAWS = 40


@dataclass(frozen=True, eq=False, repr=False)
class Classification:
    """A person passes a cut if their posterior mean reaches it.

    Attributes:
        persons: the table of abilities, with a `chance_X` of truly reaching each cut X, and
            `level`, the number of cuts passed.
        cuts: a row a cut: the share who `passed`; the `pass_rate` of their true abilities, with
            `q05` and `q95`; the shares who are a `false_pass` or a `false_fail`; `accuracy`; and
            `consistency`.
        groups: `passed`, `pass_rate` and the errors by group and cut, if there are groups.
        accuracy: the share of persons whose level is their true one.
        consistency: the share who would get the same level on sitting the same items afresh.
    """

    persons: pd.DataFrame
    cuts: pd.DataFrame
    groups: pd.DataFrame
    accuracy: float
    consistency: float

    def __repr__(self) -> str:
        table = self.cuts.to_string(index=False, float_format="{:.3f}".format)
        overall = f"\nAll cuts: accuracy {self.accuracy:.3f}, consistency {self.consistency:.3f}"
        return table + overall * (len(self.cuts) > 1)


def classify(
    persons: pd.DataFrame,
    conditional: pd.DataFrame,
    responses: Responses,
    draws: Pooled,
    scoring_draws: Pooled,
    reporting: Reporting,
    groups: dict[str, Array],
) -> Classification:
    """Judge the decisions in `persons`, which `scoring_draws` gave, against the model's posterior.

    `conditional` is the table of abilities under `responses` and `draws`, which have any design.
    """
    weights = (responses.design.weights if responses.design else 1.0) * (responses.answered > 0)
    cuts, judged = reporting.cuts, conditional.assign(level=persons["level"])
    table, chances = pass_rates(judged, cuts, weights), judged[chance_columns(cuts)].to_numpy()
    rows = np.flatnonzero(weights)
    most = min(_SAMPLED_PERSONS, _RETESTED_ANSWERS * len(rows) // (2 * len(responses.codes)))
    rows = np.sort(np.random.default_rng(0).permutation(rows)[:most])
    sample, draws = responses.take(rows).anonymous(), draws.spread(_DRAWS)
    patterns = find_patterns(sample)
    likelihood = Likelihood(patterns, resolving_grid(patterns, draws, 2.0))
    by_draw = _rates_by_draw(likelihood, draws, reporting.cut_abilities, weights[rows])
    levels = _retested_levels(sample, likelihood, draws, scoring_draws, reporting)

    # The rate is unsure through each person's own ability, and through the items that all share.
    shares = weights / weights.sum()
    error = np.sqrt(shares**2 @ (chances * (1 - chances)) + by_draw.var(0))
    for at, (name, side) in enumerate([("q05", -1), ("q95", 1)], 3):
        table.insert(at, name, (table["pass_rate"] + side * _Z * error).clip(0, 1))

    def agreement(decisions: Array) -> float:
        return float(np.average((decisions[1:] == decisions[0]).mean(0), weights=weights[rows]))

    table["consistency"] = [agreement(levels > at) for at in range(len(cuts))]
    at_least = np.pad(chances, ((0, 0), (1, 1)), constant_values=(1, 0))
    right = -np.diff(at_least)[np.arange(len(persons)), persons["level"]]
    by_group = {
        name: pass_rates(judged.iloc[members], cuts, weights[members])
        for name, members in groups.items()
        if weights[members].any()
    }
    return Classification(
        persons,
        table,
        pd.concat(by_group, names=["group"]).reset_index(0).reset_index(drop=True)
        if len(by_group) > 1
        else pd.DataFrame(),
        float(shares @ right),
        agreement(levels),
    )


def pass_rates(persons: pd.DataFrame, cuts: tuple[float, ...], weights: Array) -> pd.DataFrame:
    """A row a cut, from a table of abilities with its chances."""
    chances, shares = persons[chance_columns(cuts)].fillna(0).to_numpy(), weights / weights.sum()
    passed = persons["level"].to_numpy()[:, None] > np.arange(len(cuts))
    false_pass, false_fail = shares @ (passed * (1 - chances)), shares @ (~passed * chances)
    table = {"cut": cuts, "passed": shares @ passed, "pass_rate": shares @ chances}
    errors = {"false_pass": false_pass, "false_fail": false_fail}
    return pd.DataFrame(table | errors | {"accuracy": 1 - false_pass - false_fail})


def _rates_by_draw(likelihood: Likelihood, draws: Pooled, cuts: Array, weights: Array) -> Array:
    """(draws, cuts): the pass rate, were that draw the truth."""
    shares = np.bincount(likelihood.patterns.of_person, weights) / weights.sum()
    rates = np.zeros((len(draws), len(cuts)))
    above = [shares_above(likelihood.grid, (cuts - mean) / sd) for mean, sd in draws.frames]
    for run in likelihood.runs():
        for at, posteriors in enumerate(posteriors_by_draw(likelihood, draws, run)):
            rates[at] += shares[run.start : run.stop] @ (posteriors @ above[at])
    return rates


def _retested_levels(
    sample: Responses,
    likelihood: Likelihood,
    draws: Pooled,
    scoring_draws: Pooled,
    reporting: Reporting,
) -> Array:
    """(sittings, persons): the real one, then new answers at plausible values of ability.

    The shortcut p^2 + (1 - p)^2 is not what a retest gives, so retests are simulated and scored.
    """
    count, rng = len(sample.persons), np.random.default_rng(0)
    chosen = draws.spread(max(min(_RETESTS // count, _RETESTED_ANSWERS // len(sample.codes)), 2))
    retests = replicate(sample, chosen, rng, draw_abilities(likelihood, chosen, rng))
    first_codes = sample.coding.first_codes[sample.answer_items]
    codes = [sample.codes, *(first_codes + categories for categories in retests)]
    sittings = sample.take(np.tile(np.arange(count), len(codes)))
    design = sittings.design if scoring_draws.population.recipe else None
    sittings = replace(sittings, codes=np.concatenate(codes), design=design)
    scored = summarise_abilities(
        sittings,
        find_patterns(sittings),
        scoring_draws.spread(16),
        reporting.transform,
        cuts=reporting.cuts,
    )
    return scored["level"].to_numpy().reshape(-1, count)
