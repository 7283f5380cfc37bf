"""What columns' headings say: the usual ones, those named alike, and patterns that choose them."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from irtstan.data.background import match_items
from irtstan.data.roles import Roles
from irtstan.data.table import Table
from irtstan.errors import listed
from irtstan.options.reading import ReadingOptions

PERSON_HEADING = re.compile(
    r"(person|student|examinee|candidate|subject|respondent|participant|pupil|aluno)?[ _.-]?(id)?"
    r"|name|nome|nu_inscricao|nu_sequencial|unnamed: 0"
    r"|response[ _]?id|e-?mail address|username|cntstuid|idstud",
    re.IGNORECASE,
)
ITEM_HEADING = re.compile(r"(items?|questions?|quest[aã]o|task|problem)([ _.-]?(id|name))?", re.I)


def numbered_items(count: int) -> list[str]:
    return [f"item{number}" for number in range(1, count + 1)]


def needed_columns(names: list[str], options: ReadingOptions, source: str) -> list[str]:
    """The items, the columns that other options name, and any that may name the persons."""
    if not listed(options.items) or options.long is not None:
        return names
    items = set(match_items(listed(options.items), names, source))
    given = (
        *Roles().updated(options).find_columns(names, source),
        options.person,
        options.count,
        *listed(options.ignore),
    )
    named = {str(name).lower() for name in given}
    return [
        name
        for at, name in enumerate(names)
        if at in items or name.lower() in named or PERSON_HEADING.fullmatch(name)
    ]


def families(names: Sequence[str], columns: Collection[int]) -> list[list[int]]:
    """Two or more columns that are named alike, such as q1 and q2, or all that end in [Score]."""
    found = defaultdict(list)
    for at in sorted(columns):
        found[_glob(names[at])].append(at)
    return [members for glob, members in found.items() if "*" in glob and len(members) > 1]


def _glob(name: str) -> str:
    if tag := re.search(r" (\[[^\d\[]+\])$", name):
        return f"*{tag[1]}"
    return re.sub(r"\d+", "*", name)


def patterns_for(table: Table, groups: Sequence[list[int]]) -> list[str]:
    """Short values of `items` that choose these groups of columns, and no others."""
    if pattern := _one_pattern(table, sorted(itertools.chain(*groups))):
        return [pattern]
    patterns = []
    for members in groups:
        pattern = _one_pattern(table, members)
        patterns += [pattern] if pattern else [table.names[at] for at in members]
    return list(dict.fromkeys(patterns))


def _one_pattern(table: Table, members: list[int]) -> str | None:
    names = table.names
    first, last = names[members[0]], names[members[-1]]
    glob = _glob(first)
    tried = [f"{stem(first)}*"] * bool(stem(first)) + [glob] * (
        not first[:1].isdigit() or "[" in glob
    )
    tried += [f"{first}:{last}"] * (names.count(first) == names.count(last) == 1)
    exact = (x for x in tried if match_items([x], names, table.source, lenient=True) == members)
    return next(exact, None)


def stem(name: str) -> str:
    """What stands before the number in a name such as Q.12b."""
    glob = _glob(name)
    return glob.partition("*")[0].rstrip() if "*" in glob else ""
