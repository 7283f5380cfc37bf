"""Where a study's runs go. Each is stored as it ends, so that a study can resume."""

import json
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import loky
from tqdm import tqdm

from irtstan.comparison.cluster import RESUME_HINT, connect_cluster
from irtstan.errors import EnvironmentFailure, InputError
from irtstan.options.comparison import ComparisonOptions
from irtstan.outputs.staging import replacing

Record = dict[str, Any]
_MOST_WORKERS = 4
_POLL_SECONDS = 1
_RUN_LOCK = threading.Lock()


def run_all(
    tasks: Mapping[str, Callable[[], Record]], folder: Path | None, options: ComparisonOptions
) -> dict[str, Record]:
    """Each task's result by its name, which is also that of its file in the folder."""
    stored = {name: folder / f"{name}.json" for name in tasks} if folder else {}
    done = {name: json.loads(path.read_bytes()) for name, path in stored.items() if path.exists()}
    if not (waiting := [name for name in tasks if name not in done]):
        return done
    hide = None if options.progress is None else not options.progress
    with (
        _open_executor(options, len(waiting)) as (executor, check_workers),
        tqdm(desc="runs", total=len(waiting), leave=False, disable=hide) as progress_bar,
    ):
        futures = {executor.submit(_run_exclusively, tasks[name]): name for name in waiting}

        def store_results(finished: set[Future[Record]]) -> None:
            # A Dask worker holds a result until the last reference to its future is dropped.
            # Failures come last, so that the runs that finished with them are stored.
            for future in sorted(finished, key=lambda x: x.cancelled() or bool(x.exception())):
                done[name := futures.pop(future)] = future.result()
                if folder:
                    write_json(stored[name], done[name])
                progress_bar.update()

        try:
            while futures:
                store_results(wait(futures, _POLL_SECONDS, FIRST_COMPLETED).done)
                if futures:
                    check_workers()
        finally:
            for future in futures if options.executor or options.dask else ():
                future.cancel()
    return done


def _run_exclusively(task: Callable[[], Record]) -> Record:
    if not _RUN_LOCK.acquire(blocking=False):
        raise InputError(
            "Two runs were started in one process, but CPU time is measured per process. "
            "Use workers that are separate processes, with one thread each."
        )
    try:
        return task()
    finally:
        _RUN_LOCK.release()


@contextmanager
def _open_executor(
    options: ComparisonOptions, task_count: int
) -> Iterator[tuple[Executor, Callable[[], None]]]:
    """Yield the executor, and a check of its workers to call while runs are pending."""
    if options.dask:
        with connect_cluster(options.dask) as cluster:
            yield cluster
    elif options.executor:
        yield options.executor, lambda: None
    else:
        with _local_pool(options.workers, task_count) as pool:
            yield pool, lambda: None


def write_json(path: Path, content: Record) -> None:
    with replacing(path) as scratch:
        scratch.write_text(json.dumps(content, default=lambda x: x.item()), encoding="utf-8")


@contextmanager
def _local_pool(workers: int | None, tasks: int) -> Iterator[Executor]:
    count = workers or min(loky.cpu_count(only_physical_cores=True), _MOST_WORKERS)
    one_thread = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
    # The timeout ends a worker whose parent was killed before it could begin to watch.
    pool = loky.ProcessPoolExecutor(
        min(count, tasks), env=one_thread, initializer=_end_with_parent, timeout=10
    )
    try:
        yield pool
    except loky.BrokenProcessPool as error:
        raise EnvironmentFailure(f"A worker was killed. {RESUME_HINT}") from error
    finally:
        pool.shutdown(kill_workers=True)


def _end_with_parent() -> None:
    """A worker whose parent is killed outright would otherwise run on."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
