"""Does each item follow its curve, stand on its own, and rest on the data?"""

from itertools import chain

import numpy as np
import pandas as pd
from scipy import special

from irtstan.arrays import Array
from irtstan.data.classical import item_rest, minority
from irtstan.data.responses import Responses, chunks
from irtstan.model.model import Model
from irtstan.model.pooled import Pooled
from irtstan.model.priors.fixed import FixedPrior
from irtstan.numerics.tallies import LEVELS, tally_answers
from irtstan.posterior.replicates import replicate

FALSE_ALARM = 0.05  # the chance that a check flags anything at all in data that fit
MOST_PRIOR_SHARE = 0.25
_REPLICATES = 80
_GROUPS = 8
_FEWEST_OF_EACH = 5  # right and wrong answers, for a correlation
# An item is unusual beyond where this many would lie on either side, and beyond this many sds.
_UNUSUAL_ITEMS, _LEAST_UNUSUAL = 0.1, 2.5
# The root mean square gap from the curve that matters. Groups by rest score blur a gap, so in terms
# of ability it is larger.
_LEAST_MISFIT = 0.03
# A heap's excess is at least these shares of the persons expected there, and of all persons.
_FALSE_HEAP, _HEAP_OF_EXPECTED, _HEAP_OF_ALL = 0.01, 0.5, 0.002
_Q3_LIMIT = 0.2
_Q3_MOST_ITEMS = 1_000


def predictive_checks(sample: Responses, draws: Pooled) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The score distribution against replicates of the data, and each item's fit.

    An item's statistic is a chi-square of its categories in groups by the rest of the score.
    """
    rng, longest = np.random.default_rng(0), int(sample.highest_scores.max())
    levels = LEVELS * sample.scores // np.maximum(sample.highest_scores, 1)
    cuts = np.quantile(levels, np.arange(1, _GROUPS) / _GROUPS)
    group_of_level = np.searchsorted(cuts, np.arange(LEVELS + 1))
    draws = draws.spread(_REPLICATES)
    scores = np.zeros((len(draws) + 1, longest + 1), np.int64)
    answers = np.zeros((len(scores), *sample.item_counts.shape, _GROUPS), np.int32)
    items, points = sample.answer_items, sample.coding.points
    for index, right in enumerate(chain([sample.answer_categories], replicate(sample, draws, rng))):
        tally_answers(
            sample.offsets, items, right, points, group_of_level, scores[index], answers[index]
        )
    scores[:, 0] -= np.count_nonzero(sample.answered == 0)
    return _score_fit(scores), _item_fit(sample, answers)


def run_adaptive_checks(
    sample: Responses, estimate: Pooled, theta: Array
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the tables of `predictive_checks` for an adaptive test, at plausible values `theta`.

    The selection rule concentrates raw scores, and replicates cannot follow it, so no score is
    flagged. Given ability, an answer is independent of that rule, so groups are by `theta`.
    """
    draws, shape = estimate.take(np.zeros(_REPLICATES, int)), (*sample.item_counts.shape, _GROUPS)
    group = np.searchsorted(np.quantile(theta, np.arange(1, _GROUPS) / _GROUPS), theta)
    items, persons = sample.answer_items, sample.answer_persons
    abilities = np.broadcast_to(theta, (len(draws), len(theta)))
    replicates = replicate(sample, draws, np.random.default_rng(0), abilities)
    scores, answers = [], []
    for categories in chain([sample.answer_categories], replicates):
        totals = np.bincount(persons, categories, len(theta))[sample.answered > 0].astype(int)
        scores.append(np.bincount(totals, minlength=sample.highest_scores.max() + 1))
        cells = np.ravel_multi_index((items, categories, group[persons]), shape)
        answers.append(np.bincount(cells, minlength=np.prod(shape)).reshape(shape))
    return _score_fit(np.array(scores)).assign(heap=False), _item_fit(sample, np.array(answers))


