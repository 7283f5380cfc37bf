"""The kinds of item curve. A new family is registered in FAMILIES."""

from irtstan.errors import InputError
from irtstan.model.families.base import Family
from irtstan.model.families.ogive.family import Ogive, Rasch
from irtstan.model.families.ordered.family import KINDS, OrderedFamily

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in [
        *(Ogive(size, logistic) for logistic in (False, True) for size in (2, 3, 4)),
        Rasch(),
        *(OrderedFamily(kind, kind.binary) for kind in KINDS),
    ]
}


def get_family(name: str) -> Family:
    """By one name, or by two: that of the right-or-wrong items, and that of the others."""
    match [FAMILIES.get(part.strip()) for part in str(name).lower().split(",")]:
        case [Family() as family]:
            return family
        case [Ogive() as first, OrderedFamily() as second]:
            return OrderedFamily(second.kind, first)
    raise InputError(
        f"Unknown model {name!r}. Choose from {', '.join(FAMILIES)}; or name one for the "
        "right-or-wrong items and then one for the others, as in 3pno,gpcm."
    )
