"""A fit's responses as its model sees them, and new ones coded in the same way."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.categories import conformed
from irtstan.data.reading import Expected, as_responses
from irtstan.data.recipe import Recipe
from irtstan.data.recoding import among, joined, split_items, with_design
from irtstan.data.responses import Responses
from irtstan.engine.patterns import Patterns, find_patterns
from irtstan.model.families.base import ItemSet
from irtstan.model.pooled import Pooled
from irtstan.options.reading import ReadingOptions
from irtstan.posterior.datatree import Contents


@dataclass(frozen=True, eq=False, repr=False)
class FittedData(Contents):
    """Saved responses are as the user gave them. Designs, splits and links are made again here."""

    known: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def pooled(self) -> Pooled:
        """The draws of all chains together."""
        return self.model.pooled(self.draws)

    @cached_property
    def modelled(self) -> Responses:
        """The responses that calibrate the model's items, with their design."""
        recoded = self._recoded(self.responses.drop_not_reached())
        return among(recoded, self.model.items.names, self._split_whole[0].coding)

    @cached_property
    def whole(self) -> Responses:
        """The responses and a linked fit's, with their design, before any item is split."""
        return joined(with_design(self.responses.drop_not_reached(), self._recipe), self.earlier)

    @property
    def item_details(self) -> pd.DataFrame:
        """The details of this fit's items and a linked fit's. Its own take precedence."""
        own = self.responses.item_details
        if self.earlier is None or not self.earlier.item_details.size:
            return own
        return own.combine_first(self.earlier.item_details).reindex(self.whole.items)

    @property
    def unsplit_items(self) -> ItemSet:
        """The items of `whole`. One that is split is as in the first group that had it."""
        return self.model.items.take(self._first_copies, self.whole.items)

    def read(self, source: Any, **options: Any) -> Responses:
        """Read new responses as `read_responses` does, under this fit's scoring rules.

        Those are its key or right answers, its rules for blanks, and its categories.

        Args:
            source: anything that `read_responses` takes.
            options: its options, which override those rules.
        """
        coding, background = self.whole.coding, list(self.responses.background)
        is_plain = coding.size == 2 * len(coding.categories) and not coding.lowest.any()
        expected = Expected.RIGHT_OR_WRONG if is_plain else Expected.KNOWN_CATEGORIES
        responses = as_responses(
            source,
            ReadingOptions(**options),
            expected,
            background,
            rules=self.responses.rules,
            is_scoring=True,
        )
        return conformed(responses, self.whole.items, coding)

    @property
    def _recipe(self) -> Recipe | None:
        return self.model.population.recipe

    @cached_property
    def _split_whole(self) -> tuple[Responses, Array]:
        return split_items(self.whole, self._recipe)

    @property
    def _first_copies(self) -> Array:
        return np.unique(self._split_whole[1], return_index=True)[1]

    def _recoded(self, responses: Responses) -> Responses:
        return split_items(with_design(responses, self._recipe), self._recipe)[0]

    @property
    def _patterns(self) -> Patterns:
        return self._once("patterns", lambda: find_patterns(self.modelled))

    def _once(self, name: str, compute: Callable[[], Any], *, keep: bool = True) -> Any:
        if not keep:
            return compute()
        if name not in self.known:
            self.known[name] = compute()
        return self.known[name]
