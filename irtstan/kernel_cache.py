"""The disk cache of compiled kernels. Any failure to read or write it is a cache miss.

numba's own cache lists a function's signatures in an index file, which concurrent writers can
leave pointing at another signature's machine code. Here each signature has one self-contained,
checksummed file, written by an atomic rename.
"""

import hashlib
import os
import pickle
import shutil
import sys
import time
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps

from irtstan.compile_notice import register_compile_notice
from irtstan.files import cache_folder, digest, file_digest

ENTRY_SUFFIX = ".kernel"
MAX_IDLE_SECONDS = 30 * 24 * 3600
_CHECKSUM_SIZE = hashlib.sha256().digest_size
_PACKAGE_DIRECTORY = Path(__file__).parent
_KEYED_DIRECTORIES = ("numerics", "engine", "model", "samplers/dissertation")
# No kernel in another module uses these, and an entry's name covers its own source file.
UNKEYED_PATHS = ("model/tables", "numerics/importance.py")


def list_keyed_sources() -> list[Path]:
    """Return the source files whose code or constants may be compiled into another's kernel."""
    return [
        path
        for directory in _KEYED_DIRECTORIES
        for path in sorted(_PACKAGE_DIRECTORY.glob(f"{directory}/**/*.py"))
        if not any(path.is_relative_to(_PACKAGE_DIRECTORY / name) for name in UNKEYED_PATHS)
    ]


def open_cache_directory() -> Path:
    """Return the directory for this version's kernels, record its use, and prune idle ones."""
    key = digest(numba.__version__, *(path.read_bytes() for path in list_keyed_sources()))
    directory = cache_folder() / "kernels" / key
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
        os.utime(directory)
    # Another installed version may be in use, so only the time of last use decides.
    for sibling in directory.parent.glob("[0-9a-f]" * len(key)):
        with suppress(OSError):
            if sibling != directory and time.time() - sibling.stat().st_mtime > MAX_IDLE_SECONDS:
                shutil.rmtree(sibling)
    return directory


def enable_caching(dispatcher: Any, directory: Path) -> None:
    """Cache the signatures of `dispatcher` in `directory`, unless its source is not a file."""
    register_compile_notice()
    with suppress(OSError):
        dispatcher._cache = _KernelCache(dispatcher.py_func, directory)


@cache
def _hash_source_file(filename: str) -> str:
    return file_digest(Path(filename))


class _KernelCache(NullCache):
    def __init__(self, function: FunctionType, directory: Path) -> None:
        self._function = function
        self._directory = directory
        self._source_hash = _hash_source_file(function.__code__.co_filename)

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            content = self._get_entry_path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = content[:_CHECKSUM_SIZE], content[_CHECKSUM_SIZE:]
        if hashlib.sha256(payload).digest() != checksum:
            return None
        # The path has only the names of the types, which distinct classes can share.
        try:
            stored_signature, state = pickle.loads(payload)
        except ImportError, AttributeError:
            return None
        return CompileResult._rebuild(context, *state) if stored_signature == signature else None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that are valid only in this process
            return
        payload = dumps((signature, result._reduce()))
        temporary_path = self._directory / f"{uuid.uuid4().hex}.tmp"
        with suppress(OSError):
            try:
                self._directory.mkdir(parents=True, exist_ok=True)
                temporary_path.write_bytes(hashlib.sha256(payload).digest() + payload)
                temporary_path.replace(self._get_entry_path(signature, result.codegen))
            finally:
                temporary_path.unlink(missing_ok=True)

    def _get_entry_path(self, signature: Any, codegen: Any) -> Path:
        function = self._function
        key = digest(
            self._source_hash,
            function.__module__,
            function.__code__.co_firstlineno,
            dumps([cell.cell_contents for cell in function.__closure__ or ()]),
            signature,
            codegen.magic_tuple(),
            sys.implementation.cache_tag,
        )
        return self._directory / f"{function.__name__}-{key}{ENTRY_SUFFIX}"
