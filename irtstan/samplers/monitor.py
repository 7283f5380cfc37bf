"""Running chains on threads, under a progress bar, a deadline and Ctrl-C."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager

from tqdm import tqdm

from irtstan.errors import IrtstanError
from irtstan.timing import Stopwatch, cpu_seconds_so_far

# Python cannot interrupt a kernel, so each call is kept about this short.
_CALL_SECONDS = 0.05
# Between looks at the clock. Finding the children's CPU time costs a millisecond of it.
_PAUSES = {"wall": 0.1, "cpu": 0.5}


class OutOfTime(IrtstanError, TimeoutError):
    """The time allowed ran out."""


class _Stopped(Exception):
    """Ends a worker whose result is no longer wanted."""


class Monitor:
    def __init__(self, *, show_progress: bool | None = False) -> None:
        """With `show_progress` None, the bar shows on a terminal only."""
        self.stopwatch = Stopwatch()
        self.deadline, self._clock = math.inf, "wall"
        self._hide = None if show_progress is None else not show_progress
        self._stopping = threading.Event()
        self._done = 0
        self.iteration_count = 0  # per chain, after warm-up, discarded runs included

    def allow(self, seconds: float | None, *, of_cpu: bool) -> None:
        """Set the deadline, less any screening fit's time, and the clock that methods read."""
        if seconds is not None:
            self._clock = "cpu" if of_cpu else "wall"
            self.deadline = self.now() + seconds - self.spent("screening")

    def now(self) -> float:
        return cpu_seconds_so_far() if self._clock == "cpu" else time.perf_counter()

    def spent(self, *phases: str) -> float:
        return self.stopwatch.spent(self._clock, *phases)

    @property
    def seconds_left(self) -> float:
        return self.deadline - self.now()

    def run[Result](
        self,
        label: str,
        iterations: int,
        jobs: Sequence[Callable[[], Result]],
        threads: int,
        *,
        count_done: Callable[[], int] | None = None,
        abort: Callable[[], None] = lambda: None,
    ) -> list[Result]:
        """Run jobs that total `iterations`. On any failure, `abort` until all have stopped."""
        self._done = 0
        self._stopping.clear()
        with self._bar(label, iterations) as show, ThreadPoolExecutor(threads) as pool:
            futures = [pool.submit(job) for job in jobs]
            try:
                while True:
                    finished, pending = wait(futures, _PAUSES[self._clock], FIRST_EXCEPTION)
                    for future in finished:
                        future.result()
                    if not pending:
                        return [future.result() for future in futures]
                    if self.seconds_left < 0:
                        raise OutOfTime(f"The time allowed ran out during {label}.")
                    show(count_done or (lambda: self._done))
            except BaseException:
                self._stopping.set()
                running = [future for future in futures if not future.cancel()]
                while wait(running, 0.02).not_done:
                    abort()
                raise

    def in_pieces(self, count: int, each: int = 1, most: int = 1 << 30) -> Iterator[slice]:
        """Cut a job's `count` steps, of `each` iterations, into pieces that return promptly."""
        start, size = 0, 1
        while start < count:
            if self._stopping.is_set():
                raise _Stopped
            stop, began = min(start + size, count), time.perf_counter()
            yield slice(start, stop)
            self._done += (stop - start) * each
            pace = (time.perf_counter() - began) / (stop - start)
            start, size = stop, max(min(int(_CALL_SECONDS / (pace + 1e-9)), most), 1)

    @contextmanager
    def _bar(self, label: str, total: int) -> Iterator[Callable[[Callable[[], int]], None]]:
        if self._hide:
            yield lambda _: None
            return
        with tqdm(total=total, desc=label, leave=False, delay=0.3, disable=self._hide) as bar:
            yield lambda done: bar.disable or bar.update(done() - bar.n)
