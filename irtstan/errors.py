"""The errors and the warning that users see, and how their messages name things."""

import contextlib
import inspect
import re
import shlex
import warnings
from collections.abc import Iterable
from contextvars import ContextVar
from numbers import Integral
from pathlib import Path
from typing import Any

ON_COMMAND_LINE = ContextVar("on_command_line", default=False)
# C0 except tab and newline, DEL, C1, the Unicode line separators and bidirectional overrides.
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class IrtstanError(Exception):
    """A failure whose message is complete without a traceback."""

    def __str__(self) -> str:
        return escape_controls(super().__str__())


class InputError(IrtstanError, ValueError):
    """The data or the options are wrong."""


class EnvironmentFailure(IrtstanError, RuntimeError):
    """The machine let us down: the toolchain, the disk or a child process."""


class IrtstanWarning(UserWarning):
    """Something about the data or the fit that needs a look."""


def escape_controls(text: str) -> str:
    """Replace the characters that a terminal would interpret by their Python escapes."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def escape_name(name: object) -> str:
    """Apply `escape_controls`, and escape tabs and newlines too, so that `name` is one line."""
    return escape_controls(str(name)).replace("\t", r"\t").replace("\n", r"\n")


def warn(message: str) -> None:
    """Issue an IrtstanWarning that points at the user's own line."""
    level, frame = 1, inspect.currentframe()
    internal_paths = str(Path(__file__).parent), contextlib.__file__
    while frame and frame.f_code.co_filename.startswith(internal_paths):
        level, frame = level + 1, frame.f_back
    warnings.warn(escape_controls(message), IrtstanWarning, stacklevel=level)


def spell(option: str, value: object = None) -> str:
    """An option as the user would type it: as a flag on the command line, else as a keyword.

    A `value` of `...` stands for any. A list is for an option that may be repeated.
    """
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    if not ON_COMMAND_LINE.get():
        return option if value is None else f"{option}={'...' if value is ... else repr(value)}"
    flag = f"--{option.replace('_', '-')}"
    if value is None or value is ... or value is True:
        return flag
    texts = map(str, value if isinstance(value, list) else [value])
    # A value such as -x would be taken for a flag, unless an equals sign ties it to its own.
    return " ".join(
        flag + ("=" if re.fullmatch(r"-(?!\d+$).+", text) else " ") + shlex.quote(text)
        for text in texts
    )


def spell_all(**options: list[str]) -> str:
    """Those of these options that have values, ready to paste."""
    spelled = (spell(option, values) for option, values in options.items() if values)
    return (" " if ON_COMMAND_LINE.get() else ", ").join(spelled)


def listing(names: Iterable[object], most: int = 8) -> str:
    """Join names for a message, cutting a long list short."""
    texts = [escape_name(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def show_range(values: Iterable[float]) -> str:
    """One number, or the range of a setting that differs by item."""
    low, high = (f"{end(values):.4g}" for end in (min, max))
    return low if low == high else f"[{low} to {high} by item]"


def listed(value: Any) -> list[Any]:
    """An option that takes several values may be given just one."""
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]


def require_count(option: str, value: object, least: int, *, optional: bool = True) -> None:
    """Refuse an option that is not a whole number of at least `least`."""
    if value is None and optional:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(
            f"{spell(option)} must be a whole number of at least {least}, not {value!r}."
        )
