"""What in the responses would quietly spoil a fit."""

from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, special

from irtstan.arrays import Array
from irtstan.data.adaptive import has_valid_rest_scores
from irtstan.data.classical import OMITTED, OptionTally, item_rest, minority, tally_options
from irtstan.data.responses import Responses, chunks
from irtstan.data.text import require_storable
from irtstan.errors import InputError, listing, spell

# Rules of thumb, by number of item parameters: with fewer answers the priors do much of the work.
_ENOUGH_ANSWERS = {2: 100, 3: 500, 4: 1_000}
_SAMPLED_ANSWERS = 500_000
_CLEAR_Z = 2.5
_LEAST_RIVAL = 0.05  # the correlation below which no option is proposed as the key
# A distractor of a hard item may attract this proportion. One that exceeds it at this p-value is
# proposed as the key, unless choosing the key correlates with the rest score at this z.
_MAX_DISTRACTOR_PROPORTION, _DOMINANT_P_VALUE, _MAX_KEY_Z = 2 / 3, 0.01, 1.0
_FEWEST_FOR_COPY = 8  # right and wrong answers each; with fewer, columns match by chance


def require_fittable(responses: Responses) -> None:
    if len(responses.items) < 2:
        raise InputError(
            f"There is only one item ({responses.items[0][:60]!r}), and a fit needs at least two. "
            "Persons must be rows and items columns."
        )
    if not len(responses.codes):
        raise InputError("Every response is missing.")
    require_storable(responses.items)
    if responses.persons.dtype.kind not in "iu":
        require_storable(responses.persons.tolist())


class Fault(NamedTuple):
    kind: str
    warning: str
    size: str  # how large it is, if the `items`' figures do not say
    items: Mapping[str, str] = {}  # each with its own figure, worst first


def audit(responses: Responses, model: str, parameters: int) -> list[str]:
    """Warnings that name the items or persons, for a model with this many `parameters` an item."""
    return [*responses.notes, *(x.warning for x in find_faults(responses, model, parameters))]


def find_faults(responses: Responses, model: str, parameters: int) -> list[Fault]:
    names = np.array(responses.items, object)
    sample = responses.take(responses.sample(max(_SAMPLED_ANSWERS, 1_000 * len(names))))
    return [
        *_without_evidence(responses, names),
        *_unlinked(responses, names),
        *_small_sample(responses, model, parameters),
        *_mis_keyed(sample, names),
        *_copied(sample, names),
    ]


def _without_evidence(responses: Responses, names: Array) -> Iterator[Fault]:
    counts, coding = responses.item_counts, responses.coding
    if len(unanswered := names[counts.sum(1) == 0]):
        warning = f"Nobody answered {listing(unanswered)}, so the estimates are the prior's."
        yield Fault("unanswered", warning, "", dict.fromkeys(unanswered, "0 answers"))
    used = (counts > 0).sum(1)
    if len(constant := np.flatnonzero(used == 1)):
        given = counts[constant].argmax(1)
        words = np.array(["all wrong", "all right"], object)[given.clip(0, 1)]
        rated = coding.categories[constant] > 2
        words[rated] = [
            f"all {x}" for x in coding.value_of[coding.first_codes[constant] + given][rated]
        ]
        warning = (
            f"All answers to {listing(names[constant])} are the same, "
            "so the estimates come mostly from the prior."
        )
        yield Fault("constant", warning, "", dict(zip(names[constant], words, strict=True)))
    item = coding.item_of
    if len(unused := np.flatnonzero((counts[item, coding.category_of] == 0) & (used[item] > 1))):
        which = listing(f"{coding.value_of[code]} on {names[item[code]]}" for code in unused)
        warning = (
            f"Nobody scored {which}. The category is kept, and its thresholds lean on the prior."
        )
        values = pd.Series(coding.value_of[unused]).groupby(names[item[unused]], sort=False)
        yield Fault("unused category", warning, "", {x: f"no {listing(y)}" for x, y in values})
    if len(empty := responses.persons[responses.answered == 0]):
        who = f"Person{'s' * (len(empty) > 1)} {listing(empty)}"
        warning = f"{who} answered nothing: their ability is the prior."
        yield Fault("blank", warning, f"{share_of(len(empty), responses)}: {listing(empty, 5)}.")


def share_of(count: float, responses: Responses) -> str:
    persons = len(responses.persons)
    return f"{count:,.0f} of {persons:,} persons ({count / persons:.2%})"


def _small_sample(responses: Responses, model: str, parameters: int) -> Iterator[Fault]:
    typical, enough = np.median(responses.item_counts.sum(1)), _ENOUGH_ANSWERS[parameters]
    if typical < enough:
        size = f"typical item has {typical:,.0f} answers, and {enough:,} or more are advisable"
        warning = f"The sample is small for {model}: a {size}. The priors will shape the estimates."
        yield Fault("small sample", warning, f"A {size} for {model}.")


