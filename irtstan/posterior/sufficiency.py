"""Response patterns that have the same likelihood because the raw score is sufficient."""

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.classical import runs
from irtstan.data.responses import Responses
from irtstan.engine.patterns import Patterns
from irtstan.model.families.ogive.family import as_ogive
from irtstan.model.families.ordered.family import OrderedFamily
from irtstan.model.pooled import Pooled


def find_representative_patterns(responses: Responses, patterns: Patterns, draws: Pooled) -> Array:
    """Return, for each person, the index of the first pattern with the same posterior.

    Such patterns differ only by rounding error, which would break ties in ranks and at cuts.
    """
    if not _has_sufficient_score(draws):
        return patterns.of_person
    example, design = patterns.example, responses.design
    keys = [_hash_item_sets(responses)[example], responses.scores[example]]
    if design is not None:
        keys += [design.group[example], *design.covariates[example].T]
    return (
        pd.Series(np.arange(len(example)))
        .groupby(keys)
        .transform("first")
        .to_numpy()[patterns.of_person]
    )


def _has_sufficient_score(draws: Pooled) -> bool:
    """Return whether all items are Rasch or partial credit items with one common slope."""
    family, values = draws.family, draws.item_values
    if (values[:, 0] != values[:, 0, :1]).any():
        return False
    is_ordinal = family.categories(values[0]) > 2
    if isinstance(family, OrderedFamily) and family.kind.graded and is_ordinal.any():
        return False
    has_asymptotes = family.to_core(values)[:, 2:].any()
    return bool(is_ordinal.all() or (as_ogive(family.core).logistic and not has_asymptotes))


def _hash_item_sets(responses: Responses) -> Array:
    """Return a 64-bit hash of the set of items that each person answered."""
    item_hashes = np.random.default_rng(0).integers(2**63, size=len(responses.items))
    code_hashes = item_hashes[responses.coding.item_of]
    hashes = np.empty(len(responses.persons), np.int64)
    for rows, answers, answer_counts in runs(responses):
        totals = np.concatenate([[0], code_hashes[responses.codes[answers]].cumsum()])
        hashes[rows] = np.diff(totals[answer_counts.cumsum()], prepend=0)
    return hashes
