"""A folder of files that make up one result, and are replaced together or not at all."""

import itertools
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from filelock import FileLock

from irtstan.errors import EnvironmentFailure, InputError, listing, warn
from irtstan.files import PathLike, digest, file_digest, resolved, writing
from irtstan.outputs.manifest import MANIFEST_NAME, matches_checksum, read_manifest, write_manifest
from irtstan.outputs.staging import OLD, STAGING_PREFIX, check_writable, move_over, staging
from irtstan.outputs.stdout import is_stdout

# Left by file managers, and by spreadsheets while a result is open.
_LITTER = (f"{STAGING_PREFIX}*", ".DS_Store", "Thumbs.db", "desktop.ini", "~$*", ".~lock.*#")


@dataclass(frozen=True)
class ResultFolder:
    record: str  # the JSON file that shows a folder to be one of these
    files: tuple[str, ...]  # the other usual names. The manifest decides what is replaced

    def read_record(self, folder: PathLike) -> dict[str, Any] | None:
        """The record, if the folder holds such a result."""
        path = resolved(folder) / self.record
        with suppress(OSError, ValueError, KeyError, TypeError):
            if path.is_file() and "irtstan" in (found := json.loads(path.read_bytes()))["versions"]:
                return dict(found)
        return None

    def list_file_names(self, directory: Path) -> set[str]:
        """Return the names that belong to the result in `directory`, or that a new one may use."""
        checksums = read_manifest(directory, self.record) or {}
        return {MANIFEST_NAME, self.record, *self.files, *checksums}

    def check(self, folder: PathLike, inputs: Iterable[PathLike] = ()) -> Path:
        """Refuse a non-empty directory with no earlier result, or one with `inputs` at risk."""
        directory = resolve_output_directory(folder)
        check_writable(directory)
        if not directory.exists():
            return directory
        hint = "Name a new or empty directory for the results."
        names = [
            path.name
            for path in sorted(directory.iterdir())
            if not any(fnmatch(path.name, pattern) for pattern in _LITTER)
        ]
        has_manifest = read_manifest(directory, self.record) is not None
        if names and not has_manifest and self.read_record(directory) is None:
            raise InputError(f"{directory} holds other files ({listing(names)}). {hint}")
        result_paths = {directory, *(directory / x for x in self.list_file_names(directory))}
        for path in inputs:
            if resolved(path) in result_paths and resolved(path).exists():
                raise InputError(f"The results would replace {path}, an input. {hint}")
        return directory

    def staged(self, folder: PathLike) -> AbstractContextManager[Path]:
        """Yield a scratch folder whose files replace the result in `folder` once all are written.

        The files move and the folder stays, since it may be a mount point or the working directory.
        """
        return self._stage(folder, is_update=False, overwrite=False)

    def stage_update(
        self, directory: PathLike, *, overwrite: bool = False
    ) -> AbstractContextManager[Path]:
        """Like `staged`, but add to the result. With `overwrite`, no backup is made."""
        return self._stage(directory, is_update=True, overwrite=overwrite)

    @contextmanager
    def _stage(self, path: PathLike, *, is_update: bool, overwrite: bool) -> Iterator[Path]:
        directory = self.check(path)
        is_new = not directory.exists()
        try:
            with writing(directory), staging(directory, (self.record, *self.files)) as scratch:
                yield scratch
                lock = Path(tempfile.gettempdir(), f"irtstan-{digest(directory)}.lock")
                with FileLock(lock, mode=0o666):
                    self._publish(scratch, directory, is_update=is_update, overwrite=overwrite)
        finally:
            if is_new:
                with suppress(OSError):
                    directory.rmdir()

    def _publish(self, new: Path, directory: Path, *, is_update: bool, overwrite: bool) -> None:
        previous = read_manifest(directory, self.record) or {}
        written = {path.name: file_digest(path) for path in sorted(new.iterdir())}
        conflicts = [
            name
            for name, checksum in written.items()
            if os.path.lexists(directory / name)
            and not overwrite
            and not matches_checksum(directory / name, previous.get(name), checksum)
        ]
        unwritten = set() if is_update else {*previous, *self.files} - written.keys()
        leftovers = [name for name in sorted(unwritten) if (directory / name).exists()]
        stale = [x for x in leftovers if matches_checksum(directory / x, previous.get(x))]
        write_manifest(new, self.record, previous | written if is_update else written)

        backup = _find_backup_path(directory)
        # The manifest moves first, so that an interrupted update is still recognised as a result.
        _replace_files(new, directory, [MANIFEST_NAME, *written, *stale], conflicts, backup)
        reason = "could not be verified as unchanged output of irtstan"
        if conflicts:
            warn(f"Moved {listing(conflicts)} to {backup}: the content {reason}.")
        if kept := [name for name in leftovers if name not in stale]:
            warn(
                f"Left {listing(kept)} in {directory}: the content {reason}, and is not part of "
                "the new result."
            )


def resolve_output_directory(path: PathLike) -> Path:
    if is_stdout(path):
        raise InputError(
            "The output is a directory of several files, so it cannot be '-' (stdout). "
            "Name a directory."
        )
    return resolved(path)


def _find_backup_path(directory: Path) -> Path:
    candidates = (directory / f"backup-{number}" for number in itertools.count(1))
    return next(path for path in candidates if not os.path.lexists(path))


def _replace_files(
    new: Path, directory: Path, names: list[str], conflicts: list[str], backup: Path
) -> None:
    """Move `conflicts` to `backup`, then replace or remove each of `names`; or change nothing."""
    written = {path.name for path in new.iterdir()}
    (rollback := new.with_name(OLD)).mkdir()
    try:
        for name in conflicts:
            backup.mkdir(exist_ok=True)
            if (directory / name).is_file():
                shutil.copymode(directory / name, new / name)
            (directory / name).replace(backup / name)
        for name in names:
            if (directory / name).exists():
                _link_or_copy(directory / name, rollback / name)
        for name in names:
            if name in written:
                move_over(new / name, directory / name)
            else:
                (directory / name).unlink(missing_ok=True)
    except BaseException as error:
        for undone in reversed(names):
            if undone in written and not (new / undone).exists():
                (directory / undone).replace(new / undone)
            original = (backup if undone in conflicts else rollback) / undone
            if os.path.lexists(original) and not os.path.lexists(directory / undone):
                original.replace(directory / undone)
        with suppress(OSError):
            backup.rmdir()
        if not isinstance(error, OSError):
            raise
        raise EnvironmentFailure(
            f"Could not replace {directory / name}: {error.strerror or error}. Is it open in "
            f"another program? The earlier result is as it was, and the new one is in "
            f"{_keep_beside(new, directory)}."
        ) from error


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # FAT and most cloud drives have no links
        shutil.copy2(source, target)


def _keep_beside(new: Path, folder: Path) -> Path:
    place = folder.parent if os.access(folder.parent, os.W_OK) else folder
    kept = Path(tempfile.mkdtemp(prefix=f"{folder.name}-new-", dir=place))
    for path in new.iterdir():
        shutil.move(path, kept)
    return kept
