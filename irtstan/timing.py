"""Time by phase, child processes included."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil


def cpu_seconds() -> float:
    """CPU time of every thread of this process and of its finished children."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def cpu_seconds_so_far() -> float:
    """The same, with the children that are still running."""
    seconds = cpu_seconds()
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            seconds += sum(child.cpu_times()[:2])
    return seconds


class Stopwatch:
    """Adds up CPU and wall seconds under phase names."""

    def __init__(self) -> None:
        self.phases: dict[str, dict[str, float]] = {}

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        cpu, wall = cpu_seconds(), time.perf_counter()
        try:
            yield
        finally:
            self._add(name, cpu_seconds() - cpu, time.perf_counter() - wall)

    def move(self, source: str, target: str, cpu: float, threads: int) -> None:
        """Rebook CPU time that `threads` threads spent, within one phase, on another's work."""
        self._add(source, -cpu, -cpu / threads)
        self._add(target, cpu, cpu / threads)

    def _add(self, name: str, cpu: float, wall: float) -> None:
        spent = self.phases.setdefault(name, {"cpu": 0.0, "wall": 0.0})
        spent["cpu"] += cpu
        spent["wall"] += wall

    def spent(self, clock: str, *names: str) -> float:
        """By the "cpu" or the "wall" clock."""
        return sum(self.phases[name][clock] for name in names if name in self.phases)