def _score_fit(counts: Array) -> pd.DataFrame:
    """From the persons at each raw score, in the data and then in each replicate."""
    observed, replicates = counts[0], counts[1:]
    expected, (low, high) = replicates.mean(0), np.quantile(replicates, [0.05, 0.95], axis=0)
    # A Poisson tail, widened to the replicates' variance. A mean of zero is not known to be zero.
    mean = expected + 2 / len(replicates)
    scale = np.maximum(replicates.var(0) / mean, 1.0)
    is_clear = special.gammainc(observed / scale, mean / scale) < _FALSE_HEAP / len(observed)
    least = np.maximum(_HEAP_OF_EXPECTED * expected, max(_HEAP_OF_ALL * observed.sum(), 3))
    table = {"score": np.arange(len(observed)), "observed": observed, "expected": expected}
    heap = is_clear & (observed - expected >= least)
    return pd.DataFrame(table | {"q05": low, "q95": high, "heap": heap})


def _item_fit(sample: Responses, answers: Array) -> pd.DataFrame:
    # The counts of at least 1 point, at least 2, and so on.
    right, size = answers[:, :, :0:-1].cumsum(2), answers.sum(2, keepdims=True)
    expected = (right[1:].sum(0) + 0.5) / (size[1:].sum(0) + 1)
    # The added 1 keeps a lone surprise in a near-certain group from dominating.
    squares = (right - size * expected) ** 2
    statistic = (squares / (size * expected * (1 - expected) + 1)).sum((-2, -1))
    # Too few replicates to count a small p-value, so it comes from a Gamma with their moments.
    mean, variance = statistic[1:].mean(0) + 1e-9, statistic[1:].var(0) + 1e-9
    scale = np.maximum(variance / mean, 1.0)
    p_value = special.gammaincc(np.maximum(mean / scale, 0.5), statistic[0] / scale)
    # The mean square gap between observed and expected shares, less what chance alone gives.
    gaps = (squares / np.maximum(size, 1)).sum((-2, -1))
    cases = np.maximum(sample.item_counts.sum(1), 1) * sample.coding.points
    rmsd = np.sqrt(np.maximum(gaps[0] - gaps[1:].mean(0), 0) / cases)
    misfit = (p_value < FALSE_ALARM / len(p_value)) & (rmsd >= _LEAST_MISFIT)
    table = {"chi_square": statistic[0], "p_value": p_value, "rmsd": rmsd, "misfit": misfit}
    return pd.DataFrame({"item": sample.items} | table)


def dependent_pairs(sample: Responses, estimate: Pooled, theta: Array) -> pd.DataFrame:
    """Yen's Q3, the correlation of two items' residuals, for the 20 highest pairs and any flagged.

    `excess` is net of the average pair, since Q3 leans negative on short tests.
    """
    # Where nearly everyone answers alike, residuals are only the curves, which always correlate.
    kept = np.argsort(-sample.item_counts.sum(1), kind="stable")
    kept = np.sort(kept[minority(sample)[kept] >= _FEWEST_OF_EACH][:_Q3_MOST_ITEMS])
    products, squares, spread = np.zeros((3, len(kept), len(kept)))
    for rows in chunks(*sample.shape):
        marks = sample.matrix(rows)[:, kept]
        seen = (marks >= 0).astype(np.float32)
        residual = ((marks - estimate.of_items(kept).curves(theta[rows])[0].T) * seen).astype(
            np.float32
        )
        squared = np.square(residual)
        products += residual.T @ residual
        squares += squared.T @ seen
        spread += squared.T @ squared
    first, second = np.nonzero(np.triu(spread > 0, 1))
    norm = np.sqrt(squares[first, second] * squares[second, first])
    q3 = products[first, second] / norm
    excess = q3 - (np.average(q3, weights=norm) if len(q3) else 0)
    # Normalised by its own terms, so that a few shared surprises on two easy items are no evidence.
    z = excess * norm / np.sqrt(spread[first, second])
    flagged = (excess > _Q3_LIMIT) & (z > -special.ndtri(FALSE_ALARM / max(len(q3), 1)))
    top = np.lexsort([-z, ~flagged])[: max(20, flagged.sum())]
    names = np.array(sample.items, object)[kept]
    pairs = {"item": names[first[top]], "other": names[second[top]]}
    return pd.DataFrame(pairs | {"q3": q3[top], "excess": excess[top], "dependent": flagged[top]})


