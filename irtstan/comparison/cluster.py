"""A Dask cluster as the executor of a study's runs."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager
from typing import Any

from irtstan.errors import EnvironmentFailure, InputError, listing, spell, warn

WORKER_TIMEOUT_SECONDS = 30
RESUME_HINT = "Run the study again to resume it."


@contextmanager
def connect_cluster(address: str) -> Iterator[tuple[Executor, Callable[[], None]]]:
    """Yield the cluster's executor, and a check of its workers to call while runs are pending."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise EnvironmentFailure(f"{spell('dask')} needs irtstan's dask extra.") from None
    try:
        client = Client(address, set_as_default=False)
    except ValueError as error:
        raise InputError(f"{spell('dask', address)} is not a valid address: {error}.") from None
    except OSError as error:
        raise EnvironmentFailure(f"Could not reach the Dask scheduler: {error}.") from error
    with client:
        monitor = _WorkerMonitor(client, address)
        try:
            monitor.check_workers()
            yield client.get_executor(pure=False), monitor.check_workers
        except KilledWorker as error:
            raise EnvironmentFailure(
                f"The Dask worker {error.last_worker.address} was lost during a run, and Dask "
                f"has stopped retrying it. The worker may be out of memory. {RESUME_HINT}"
            ) from error
        except CancelledError as error:
            raise EnvironmentFailure(
                f"The Dask scheduler at {address} was lost, or cancelled a run. {RESUME_HINT}"
            ) from error


class _WorkerMonitor:
    def __init__(self, client: Any, address: str) -> None:
        self._client = client
        self._address = address
        self._workers: set[str] = set()
        self._deadline: float | None = None

    def check_workers(self) -> None:
        """Refuse multithreaded workers, report lost ones, and time out when there are none."""
        try:
            thread_counts = self._client.nthreads()
        except (OSError, RuntimeError) as error:
            raise CancelledError from error
        if threaded := [
            f"{name} has {count}" for name, count in thread_counts.items() if count > 1
        ]:
            raise InputError(
                "Each Dask worker must have one thread, because CPU time is measured per process, "
                f"but {listing(threaded, 3)}. Start them with `dask worker --nthreads 1`."
            )
        if lost := self._workers - thread_counts.keys():
            warn(f"Lost the Dask worker {listing(sorted(lost))}. Dask reschedules pending runs.")
        self._workers = set(thread_counts)
        if thread_counts:
            self._deadline = None
        elif self._deadline is None:
            self._deadline = time.monotonic() + WORKER_TIMEOUT_SECONDS
            warn(
                f"The Dask scheduler at {self._address} has no workers. Waiting up to "
                f"{WORKER_TIMEOUT_SECONDS} seconds for one."
            )
        elif time.monotonic() > self._deadline:
            raise EnvironmentFailure(
                f"The Dask scheduler at {self._address} had no workers for "
                f"{WORKER_TIMEOUT_SECONDS} seconds. Start one with "
                f"`dask worker {self._address} --nthreads 1`. {RESUME_HINT}"
            )
