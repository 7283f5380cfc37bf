from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import special

import irtstan
from irtstan.data.coding import Coding
from irtstan.engine.certificate import certify
from irtstan.engine.grid import Grid, Windows
from irtstan.engine.grid_choice import choose_grid, first_grid
from irtstan.engine.likelihood import Likelihood
from irtstan.engine.nodes import draw_nodes, fold_counts, new_persons
from irtstan.engine.patterns import find_patterns
from irtstan.model.families.ogive.family import Ogive
from irtstan.model.pooled import Pooled
from irtstan.model.populations.standard import Standard
from tests.helpers import log_marginals


def true_draws(exam, model, count=1):
    values = exam.true_items.reindex(columns=list("abcd"), fill_value=0.0).to_numpy().T
    values = np.repeat(values[None], count, axis=0)
    values[1:, :2] *= np.random.default_rng(0).lognormal(0, 0.05, values[1:, :2].shape)
    return Pooled(Ogive(4, model.endswith("pl")), Standard(), values, np.empty((count, 0)))


@pytest.mark.parametrize(
    ("model", "items", "persons", "missing"),
    [
        ("2pno", 4, 900, 0),
        ("3pno", 37, 3000, 0),
        ("4pno", 37, 3000, 0.3),
        ("4pl", 300, 200, 0.97),
        ("2pno", 2000, 20, 0),
    ],
)
def test_marginal_likelihood_matches_numpy(model, items, persons, missing):
    exam = irtstan.simulate(items=items, persons=persons, model=model, missing=missing, seed=1)
    patterns, draws = find_patterns(exam), true_draws(exam, model)
    exact = log_marginals(exam.to_numpy(), draws.item_values[0], draws.family.logistic)
    for precision, error in ((np.float64, 1e-9), (np.float32, 3e-6)):
        likelihood = Likelihood(patterns, Grid(-8, 0.02, 801), precision)
        likelihood.tabulate(draws, 0)
        found = likelihood.log_marginals(range(likelihood.count))[patterns.of_person]
        np.testing.assert_allclose(found, exact, rtol=error, atol=1e-5)


def test_equal_patterns_share_their_work_and_gaps_cost_nothing():
    assert len(find_patterns(irtstan.example("lsat7")).copies) == 32
    bank = irtstan.simulate(items=2000, persons=300, missing=0.99, seed=1)
    assert len(find_patterns(bank).rows) <= len(bank.codes)


@pytest.mark.parametrize("persons", [2_000, 60_000])
def test_the_certificate_passes_the_chosen_grid_and_fails_bad_ones(persons):
    exam = irtstan.simulate(items=40, persons=persons, seed=1)
    patterns, draws = find_patterns(exam), true_draws(exam, "3pno", 30)
    assert patterns.pin_items_down == (persons > 2_000)  # which lets it stop early
    chosen = choose_grid(patterns, first_grid(40), draws)
    assert certify(patterns, chosen, draws).holds
    first, stop = chosen.windows
    coarse, narrow = Grid.covering(-6, 6, 0.6), Grid(-2.0, 0.1, 41)
    clipped = Grid(chosen.low, chosen.spacing, chosen.size, Windows(first + 3, stop - 2))
    assert not any(certify(patterns, grid, draws).holds for grid in (coarse, narrow, clipped))


def test_the_engine_takes_any_rows_for_items_of_any_number_of_categories():
    rng, coding, grid = (
        np.random.default_rng(1),
        Coding.plain(np.array([2, 5, 3, 2, 4, 3])),
        Grid(-3, 0.4, 16),
    )
    chosen, seen = rng.integers(coding.categories, size=(3000, 6)), rng.random((3000, 6)) < 0.8
    codes, offsets = (
        (coding.first_codes + chosen).astype(np.uint16),
        np.append(0, seen.sum(1).cumsum()),
    )
    responses = irtstan.Responses(
        tuple("uvwxyz"), pd.RangeIndex(3000), offsets, codes[seen], coding
    )
    np.testing.assert_array_equal(responses.matrix(), np.where(seen, chosen, -1))
    table = np.log(rng.random((coding.size + 1, 16)))

    patterns = find_patterns(responses)
    likelihood = Likelihood(patterns, grid)
    likelihood.tabulate(SimpleNamespace(fill=lambda rows, *_: np.copyto(rows, table)), 0)
    exact = special.logsumexp((table[codes] * seen[..., None]).sum(1) + table[-1], axis=1)
    found = likelihood.log_marginals(range(likelihood.count))[patterns.of_person]
    np.testing.assert_allclose(found, exact, atol=1e-4)

    persons = new_persons(patterns, grid, 1)._replace(table=likelihood.table)
    persons.uniforms[:] = rng.random(len(persons.uniforms))
    draw_nodes(persons, 0)
    fold_counts(persons)
    np.testing.assert_array_equal(persons.counts[0, : coding.size].sum(1), np.bincount(codes[seen]))
