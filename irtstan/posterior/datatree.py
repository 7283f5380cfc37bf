"""A fit's contents, and their form as an ArviZ DataTree. docs/output.md describes the groups."""

import json
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from irtstan.arrays import Array
from irtstan.data.coding import Coding
from irtstan.data.design import Design
from irtstan.data.recipe import Recipe
from irtstan.data.responses import Choices, Responses
from irtstan.data.roles import Roles, SurveyRoles
from irtstan.data.sample_design import SampleDesign
from irtstan.data.scoring_rules import ScoringRules
from irtstan.model.families import get_family
from irtstan.model.families.base import LACKING, ItemSet
from irtstan.model.layout import Draws
from irtstan.model.model import Model
from irtstan.model.populations import POPULATIONS
from irtstan.model.priors import PRIORS
from irtstan.posterior.record import Run

if TYPE_CHECKING:
    import xarray as xr

FORMAT_VERSION = 3
EARLIER_SAMPLE = "earlier_sample_"  # and an index: the name of a group
DRAW = ("chain", "draw")
Groups = dict[str, dict[str, Array]]  # arrays by group and name


@dataclass(frozen=True, eq=False, repr=False)
class Contents:
    """Everything that is saved. The rest of a fit is computed from it."""

    responses: Responses
    model: Model
    draws: Draws
    run: Run
    tracked: Array  # positions of the persons whose ability draws are kept
    warmup_lp: Array | None = None  # (chains, evenly spaced points)
    running_abilities: Array | None = None  # (2, persons)
    earlier: Responses | None = None  # a linked fit's answers, with their design
    # Values that a linked fit passed on. None means that they follow from this fit's own draws.
    fixed_scoring_prior: tuple[float, float] | None = field(default=None, kw_only=True)
    fixed_reference_moments: tuple[float, float] | None = field(default=None, kw_only=True)
    # If a linked fit was a survey, the designs of the `earlier` persons, in their order.
    earlier_samples: tuple[SampleDesign, ...] = field(default=(), kw_only=True)


def to_datatree(fit: Contents) -> xr.DataTree:
    import xarray as xr  # slow to import, and a fit may never need it

    draws, model, responses = fit.draws, fit.model, fit.responses
    stats, item = dict(draws.stats), {"item": np.array(model.items.names, object)}
    counters = {name: np.arange(size) for name, size in zip(DRAW, draws.values.shape, strict=False)}
    posterior = xr.Dataset(coords=counters)
    for x in model.layout.variables:
        if x.dimension:
            posterior.coords[x.dimension] = np.array(x.labels or x.owners, object)
        posterior[x.name] = (
            (*DRAW, x.dimension) if x.dimension else DRAW,
            np.where(draws[x.name] == LACKING, np.nan, draws[x.name]),
        )
    if len(fit.tracked):
        posterior["theta"] = (*DRAW, "person"), stats.pop("theta")
        posterior.coords["person"] = responses.persons[fit.tracked].to_numpy()

    by_item = {"categories": model.items.categories}
    for name, fixed, cap in zip(
        model.family.parameters, model.items.fixed, model.items.caps, strict=True
    ):
        by_item |= {f"fixed_{name}": fixed, f"cap_{name}": cap}
    by_item |= {f"prior_{name}": setting for name, setting in vars(model.prior).items()}
    constants: dict[str, Any] = {name: ("item", values) for name, values in by_item.items()}
    constants["tracked_position"] = ("tracked", fit.tracked)

    parts: dict[str, Any] = {
        "families": model.family.name.split(","),
        "population": model.population.name,
        "prior": model.prior.name,
    }
    if model.population.recipe:
        parts["recipe"] = asdict(model.population.recipe)
    attributes = {
        "format_version": FORMAT_VERSION,
        "model": json.dumps(parts),
        "run": json.dumps(fit.run),
        "survey": json.dumps(asdict(responses.roles.survey)),
        "scoring": json.dumps(
            {
                "rules": responses.rules.to_dict(),
                "prior": fit.fixed_scoring_prior,
                "reference": fit.fixed_reference_moments,
            }
        ),
    }
    for name, source in (("item_details", responses), ("earlier_item_details", fit.earlier)):
        if source is not None and source.item_details.size:
            attributes[name] = source.item_details.to_json(orient="split", index=False)
    if choices := responses.choices:
        attributes["choices"] = json.dumps({"options": choices.options, "key": choices.key})
    persons = xr.Coordinates({"person": responses.persons.to_numpy()}, indexes={})
    groups = {
        "/": xr.Dataset(attrs=attributes),
        "posterior": posterior,
        "sample_stats": xr.Dataset({name: (DRAW, stat) for name, stat in stats.items()}, counters),
        "observed_data": xr.Dataset(_answers(responses, model), persons),
        "constant_data": xr.Dataset(constants, item),
    }
    if responses.background.size:
        groups["background"] = xr.Dataset(_background(responses.background))
    if responses.choices:
        groups["choices"] = xr.Dataset({"chosen": ("answer", responses.choices.chosen)})
    if responses.omissions is not None:
        groups["omissions"] = xr.Dataset({"kind": ("answer", responses.omissions)})
    if fit.earlier is not None and (design := fit.earlier.design):
        described = {
            "group": ("person", design.group),
            "covariates": (("person", "term"), design.covariates),
        }
        groups["earlier_data"] = xr.Dataset(_answers(fit.earlier, model) | described)
    for index, sample in enumerate(fit.earlier_samples):
        groups[f"{EARLIER_SAMPLE}{index}"] = xr.Dataset(sample.to_arrays())
    if fit.warmup_lp is not None:
        groups["warmup_sample_stats"] = xr.Dataset({"lp": (DRAW, fit.warmup_lp)})
    if fit.running_abilities is not None:
        mean, sd = fit.running_abilities
        groups["running_abilities"] = xr.Dataset({"mean": ("person", mean), "sd": ("person", sd)})
    return xr.DataTree.from_dict(groups)


