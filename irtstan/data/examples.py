"""Sections 6 and 7 of the Law School Admission Test: 1,000 persons and 5 items each.

The pattern counts are from Bock, R. D. and Lieberman, M. (1970), "Fitting a response model for n
dichotomously scored items", Psychometrika 35.
"""

import itertools

import numpy as np

from irtstan.data.responses import Responses
from irtstan.errors import InputError

# A count for each pattern from 00000 to 11111, in binary order.
EXAMPLES = {
    "lsat6": "3 6 2 11 1 1 3 4 1 8 0 16 0 3 2 15 10 29 14 81 3 28 15 80 16 56 21 173 11 61 28 298",
    "lsat7": "12 19 1 7 3 19 3 17 10 5 3 7 7 23 8 28 "
    "7 39 11 34 14 51 15 90 6 25 7 35 18 136 32 308",
}


def example(name: str = "lsat7") -> Responses:
    """A built-in data set of 1,000 persons and 5 items, from the Law School Admission Test.

    Args:
        name: "lsat6" or "lsat7".
    """
    if name not in EXAMPLES:
        raise InputError(f"Unknown example {name!r}. Choose from {', '.join(EXAMPLES)}.")
    patterns = np.array(list(itertools.product([0, 1], repeat=5)), np.int8)
    matrix = np.repeat(patterns, np.array(EXAMPLES[name].split(), int), axis=0)
    return Responses.from_matrix(matrix, [f"item{number}" for number in range(1, 6)])
