"""The priors of the items' parameters. A new one is registered in PRIORS."""

from irtstan.model.priors.base import Prior
from irtstan.model.priors.fixed import FixedPrior
from irtstan.model.priors.learned.prior import LearnedPrior

PRIORS: dict[str, type[Prior]] = {kind.name: kind for kind in (FixedPrior, LearnedPrior)}
