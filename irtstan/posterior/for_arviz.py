"""The groups that ArviZ's `loo` and predictive plots need. Being large, they are made on demand."""

import numpy as np
import xarray as xr

from irtstan.arrays import Array
from irtstan.data.limits import check_memory
from irtstan.data.responses import Responses
from irtstan.engine.likelihood import Likelihood
from irtstan.engine.patterns import Patterns
from irtstan.model.pooled import Pooled
from irtstan.posterior.abilities import resolving_grid
from irtstan.posterior.datatree import DRAW
from irtstan.posterior.replicates import replicate

_REPLICATED = {"score", "proportion_correct"}


def add_log_likelihood(
    tree: xr.DataTree, responses: Responses, patterns: Patterns, draws: Pooled
) -> None:
    needed = 8.0 * len(draws) * (len(responses.persons) + len(patterns.copies))
    check_memory(needed, "A log likelihood for every person and draw", "Use fit.loo().")
    likelihood = Likelihood(patterns, resolving_grid(patterns, draws, 0.9))
    by_person = likelihood.by_draw(draws, range(likelihood.count))[:, patterns.of_person]
    tree["log_likelihood"] = _group(tree, responses, answers=("person", by_person.astype(float)))


def add_posterior_predictive(
    tree: xr.DataTree, responses: Responses, draws: Pooled, rng: np.random.Generator
) -> None:
    persons, items = responses.shape
    check_memory(
        8.0 * len(draws) * (persons + items), "A score for every person and draw", "Use fit.checks."
    )
    scores, shares = np.empty((len(draws), persons), np.int32), np.empty((len(draws), items))
    person, item = responses.answer_persons, responses.answer_items.astype(np.intp)
    answers = np.maximum(responses.item_counts.sum(1), 1) * responses.coding.points
    for index, right in enumerate(replicate(responses, draws, rng)):
        scores[index] = np.bincount(person, right, persons)
        shares[index] = np.bincount(item, right, items) / answers
    tree["posterior_predictive"] = _group(
        tree, responses, score=("person", scores), proportion_correct=("item", shares)
    )
    tree["observed_data"] = (
        tree["observed_data"]
        .to_dataset()
        # ArviZ expects a replicate of every data variable, so the stored arrays become coordinates.
        .pipe(lambda stored: stored.set_coords(set(stored.data_vars) - _REPLICATED))
        .assign(
            score=("person", responses.scores.copy()),
            proportion_correct=("item", np.nan_to_num(responses.proportion_correct)),
        )
        .assign_coords(item=list(responses.items))
    )


def _group(tree: xr.DataTree, responses: Responses, **variables: tuple[str, Array]) -> xr.Dataset:
    """Each variable is given with its dimension, and with a row for each pooled draw."""
    counters = {name: tree["posterior"].to_dataset()[name].values for name in DRAW}
    labels = {"person": responses.persons.to_numpy(), "item": list(responses.items)}
    shape = [len(counter) for counter in counters.values()]
    arrays = {name: ((*DRAW, axis), x.reshape(*shape, -1)) for name, (axis, x) in variables.items()}
    return xr.Dataset(arrays, counters | {axis: labels[axis] for axis, _ in variables.values()})
