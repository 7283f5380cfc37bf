"""Ranking fits of the same responses."""

from collections.abc import Mapping

import pandas as pd

from irtstan.errors import InputError
from irtstan.posterior.fit import Fit
from irtstan.posterior.loo import standard_error


def compare_models(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """Rank fits of the same responses by LOO, best first.

    A `difference` from the best within about two `difference_se` does not separate the models.

    Args:
        fits: two or more, by the names to show.
    """
    if not isinstance(fits, Mapping) or len(fits) < 2:
        raise InputError("Give two or more fits by name, as in {'3pno': fit3, '4pno': fit4}.")
    (first_name, first), *others = ((name, fit.responses) for name, fit in fits.items())
    for name, responses in others:
        if not responses.same_answers(first):
            raise InputError(f"{name} and {first_name} were fitted to different responses.")
    loos = {name: fit.loo() for name, fit in fits.items()}
    best = max(loos.values(), key=lambda loo: loo.elpd)
    rows = [
        {
            "model": name,
            "elpd": loo.elpd,
            "se": loo.se,
            "difference": loo.elpd - best.elpd,
            "difference_se": standard_error(
                (loo.pointwise["elpd"] - best.pointwise["elpd"]).to_numpy()
            ),
            "p_loo": loo.p_loo,
            "unreliable_persons": loo.unreliable,
            "converged": fits[name].converged,
            "priors": fits[name].priors_kind,
        }
        for name, loo in loos.items()
    ]
    return pd.DataFrame(rows).sort_values("elpd", ascending=False, ignore_index=True)
