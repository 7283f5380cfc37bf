"""The `irtstan` command. It exits 0 done, 1 environment, 2 bad input, 3 not converged."""

import gc
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from contextlib import suppress

from irtstan.cli.arguments import build_parser
from irtstan.cli.streams import escape_stderr, escape_stdout
from irtstan.errors import ON_COMMAND_LINE, InputError, IrtstanError, IrtstanWarning
from irtstan.outputs.stdout import is_stdout


def run() -> int:
    """`main`, for a process that ends with it."""
    # The libraries make many objects that last to the end. There is no need to search them for
    # garbage while they load, or again at exit.
    gc.set_threshold(200_000)
    try:
        return main()
    finally:
        gc.freeze()


@escape_stderr()
def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(build_parser().parse_args(arguments))
    command = options.pop("command")
    # Termination then unwinds like Ctrl-C, which stops the child processes too.
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(AttributeError):
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    spelling = ON_COMMAND_LINE.set(True)
    try:
        prints_table = any(is_stdout(options.get(name)) for name in ("out", "truth"))
        with warnings.catch_warnings(), escape_stdout(to_stderr=prints_table):
            warnings.simplefilter("always", IrtstanWarning)
            warnings.showwarning = lambda message, *_, **__: _say(f"Warning: {message}")
            from irtstan.cli import commands

            return getattr(commands, command)(options) or 0
    except IrtstanError as error:
        _say(f"Error: {error}")
        return 2 if isinstance(error, InputError) else 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (OSError, MemoryError) as error:
        _say(f"Error: {str(error) or 'out of memory'}")
        return 1
    except KeyboardInterrupt:
        _say("Interrupted.")
        return 130
    finally:
        ON_COMMAND_LINE.reset(spelling)
        signal.signal(signal.SIGTERM, earlier)


def _say(message: str) -> None:
    print(message, file=sys.stderr)
