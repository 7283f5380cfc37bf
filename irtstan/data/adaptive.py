"""Detection of adaptive tests, in which a person's answers determine which items they are given."""

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.classical import item_rest
from irtstan.data.responses import MISSING, Responses

_MIN_DEPENDENCE = 0.005  # TIMSS booklets measure about 0.001, and adaptive tests 0.01 to 0.12
_MIN_MEDIAN_ITEM_REST = 0.3
_MAX_PERSONS, _MAX_CELLS, _MAX_ITEMS, _MAX_GROUPS = 2_000, 10_000_000, 200, 10
_NULL_REPLICATES, _MIN_Z = 16, 5.0


def has_valid_rest_scores(responses: Responses) -> bool:
    """Return whether a person's success on their other items indicates their ability.

    Selecting each item by the earlier answers makes all persons about equally successful. Routing
    to a few booklets does not, and leaves the item-rest correlations usable.
    """
    return not detect_adaptive_selection(responses) or (
        pd.Series(item_rest(responses)).median() >= _MIN_MEDIAN_ITEM_REST
    )


def detect_adaptive_selection(responses: Responses) -> bool:
    """Test whether an answer predicts which other items the person has, within their group."""
    person_count, item_count = responses.shape
    if len(responses.codes) >= (1 - _MIN_DEPENDENCE) * person_count * item_count:
        return False
    rng = np.random.default_rng(0)
    sample_size = min(person_count, _MAX_PERSONS, _MAX_CELLS // item_count)
    sample = responses.take(rng.choice(person_count, sample_size, replace=False))
    matrix = sample.matrix()[:, np.argsort(-sample.item_counts.sum(1))[:_MAX_ITEMS]]
    group = _get_group_indices(sample)
    largest_groups = pd.Series(group).value_counts().index[:_MAX_GROUPS]
    blocks = [matrix[group == index] for index in largest_groups]
    signs = [np.ones((len(block), 1), np.float32) for block in blocks]
    if (dependence := _compute_dependence(blocks, signs)) <= _MIN_DEPENDENCE:
        return False
    # A random sign per person removes the dependence, and keeps the correlations between items.
    null = [
        _compute_dependence(
            blocks, [rng.choice(np.array([-1, 1], np.float32), x.shape) for x in signs]
        )
        for _ in range(_NULL_REPLICATES)
    ]
    return bool(dependence > np.mean(null) + _MIN_Z * np.std(null))


def _compute_dependence(blocks: list[Array], signs: list[Array]) -> float:
    """Return the mean, over pairs of a person's items, of the squared shift in one item's answers.

    The shift is the standardised mean answer among the persons who also have the other item. Its
    expected square under random assignment is subtracted.
    """
    excess = pair_total = 0.0
    for block, sign in zip(blocks, signs, strict=True):
        answered = (block != MISSING).astype(np.float32)
        residuals = _standardise(sign * _standardise(block, answered), answered)
        pair_counts = answered.T @ answered
        squares = np.square(residuals.T @ answered) / np.maximum(pair_counts, 1)
        expected = 1 - pair_counts / np.maximum(answered.sum(0), 1)[:, None]
        excess += (squares - expected)[(pair_counts > 0) & residuals.any(0)[:, None]].sum()
        pair_total += pair_counts.sum()
    return float(excess / max(pair_total, 1))


def _standardise(values: Array, answered: Array) -> Array:
    """Return each column's z-scores among the `answered` cells, and 0 elsewhere."""
    counts = np.maximum(answered.sum(0), 1)
    centred = (values - (values * answered).sum(0) / counts) * answered
    variances = np.square(centred).sum(0) / np.maximum(counts - 1, 1)
    return centred / np.sqrt(np.where(variances > 1e-6, variances, np.inf))


def _get_group_indices(responses: Responses) -> Array:
    if responses.design is not None:
        return responses.design.group
    if responses.roles.group in responses.background:
        return pd.factorize(responses.background[responses.roles.group])[0]
    return np.zeros(len(responses.persons), int)
