"""The array type, and arrays laid out for vector instructions."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float32) -> Array:
    """Zeros that start on a cache line, so that no load of lanes straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def counters(*names: str) -> Any:
    """Named numbers, all zero, that a kernel can change in place, as in `tally.accepted += 1`."""
    return np.zeros(1, [(name, np.float64) for name in names]).view(np.recarray)[0]


def evenly_spaced(count: int, most: int) -> Array:
    """At most `most` of the positions below `count`."""
    most = min(count, most)
    return ((np.arange(most) + 0.5) * count / most).astype(np.int64)
