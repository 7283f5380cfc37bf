"""Studies on a local Dask cluster that listens on the loopback interface."""

import os
import threading
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest

import irtstan
from irtstan.comparison.workers import run_all
from irtstan.options.comparison import ComparisonOptions
from tests.comparison.test_study import SMALL, compared
from tests.helpers import run

dask = pytest.importorskip("dask", reason="needs the dask extra")
distributed = pytest.importorskip("distributed", reason="needs the dask extra")
start_cluster = partial(
    distributed.LocalCluster,
    n_workers=1,
    threads_per_worker=1,
    host="127.0.0.1",
    protocol="tcp://",
    scheduler_port=0,
    dashboard_address=None,
    scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
)


def run_compare(cluster, directory):
    options = f"--samplers grid --out {directory} --dask {cluster.scheduler_address}"
    return run(f"compare --example lsat7 --model 2pno {options}")


def test_multithreaded_worker_is_refused(tmp_path, capsys):
    with start_cluster(threads_per_worker=2, processes=False) as cluster:
        assert run_compare(cluster, tmp_path) == 2
    assert "--nthreads 1" in capsys.readouterr().err and not list(tmp_path.glob("runs/*"))


def test_cluster_without_workers_warns_and_times_out(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("irtstan.comparison.cluster.WORKER_TIMEOUT_SECONDS", 0.5)
    with start_cluster(n_workers=0) as cluster:
        assert run_compare(cluster, tmp_path) == 1
    output = capsys.readouterr().err
    assert "has no workers" in output and "dask worker tcp://127.0.0.1" in output


def test_killed_worker_is_an_environment_failure():
    with dask.config.set({"distributed.scheduler.allowed-failures": 0}), start_cluster() as cluster:
        options = ComparisonOptions(dask=cluster.scheduler_address)
        with pytest.raises(irtstan.EnvironmentFailure, match=r"worker .* was lost"):
            run_all({"exit": partial(os._exit, 1)}, None, options)


def test_lost_scheduler_is_an_environment_failure():
    with start_cluster(n_workers=0) as cluster:
        options = ComparisonOptions(dask=cluster.scheduler_address)
        (timer := threading.Timer(2, cluster.close)).start()
        with pytest.raises(irtstan.EnvironmentFailure, match=r"scheduler .* was lost"):
            run_all({"pending": dict}, None, options)
        timer.join()


def test_stored_results_are_released(tmp_path):
    def wait_until_results_are_released():
        deadline = time.monotonic() + 10
        while len(distributed.get_worker().data) and time.monotonic() < deadline:
            time.sleep(0.02)
        return {"held_count": len(distributed.get_worker().data)}

    with start_cluster(processes=False) as cluster:
        tasks = dict.fromkeys("abc", wait_until_results_are_released)
        results = run_all(tasks, tmp_path, ComparisonOptions(dask=cluster.scheduler_address))
    assert list(results.values()) == [{"held_count": 0}] * 3
    assert len(list(tmp_path.glob("*.json"))) == 3


@pytest.mark.slow
def test_a_dask_cluster_gives_the_same_draws(tmp_path):
    irtstan.write_responses(SMALL, source := tmp_path / "answers.csv")
    with start_cluster(n_workers=2) as cluster:
        options = f"--model 2pno --samplers grid,goncalves --dask {cluster.scheduler_address}"
        assert run(f"compare {source} --out {tmp_path / 'study'} {options}") == 0
    remote = pd.read_csv(tmp_path / "study" / "replicates.csv")
    np.testing.assert_allclose(
        remote["min_ess_bulk"], compared(["grid", "goncalves"]).replicates["min_ess_bulk"]
    )
