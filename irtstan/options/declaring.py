"""How an option is declared, and how a function takes its options as keywords."""

import functools
import inspect
import textwrap
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, Protocol, cast

from irtstan.errors import InputError, listed, listing, require_count


class Option(NamedTuple):
    help: str
    metavar: str | None = None  # None if the command line has no such flag
    parse: Callable[[str], Any] = str
    repeats: bool = False
    least: int | None = None  # for a whole number
    in_python: str = ""  # what else Python takes
    is_negatable: bool = False  # whether the command line has --NAME and --no-NAME


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def given_names(given: Any, known: Collection[str] = ()) -> list[str]:
    """A list, or text with commas between the names, unless all of it is a `known` name."""
    return (
        names(given)
        if isinstance(given, str) and given not in known
        else list(map(str, listed(given)))
    )


def count(help: str, least: int) -> Option:
    return Option(help, "N", int, least=least)


@dataclass(frozen=True, kw_only=True, eq=False)
class Options:
    def __post_init__(self) -> None:
        for name, option, default, _ in declared(type(self)):
            value = getattr(self, name)
            if option.least is not None:
                require_count(name, value, option.least, optional=default is None)

    def select(self, kind: type[Options]) -> dict[str, Any]:
        """The values of those options that `kind` has too."""
        return {x.name: getattr(self, x.name) for x in fields(kind) if hasattr(self, x.name)}


class Declared(NamedTuple):
    name: str
    option: Option
    default: Any
    kind: Any


def declared(options: type[Options]) -> Iterator[Declared]:
    for field in fields(options):
        annotation: Any = field.type
        for option in getattr(annotation, "__metadata__", ()):
            yield Declared(field.name, option, field.default, annotation.__origin__)


def require_known(given: Iterable[str], known: Iterable[str], taker: str) -> None:
    known = list(known)
    if unknown := [name for name in given if name not in known]:
        raise InputError(f"{taker} does not take {listing(unknown)}. It takes {', '.join(known)}.")


class _TakesOptions[**Keywords, Result](Protocol):
    def __call__(
        self, responses: Any, /, *args: Keywords.args, **kwargs: Keywords.kwargs
    ) -> Result: ...


def takes[**Keywords, Kind: Options, Result](
    kind: Callable[Keywords, Kind],
) -> Callable[[Callable[[Any, Kind], Result]], _TakesOptions[Keywords, Result]]:
    """Turn `function(data, options)` into `function(data, **keywords)`, one for each field.

    `help` and type checkers see the keywords. Their descriptions replace `options: ...` in the
    docstring.
    """
    entries = list(declared(cast(type[Options], kind)))
    keywords = [
        inspect.Parameter(
            x.name, inspect.Parameter.KEYWORD_ONLY, default=x.default, annotation=x.kind
        )
        for x in entries
    ]
    lines = (f"{x.name}: {x.option.help}. {x.option.in_python}" for x in entries)
    described = "\n".join(
        textwrap.fill(line, 92, initial_indent=" " * 4, subsequent_indent=" " * 8) for line in lines
    )

    def decorate(function: Callable[[Any, Kind], Result]) -> Any:
        plain = inspect.signature(function)
        data = next(iter(plain.parameters.values()))

        @functools.wraps(function)
        def with_keywords(*arguments: Any, **given: Any) -> Result:
            if data.name in given:
                arguments = (*arguments, given.pop(data.name))
            require_known(given, (x.name for x in entries), function.__name__)
            if len(arguments) != 1:
                raise TypeError(f"{function.__name__} takes {data.name}, then only keywords.")
            return function(arguments[0], cast(Any, kind)(**given))

        with_keywords.__doc__ = (inspect.getdoc(function) or "").replace(
            "    options: ...", described
        )
        cast(Any, with_keywords).__signature__ = plain.replace(parameters=[data, *keywords])
        return with_keywords

    return decorate
