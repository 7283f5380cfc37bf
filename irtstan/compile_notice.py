"""A message on stderr whenever numba compiles irtstan's kernels instead of loading them."""

import math
import sys
import time
from functools import cache

from numba.core import event

# Compilations closer together than this are one wait to the user, and share one message.
MAX_GAP_SECONDS = 2.0


class _CompileListener(event.Listener):
    """numba holds its global compiler lock during these events, so no other lock is needed."""

    def __init__(self) -> None:
        self._depth = 0  # compiling a kernel compiles the functions that it calls
        self._last_end_time = -math.inf

    def on_start(self, compile_event: event.Event) -> None:
        if not _is_irtstan_kernel(compile_event):
            return
        if self._depth == 0 and time.monotonic() - self._last_end_time > MAX_GAP_SECONDS:
            print(
                "Compiling irtstan's kernels, once for each kind of model (up to a minute or two).",
                file=sys.stderr,
            )
        self._depth += 1

    def on_end(self, compile_event: event.Event) -> None:
        if _is_irtstan_kernel(compile_event):
            self._depth -= 1
            self._last_end_time = time.monotonic()


def _is_irtstan_kernel(compile_event: event.Event) -> bool:
    return str(compile_event.data["dispatcher"].py_func.__module__).startswith("irtstan.")


@cache
def register_compile_notice() -> None:
    """Listen for "numba:compile", which numba broadcasts only after a cache miss."""
    event.register("numba:compile", _CompileListener())
