"""Simulated adaptive tests under the 2PNO, written with NumPy and SciPy alone."""

import numpy as np
from scipy import special

NODES = np.linspace(-4, 4, 41)


def simulate_adaptive_test(
    seed, *, person_count=1500, item_count=60, length=15, stage_length=1, randomness=0.3
):
    """Return responses with NaN for items not given, and the true abilities.

    Each stage gives the items whose difficulty, plus noise of sd `randomness`, is nearest the EAP.
    """
    rng = np.random.default_rng(seed)
    slopes, difficulties = rng.uniform(0.8, 1.6, item_count), np.linspace(-2.2, 2.2, item_count)
    theta, persons = rng.normal(size=person_count), np.arange(person_count)
    on_nodes = special.ndtr(slopes[:, None] * (NODES - difficulties[:, None])).clip(1e-9, 1 - 1e-9)
    log_posterior = np.tile(-(NODES**2) / 2, (person_count, 1))
    responses = np.full((person_count, item_count), np.nan)
    for _ in range(length // stage_length):
        estimates = special.softmax(log_posterior, axis=1) @ NODES
        noise = randomness * rng.normal(size=responses.shape)
        distances = np.abs(difficulties + noise - estimates[:, None])
        order = np.where(np.isnan(responses), distances, np.inf).argsort(1)
        for items in order.T[:stage_length]:
            probabilities = special.ndtr(slopes[items] * (theta - difficulties[items]))
            responses[persons, items] = correct = rng.random(person_count) < probabilities
            log_posterior += np.log(
                np.where(correct[:, None], on_nodes[items], 1 - on_nodes[items])
            )
    return responses, theta
