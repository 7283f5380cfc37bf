"""Hidden folders in which output is finished before it takes its place."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from irtstan.errors import EnvironmentFailure, InputError
from irtstan.files import writing

STAGING_PREFIX = ".irtstan-"
NEW, OLD = "new", "old"  # inside it: the output, and what that is to replace
_LOCK = "in-use.lock"
_NO_LOCK = (OSError, NotImplementedError)  # it is taken, or the file system has no locks


def check_writable(folder: Path) -> None:
    """Refuse a folder that cannot be written to, or cannot be made."""
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, where a folder is needed. Name another place.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise EnvironmentFailure(f"Could not write in {folder}: {nearest} is read-only.")


@contextmanager
def staging(folder: Path, files: Collection[str] = ()) -> Iterator[Path]:
    """Yield an empty scratch folder inside `folder`, so that moving a file out of it is atomic.

    `files` names what will be written, by which what a killed run left is known too.
    """
    folder.mkdir(parents=True, exist_ok=True)
    _remove_abandoned(folder, {_LOCK, NEW, OLD, *files})
    hidden = Path(tempfile.mkdtemp(prefix=STAGING_PREFIX, dir=folder))
    lock = FileLock(hidden / _LOCK)
    try:
        with suppress(*_NO_LOCK):
            lock.acquire()
        (hidden / NEW).mkdir()
        yield hidden / NEW
    finally:
        lock.release()
        shutil.rmtree(hidden, ignore_errors=True)


def _remove_abandoned(folder: Path, ours: set[str]) -> None:
    """A killed run leaves persons' answers behind. A live one holds its folder's lock."""
    for hidden in folder.glob(f"{STAGING_PREFIX}*"):
        with suppress(*_NO_LOCK):
            held = {x.name for x in hidden.iterdir() if not x.name.startswith(STAGING_PREFIX)}
            # One with no output may be about to take its lock. One with other files is not ours.
            if held - {_LOCK} and held <= ours and not hidden.is_symlink():
                with FileLock(hidden / _LOCK, timeout=0):
                    pass
                shutil.rmtree(hidden)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has finished, whatever is there."""
    with writing(path), staging(path.parent) as scratch:
        yield scratch / path.name
        move_over(scratch / path.name, path)


def move_over(new: Path, old: Path) -> None:
    """Replace a file and keep its permissions, so that a private file stays private."""
    with suppress(FileNotFoundError):
        shutil.copymode(old, new)
    new.replace(old)
