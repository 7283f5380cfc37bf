"""Who races: each label's options of `fit`, checked before anything long runs."""

from collections.abc import Mapping
from typing import Any

from irtstan.comparison.provenance import code_digest
from irtstan.data.responses import Responses
from irtstan.errors import InputError, listed, listing
from irtstan.files import digest
from irtstan.options.chains import ChainOptions
from irtstan.options.declaring import declared, require_known
from irtstan.options.model import ModelOptions
from irtstan.preparation import Prepared, prepare
from irtstan.samplers.base import Job, Settings
from irtstan.samplers.chains import require_reachable
from irtstan.samplers.loading import load_code
from irtstan.samplers.own import try_out
from irtstan.samplers.registry import SAMPLERS, able_samplers, get_sampler, require_able

Entry = dict[str, Any]
_OF_MODEL, _OF_CHAINS = ([x.name for x in declared(kind)] for kind in (ModelOptions, ChainOptions))


def prepared(responses: Responses, entry: Entry) -> Prepared:
    return prepare(responses, ModelOptions(**{x: entry[x] for x in _OF_MODEL}), "dissertation")


def list_entries(responses: Responses, samplers: Any, common: Entry) -> dict[str, Entry]:
    if samplers is None:
        samplers = able_samplers(prepared(responses, common).model)
    if not isinstance(samplers, Mapping):
        given = listed(samplers)
        labels = [getattr(x, "__name__", str(x)) for x in given]
        if repeated := sorted({x for x in labels if labels.count(x) > 1}):
            raise InputError(
                f"Each sampler needs a name of its own, but {listing(repeated)} repeats."
            )
        samplers = {label: {"sampler": x} for label, x in zip(labels, given, strict=True)}
    if not samplers:
        raise InputError("Name at least one sampler.")
    entries = {}
    for label, own in samplers.items():
        own = own if isinstance(own, Mapping) else {"sampler": own}
        require_known(own, ["sampler", *_OF_MODEL, *_OF_CHAINS], "A sampler in a comparison")
        entries[label] = entry = common | {"sampler": label} | dict(own)
        model = prepared(responses, entry).model
        require_able(get_sampler(entry["sampler"]), label, model)
        require_reachable(_settings(entry), model)
    return entries


def get_ready(responses: Responses, entry: Entry) -> None:
    """Load a sampler's code in this process. A user's own is tried out, too."""
    kind, (_, modelled, model, *_) = get_sampler(entry["sampler"]), prepared(responses, entry)
    load_code(kind, model)
    if entry["sampler"] not in SAMPLERS:
        try_out(kind, Job(modelled, model, _settings(entry)))


def entry_digest(responses: Responses, entry: Entry) -> str:
    """Of all that a run depends on, but for its seed."""
    _, modelled, model, *_ = prepared(responses, entry)
    arrays = [x.tobytes() for x in (*vars(model.prior).values(), model.items.caps, model.fixed)]
    target = modelled.fingerprint, model.name, model.prior.name, arrays
    settings = [str(entry.get(name)) for name in _OF_CHAINS]
    return digest(target, settings, code_digest(get_sampler(entry["sampler"])))


def _settings(entry: Entry) -> Settings:
    return Settings(seed=0, **{name: entry[name] for name in _OF_CHAINS})
