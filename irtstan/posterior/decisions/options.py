"""Who chooses each option of a keyed item."""

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.classical import OptionTally, rest_scores, runs
from irtstan.data.responses import Responses

FIFTHS = 5
_FEWEST_IN_FIFTH = 5


def options_table(responses: Responses, options: OptionTally, abilities: Array) -> pd.DataFrame:
    """`abilities` are the persons' posterior means."""
    counts, sums = options.rest.counts, np.zeros(options.names.size)
    for rows, part, answered in runs(responses):
        sums += np.bincount(options.cells[part], np.repeat(abilities[rows], answered), len(sums))
    has = pd.notna(options.names)
    with np.errstate(invalid="ignore"):
        return pd.DataFrame(
            {
                "item": np.repeat(np.array(responses.items, object), has.sum(1)),
                "option": options.names[has],
                "is_key": options.is_key[has],
                "share": options.shares[has],
                "point_biserial": options.point_biserials[has],
                "mean_ability": sums.reshape(counts.shape)[has] / counts[has],
            }
        )


def option_traces(responses: Responses, options: OptionTally) -> Array:
    """(items, options, fifths): each option's share, from the weakest fifth to the strongest.

    The fifths are by the rest of the score, so that neither the model nor the key sways them.
    """
    sample = responses.take(responses.sample(100_000))
    rests = np.concatenate([rest for _, rest in rest_scores(sample)])
    edges = np.quantile(rests, np.arange(1, FIFTHS) / FIFTHS)
    counts = np.zeros(options.names.size * FIFTHS)
    for part, rest in rest_scores(responses):
        fifth = (rest > edges[:, None]).sum(0)
        counts += np.bincount(options.cells[part] * FIFTHS + fifth, None, len(counts))
    shaped = counts.reshape(*options.names.shape, FIFTHS)
    sizes = shaped.sum(1, keepdims=True)
    return shaped / np.where(sizes >= _FEWEST_IN_FIFTH, sizes, np.nan)