def discrimination(responses: Responses) -> pd.DataFrame:
    """Each item's correlations with the rest score, plain and biserial. No prior flatters them."""
    counts, plain = responses.item_counts, item_rest(responses)
    shares, points = (
        counts / np.maximum(counts.sum(1, keepdims=True), 1),
        np.arange(counts.shape[1]),
    )
    sd = np.sqrt(np.maximum(shares @ points**2 - (shares @ points) ** 2, 1e-9))
    # Unlike the plain correlation, the biserial is not small merely because an item is very easy.
    cuts = special.ndtri(shares.cumsum(1)[:, :-1].clip(1e-9, 1 - 1e-9))
    factor = sd * np.sqrt(2 * np.pi) / np.exp(-0.5 * cuts**2).sum(1)
    telling = (minority(responses) >= _FEWEST_OF_EACH) & np.isfinite(plain)
    biserial = np.where(telling, factor * plain, np.nan)
    error = factor / np.sqrt(np.maximum(counts.sum(1), 1))
    typical = max(np.median(biserial[telling]), 0) if telling.any() else 0
    flat = (biserial < typical / 3) & (biserial < typical - 2.5 * error)
    return pd.DataFrame({"item_rest": plain, "biserial": biserial, "flat": flat})


def mean_squares(sample: Responses, estimate: Pooled, abilities: Array) -> pd.DataFrame:
    """Infit and outfit, at plausible values, under which both are 1 for an item that fits."""
    item, person, count = sample.answer_items, sample.answer_persons, len(sample.items)
    values, sums = estimate.item_values[0][:, item], np.zeros((4, count))
    for theta in abilities:
        mean, variance = (x[:, 0] for x in estimate.family.moments(values, theta[person, None]))
        sums += fit_sums(item, count, sample.answer_categories - mean, variance)
    return infit_and_outfit(sums)


def fit_sums(owner: Array, count: int, residual: Array, variance: Array) -> Array:
    terms = residual**2, variance, residual**2 / np.maximum(variance, 1e-12), None
    return np.array([np.bincount(owner, x, count) for x in terms])


def infit_and_outfit(sums: Array) -> pd.DataFrame:
    with np.errstate(invalid="ignore"):
        return pd.DataFrame({"infit": sums[0] / sums[1], "outfit": sums[2] / sums[3]})


def prior_reliance(model: Model, values: Array) -> pd.DataFrame:
    """What the prior does to each item, from draws of the model's flat vector."""
    items, draws = model.core, model.split(values)
    draws = draws._replace(items=model.family.to_core(draws.items))
    # A learned prior is narrow, and most items keep much of its variance. So ask what they would
    # keep of the dissertation's, given the precision that their answers add.
    own = model.prior.variances(items, draws.prior)
    usual = FixedPrior.default(items).variances(items, draws.prior) if draws.prior.size else own
    shares = []
    for name, variance in own.items():
        posterior = np.maximum(items.row(draws.items, name, 0.0).var(0), 1e-30)
        added = np.maximum(1 / posterior - 1 / variance, 0)
        shares.append(items.is_free(name) / (1 + added * usual[name]))
    kept = np.max(shares, axis=0)
    at_cap = (items.free & ((draws.items > 0.9 * items.caps).mean(0) > 0.5)).any(0)
    table = {"prior_share": kept, "leans_on_prior": kept > MOST_PRIOR_SHARE, "at_cap": at_cap}
    return pd.DataFrame(table | {"unusual": _unusual(model, values)})


def _unusual(model: Model, values: Array) -> Array:
    """The parameter, if any, on which an item is far from the others even after shrinkage."""
    draws, found = (
        model.split(values[:: len(values) // 200 + 1]),
        np.full(len(model.items.names), "", object),
    )
    limit = -special.ndtri(_UNUSUAL_ITEMS / len(found))
    for name, scores in model.prior.normal_scores(
        model.core, model.family.to_core(draws.items), draws.prior
    ).items():
        found[np.abs(scores.mean(0)) > max(limit, _LEAST_UNUSUAL)] = name
    return found
