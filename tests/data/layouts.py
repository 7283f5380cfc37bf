"""One small test, and aids to write it as other programs do."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

import irtstan
from irtstan.cli.arguments import build_parser
from irtstan.errors import ON_COMMAND_LINE

_rng = np.random.default_rng(7)
NAMES, IDS = [f"q{n}" for n in range(1, 6)], [f"p{n:02}" for n in range(30)]
Y = (_rng.normal(size=(30, 1)) + _rng.normal(size=(30, 5)) > 0).astype(int)
MARKS = pd.DataFrame(Y, pd.Index(IDS, name="id"), NAMES)
KEY = dict(zip(NAMES, [3, 1, 4, 2, 5], strict=True))
# Options 1 to 5 that give those marks, and the same as A to E.
NUMBERS = (MARKS.rsub(1) * _rng.integers(1, 5, Y.shape) + pd.Series(KEY) - 1) % 5 + 1
LETTERS, LETTER_KEY = NUMBERS.map(" ABCDE".__getitem__), {x: " ABCDE"[n] for x, n in KEY.items()}


def saved(folder, content, name="answers.csv"):
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=content.index.name is not None)
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


def assert_true(responses, expected=Y):
    np.testing.assert_array_equal(responses.to_numpy(), expected)


def read_with(path, flags=""):
    """Read a file as the command line does with these flags."""
    options = vars(build_parser().parse_args(["fit", str(path), "--out=-", *shlex.split(flags)]))
    del options["command"], options["out"]
    spelling = ON_COMMAND_LINE.set(True)
    try:
        return irtstan.read_responses(options.pop("file"), **options)
    finally:
        ON_COMMAND_LINE.reset(spelling)


def refusal(path, flags=""):
    with pytest.raises(irtstan.InputError) as caught:
        read_with(path, flags)
    return str(caught.value)


def flags_in(message):
    """Every flag of a message with the word that follows it, as a user would paste them."""
    return " ".join(re.findall(r"--[a-z-]+(?:[ =](?!if\b)(?:'[^']*'|\S+))?", message))
