"""Answers that new persons might give to the same items, for posterior predictive checks."""

from collections.abc import Iterator

import numpy as np

from irtstan.arrays import Array
from irtstan.data.responses import Responses
from irtstan.model.pooled import Pooled
from irtstan.numerics.tallies import simulate_answers


def replicate(
    responses: Responses, draws: Pooled, rng: np.random.Generator, abilities: Array | None = None
) -> Iterator[Array]:
    """For each draw, a category in place of every answer. The array is reused.

    The persons are new ones from the population, or else have these `abilities`, (draws, persons).
    """
    # Abilities are rounded, so that each curve is evaluated only a few times. The spacing follows
    # the test's length, or replicated scores would bunch.
    spacing = min(0.2, 1.5 / np.sqrt(responses.highest_scores.max())) / (
        1 if abilities is None else 4
    )
    items, right = responses.answer_items, np.empty_like(responses.codes)
    for index, (mean, sd) in enumerate(draws.frames):
        if abilities is None:
            centre, spread = draws.normals(index, None).by_person(responses.design)
            standard = centre + spread * rng.standard_normal(len(responses.persons))
        else:
            standard = (abilities[index] - mean) / sd
        steps = (standard / spacing).round().astype(np.intp)
        values, nodes = draws.item_values[index], steps - steps.min()
        used = np.arange(steps.min(), steps.max() + 1)
        chances = draws.family.at_least(values, mean + sd * spacing * used).mT.astype(
            np.float32, "C"
        )
        uniforms = rng.random(len(right), np.float32)
        simulate_answers(responses.offsets, items, chances, nodes, uniforms, right)
        yield right
