"""Stated limits on size, checked before anything large is allocated."""

import math
from contextlib import suppress

import proclimits
import psutil

from irtstan.errors import InputError

# Counts are held in single precision, which is exact to 16 million; an answer's code has 16 bits.
MAX_PERSONS = 10_000_000
MAX_ITEMS = 30_000
MAX_CODES = 65_535
MAX_VALUE = 20  # of an answer to an item with ordered categories
MAX_GROUPS, MAX_TERMS = 1_000, 200


def check_size(persons: int, items: int) -> None:
    if items > MAX_ITEMS:
        raise InputError(
            f"{items:,} items is past the limit of {MAX_ITEMS:,}. "
            "Persons must be rows and items columns."
        )
    if persons > MAX_PERSONS:
        raise InputError(f"There are more persons than the limit of {MAX_PERSONS:,}. Use a sample.")


def check_memory(needed: float, task: str, advice: str) -> None:
    available = available_memory()
    if needed > available:
        amount = "more than" if math.isinf(needed) else f"about {needed / 1e9:,.1f} GB, more than"
        raise InputError(
            f"{task} needs {amount} the {available / 1e9:,.1f} GB of free memory. {advice}"
        )


def available_memory() -> int:
    """The least that the machine, the cgroups of this process and `ulimit -v` leave."""
    room: list[int] = [psutil.virtual_memory().available]
    if budget := proclimits.get_memory_budget():
        room.append(budget.available)
    with suppress(AttributeError):  # psutil knows this limit only on Linux and FreeBSD
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room.append(max(limit - process.memory_info().vms, 0))
    return min(room)
