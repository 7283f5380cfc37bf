"""Persons whose rank depends on their blanks being missing, and not wrong."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from irtstan.data.adaptive import has_valid_rest_scores
from irtstan.data.audit import share_of
from irtstan.data.booklets import assign_booklets, infer_design
from irtstan.data.responses import MISSING, Responses
from irtstan.engine.patterns import find_patterns
from irtstan.errors import listing, spell
from irtstan.model.pooled import Pooled
from irtstan.posterior.abilities import rank, summarise_abilities
from irtstan.posterior.findings.kinds import Finding

_MIN_RANK_CHANGE = 0.25  # as a proportion of the persons
_MIN_ANSWERED_PROPORTION = 0.5  # with fewer answers, persons were given parts of an item bank
_SAMPLED_CELLS = 1_000_000


def find_blank_effects(responses: Responses, estimate: Pooled) -> Iterator[Finding]:
    """Score the persons again with each blank in their booklet wrong, and compare their ranks."""
    # A skipped rating is not a low one, and a rule that the user chose needs no review.
    if responses.rules.omitted == "missing" or (responses.coding.categories > 2).all():
        return
    if len(responses.codes) == np.prod(responses.shape):
        return
    sampled_answers = _SAMPLED_CELLS * len(responses.codes) // np.prod(responses.shape)
    rows = responses.sample(int(sampled_answers))
    sample = responses.take(rows[responses.answered[rows] > 0])
    booklets, matrix = infer_design(sample).booklets, sample.matrix()
    is_administered = booklets[assign_booklets(sample, booklets)[0]]
    is_blank = is_administered & (matrix == MISSING)
    if not 0 < is_blank.sum() <= (1 - _MIN_ANSWERED_PROPORTION) * is_administered.sum():
        return
    if not has_valid_rest_scores(sample):  # an adaptive test chose the items
        return
    as_wrong = Responses.from_matrix(matrix + is_blank, sample.items, coding=sample.coding)
    before, after = (
        summarise_abilities(x, find_patterns(x), estimate)["mean"] for x in (sample, as_wrong)
    )
    changes = pd.DataFrame({"person": sample.persons, "blanks": is_blank.sum(1)})
    changes = changes.assign(before=rank(before), after=rank(after))
    changes["fall"] = changes["after"] - changes["before"]
    changes = changes[(changes["fall"] >= _MIN_RANK_CHANGE * len(changes)) & (after < before)]
    if changes.empty:
        return
    described = (
        f"{row.person} ({row.blanks:,} blank, rank {row.before:,} to {row.after:,})"
        for row in changes.sort_values("fall", ascending=False, kind="stable").itertuples()
    )
    in_sample = " in a random sample" if len(rows) < len(responses.persons) else ""
    size = (
        f"If blanks were wrong, {share_of(len(changes), sample)}{in_sample} would fall by a "
        f"quarter of the ranks or more: {listing(described, 5)}."
    )
    action = (
        f"If these persons were given those items, fit again with {spell('omitted', 'wrong')}, "
        f"or code the skipped items and name the code with {spell('omitted_code', ...)}."
    )
    yield Finding.of("blanks matter", size, action=action)
