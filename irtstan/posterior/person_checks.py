"""Do the persons answer as the model says, and are their abilities spread as it assumes?"""

import numpy as np
import pandas as pd
from scipy import special

from irtstan.arrays import Array
from irtstan.data.responses import Responses, chunks
from irtstan.engine.likelihood import Likelihood
from irtstan.engine.patterns import Patterns
from irtstan.model.pooled import Pooled
from irtstan.posterior.abilities import resolving_grid
from irtstan.posterior.item_checks import FALSE_ALARM, fit_sums, infit_and_outfit

_DRIFT_Z, _DRIFT_SIZE = 3.3, {"mean": 0.1, "sd": 0.1, "skewness": 0.25}


def person_fit(responses: Responses, patterns: Patterns, estimate: Pooled) -> pd.DataFrame:
    """lz, infit and outfit at the posterior mean ability, and the evidence of random answering.

    That evidence is the Bayes factor for points won at some fixed rate, whatever the item. Under
    the model it exceeds K with chance at most 1 / K, however short the test.
    """
    likelihood = Likelihood(patterns, resolving_grid(patterns, estimate, 1.0))
    mean, sd = estimate.frames[0]
    theta = (mean + sd * likelihood.summaries(estimate)[:, 0])[patterns.of_person]
    likelihood.tabulate(estimate, 0)
    marginal = likelihood.log_marginals(range(likelihood.count))[patterns.of_person]
    won, most = responses.scores, responses.highest_scores
    evidence, coding = special.betaln(won + 1, most - won + 1) - marginal, responses.coding
    log_ways = np.log(special.comb(coding.points[coding.item_of], coding.category_of))

    lz, sums = np.empty(len(theta)), np.empty((4, len(theta)))
    for rows in chunks(len(theta), 4 * int(most.max())):
        codes = responses.codes[responses.offsets[rows.start] : responses.offsets[rows.stop]]
        count, category = rows.stop - rows.start, coding.category(codes)
        person = np.repeat(np.arange(count), responses.answered[rows])
        values = estimate.item_values[0][:, coding.item(codes)]
        p = estimate.family.probabilities(values, theta[rows][person, None])[..., 0].T
        logs, points = np.log(p.clip(1e-12)), np.arange(len(p))[:, None]
        logs, away = (x - (p * x).sum(0) for x in (logs, points))
        given = category, np.arange(len(codes))
        surprise, variance = (
            np.bincount(person, x, count) for x in (logs[given], (p * logs**2).sum(0))
        )
        lz[rows] = surprise / np.sqrt(np.maximum(variance, 1e-12))
        sums[:, rows] = fit_sums(person, count, away[given], (p * away**2).sum(0))
        evidence[rows] += np.bincount(person, log_ways[codes], count)
    random = evidence > np.log(len(theta) / FALSE_ALARM)
    table = {"person": responses.persons, "lz": lz, "log_evidence": evidence, "random": random}
    return pd.DataFrame(table).join(infit_and_outfit(sums))


def ability_drift(standard: Array) -> pd.DataFrame:
    """Moments of plausible values, (sets, persons), which the model says are standard normal."""
    persons, centred = standard.shape[1], standard - standard.mean()
    found = np.array(
        [standard.mean(), standard.std(), (centred**3).mean() / max(standard.std() ** 3, 1e-12)]
    )
    assumed, error = np.array([0.0, 1.0, 0.0]), np.sqrt(np.array([1, 0.5, 6]) / persons)
    drifts = np.abs(found - assumed) > np.maximum(_DRIFT_Z * error, list(_DRIFT_SIZE.values()))
    return pd.DataFrame(
        {"moment": list(_DRIFT_SIZE), "found": found, "assumed": assumed, "drifts": drifts}
    )