def _unlinked(responses: Responses, names: Array) -> Iterator[Fault]:
    count, answered = len(names), responses.item_counts.sum(1) > 0
    if responses.answered.max() == answered.sum():
        return
    # Linking each answer to the person's first is enough to connect everything they answered.
    links = sparse.csr_array((count, count), dtype=bool)
    for rows in chunks(*responses.shape):
        bounds = responses.offsets[rows.start : rows.stop + 1]
        item = responses.coding.item(responses.codes[bounds[0] : bounds[-1]])
        first = item[np.repeat(bounds[:-1] - bounds[0], np.diff(bounds))]
        links += sparse.csr_array((np.ones(len(item), bool), (first, item)), shape=links.shape)
    part = sparse.csgraph.connected_components(links, directed=False)[1]
    parts = [listing(names[part == number], 3) for number in np.unique(part[answered])[:5]]
    if len(parts) > 1:
        size = f"{len(np.unique(part[answered]))} parts that no person links ({'; '.join(parts)})"
        warning = (
            f"The items fall into {size}. Their scales agree only if the groups are of equal "
            "ability."
        )
        yield Fault("unlinked", warning, f"They fall into {size}.")


def _mis_keyed(sample: Responses, names: Array) -> Iterator[Fault]:
    keyed, root = item_rest(sample), np.sqrt(sample.item_counts.sum(1))
    uses_rest_scores = has_valid_rest_scores(sample)
    suspect = (root * keyed < -_CLEAR_Z) & uses_rest_scores
    if sample.choices is not None:
        options = tally_options(sample)
        is_rival = ~options.is_key & (options.names != OMITTED)
        rivals = np.nan_to_num(options.point_biserials) * is_rival
        best, lead = rivals.max(1), rivals.max(1) - np.nan_to_num(keyed)
        better = (root * best > _CLEAR_Z + 0.5) & (root * lead > _CLEAR_Z) & (best > _LEAST_RIVAL)
        better &= uses_rest_scores
        for at in sorted(np.flatnonzero(better), key=lambda at: -lead[at]):
            option, key = options.names[at, rivals[at].argmax()], sample.choices.key[at]
            warning = (
                f"{names[at]} looks mis-keyed: stronger persons choose {option}, which would be a "
                f"better key than {key}."
            )
            figures = (
                f"option {option} is proposed: it correlates {best[at]:.2f} with the rest of the "
                f"test, against {np.nan_to_num(keyed[at]):.2f} for the key, {key}"
            )
            yield Fault("wrong key", warning, "", {names[at]: figures})
        is_candidate = ~better & (root * np.nan_to_num(keyed) < _MAX_KEY_Z)
        dominant = list(_find_dominant_options(options, is_candidate, names, sample.choices.key))
        yield from dominant
        suspect &= ~better & ~np.isin(names, [name for x in dominant for name in x.items])

    def fault(kind: str, warning: str, chosen: Array) -> Fault:
        figures = {
            names[at]: f"item-rest correlation {keyed[at]:.2f}"
            for at in np.argsort(keyed)
            if chosen[at]
        }
        return Fault(kind, warning, "", figures)

    if (turned := suspect & (sample.coding.categories > 2)).any():
        advice = how_to_reverse(sample, names[turned])
        warning = (
            f"{listing(names[turned])} looks reversed: persons who are high on the other items "
            f"score low on it. If it is worded the other way, {advice}."
        )
        yield fault("reversed", warning, turned)
    if (suspect := suspect & ~turned).any():
        warning = (
            f"{listing(names[suspect])} looks mis-keyed: stronger persons get it wrong more often. "
            "The model's positive slope would hide that."
        )
        yield fault("negative", warning, suspect)


def _find_dominant_options(
    options: OptionTally, is_candidate: Array, names: Array, keys: tuple[str, ...]
) -> Iterator[Fault]:
    """Find the items where nearly everyone chose one wrong option, so no correlation shows it."""
    totals = options.rest.counts.sum(1).astype(int)
    counts = options.rest.counts.astype(int) * (~options.is_key & (options.names != OMITTED))
    p_values = special.bdtrc(counts.max(1) - 1, totals, _MAX_DISTRACTOR_PROPORTION)
    for index in np.flatnonzero(is_candidate & (p_values < _DOMINANT_P_VALUE)):
        option = options.names[index, counts[index].argmax()]
        evidence = f"{counts[index].max():,} of {totals[index]:,} persons chose"
        warning = (
            f"{names[index]} looks mis-keyed: {evidence} {option}, but the key is {keys[index]}."
        )
        figures = f"option {option} is proposed: {evidence} it, but the key is {keys[index]}"
        yield Fault("wrong key", warning, "", {names[index]: figures})


def how_to_reverse(responses: Responses, turned: Collection[str]) -> str:
    names = np.array(responses.items, object)
    wanted = names[np.isin(names, list(turned)) ^ responses.coding.is_reversed]
    return f"say {spell('reverse', ','.join(wanted))}" if len(wanted) else "do not reverse it"


def _copied(sample: Responses, names: Array) -> Iterator[Fault]:
    # Equal columns have equal sums of random whole weights, and others all but never do.
    weights = np.random.default_rng(0).integers(
        1, 2**31, (len(sample.persons), sample.item_counts.shape[1])
    )
    person = sample.answer_persons
    sums = np.bincount(sample.answer_items, weights[person, sample.answer_categories], len(names))
    telling = minority(sample) >= _FEWEST_FOR_COPY
    fingerprints = pd.Series(sums[telling], names[telling])
    repeated = fingerprints[fingerprints.duplicated(keep=False)]
    if groups := [list(group.index) for _, group in repeated.groupby(repeated, sort=False)]:
        which = listing(" = ".join(group) for group in groups)
        copies = {name: f"same as {first}" for first, *others in groups for name in others}
        warning = f"These items have identical answers, as if copied: {which}."
        yield Fault("copied", warning, "", copies)
