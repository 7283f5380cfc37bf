import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import irtstan
from tests.helpers import contents, run


@pytest.fixture
def fitted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("simulate --items 8 --persons 600 --seed 1 --out y.csv --truth truth.csv") == 0
    assert run("fit y.csv --out fit --sampler grid --seed 1") == 0
    return tmp_path / "fit"


def test_fit_writes_the_promised_files(capsys, fitted):
    headers = {
        "items": "item,model,n,proportion_correct,a,a_sd,b,b_sd,c,c_sd,difficulty",
        "summary": "item,parameter,mean,sd,q05,q50,q95,mcse,ess_bulk,ess_tail,r_hat",
        "abilities": "person,mean,sd,q05,q95,raw_score,answered",
    }
    for name, header in headers.items():
        assert (fitted / f"{name}.csv").read_text().splitlines()[0] == header
    record = json.loads((fitted / "run.json").read_text())
    assert record["converged"] and record["certificate"]["holds"] and record["seed"] == 1
    assert record["seconds"]["sampling"]["cpu"] > 0
    assert "P(correct) = c + (1 - c) * Phi(a * theta - b)" in capsys.readouterr().out
    same = irtstan.fit(irtstan.simulate(items=8, persons=600, seed=1), sampler="grid", seed=1)
    pd.testing.assert_frame_equal(pd.read_csv(fitted / "items.csv"), same.items())


def test_the_commands_on_a_saved_fit(fitted, capsys):
    (fitted / "report.html").unlink()
    assert run("report fit") == 0 and "Converged" in (fitted / "report.html").read_text()
    assert run("score fit y.csv --out s.csv --scale 500,100 --plausible-values 2") == 0
    scores = pd.read_csv("s.csv")
    np.testing.assert_allclose(
        scores["mean"], 500 + 100 * pd.read_csv(fitted / "abilities.csv")["mean"], atol=2
    )
    assert list(scores)[-2:] == ["pv1", "pv2"]
    assert run("check fit --out checks") == 0 and len(pd.read_csv("checks/persons.csv")) == 600
    assert run("fit y.csv --out two --model 2pl --sampler grid --seed 1") == 0
    assert run("loo fit two --out loo.csv") == 0 and set(pd.read_csv("loo.csv")["model"]) == {
        "fit",
        "two",
    }

    assert run("export two --out mirt.csv") == 0
    assert (
        run("score mirt.csv y.csv --out a.csv") == 2 and "--convention" in capsys.readouterr().err
    )
    assert run("score mirt.csv y.csv --out a.csv --convention mirt") == 0
    assert run("score two/items.csv y.csv --out b.csv") == 0
    pd.testing.assert_frame_equal(pd.read_csv("a.csv"), pd.read_csv("b.csv"), atol=1e-5)


@pytest.mark.parametrize(
    "command",
    [
        "score fit y.csv --out y.csv",
        "score fit y.csv --out fit/abilities.csv",
        "export fit --out fit/items.csv",
        "fit y.csv --out . --sampler grid",
        "fit y.csv --out y.csv --sampler grid",
        "fit y.csv --out fit --sampler grid --chains 0",
        "check fit --out fit",
        "compare y.csv --out fit",
        "report nowhere",
        "report fit --cut 500",
        "fit y.csv --out fit --scale 500,0",
        "ranks fit --out y.csv",
        "select fit 3 --out y.csv",
    ],
)
def test_nothing_is_written_over(command, fitted):
    before = contents(fitted.parent)
    assert run(command) == 2
    assert contents(fitted.parent) == before


def test_stan_lists_and_prints_whole_programs(capsys):
    assert run("stan") == 0
    assert {"marginal", "joint_4pno", "garch"} <= set(capsys.readouterr().out.split())
    assert run("stan joint_3pno") == 0
    code = capsys.readouterr().out
    assert "vector ogive(" in code and "#include" not in code
    assert run("stan nothing") == 2


def test_help_imports_nothing_heavy():
    code = "import sys, irtstan.cli as c; c.build_parser(); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_every_public_name_loads():
    assert all(getattr(irtstan, name).__name__ == name for name in irtstan.__all__)


def test_a_long_table_is_cut_short_and_the_findings_follow_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    frame = irtstan.simulate(items=50, persons=300, seed=1).to_frame().assign(item50=1)
    frame.to_csv("y.csv")
    run(
        "fit y.csv --out fit --sampler grid --seed 1 --draws 99 --scale 50,10 --cut 55 --title June"
    )
    said = capsys.readouterr().out
    assert said.startswith("June") and "item16 " not in said.partition("Findings")[0]
    assert said.index("35 more rows") < said.index("consistency") < said.index("answer to item50")
    assert "item50" in set(pd.read_csv("fit/findings.csv")["items"])

    assert run("report fit") == 0 and "<h1>June" in (tmp_path / "fit/report.html").read_text()
    assert run("score fit y.csv --out s.csv") == 0 and "accuracy" in capsys.readouterr().out
    pd.testing.assert_frame_equal(pd.read_csv("s.csv"), pd.read_csv("fit/abilities.csv"))


def test_the_decisions_from_the_command_line(fitted, capsys):
    fit = irtstan.load(fitted)
    pd.testing.assert_frame_equal(pd.read_csv(fitted / "score-table.csv"), fit.score_table())
    capsys.readouterr()
    assert run("select fit 3") == 0 and capsys.readouterr().out.split() == fit.select(3)
    assert run("score-table fit --items item1,item4 --out t.csv") == 0
    pd.testing.assert_frame_equal(pd.read_csv("t.csv"), fit.score_table(items="item1,item4"))
    assert run("score-table truth.csv") == 0 and "percentile" in capsys.readouterr().out
    assert run("ranks fit --among 3,9 --out r.csv") == 0
    assert f"{fit.beats([3, 9]).loc[3, 9]:.3f}" in capsys.readouterr().out
    pd.testing.assert_frame_equal(pd.read_csv("r.csv"), fit.ranks())
    assert run("score truth.csv y.csv --cut -0.5 --cut 1 --method wle --title T --out s.csv") == 0
    assert {"chance_-0.5", "chance_1", "level"} <= set(pd.read_csv("s.csv"))
    assert run("check fit --out c") == 0 and len(pd.read_csv("c/item-information.csv")) == 8 * 36


def test_the_pass_rates_of_scored_persons_follow_their_weights(fitted, capsys):
    answers = pd.read_csv("y.csv", index_col=0)
    answers["w"] = np.where(answers.sum(axis=1) > 5, 1, 4) + np.arange(600) % 3
    answers.to_csv("w.csv")
    assert run("fit w.csv --weights w --out weighted --sampler grid --seed 1") == 0
    for source in ("truth.csv w.csv --weights w", "weighted w.csv"):
        capsys.readouterr()
        assert run(f"score {source} --cut 0 --out s.csv") == 0
        rate = np.average(pd.read_csv("s.csv")["chance_0"], weights=answers["w"])
        assert float(capsys.readouterr().out.split()[-4]) == pytest.approx(rate, abs=1e-3)

    answers.assign(w=answers["w"].mask(np.arange(600) == 7)).to_csv("w.csv")
    assert run("score weighted w.csv --cut 0 --out gap.csv") == 0
    said = capsys.readouterr()
    assert "no weight to person" in said.err and "pass_rate" not in said.out
    assert len(pd.read_csv("gap.csv")) == 600
