"""How INEP reports ENEM's scores."""

import numpy as np

from irtstan.arrays import Array

# INEP reports k * theta + m. These are (m, k): the scale's mean and sd.
SCALES = {
    "MT": (500.020, 129.646),
    "CN": (501.144, 113.102),
    "CH": (501.489, 112.310),
    "LC": (499.978, 108.086),
}
_FIRST_BOOKLET_OF_2014 = 195  # INEP's codes rise from year to year


def blank_sheets_score_zero(booklets: Array) -> bool:
    """Whether these booklets are from 2014 or later. Before, a blank sheet was scored all wrong."""
    return bool(np.nanmax(booklets) >= _FIRST_BOOKLET_OF_2014)
