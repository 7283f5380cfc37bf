"""A wrong key on an item where nearly everyone chose one option."""

import numpy as np
import pytest
from scipy import special

import irtstan
from irtstan.data.audit import find_faults


def simulate_class(rng, person_count=27):
    """Return options whose key is A, and the abilities."""
    theta = rng.normal(size=person_count)
    correct = theta[:, None] + rng.normal(size=(person_count, 20)) > np.linspace(-1, 1, 20)
    return np.where(correct, "A", rng.choice(list("BCDE"), correct.shape)), theta


def get_wrong_keys(options):
    faults = find_faults(irtstan.read_responses(options, key=["A"] * 20), "3pno", 3)
    return {item: text for x in faults if x.kind == "wrong key" for item, text in x.items.items()}


@pytest.mark.parametrize("exceptions", ["", "B", "A", "AC"])
def test_option_chosen_by_nearly_all_is_proposed_as_key(exceptions):
    options, theta = simulate_class(np.random.default_rng(1))
    options[:, 0] = "D"
    options[np.argsort(theta)[8 : 8 + len(exceptions)], 0] = list(exceptions)
    expected = f"option D is proposed: {27 - len(exceptions)} of 27 persons chose it"
    assert get_wrong_keys(options)["item1"].startswith(expected)


@pytest.mark.parametrize(
    "distractors", [[0.25] * 4, [0.6, 0.2, 0.1, 0.1]], ids=["uniform", "attractive"]
)
@pytest.mark.parametrize("person_count", [8, 27, 300])
def test_hard_item_is_not_flagged(distractors, person_count):
    rng, flags = np.random.default_rng(1), []
    for _ in range(40):
        options, theta = simulate_class(rng, person_count)
        correct = rng.random(person_count) < special.ndtr(theta - 2.5)
        options[:, 0] = np.where(
            correct, "A", rng.choice(list("BCDE"), person_count, p=distractors)
        )
        flags.append("persons chose" in get_wrong_keys(options).get("item1", ""))
    assert not any(flags)


def test_misconception_item_with_discriminating_key_is_not_flagged():
    options, theta = simulate_class(np.random.default_rng(1), 300)
    options[:, 0] = np.where(theta > 1.3, "A", "D")
    assert get_wrong_keys(options) == {}
