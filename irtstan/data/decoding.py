"""A text file, compressed or not, as UTF-8."""

import bz2
import codecs
import gzip
import lzma
import math
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from irtstan.data.limits import available_memory, check_memory
from irtstan.errors import InputError, listing, spell

_ASSUMED = "cp1252"
_USUAL = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", _ASSUMED]
_BYTES_PER_FILE_BYTE = 8  # what reading takes at its peak
_SAMPLE = "Use a sample."
_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
_TAR_EXTENSIONS = (".tar", *(f".tar{extension}" for extension in _OPENERS))


class Text(NamedTuple):
    utf8: bytes
    source: str
    notes: tuple[str, ...] = ()


def read_text(path: Path, encoding: str | None) -> Text:
    size = path.stat().st_size
    check_memory(_BYTES_PER_FILE_BYTE * size, f"Reading {path}", _SAMPLE)
    with open_bytes(path) as file:
        return decode(read_all(file, str(path), size), str(path), encoding)


def read_head(path: Path) -> bytes:
    with open_bytes(path) as file:
        return file.read(1 << 20)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Any compression that the ending names is undone."""
    name = path.name.lower()
    if name.endswith(".zip"):
        with zipfile.ZipFile(path) as archive:
            names = [member.filename for member in archive.infolist() if not member.is_dir()]
            with archive.open(_get_only_member(path, names)) as file:
                yield file
    elif name.endswith(_TAR_EXTENSIONS):
        with tarfile.open(path) as tar:
            names = [member.name for member in tar if member.isfile()]
            yield cast(IO[bytes], tar.extractfile(_get_only_member(path, names)))
    else:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            yield file


def _get_only_member(path: Path, names: list[str]) -> str:
    if len(names) != 1:
        raise InputError(
            f"Could not read {path}: an archive must hold one file, and it has "
            f"{listing(names) or 'none'}."
        )
    return names[0]


def read_all(file: IO[bytes], source: str, least: int = 0) -> bytes:
    """A compressed file can hold anything, so reading stops at what memory could take."""
    blocks, room = [], available_memory() // _BYTES_PER_FILE_BYTE
    while block := file.read(max(least, 1 << 24)):
        blocks.append(block)
        if (room := room - len(block)) < 0:
            check_memory(math.inf, f"Reading {source}", _SAMPLE)
    return b"".join(blocks)


def find_encoding(raw: bytes) -> str | None:
    import chardet

    # Its usual sample misses a lone accent far down. Where there is none, that sample will do.
    most = chardet.DEFAULT_MAX_BYTES if raw.isascii() else len(raw)
    return chardet.detect(raw, max_bytes=most, include_encodings=_USUAL, compat_names=False)[
        "encoding"
    ]


def decode(raw: bytes, source: str, encoding: str | None) -> Text:
    name = encoding or find_encoding(raw)
    advice = f"name its encoding, as in {spell('encoding', 'cp1251')} or shift_jis"
    if name is None:
        raise InputError(f"{source} is not a text table.")
    try:
        utf8 = raw if name == "ascii" else raw.decode(name).encode().removeprefix(codecs.BOM_UTF8)
    except (UnicodeError, LookupError) as error:
        raise InputError(f"Could not read {source} as {name} ({error}): {advice}.") from None
    note = f"{source} is not Unicode, and was read as Windows-1252. If names look wrong, {advice}."
    return Text(utf8, source, (note,) if name == _ASSUMED and not encoding else ())
