"""Paths, the cache folder, and plain errors for a disk that fails."""

import errno
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from irtstan.errors import EnvironmentFailure, InputError

PathLike = str | os.PathLike[str]


def cache_folder() -> Path:
    return resolved(os.environ.get("IRTSTAN_CACHE") or platformdirs.user_cache_dir("irtstan"))


def resolved(path: PathLike) -> Path:
    """The absolute path with links and `..` followed. A name that no file can have is refused."""
    try:
        real = Path(os.path.realpath(path))
    except (TypeError, ValueError) as error:
        raise InputError(f"{path!r} cannot name a file: {error}.") from None
    try:
        real.stat()
    except OSError as error:
        if error.errno in (errno.ELOOP, errno.ENAMETOOLONG):
            raise InputError(f"{path} cannot name a file: {error.strerror}.") from None
    return real


def digest(*parts: object) -> str:
    """A short name that changes whenever any part does."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def writing(what: PathLike, advice: str = "") -> Iterator[None]:
    """Report a failure of the disk in one line."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise EnvironmentFailure(f"Could not write {what}: {cause}. {advice}".strip()) from error
