"""Delimited text to columns, by Arrow. Reading a large file spends its time here."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.csv

from irtstan.data.table import Column, PlainNames

_MANY_ROWS = 10_000


def parse_columns(
    text: bytes, separator: str, width: int, wanted: Sequence[int], skip: int = 0
) -> list[pa.ChunkedArray]:
    """The `wanted` columns, with bytes unchecked. Rows of another width raise ArrowInvalid."""
    names, block = [str(at) for at in range(width)], max(1 << 22, 4096 * width)
    # Python aborts if one of Arrow's threads lets go of a Python object while the process exits.
    # So Arrow gets its own copy of the text, and has no threads when it has a callback.
    copy = pa.allocate_buffer(len(text))
    memoryview(copy).cast("B")[:] = text

    def parse(
        on_ragged_row: Callable[[pyarrow.csv.InvalidRow], str] | None,
    ) -> list[pa.ChunkedArray]:
        threaded = len(text) > block and on_ragged_row is None
        return pyarrow.csv.read_csv(
            copy,
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=skip, block_size=block, use_threads=threaded
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=b'"' in text,
                invalid_row_handler=on_ragged_row,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=[names[at] for at in wanted],
                column_types=dict.fromkeys(names, pa.string()),
                check_utf8=False,
            ),
        ).columns

    try:
        return parse(None)
    except pa.ArrowInvalid:  # Arrow takes a line of spaces for a row
        return parse(lambda row: "error" if row.text.strip() else "skip")


def as_column(cells: pa.ChunkedArray) -> Column:
    if (signs := _single_signs(cells)) is not None:
        # As in most response files. Bytes become codes several times faster than by hashing.
        numbers = np.frombuffer(signs, np.uint8)
        low, high = int((numbers - 1).min(initial=254)) + 1, int(numbers.max(initial=0))
        used = bytes(sign for sign in (0, *range(low, high + 1)) if sign in signs)
        places = signs.translate(bytes.maketrans(used, bytes(range(len(used)))))
        return Column(np.frombuffer(places, np.uint8), [chr(sign).strip("\0") for sign in used])
    texts = cells.combine_chunks()
    is_plain = (
        len(texts) > _MANY_ROWS
        and pyarrow.compute.all(pyarrow.compute.ascii_is_alnum(texts)).as_py()
    )
    if is_plain and _is_rising(texts):  # then they differ, with no need to hash them
        return Column(np.arange(len(texts), dtype=np.uint32), PlainNames(texts))
    encoded = texts.dictionary_encode()
    codes, levels = encoded.indices.to_numpy(), encoded.dictionary
    return Column(
        codes.astype(np.min_scalar_type(len(levels))),
        PlainNames(levels) if is_plain and len(levels) > _MANY_ROWS else levels.to_pylist(),
    )


def _is_rising(texts: pa.StringArray) -> bool:
    """Whether each is longer than the last, or as long and later in the alphabet, as ids are."""
    growth = np.diff(pyarrow.compute.binary_length(texts).to_numpy())
    is_later = pyarrow.compute.greater(texts[1:], texts[:-1]).to_numpy(zero_copy_only=False)
    return bool(((growth > 0) | (growth == 0) & is_later).all())


def _single_signs(cells: pa.ChunkedArray) -> bytes | None:
    """A byte for each cell, with 0 for an empty one. None if any cell is longer."""
    parts = []
    for chunk in filter(len, cells.chunks):
        lengths = np.diff(np.frombuffer(chunk.buffers()[1], np.int32, len(chunk) + 1))
        if lengths.max() > 1:
            return None
        is_filled = lengths == 1
        signs = np.frombuffer(chunk.buffers()[2], np.uint8, np.count_nonzero(is_filled))
        if len(signs) < len(chunk):
            signs, filled = np.zeros(len(chunk), np.uint8), signs
            signs[is_filled] = filled
        parts.append(signs.data)
    return b"".join(parts)
