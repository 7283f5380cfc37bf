"""From a fit's audit, checks and DIF to its findings."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.audit import Fault, how_to_reverse, share_of
from irtstan.data.recipe import Recipe
from irtstan.errors import listing, spell
from irtstan.options.model import FLAGGED
from irtstan.posterior.findings.blanks import find_blank_effects
from irtstan.posterior.findings.clusters import find_unnamed_clusters
from irtstan.posterior.findings.kinds import NOTE, REVIEW, SERIOUS, Finding, worst_first
from irtstan.posterior.groups import describe_drift, describe_split, is_drift
from irtstan.posterior.item_checks import MOST_PRIOR_SHARE

if TYPE_CHECKING:
    from irtstan.posterior.fit import Fit

_EXPLAINING = "wrong key", "negative", "reversed", "copied", "constant", "unanswered"
_PARAMETER_WORDS = {"a": "slope", "b": "difficulty", "c": "guessing", "d": "slipping"}
_MOST_TIMES = 20  # the answers, beyond which nobody would collect them
_FALSE_DIF = 0.02  # the chance of a finding where no item has any
_SERIOUS_HEAP, _MANY_RANDOM = 0.02, 0.01  # shares of the persons
_LEAST_RELIABILITY, _GOOD_RELIABILITY = 0.7, 0.8


def find_all(fit: Fit) -> list[Finding]:
    """One finding of a kind, so that the list stays short however long the test is."""
    audited = list(_of_audit(fit))
    found = [*_of_run(fit), *audited, *_of_items(fit, audited), *_of_persons(fit), *_of_dif(fit)]
    found += _find_clusters(fit)
    responses, _, draws, _ = fit.get_scoring_inputs(alike=True)
    return worst_first([*found, *find_blank_effects(responses, draws.spread(100).median())])


def _find_clusters(fit: Fit) -> Iterator[Finding]:
    def compute_residuals() -> Array:
        responses, _, _, draws = fit.get_scoring_inputs(alike=False)
        predicted = draws.mean().structure(0).by_person(responses.design)[0]
        return fit.abilities(scale=(0, 1), alike=False)["mean"].to_numpy() - predicted

    if not fit.responses.roles.survey.has_clusters:
        background, has_answers = fit.responses.background, fit.responses.answered > 0
        unnamed = background[fit.list_unnamed_columns(background)]
        yield from find_unnamed_clusters(unnamed, has_answers, compute_residuals)


def _of_run(fit: Fit) -> Iterator[Finding]:
    if problems := fit.run["problems"]:
        yield Finding.of("not converged", " ".join(problems[:-1]), action=problems[-1])
    for seen, size, action in fit.checks.advice_in_parts:
        yield Finding.of("simpler model", size, seen=seen, action=action)

    # These are findings of other kinds, but for the split, which the user asked for.
    recipe = fit.model.population.recipe
    told = [*problems, *(fault.warning for fault in fit.faults), describe_split(recipe)]
    if fit.earlier is not None:
        told.append(describe_drift(fit.dif(), fit.gaps(), recipe) or "")
    # Later sentences name options as flags or as keywords, by where the fit was run.
    openings = {_first_sentence(text) for text in told}
    for warning in fit.warnings:
        if (seen := _first_sentence(warning)) not in openings:
            yield Finding.of("warning", warning[len(seen) :].strip(), seen=seen)


def _first_sentence(text: str) -> str:
    sentence, stop, _ = text.partition(". ")
    return sentence + stop.strip()


def _of_audit(fit: Fit) -> Iterator[Finding]:
    by_kind: dict[str, list[Fault]] = {}
    for fault in fit.faults:
        by_kind.setdefault(fault.kind, []).append(fault)
    for kind, faults in by_kind.items():
        items = {item: figure for fault in faults for item, figure in fault.items.items()}
        finding = Finding.of(kind, faults[0].size, items)
        if kind == "reversed":
            advice = how_to_reverse(fit.responses, items)
            finding = finding._replace(action=f"If it is worded the other way, {advice}.")
        yield finding


def _of_items(fit: Fit, audited: list[Finding]) -> Iterator[Finding]:
    """An item's worst fault explains its others, which are then left unsaid."""
    explained = {item for x in audited if x.kind in _EXPLAINING for item in x.items}
    checked = {name: column.to_numpy() for name, column in fit.checks.items.items()}
    names, is_open = checked["item"], np.array([x not in explained for x in fit.item_origins])
    is_open &= fit.modelled.item_counts.sum(1) > 0  # a linked fit's may have no new answers

    def claim(flagged: Array, badness: Array) -> list[int]:
        """The places of the flagged items that nothing has explained yet, worst first."""
        found = np.flatnonzero(flagged & is_open)
        is_open[found] = False
        return sorted(found, key=lambda at: -badness[at])

    yield from _of_pairs(fit.checks.pairs, set(names[is_open]))
    biserial, rmsd, kept = checked["biserial"], checked["rmsd"], checked["prior_share"]
    if found := claim(checked["flat"], -biserial):
        figures = {names[at]: f"biserial {biserial[at]:z.2f}" for at in found}
        yield Finding.of("flat", f"A typical item has {np.nanmedian(biserial):.2f}.", figures)
    if found := claim(checked["misfit"], rmsd):
        figures = {names[at]: f"typically off by {rmsd[at]:.2f}" for at in found}
        action = _misfit_action(fit, found)
        yield Finding.of("misfit", "That is in the share of points won.", figures, action=action)
    if found := claim(checked["at_cap"], kept):
        values = fit.items().filter(["c", "d"]).to_dict("records")
        figures = {
            names[at]: listing(
                f"{_PARAMETER_WORDS[name]} {x:.2f}" for name, x in values[at].items()
            )
            for at in found
        }
        yield Finding.of("at cap", "", figures)
    if found := claim(checked["unusual"] != "", -kept):
        yield from _of_unusual(fit.items(), {at: checked["unusual"][at] for at in found})
    if found := claim(checked["leans_on_prior"], kept):
        figures = {names[at]: f"keeps {kept[at]:.0%} of its variance" for at in found}
        # The precision that the answers add, 1 / share - 1, grows with their number.
        times = (1 / MOST_PRIOR_SHARE - 1) / max(1 / np.median(kept[found]) - 1, 1e-9)
        remedy = f"About {np.ceil(times):.0f} times the answers"
        if times > _MOST_TIMES:
            remedy = "Only persons nearer its difficulty"
        action = f"Take such an item's parameters as provisional. {remedy} would settle them."
        yield Finding.of("leans on prior", "", figures, action=action)