def _answers(responses: Responses, model: Model) -> dict[str, Any]:
    arrays = {"answered": ("person", responses.answered), "code": ("answer", responses.codes)}
    if responses.items != model.items.names:  # some are split, or are a linked fit's
        arrays["column"] = "column", np.array(responses.items, object)
        arrays["categories"] = "column", responses.coding.categories
    if responses.coding.lowest.any() or responses.coding.is_reversed.any():
        arrays["lowest"] = "column", responses.coding.lowest
        arrays["reversed"] = "column", responses.coding.is_reversed
    return arrays


def _responses(saved: dict[str, Array], constants: dict[str, Array], **extra: Any) -> Responses:
    items = tuple(map(str, saved.get("column", constants["item"])))
    persons = pd.Index(saved.get("person", range(1, len(saved["answered"]) + 1)))
    offsets = np.concatenate([[0], saved["answered"].cumsum()])
    coding = Coding.plain(saved.get("categories", constants["categories"]))
    if "lowest" in saved:
        coding = Coding(coding.categories, saved["lowest"], saved["reversed"].astype(bool))
    return Responses(items, persons, offsets, saved["code"], coding, **extra)


def _background(table: pd.DataFrame) -> dict[str, Any]:
    """By position, since a column's name may be any text."""
    arrays: dict[str, Any] = {"name": ("column", table.columns.to_numpy(object))}
    for at, (_, cells) in enumerate(table.items()):
        if isinstance(cells.dtype, pd.CategoricalDtype):
            arrays[f"levels_{at}"] = f"level_{at}", cells.cat.categories.to_numpy(object)
            cells = cells.cat.codes
        arrays[f"values_{at}"] = "person", cells.to_numpy()
    return arrays


def _background_from(saved: dict[str, Array], persons: Array) -> pd.DataFrame:
    columns = {}
    for at, name in enumerate(saved.get("name", ())):
        values, levels = saved[f"values_{at}"], saved.get(f"levels_{at}")
        columns[str(name)] = (
            values if levels is None else pd.Categorical.from_codes(values, levels.astype(object))
        )
    return pd.DataFrame(columns, pd.Index(persons, name="person"))


def _choices_from(attributes: dict[str, Any], groups: Groups) -> Choices | None:
    if "choices" not in groups:
        return None
    saved = json.loads(attributes["choices"])
    return Choices(groups["choices"]["chosen"], tuple(saved["options"]), tuple(saved["key"]))


def _add_item_details(responses: Responses, saved: str | None) -> Responses:
    if saved is None:
        return responses
    table = pd.DataFrame(**json.loads(saved), index=pd.Index(responses.items, name="item"))
    return replace(responses, item_details=table.convert_dtypes())


def from_arrays(attributes: dict[str, Any], groups: Groups) -> Contents:
    """The reverse of `to_datatree`, for the current format."""
    posterior, constants, observed = (
        groups[x] for x in ("posterior", "constant_data", "observed_data")
    )
    parts, names = json.loads(attributes["model"]), tuple(map(str, constants["item"]))

    def starting(prefix: str) -> dict[str, Array]:
        return {x.removeprefix(prefix): constants[x] for x in constants if x.startswith(prefix)}

    family = get_family(",".join(parts["families"])).for_categories(constants["categories"])
    fixed, caps = (
        np.array([starting(x)[name] for name in family.parameters]) for x in ("fixed_", "cap_")
    )
    recipe = [Recipe.from_dict(parts["recipe"])] if "recipe" in parts else []
    model = Model(
        ItemSet(family, names, fixed, caps),
        POPULATIONS[parts["population"]](*recipe),
        PRIORS[parts["prior"]](**starting("prior_")),
    )
    background, earlier = _background_from(groups.get("background", {}), observed["person"]), None
    if linked := groups.get("earlier_data"):
        size = len(recipe[0].earlier_groups)
        design = Design(size, linked["group"], linked["covariates"], np.ones(len(linked["group"])))
        earlier = _responses(linked, constants, design=design)
        earlier = _add_item_details(earlier, attributes.get("earlier_item_details"))
    stats = {name: stat for name, stat in groups["sample_stats"].items() if name not in DRAW}
    if "theta" in posterior:
        stats["theta"] = posterior["theta"]
    running, scoring = groups.get("running_abilities"), json.loads(attributes["scoring"])
    responses = _responses(
        observed,
        constants,
        background=background,
        choices=_choices_from(attributes, groups),
        roles=Roles(survey=SurveyRoles.from_dict(json.loads(attributes["survey"]))),
        omissions=groups.get("omissions", {}).get("kind"),
        rules=ScoringRules.from_dict(scoring["rules"]),
    )
    return Contents(
        _add_item_details(responses, attributes.get("item_details")),
        model,
        model.new_draws({name: posterior[name] for name in model.layout.places}, stats),
        json.loads(attributes["run"]),
        constants["tracked_position"],
        groups.get("warmup_sample_stats", {}).get("lp"),
        np.array([running["mean"], running["sd"]]) if running else None,
        earlier,
        fixed_scoring_prior=scoring["prior"] and tuple(scoring["prior"]),
        fixed_reference_moments=scoring["reference"] and tuple(scoring["reference"]),
        earlier_samples=tuple(
            SampleDesign.from_arrays(groups[f"{EARLIER_SAMPLE}{index}"])
            for index in range(sum(name.startswith(EARLIER_SAMPLE) for name in groups))
        ),
    )
