"""The manual's own samplers, as they stand there and with faults put in."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import irtstan
from tests.comparison.test_study import SMALL, compared
from tests.helpers import run
from tests.test_docs import ROOT, examples

BLOCKS = {code.split()[1]: code for _, code in examples(ROOT / "docs/own-sampler.md")}
FEW_PERSONS = irtstan.simulate(items=10, persons=30, model="2pno", seed=1)
NARROWER_PRIOR = "seen.sum(0) + 1 / 4", "seen.sum(0) + 2"


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, right="", wrong=""):
    assert right in BLOCKS[name]
    Path(name).write_text(BLOCKS[name].replace(right, wrong))
    return name


@pytest.mark.slow
def test_albert_is_ranked_from_the_command_line():
    irtstan.write_responses(FEW_PERSONS, "answers.csv")
    own = f"{written('albert.py')}:Albert"
    assert run(f"compare answers.csv --model 2pno --samplers {own} --replicates 1 --out race") == 0
    assert pd.read_csv("race/comparison.csv").loc[0, ["sampler", "rank"]].tolist() == [own, 1]


def test_with_a_planted_bias_he_is_marked_though_he_races_alone():
    biased = written("albert.py", *NARROWER_PRIOR)
    (row,) = compared([biased], FEW_PERSONS, replicates=1).table.itertuples()
    assert row.converged and row.status == "disagrees" and pd.isna(row.rank)


@pytest.mark.parametrize(
    ("fault", "passes"),
    [(("", ""), True), (NARROWER_PRIOR, False), (("x + seen * b", "x - seen * b"), False)],
)
def test_geweke_s_test_tells_right_from_wrong(fault, passes):
    sweep = runpy.run_path(written("albert.py", *fault))["sweep"]
    assert irtstan.geweke_test(sweep, model="2pno", gaps=True, runs=100).passed is passes


def test_a_step_that_keeps_the_prior_but_does_nothing_useful_fails_it():
    def from_prior(y, state, rng):
        a = rng.normal(1, 3**0.5, 50)
        return {"a": a[a > 0][:4], "b": rng.normal(0, 2, 4), "theta": rng.normal(size=6)}

    deaf = irtstan.geweke_test(from_prior, model="2pno", runs=30)
    assert list(deaf.table.query("abs(z) > 4").index) == ["misfit"]
    still = irtstan.geweke_test(lambda y, state, rng: state, model="2pno", runs=30)
    assert not still.passed and "never changes a, b, theta" in repr(still)
    with pytest.raises(irtstan.InputError, match="shapes"):
        irtstan.geweke_test(from_prior, model="3pno", runs=30)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('{"a": a, "b": b})', '{"a": a[0], "b": b[0]})', "must have \\(chains, draws, items"),
        ("self.model.new_draws(", "(", "must return self.model.new_draws"),
        ("rngs), count,", "rngs), count + 1,", "4 chains of 5 draws"),
        ("def draw(", "def sample(", "must define draw"),
        ("(irtstan.Sampler)", "", "That file has none"),
    ],
)
def test_a_wrong_shape_is_refused_before_any_run(right, wrong, message):
    with pytest.raises(irtstan.InputError, match=message):
        compared(["grid", written("albert.py", right, wrong)], out="race")
    assert not Path("race").exists()


def test_a_file_s_sampler_fits_too_and_may_import_its_neighbours():
    written("albert.py")
    Path("mine.py").write_text("import albert\nclass Mine(albert.Albert): usual_warmup = 3")
    fit = irtstan.fit(SMALL, model="2pno", sampler=Path("mine.py"), draws=5)
    assert (fit.run["sampler"], fit.run["warmup"]) == ("Mine", 3)
    for name in ("absent.py", "absent.stan", "mine.py:Other", "mine"):
        with pytest.raises(irtstan.InputError, match=name[:4]):
            irtstan.fit(SMALL, model="2pno", sampler=name)


@pytest.mark.slow
def test_a_stan_program_is_ranked_and_a_misfit_is_named():
    (row,) = compared([written("mine.stan")], FEW_PERSONS, replicates=1).table.itertuples()
    assert row.status == "ok"
    with pytest.raises(irtstan.InputError, match="must give c as vector"):
        irtstan.compare_samplers(SMALL, model="3pno", samplers=["mine.stan"])


@pytest.mark.slow
def test_a_stan_chain_goes_on_with_parameters_of_any_shape(monkeypatch):
    Path("odd.stan").write_text("""
        data { int I; int J; array[J, I] int Y; }
        parameters { matrix[I, 2] x; simplex[3] s; real r; }
        model { x[, 1] ~ normal(5, 0.1); x[, 2] ~ normal(-5, 0.1); r ~ normal(Y[1, 1], 1); }
        generated quantities { vector[I] a = x[, 1], b = x[, 2]; }
    """)
    fit = irtstan.fit(SMALL, model="2pno", sampler="odd.stan", warmup=200, draws=50, seed=1)
    np.testing.assert_allclose(fit.draws["a"], 5, atol=0.6)
    np.testing.assert_allclose(fit.draws["b"], -5, atol=0.6)
    monkeypatch.setattr("irtstan.samplers.stan.own.joint_data", lambda job: {"I": 6})
    with pytest.raises(irtstan.InputError, match="declares the data J"):
        irtstan.fit(SMALL, model="2pno", sampler="odd.stan")
