"""Getting a sampler's code ready before its clock starts."""

import numpy as np

from irtstan.data.recipe import Recipe
from irtstan.data.recoding import with_design
from irtstan.data.responses import Responses
from irtstan.diagnostics import judge
from irtstan.model.families.base import ItemSet
from irtstan.model.layout import Draws
from irtstan.model.model import Model
from irtstan.model.populations import choose_population
from irtstan.model.simulation import simulate
from irtstan.samplers.base import Job, Sampler, Settings
from irtstan.samplers.summed_out import with_abilities

_LOADED: set[tuple[object, ...]] = set()  # the samplers and kinds of model whose code is ready


def load_code(kind: type[Sampler], model: Model) -> None:
    """Compile or load all that a fit will run, on a tiny job, to keep that off the fit's clock."""
    key = kind, model.family, type(model.population), type(model.prior)
    if key in _LOADED:
        return
    categories = int(model.items.categories.max())
    responses: Responses = simulate(
        items=3, persons=20, model=model.name, categories=[2, 2, categories], seed=0
    )
    recipe = model.population.recipe and Recipe()
    items = ItemSet.plain(model.family, responses.items, responses.coding.categories)
    population = choose_population(
        model.population.needs_anchors, model.family.fixes_slopes, recipe
    )
    responses, tiny = (
        with_design(responses, recipe),
        Model(items, population, model.prior.default(items.core)),
    )
    job = Job(responses, tiny, Settings(seed=0, chains=1, warmup=12))
    with job.cleanup:
        kind.compile(job)
    rng = np.random.default_rng(0)
    draws = Draws(
        tiny.layout, np.array([[tiny.start(responses.item_counts, rng) for _ in range(4)]])
    )
    judge(tiny, draws)
    if kind.sums_out_ability:
        with_abilities(job, [draws])
    _LOADED.add(key)
