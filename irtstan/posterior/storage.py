"""`posterior.nc`, which holds all that `load` needs, and the folder around it."""

import hashlib
import io
from pathlib import Path
from typing import Any

import numpy as np

from irtstan.arrays import Array
from irtstan.errors import InputError
from irtstan.files import PathLike, resolved
from irtstan.outputs.folders import ResultFolder
from irtstan.posterior.datatree import FORMAT_VERSION, Contents, from_arrays, to_datatree
from irtstan.posterior.migrations import MIGRATIONS

POSTERIOR, REPORT = "posterior.nc", "report.html"
_TABLES = (
    *("items", "summary", "abilities", "groups", "regression", "dif", "gaps"),
    *("findings", "options", "score-table", "cuts", "booklets", "population"),
)
FIT_FOLDER = ResultFolder("run.json", (*(f"{name}.csv" for name in _TABLES), POSTERIOR, REPORT))
# HDF5's own checksums miss a zeroed block, and it ignores whatever follows its data.
_SEAL = b"irtstan sha256:"
_CHECKSUM_NOTE = "The last 32 bytes of this file are the SHA-256 of its HDF5 data."
_MAX_FIXED_WIDTH = 40  # characters


def write_posterior(fit: Contents, path: Path) -> None:
    compressed = {"zlib": True, "complevel": 1}
    encoding: dict[str, dict[str, object]] = {"/observed_data": {"code": compressed}}
    persons = fit.responses.persons
    # A fixed width is smaller and faster for short names, but pads every name to the longest.
    if persons.dtype.kind not in "iu" and persons.astype(str).str.len().max() <= _MAX_FIXED_WIDTH:
        encoding["/observed_data"]["person"] = {"dtype": "S1"}
    if fit.responses.choices:
        encoding["/choices"] = {"chosen": compressed}
    if fit.responses.omissions is not None:
        encoding["/omissions"] = {"kind": compressed}
    tree = to_datatree(fit)
    tree.attrs["checksum"] = _CHECKSUM_NOTE
    # Built in memory, since HDF5 can crash the process when the disk fills under it.
    tree.to_netcdf(image := io.BytesIO(), engine="h5netcdf", encoding=encoding)
    data = image.getvalue()
    with path.open("wb") as file:
        file.writelines([data, _SEAL, hashlib.sha256(data).digest()])


def read_posterior(source: PathLike) -> Contents:
    """From a fit's folder or its `posterior.nc`, in this format or any earlier one."""
    import h5netcdf

    path = Path(source, POSTERIOR) if resolved(source).is_dir() else Path(source)
    if not path.is_file():
        raise InputError(f"{source} holds no saved fit: there is no {path}.")
    try:
        is_sealed = _verify_seal(path)
        with h5netcdf.File(path, "r", decode_vlen_strings=True) as tree:
            attributes = {str(name): value for name, value in tree.attrs.items()}
            version = int(attributes["format_version"])
            if version <= FORMAT_VERSION:
                if "checksum" in attributes and not is_sealed:
                    raise ValueError("its checksum is gone")
                groups = {
                    group: {name: _read_variable(x) for name, x in node.variables.items()}
                    for group, node in tree.groups.items()
                }
                for earlier in range(version, FORMAT_VERSION):
                    MIGRATIONS[earlier](attributes, groups)
                return from_arrays(attributes, groups)
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is damaged, or is not a fit saved by irtstan: {error}") from error
    raise InputError(f"{path} has format {version}, from a newer irtstan. Upgrade to open it.")


def _read_variable(variable: Any) -> Array:
    """Read text as objects. xarray would pad every string to the longest, in memory."""
    values = variable[...]
    if values.dtype == "S1":
        return np.strings.decode(values.view(f"S{values.shape[1]}")[:, 0], "utf-8")
    return values.astype(bool) if variable.attrs.get("dtype") == "bool" else values


def _verify_seal(path: Path) -> bool:
    """Whether the file has a checksum. It is tested first, since damage can hang HDF5."""
    content, length = memoryview(path.read_bytes()), len(_SEAL) + 32
    data, seal = content[:-length], bytes(content[-length:])
    if seal.startswith(_SEAL) and seal != _SEAL + hashlib.sha256(data).digest():
        raise ValueError("its checksum does not match")
    return seal.startswith(_SEAL)


def is_saved_fit(path: PathLike) -> bool:
    """Whether the user means a fit by this path, and not a table."""
    return resolved(path).is_dir() or Path(path).suffix == ".nc"
