"""From each earlier saved format to the next. Each changes the attributes and arrays in place."""

import json
from typing import Any

import numpy as np

from irtstan.posterior.datatree import Groups


def _from_format_1(attributes: dict[str, Any], groups: Groups) -> None:
    """Format 1 had only ogives with fixed priors, and so did not name the model's parts."""
    constants = groups["constant_data"]
    attributes["model"] = json.dumps(
        {
            "families": [json.loads(attributes["run"])["model"]],
            "population": "anchored" if "group_mean" in groups["posterior"] else "standard",
            "prior": "fixed",
        }
    )
    for name in ("a_mean", "a_sd", "b_mean", "b_sd"):
        constants[f"prior_{name}"] = constants.pop(name)
    for name in ("guess", "ogive", "slip"):
        constants[f"prior_{name}_weight"] = constants.pop(name)
    constants["cap_a"] = constants["cap_b"] = np.full(len(constants["item"]), np.inf)
    for name, cap in (("c", constants.pop("max_guess")), ("d", constants.pop("max_slip"))):
        constants[f"cap_{name}"] = np.where(cap < 1, cap, np.inf)
    constants["categories"] = np.full(len(constants["item"]), 2)


def _from_format_2(attributes: dict[str, Any], groups: Groups) -> None:
    _add_scoring(attributes, groups)
    _add_survey(attributes, groups)


def _add_survey(attributes: dict[str, Any], groups: Groups) -> None:
    """Format 2 kept the weights in the recipe, and a linked fit's with its answers."""
    model = json.loads(attributes["model"])
    attributes["survey"] = json.dumps({"weights": model.get("recipe", {}).pop("weights", None)})
    attributes["model"] = json.dumps(model)
    weights = groups.get("earlier_data", {}).get("weight")
    if weights is not None and (weights != 1).any():
        groups["earlier_sample_0"] = {
            "weight": weights,
            "degrees_of_freedom": np.array(len(weights) - 1),
            "cluster": np.arange(len(weights)),
            "stratum": np.zeros(len(weights), int),
            "replicate_factor": np.array(1.0),
        }


def _add_scoring(attributes: dict[str, Any], groups: Groups) -> None:
    """Format 2 stored no scoring rules, but its choices show the key and how blanks counted."""
    rules: dict[str, Any] = {
        **dict.fromkeys(("missing", "omitted_code", "known_answers"), ()),
        **dict.fromkeys(("omitted", "not_reached", "correct", "booklets")),
        "ignore_case": False,
        "key": {},
        "right_answers": {},
    }
    if "choices" in groups:
        choices, chosen = json.loads(attributes["choices"]), groups["choices"]["chosen"]
        observed, options = groups["observed_data"], choices["options"]
        items = observed.get("column", groups["constant_data"]["item"])
        for item, text in zip(items, choices["key"], strict=True):
            right = [text] if text in options else text.split(" or ")
            has_letters = all(len(option) == 1 for option in right)
            rules["key"][str(item)] = {"entry": right, "right": right, "letters": has_letters}
        rules["known_answers"] = options
        if (chosen < 0).any():
            rules["omitted"] = "wrong"
            groups["omissions"] = {"kind": (chosen < 0).astype(np.uint8)}
        elif (observed["answered"] < len(items)).any():
            rules["omitted"] = "missing"
    # A scale was then mean + sd * theta under every model, and the stored cuts are on it.
    has_scale = "scale" in json.loads(attributes["run"]).get("reporting", {})
    scoring = {"rules": rules, "prior": None, "reference": (0.0, 1.0) if has_scale else None}
    attributes["scoring"] = json.dumps(scoring)


MIGRATIONS = {1: _from_format_1, 2: _from_format_2}  # by the format that each reads
