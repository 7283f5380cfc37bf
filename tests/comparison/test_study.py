import importlib
import platform
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import psutil
import pytest
from scipy import stats

import irtstan
from irtstan.cli import main
from irtstan.comparison.criteria import burn_in, criteria_table, ratio_table
from irtstan.samplers.grid import GridGibbs
from tests.helpers import assert_ended, run
from tests.samplers.faulty import Shifted, Stuck

SMALL = irtstan.simulate(items=6, persons=100, model="2pno", seed=1)


def compared(samplers, responses=SMALL, **options):
    with ThreadPoolExecutor(1) as executor:
        return irtstan.compare_samplers(
            responses, model="2pno", samplers=samplers, executor=executor, **options
        )


def test_only_accurate_samplers_are_ranked(tmp_path):
    comparison = compared(
        {
            "grid": {},
            "goncalves": {},
            "metropolis-2": {},
            "wrong prior": {"sampler": "grid", "priors": irtstan.Priors(a_sd=0.5)},
            "stuck": {"sampler": Stuck},
            "short": {"sampler": "beguin-glas", "draws": 20},
            "late": {"sampler": "goncalves", "warmup": 10**8, "max_seconds": 0.2},
        },
        out=tmp_path,
    )
    table = comparison.table.set_index("sampler")
    marked = {
        "wrong prior": "disagrees",
        "stuck": "stuck",
        "short": "not converged",
        "late": "out of time",
    }
    assert table.query("status != 'ok'")["status"].to_dict() == marked
    assert list(table["rank"].dropna()) == [1, 2, 3] and table["rank"][list(marked)].isna().all()
    assert comparison.headline().set_index("sampler").loc["short", "min_ess_bulk"] == "< 50"
    runs = comparison.replicates.query("sampler == 'goncalves'")
    np.testing.assert_allclose(
        runs["cpu_seconds"],
        runs[["preparation_cpu", "warmup_cpu", "sampling_cpu", "certificate_cpu"]].sum(axis=1),
    )
    assert (runs["min_ess_per_second"] <= runs["min_ess_per_second_b"]).all() and (
        runs["min_ess_per_second_theta"] > 0
    ).all()
    irtstan.write_comparison_report(comparison, tmp_path)
    assert "disagrees" in (tmp_path / "report.html").read_text()


def test_wrong_samplers_that_agree_with_each_other_outvote_nobody(tmp_path):
    comparison = compared({"one": Shifted, "two": Shifted, "grid": {}}, replicates=1)
    status = comparison.table.set_index("sampler")["status"].to_dict()
    assert status == {"grid": "ok", "one": "disagrees", "two": "disagrees"}
    means = comparison.estimates.pivot(index="parameter", columns="sampler", values="mean")
    shifts = (means["one"] - means["reference"]).filter(like="b of")
    np.testing.assert_allclose(shifts, 0.5, atol=0.15)

    (reference,) = comparison.references.values()
    reference["converged"] = False
    unconfirmed = replace(comparison)
    assert set(unconfirmed.table["status"]) == {"unconfirmed"}
    irtstan.write_comparison_report(unconfirmed, tmp_path)
    assert "can be trusted" not in (tmp_path / "report.html").read_text()


