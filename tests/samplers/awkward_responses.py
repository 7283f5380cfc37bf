"""Generated tests whose items violate the model in ways that real tests do."""

import numpy as np
import pandas as pd
from scipy import special

DEFECTS = ("copy", "follow-up", "step", "constant", "near-perfect")


def generate_responses(seed, defects, person_count, item_count=10):
    """Return `item_count` items that follow the 2PNO, and further items for each of `defects`."""
    rng = np.random.default_rng(seed)
    theta = rng.normal(size=person_count)
    slopes, thresholds = rng.uniform(0.6, 1.4, item_count), rng.normal(0, 0.8, item_count)
    probabilities = special.ndtr(np.outer(theta, slopes) - thresholds)
    frame = pd.DataFrame(rng.random(probabilities.shape) < probabilities).add_prefix("q")
    for defect in defects:
        source = frame[f"q{rng.integers(item_count)}"]
        match defect:
            case "copy":
                frame["copy"] = source
            case "follow-up":  # correct only if its source item is correct
                frame["follow_up"] = source & (rng.random(person_count) < rng.uniform(0.8, 0.98))
            case "step":
                frame["step1"], frame["step2"] = theta > rng.uniform(-1, 1, (2, 1))
            case "constant":
                frame["all_correct"], frame["all_wrong"] = True, False
            case "near-perfect":
                frame["one_wrong"] = np.arange(person_count) > 0
                frame.loc[rng.random(person_count) < 0.3, frame.columns.str.match("q")] = True
    return frame.astype(int)