def _of_unusual(estimates: pd.DataFrame, parameters: dict[int, str]) -> Iterator[Finding]:
    values, figures = estimates.assign(b=estimates["difficulty"]), {}
    for at, name in parameters.items():
        if np.isfinite(value := values[name][at]):
            typical = f"where {values[name].median():.2f} is typical"
            figures[values["item"][at]] = f"{_PARAMETER_WORDS[name]} {value:.2f}, {typical}"
    if figures:
        level = REVIEW if {"c", "d"} & set(parameters.values()) else NOTE
        yield Finding.of("unusual", "", figures, level=level)


def _of_pairs(pairs: pd.DataFrame, items: set[str]) -> Iterator[Finding]:
    flagged = [x for x in pairs.itertuples() if x.dependent and {x.item, x.other} <= items]
    flagged.sort(key=lambda pair: -pair.excess)
    figures: dict[str, str] = {}
    # Second members come last, so that the items that are listed name different pairs.
    for pair in flagged:
        figures.setdefault(pair.item, f"Q3 {pair.excess:.2f} with {pair.other}")
    for pair in flagged:
        figures.setdefault(pair.other, f"Q3 {pair.excess:.2f} with {pair.item}")
    if figures:
        yield Finding.of(
            "dependent", "Q3 is their residuals' correlation, less the average pair's.", figures
        )


def _misfit_action(fit: Fit, misfits: list[int]) -> str:
    if fit.model.items.is_anchor[misfits].any():
        return "An anchor's known values may no longer hold: take it out of the anchors' table."
    if fit.model.family.fixes_slopes:
        freer = spell("model", "2pl" if fit.model.items.categories.max() == 2 else "gpcm")
        return f"One slope may not suit every item: compare with {freer}."
    return "Look at the curve for where it fails. Try a freer model, or leave the item out."


