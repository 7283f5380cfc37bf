"""Standard output as an output path, which is spelled "-"."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from contextvars import ContextVar
from pathlib import Path
from typing import TextIO

from irtstan.errors import escape_controls
from irtstan.files import writing

_RESERVED_STREAM: ContextVar[TextIO] = ContextVar("reserved_stream")


def is_stdout(path: object) -> bool:
    """Only the string counts, so that "./-" and `Path("-")` still name a file."""
    return isinstance(path, str) and path == "-"


@contextmanager
def reserve_stdout(message_stream: TextIO) -> Iterator[None]:
    """Send `print` to `message_stream`, and keep standard output for `stage_stdout`."""
    token = _RESERVED_STREAM.set(sys.stdout)
    try:
        with redirect_stdout(message_stream):
            yield
    finally:
        _RESERVED_STREAM.reset(token)


@contextmanager
def stage_stdout() -> Iterator[Path]:
    """Yield a temporary path, whose UTF-8 text is printed once the block has finished."""
    stream = _RESERVED_STREAM.get(sys.stdout)
    with tempfile.TemporaryDirectory() as directory:
        with writing(path := Path(directory, "stdout")):
            yield path
        stream.flush()
        with path.open("rb") as file:
            if stream.isatty():
                stream.writelines(escape_controls(line.decode()) for line in file)
            elif hasattr(stream, "buffer"):  # bypasses the locale's encoding
                shutil.copyfileobj(file, stream.buffer)
            else:
                stream.writelines(line.decode() for line in file)
        stream.flush()