def test_fresh_data_gives_each_replicate_its_own_reference_and_the_page_says_so(tmp_path):
    def exam(seed):
        return irtstan.simulate(items=6, persons=100, model="2pno", seed=seed)

    comparison = compared({"<b>$x$": "grid"}, exam, replicates=3, seed=5)
    assert list(comparison.references) == [exam(seed).fingerprint for seed in (5, 6, 7)]
    (row,) = comparison.table.itertuples()
    logs = np.log(comparison.replicates["min_ess_per_second"])
    interval = np.exp(stats.t.interval(0.9, 2, logs.mean(), logs.sem()))
    assert row.status == "ok" and len(comparison.starts) == 12
    np.testing.assert_allclose([row.min_ess_per_second_low, row.min_ess_per_second_high], interval)
    irtstan.write_comparison_report(comparison, tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "<b>$x$" not in page and "&lt;b&gt;$x$" in page
    for fact in ("fresh data", "<b>seed</b>: 5", row.worst_parameter, platform.system()):
        assert fact in page


def test_the_command_simulates_a_study_afresh(tmp_path):
    fresh = f"--fresh-data --samplers grid --model 2pno --workers 1 --out {tmp_path}"
    assert run(f"compare --example lsat7 {fresh}") == 2
    assert run(f"compare --study 1 {fresh}") == 0
    assert pd.read_csv(tmp_path / "replicates.csv")["data"].nunique() == 2


def test_a_lead_within_the_noise_is_not_claimed():
    comparison = compared(["grid"], replicates=1)
    (sound,) = comparison.runs
    seconds = {"first": [1, 1.1, 0.9], "second": [10, 14, 9], "third": [12, 11, 13]}
    runs = [
        sound | {"sampler": name, "replicate": at + 1, "cpu_seconds": spent}
        for name, each in seconds.items()
        for at, spent in enumerate(each)
    ]
    reference = next(iter(comparison.references.values())) | {"estimates": sound["estimates"]}
    table = replace(comparison, runs=runs, references={sound["data"]: reference}).table
    assert list(table["sampler"]) == list(seconds)
    assert table["beats_next"].tolist() == [True, False, pd.NA]


def test_the_budget_is_cpu_time_so_waiting_costs_nothing():
    class Waiting(GridGibbs):
        def warm_up(self):
            time.sleep(2.5 * (len(self.responses.persons) == 100))
            return super().warm_up()

    samplers = {"cpu": Waiting, "wall": {"sampler": Waiting, "cpu_budget": False}}
    table = compared(samplers, replicates=1, max_seconds=2).table.set_index("sampler")
    assert table["status"]["cpu"] == "ok" and table["status"]["wall"] != "ok"


def test_a_run_is_reused_only_while_its_code_and_data_are_unchanged(tmp_path, monkeypatch):
    (tmp_path / "my_sampler.py").write_text(
        "from my_helper import shift\n"
        "from irtstan.samplers.grid import GridGibbs\n"
        "class Mine(GridGibbs):\n"
        "    def draw(self, count, thin):\n"
        "        return shift(super().draw(count, thin))\n"
    )
    helper = "def shift(draws):\n    draws['b'][:] += {}\n    return draws\n"
    monkeypatch.syspath_prepend(tmp_path)

    def study(amount, responses=SMALL):
        (tmp_path / "my_helper.py").write_text(helper.format(amount))
        for name in ("my_helper", "my_sampler"):
            monkeypatch.delitem(sys.modules, name, raising=False)
        samplers = {"grid": {}, "mine": {"sampler": importlib.import_module("my_sampler").Mine}}
        table = compared(samplers, responses, replicates=1, out=tmp_path / "study").table
        return table.set_index("sampler").sort_index()

    first = study(0)
    assert list(first["status"]) == ["ok", "ok"]
    assert study(0)["cpu_seconds"].equals(first["cpu_seconds"])
    edited = study(0.5)
    assert edited["status"]["mine"] == "disagrees"
    assert edited["cpu_seconds"]["grid"] == first["cpu_seconds"]["grid"]
    other_data = study(0.5, SMALL.take(np.arange(90)))
    assert other_data["min_ess_bulk"]["grid"] != first["min_ess_bulk"]["grid"]


def test_every_option_works_or_is_refused_before_a_run(tmp_path):
    frame = SMALL.to_frame().astype(int).mask(np.eye(100, 6, dtype=bool), 9)
    assert compared(["grid"], frame, replicates=1, missing=9, max_kept=1000).runs[0]["converged"]
    for option in ({"threads": 2}, {"track": "all"}, {"sampler": "grid"}, {"target_ess": 10**7}):
        with pytest.raises(irtstan.InputError, match=next(iter(option))):
            compared(["grid"], **option)
    with pytest.raises(irtstan.InputError, match="seed"):
        compared({"grid": {"seed": 2}})
    assert run(f"compare --study 1 --missing 9 --out {tmp_path}") == 2


def test_a_long_run_is_not_thinned_past_the_log_posterior_s_memory():
    (only,) = compared(["goncalves"], replicates=1, target_ess=3000).runs
    assert only["iterations"] > 16_000
    assert only["lags"][1] < min(only["inefficiency"]) / 4


def test_the_criteria_follow_from_the_inefficiency():
    def record(name, pace):
        timing = {"seconds_per_iteration": pace, "setup_seconds": 20.0, "chains": 2}
        return {"sampler": name, "burn_in": 0, "inefficiency": [10, 40], **timing}

    criteria = criteria_table([record("quick", 0.001), record("slow", 0.002)])
    best = criteria.query("sampler == 'quick' and start == 'best'").iloc[0]
    assert list(
        best[["lp_ess_per_140000", "seconds_to_ess_1000", "ess_in_60_seconds"]]
    ) == pytest.approx([14_000, 20, 5_000])
    assert criteria["lp_ess_per_140000"][0] == pytest.approx((14_000 + 3_500) / 2)
    ratios = ratio_table(criteria).set_index(["criterion", "start", "over"]).sort_index()
    assert ratios["slow"]["seconds_per_iteration", "mean", "quick"] == pytest.approx(2)


def test_burn_in_ends_where_the_drift_does():
    noise = np.random.default_rng(1).normal(size=(2, 4, 100))
    assert burn_in(noise[0] - 50 * (np.arange(100) < 30), noise[1], warmup=1000) == 300


def test_a_killed_study_resumes_with_nothing_lost_or_repeated(tmp_path):
    irtstan.write_responses(SMALL, tmp_path / "answers.csv")
    out = tmp_path / "study"
    arguments = ["compare", tmp_path / "answers.csv", "--out", out, "--samplers", "grid,goncalves"]
    arguments = [*map(str, arguments), "--model", "2pno", "--replicates", "4", "--workers", "1"]
    with subprocess.Popen([sys.executable, "-m", "irtstan", *arguments]) as study:
        while len(list(out.glob("runs/*-?.json"))) < 2 and study.poll() is None:
            time.sleep(0.01)
        workers = psutil.Process(study.pid).children()
        study.kill()
    assert_ended(workers)
    finished = {path: path.read_bytes() for path in out.glob("runs/*-?.json")}
    assert 2 <= len(finished) < 8

    assert main(arguments) == 0
    assert all(path.read_bytes() == content for path, content in finished.items())
    runs = pd.read_csv(out / "replicates.csv")
    assert len(runs) == len(runs[["sampler", "replicate"]].drop_duplicates()) == 8
    promised = "sampler cpu_seconds min_ess_bulk min_ess_per_second median_ess_per_second"
    promised += " lp_ess max_r_hat agrees"
    assert pd.read_csv(out / "comparison.csv")[promised.split()].notna().all(axis=None)
    assert main([*arguments, "--seed", "7"]) == 2


def test_concurrent_runs_in_one_process_are_refused():
    with ThreadPoolExecutor(2) as executor, pytest.raises(irtstan.InputError, match="one thread"):
        irtstan.compare_samplers(SMALL, model="2pno", samplers=["grid"], executor=executor)


def test_rerun_keeps_the_users_files_and_replaces_an_unchanged_report(tmp_path):
    for _ in range(2):
        comparison = compared(["grid"], replicates=1, out=tmp_path)
        irtstan.write_comparison_report(comparison, tmp_path)
        (tmp_path / "notes.txt").write_text("notes")
    assert not list(tmp_path.glob("backup-*"))
    (tmp_path / "report.html").write_text("annotated")
    with pytest.warns(irtstan.IrtstanWarning, match="Moved report.html"):
        irtstan.write_comparison_report(comparison, tmp_path)
    assert (tmp_path / "backup-1/report.html").read_text() == "annotated"
    assert (tmp_path / "notes.txt").read_text() == "notes"
