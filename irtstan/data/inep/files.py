"""Find and open INEP's two files, in its .zip or unpacked."""

import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from irtstan.data.decoding import decode, open_bytes, read_all
from irtstan.data.delimited import from_text
from irtstan.data.sources import read_table
from irtstan.data.table import Table
from irtstan.errors import InputError, listing
from irtstan.files import PathLike, resolved

MICRODATA = "MICRODADOS_ENEM_<year>.csv or RESULTADOS_<year>.csv"
_ITEMS = "ITENS_PROVA_<year>.csv"
_NAMES = {
    MICRODATA: re.compile(r"(microdados_enem|resultados)_\d{4}\.csv", re.IGNORECASE),
    _ITEMS: re.compile(r"itens_prova_\d{4}\.csv", re.IGNORECASE),
}
_DAMAGE = OSError, EOFError, zipfile.BadZipFile, zlib.error, lzma.LZMAError


@contextmanager
def opened(path: PathLike, kind: str) -> Iterator[IO[bytes]]:
    """The file itself, or the one of this `kind` in a .zip. Reading it may raise InputError."""
    try:
        if not _is_zip(path):
            with open_bytes(resolved(path)) as file:
                yield file
            return
        with zipfile.ZipFile(resolved(path)) as archive:
            names = archive.namelist()
            found = [name for name in names if _NAMES[kind].fullmatch(PurePosixPath(name).name)]
            if len(found := found or names) != 1:
                raise InputError(f"{path} must hold one {kind}. It has {listing(found, 4)}.")
            with archive.open(found[0]) as member:
                yield member
    except NotImplementedError:
        raise InputError(
            f"Python cannot undo the compression of {path}. Unpack it first."
        ) from None
    except _DAMAGE as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"Could not read {path}: {cause}.") from error


def read_item_file(items: PathLike | None, microdata: PathLike) -> Table:
    """If it is not named, it is in the microdata's .zip, or beside the microdata under its year."""
    if items is None and not _is_zip(microdata):
        year = re.findall(r"20\d\d", Path(microdata).name)
        items = Path(microdata).with_name(_ITEMS.replace("<year>", "".join(year[-1:])))
        if not items.is_file():
            raise InputError(f"There is no {_ITEMS} beside {microdata}. Name the item file too.")
    path = microdata if items is None else items
    if not _is_zip(path):
        return read_table(path).without_empty_rows()
    with opened(path, _ITEMS) as file:
        source = f"the item file in {path}"
        return from_text(decode(read_all(file, source), source, None)).without_empty_rows()


def _is_zip(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".zip"
