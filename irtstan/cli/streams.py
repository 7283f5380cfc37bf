"""The command's standard streams, which escape control characters in whatever is printed."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from typing import Any, TextIO, cast

from irtstan.errors import escape_controls
from irtstan.outputs.stdout import reserve_stdout

# tqdm redraws a bar by a write that starts with a carriage return, or that only moves the cursor.
_PROGRESS_BAR_PREFIX = re.compile(r"\r|(\x1b\[A)+\Z|")


class _EscapingStream:
    def __init__(self, stream: TextIO, *, allow_progress_bars: bool = False) -> None:
        self._stream = stream
        self._allow_progress_bars = allow_progress_bars

    def write(self, text: str) -> int:
        match = _PROGRESS_BAR_PREFIX.match(text) if self._allow_progress_bars else None
        start = match.end() if match else 0
        self._stream.write(text[:start] + escape_controls(text[start:]))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def escape_stderr() -> Iterator[None]:
    with redirect_stderr(cast(TextIO, _EscapingStream(sys.stderr, allow_progress_bars=True))):
        yield


@contextmanager
def escape_stdout(*, to_stderr: bool) -> Iterator[None]:
    """With `to_stderr`, standard output carries only the table that `--out -` asks for."""
    with reserve_stdout(cast(TextIO, _EscapingStream(sys.stderr if to_stderr else sys.stdout))):
        yield