def _of_persons(fit: Fit) -> Iterator[Finding]:
    checks = fit.checks
    if checks.scores["heap"].any():
        yield _of_heaps(fit)
    if len(random := checks.sample.persons[checks.sampled_persons["random"].to_numpy()]):
        is_many = len(random) >= _MANY_RANDOM * len(checks.sample.persons)
        size = f"{share_of(len(random), checks.sample)}{_in_sample(fit)}: {listing(random, 5)}."
        yield Finding.of("random", size, level=REVIEW if is_many else NOTE)
    if drifts := [row for row in checks.drift.itertuples() if row.drifts]:
        sizes = [f"{x.moment} is {x.found:.2f}, not {x.assumed:g}" for x in drifts]
        action = (
            "Ranks are hardly affected; scores at the ends are. If the persons are of different "
            f"kinds, fit with {spell('group')}."
        )
        yield Finding.of("not normal", f"Their {' and their '.join(sizes)}.", action=action)
    if (reliability := checks.reliability["reliability"]) < _LEAST_RELIABILITY:
        times = _GOOD_RELIABILITY / (1 - _GOOD_RELIABILITY) * (1 / max(reliability, 1e-3) - 1)
        action = (
            f"For {_GOOD_RELIABILITY}, each person needs about {times:.1f} times as many items."
        )
        yield Finding.of("imprecise", f"Its reliability is {reliability:.3f}.", action=action)


def _of_heaps(fit: Fit) -> Finding:
    scores, sample = fit.checks.scores, fit.checks.sample
    heaps = scores.assign(excess=scores["observed"] - scores["expected"])[scores["heap"]]
    heaps = heaps.sort_values("excess", ascending=False)
    each = listing(
        (
            f"{x.observed:,} persons score {x.score} ({x.expected:,.0f} expected)"
            for x in heaps.itertuples()
        ),
        3,
    )
    size = f"{each}. The excess is {share_of(heaps['excess'].sum(), sample)}{_in_sample(fit)}."
    level = SERIOUS if heaps["excess"].sum() >= _SERIOUS_HEAP * len(sample.persons) else REVIEW
    if (top := heaps["score"].iloc[0]) == 0:
        action = "If they are blank sheets or absentees, empty those rows and fit again."
        seen = "More persons score zero than the model can explain."
        return Finding.of("heap", size, seen=seen, action=action, level=level)
    causes = "a leaked key" if top > 0.9 * len(scores) - 1 else "one answer given throughout"
    action = f"Look at those sheets for copying, repeated rows or {causes}."
    return Finding.of("heap", size, action=action, level=level)


def _in_sample(fit: Fit) -> str:
    return " in a random sample" * (fit.checks.sample.shape[0] < fit.responses.shape[0])


def _group_label(level: str, recipe: Recipe) -> str:
    if recipe.group is None:
        return "the new persons"
    return f"{recipe.group} {level}" if level.isdigit() else level


def _of_dif(fit: Fit) -> Iterator[Finding]:
    recipe = fit.model.population.recipe
    if recipe is None or len(recipe.group_names) < 2:
        return
    table, gaps = fit.dif(), fit.gaps().set_index("group")
    # Each group's flags allow for some false discoveries. A finding needs one that is beyond doubt.
    table["is_clear"] = fit.dif_analysis.p_values * len(table) < _FALSE_DIF
    table = table[table["flagged"] & ~table["split"] & table["group"].isin(recipe.own_groups)]
    table = table.sort_values("gap", key=abs, ascending=False)
    split = spell("split", FLAGGED)
    for drifted, rows in table.groupby(is_drift(table, recipe)):
        if not rows["is_clear"].any():
            continue
        figures: dict[str, str] = {}
        for row in rows.to_dict("records"):
            whom = "now" if drifted else f"for {_group_label(row['group'], recipe)}"
            way = "easier" if row["gap"] > 0 else "harder"
            figures.setdefault(
                row["item"], f"{abs(row['gap']):.2f} {way} {whom}, class {row['class']}"
            )
        moved = gaps["moved"][rows["group"].unique()]
        group = moved.abs().idxmax()
        context = (
            f"That is in expected score, and moves the mean of {_group_label(group, recipe)} by "
            f"{moved[group]:+z.2f}, which is {abs(moved[group]) / fit.overall[1]:.2f} of the sd of "
            "all persons."
        )
        action = (
            f"To link without drifted anchors, fit again with {split}."
            if drifted
            else f"Review the content for bias. To compare groups on the rest, fit with {split}."
        )
        kind = "drifted" if drifted else "DIF"
        yield Finding.of(kind, context, figures, action=action)
