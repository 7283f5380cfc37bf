"""One output file, such as a table of scores.

Nothing in a CSV file says who wrote it. So the cache keeps a receipt for each output, a digest of
its kind and content. Without `overwrite`, a file is replaced only while it matches its receipt.
"""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from irtstan.errors import InputError, spell
from irtstan.files import PathLike, cache_folder, digest, file_digest, resolved
from irtstan.outputs.staging import check_writable, replacing
from irtstan.outputs.stdout import is_stdout, stage_stdout

# A reader takes these endings at their word. Any other, such as .txt or .dat, promises nothing.
_FORMATS = (
    ".csv .tsv .gz .bz2 .parquet .pq .json .html .htm "
    ".xz .zip .zst .lz4 .tar .7z .xlsx .xlsm .xlsb .xls .ods .nc .h5 .feather .arrow "
    ".sav .dta .sas7bdat .rds .rdata .npy .pkl .pdf .docx .png .svg"
)


def check_not_input(path: PathLike, input_paths: Iterable[PathLike]) -> None:
    """Refuse an output `path` that is one of `input_paths`, under any name or link."""
    if is_stdout(path) or not (target := resolved(path)).exists():
        return
    for input_path in input_paths:
        if Path(input_path).exists() and target.samefile(input_path):
            raise InputError(f"The output would replace {input_path}, an input. Name another file.")


def check_file(
    path: PathLike, kind: str, formats: Collection[str], *, overwrite: bool = False
) -> None:
    """Refuse a path that output of this `kind`, in one of these `formats`, must not go to."""
    if is_stdout(path):
        return
    target, ending = resolved(path), Path(path).suffix.lower()
    if target.exists() and not target.is_file():
        what = "a folder" if target.is_dir() else "a pipe or a device"
        raise InputError(f"{path} is {what}. Name a file.")
    if ending in _FORMATS.split() and ending not in formats:
        raise InputError(f"irtstan cannot write {kind} as {ending}. Use {', '.join(formats)}.")
    check_writable(target.parent)
    if not overwrite and target.exists() and target.stat().st_size and not _is_ours(target, kind):
        raise InputError(
            f"{path} exists, and irtstan replaces only {kind} that it wrote there and that nobody "
            f"has changed. Name another file, or replace it with {spell('overwrite', True)}."
        )


@contextmanager
def staged_file(
    path: PathLike, kind: str, formats: Collection[str], *, overwrite: bool = False
) -> Iterator[Path]:
    """Yield a scratch path that becomes `path`, or is printed for "-", once the block ends."""
    if is_stdout(path):
        with stage_stdout() as scratch:
            yield scratch
        return
    check_file(path, kind, formats, overwrite=overwrite)
    with replacing(target := resolved(path)) as scratch:
        yield scratch
        content = _describe(scratch, kind)
        check_file(path, kind, formats, overwrite=overwrite)  # writing can take minutes
    with suppress(OSError):  # with no receipt, the next run refuses the path, which is safe
        _receipt(target).parent.mkdir(parents=True, exist_ok=True)
        _receipt(target).write_bytes(content)


def _is_ours(path: Path, kind: str) -> bool:
    try:
        return _receipt(path).read_bytes() == _describe(path, kind)
    except OSError:
        return False


def _receipt(path: Path) -> Path:
    return cache_folder() / "written" / digest(str(path))


def _describe(path: Path, kind: str) -> bytes:
    return digest(kind, file_digest(path)).encode()
