"""A user's Stan program: its priors, its other parameters and its includes."""

import numpy as np
import pytest
from scipy import stats

import irtstan
from irtstan.reporting.report import render_report
from irtstan.samplers.stan.stanc import list_declarations, read_program

pytestmark = pytest.mark.slow
RESPONSES = irtstan.simulate(items=3, persons=30, model="2pno", seed=1)
# With 3 items every parameter mixes. With 4, `extra` has two modes that no chain crosses.
PROGRAM = """
data { int I; }
parameters { vector[I] a; vector[I] b; vector[8] extra; tuple(real, cholesky_factor_corr[1]) pair; }
model {
  target += normal_lpdf(a | 1, 0.1) + normal_lpdf(b | 0, 0.1) + std_normal_lpdf(pair.1);
  for (x in extra) target += normal_lpdf(I == 3 ? x : abs(x) | 2, 0.1);
}
"""


@pytest.fixture(scope="module")
def program_path(tmp_path_factory):
    (path := tmp_path_factory.mktemp("program") / "mine.stan").write_text(PROGRAM)
    return str(path)


def fit_program(responses, path):
    return irtstan.fit(responses, model="2pno", sampler=path, seed=1, warmup=200, draws=1000)


def test_priors_and_lp_are_the_programs(program_path, tmp_path):
    fit_program(RESPONSES, program_path).save(tmp_path / "fit")
    fit = irtstan.load(tmp_path / "fit")
    assert fit.converged and fit.run["custom_parameters"] == ["extra", "pair"]
    assert fit.run["priors_kind"] == "program"
    assert fit.run["priors"]["all parameters"] == "as defined in mine.stan"
    page = render_report(fit).decode()
    assert "as defined in mine.stan" in page and "Priors: dissertation" not in page
    assert "Priors: program" in repr(fit) and fit.checks.items["prior_share"].isna().all()
    # The mean log density of independent normals is minus their entropy.
    lp = fit.draws.stats["lp"]
    expected = -14 * stats.norm(0, 0.1).entropy() - stats.norm.entropy()
    assert abs(lp.mean() - expected) < 4 * lp.std() / np.sqrt(400)


def test_unconverged_custom_parameter_fails_the_convergence_check(program_path):
    fit = fit_program(irtstan.simulate(items=4, persons=30, model="2pno", seed=1), program_path)
    assert not fit.converged and "for extra" in fit.run["problems"][0]
    assert "grid" not in fit.run["problems"][-1]
    assert set(fit.summary()["parameter"]) == {"a", "b"} and fit.summary()["r_hat"].max() < 1.01


@pytest.mark.parametrize(
    "code",
    [
        "functions {\n#include parts/outer.stan\n}",
        "functions { #include parts/inner.stan\n}",
        "/*\n#include absent.stan\n*/\nfunctions {\n#include <parts/inner.stan>\n}",
    ],
    ids=["nested", "after a brace", "in a comment"],
)
def test_includes_are_expanded_as_stanc_does(code, tmp_path):
    (directory := tmp_path / "Silva, Ana" / "parts").mkdir(parents=True)
    (directory / "outer.stan").write_text("#include parts/inner.stan\n")
    (directory / "inner.stan").write_text("real twice(real x) { return 2 * x; }\n")
    path = directory.parent / "mine.stan"
    path.write_text(code + "\nparameters { real y; }\nmodel { y ~ normal(twice(1), 1); }\n")
    (standalone := tmp_path / "standalone.stan").write_text(read_program(path))
    assert list_declarations(standalone).parameters == ("y",)


def test_missing_include_raises_stancs_error(tmp_path):
    (tmp_path / "mine.stan").write_text("#include absent.stan\n")
    with pytest.raises(irtstan.InputError, match=r"absent\.stan"):
        irtstan.compile_stan(tmp_path / "mine.stan")
