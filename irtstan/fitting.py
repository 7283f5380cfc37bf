"""fit(): from the user's options, through a sampler, to a Fit."""

import secrets
import warnings
from dataclasses import asdict, replace
from typing import Any, NamedTuple, cast

import numpy as np
from loky import cpu_count

from irtstan.arrays import Array
from irtstan.data.audit import Fault, find_faults
from irtstan.data.limits import check_memory
from irtstan.data.responses import Responses
from irtstan.errors import IrtstanWarning, spell, warn
from irtstan.model.layout import Draws
from irtstan.options.chains import ChainOptions
from irtstan.options.declaring import takes
from irtstan.options.fit import FitOptions
from irtstan.options.model import FLAGGED
from irtstan.posterior.fit import Fit
from irtstan.posterior.groups import describe_drift, describe_split, require_groups
from irtstan.posterior.record import (
    PROGRAM_PRIORS,
    CertificateRecord,
    Run,
    ScreeningRecord,
    library_versions,
)
from irtstan.posterior.scales import Reporting
from irtstan.posterior.scored_fit import person_positions
from irtstan.preparation import Prepared, load_linked_fit, prepare, read_for_fit
from irtstan.samplers.base import Job, Sampler, Settings
from irtstan.samplers.chains import Outcome, require_reachable, sample
from irtstan.samplers.grid import GridGibbs
from irtstan.samplers.loading import load_code
from irtstan.samplers.monitor import Monitor
from irtstan.samplers.registry import default_priors, get_sampler, require_able
from irtstan.timing import Stopwatch

_SCREENING_ESS = 100  # enough for a fit of which only the medians are used


@takes(FitOptions)
def fit(responses: Any, options: FitOptions) -> Fit:
    """Fit an item response model, and judge whether its draws can be trusted.

    Without `draws`, the chains go on until they have converged, or up to the sampler's bound.

    Args:
        responses: `Responses`, or anything that `read_responses` takes.
        options: ...

    Returns:
        The `Fit`, even if it has not converged: check `converged`. A failure to converge, and
        whatever the audit of the data finds, are also warned of.

    Example:
        >>> fit = irtstan.fit(irtstan.example("lsat7"), model="2pno", sampler="grid", seed=1)
        >>> fit.converged, list(fit.items()["item"][:2])
        (True, ['item1', 'item2'])
    """
    if linked := load_linked_fit(options.anchors):
        options = replace(options, anchors=linked)
    _get_reporting(options)  # refused before the work, if it is wrong
    responses = read_for_fit(responses, options)
    kind = get_sampler(options.sampler)
    name = options.sampler if isinstance(options.sampler, str) else kind.__name__
    if options.seed is None:
        options = replace(options, seed=secrets.randbits(31))
    if isinstance(options.split, str) and options.split == FLAGGED:
        screening = _screen_for_dif(responses, options, kind, name)
        options = replace(options, split=screening.record["flagged"])
        return _fit(responses, options, kind, name, screening)
    return _fit(responses, options, kind, name)


class _Screening(NamedTuple):
    record: ScreeningRecord
    seconds: dict[str, float]  # `cpu` and `wall`, excluding compilation


def _screen_for_dif(
    responses: Responses, options: FitOptions, kind: type[Sampler], name: str
) -> _Screening:
    """Find the items to split with a short `grid` fit, in at most half of `max_seconds`."""
    options = replace(options, split=None)
    model = prepare(responses, options, default_priors(kind)).model
    require_able(kind, name, model)
    require_groups(model.population.recipe, spell("split", FLAGGED))
    options = replace(
        options,
        track=(),
        draws=None,
        warmup=None,
        thin=1,
        target_ess=_SCREENING_ESS,
        max_seconds=options.max_seconds and options.max_seconds / 2,
    )
    stopwatch = Stopwatch()
    with stopwatch.phase("total"):
        with warnings.catch_warnings(action="ignore", category=IrtstanWarning):
            result = _fit(responses, options, GridGibbs, "grid")
        flagged = list(result.dif().query("flagged and not split")["item"].unique())
    run = result.run
    record = ScreeningRecord(
        converged=run["converged"],
        problems=run["problems"][:-1],  # the last entry is advice
        seed=run["seed"],
        draws=run["draws"],
        flagged=flagged,
    )
    compile_seconds = run["seconds"]["compile"]
    seconds = {clock: x - compile_seconds[clock] for clock, x in stopwatch.phases["total"].items()}
    return _Screening(record, seconds)


def _fit(
    responses: Responses,
    options: FitOptions,
    kind: type[Sampler],
    name: str,
    screening: _Screening | None = None,
) -> Fit:
    prepared = prepare(responses, options, default_priors(kind))
    responses, model = prepared.own, prepared.model
    notes = [describe_split(model.population.recipe)] if screening else []
    notes += prepared.notes
    require_able(kind, name, model)
    settings = Settings(
        seed=cast(int, options.seed),
        threads=options.threads or cpu_count(),
        tracked=_tracked(responses, options.track),
        **options.select(ChainOptions),
    )
    require_reachable(settings, model)
    kept = settings.chains * (settings.draws or kind.first_draws)
    needed = 24.0 * kept * (model.layout.size + len(settings.tracked))
    check_memory(needed, "Keeping the draws", "Ask for fewer draws, or track fewer persons.")

    job = Job(prepared.modelled, model, settings, Monitor(show_progress=options.progress))
    if screening:  # `sample` deducts this phase from `max_seconds`
        job.monitor.stopwatch.phases["screening"] = screening.seconds
    with job.monitor.stopwatch.phase("audit"):
        faults = find_faults(responses, model.name, len(model.core.fixed))
    notes += [*responses.notes, *(fault.warning for fault in faults)]
    if isinstance(options.scale, str) and options.anchors is None:
        notes.append(
            f"These scores are not comparable with ENEM's. Only a fit with INEP's items as "
            f"{spell('anchors')} is on the scale {options.scale}."
        )
    for note in notes:
        warn(note)
    with job.monitor.stopwatch.phase("compile"):
        load_code(kind, model)
    outcome = sample(kind, job)
    if settings.draws and (made := outcome.draws.length) < settings.draws:
        notes.append(f"Time ran out after {made:,} of {settings.draws:,} draws.")
        warn(notes[-1])
    run = _record(job, kind, name, outcome, notes, screening.record if screening else None)
    if reporting := _get_reporting(options).to_record():
        run["reporting"] = reporting
    result = _assemble(prepared, job, outcome, run, faults, load_linked_fit(options.anchors))
    if prepared.earlier is not None and (
        drifted := describe_drift(result.dif(), result.gaps(), model.population.recipe)
    ):
        result.run["warnings"].insert(len(notes), drifted)
        warn(drifted)
    if not result.converged:
        warn(" ".join(["The fit has not converged.", *result.run["problems"]]))
    return result


def _tracked(responses: Responses, track: Any) -> Array:
    if isinstance(track, str) and track == "all":
        return np.arange(len(responses.persons))
    return person_positions(responses, () if track is None else track, "track")


def _get_reporting(options: FitOptions) -> Reporting:
    """Return the reporting options, with a linked fit's scale, cuts and `alike` as defaults."""
    linked = load_linked_fit(options.anchors)
    defaults = linked.reporting._replace(title=None) if linked else Reporting()
    return defaults.updated(options.scale, options.cut, options.title, options.alike)


def _assemble(
    prepared: Prepared,
    job: Job,
    outcome: Outcome,
    run: Run,
    faults: list[Fault],
    linked: Fit | None,
) -> Fit:
    def with_lp(draws: Draws) -> Draws:
        stats = dict(draws.stats)
        if "lp" not in stats:  # a sampler with a `prior_source` supplies its own
            stats["lp"] = stats.pop("log_joint") + job.model.log_prior(draws.values)
        return replace(draws, stats=stats)

    known: dict[str, Any] = {"verdict": outcome.verdict, "faults": faults}
    if outcome.certificate and prepared.earlier is None:
        known["patterns"] = job.quadrature.patterns
    return Fit(
        prepared.own,
        job.model,
        with_lp(outcome.draws),
        run,
        job.settings.tracked,
        with_lp(outcome.warmup_draws).stats["lp"] if outcome.warmup_draws else None,
        outcome.report.abilities,
        prepared.earlier,
        known,
        fixed_scoring_prior=linked.scoring_prior if linked else None,
        fixed_reference_moments=linked.reference_moments if linked else None,
        earlier_samples=linked.samples if linked and linked.is_survey else (),
    )


def _record(
    job: Job,
    kind: type[Sampler],
    sampler: str,
    outcome: Outcome,
    notes: list[str],
    screening: ScreeningRecord | None,
) -> Run:
    model, settings, verdict, certificate = (
        job.model,
        job.settings,
        outcome.verdict,
        outcome.certificate,
    )
    problems = [*filter(None, [outcome.doubt]), *verdict.problems(certificate)]
    advice = [_advice(job, kind, sampler)] if problems else []
    if screening and not screening["converged"]:
        problems.append(
            f"The preliminary fit for {spell('split', FLAGGED)} did not converge, so the wrong "
            f"items may be split: {' '.join(screening['problems'])}"
        )
        advice.append(f"Name the items in {spell('split')}, or raise any {spell('max_seconds')}.")
    if problems:
        problems.append(" ".join(advice))

    def finite(value: Any) -> float | None:
        return float(value) if np.isfinite(value) else None

    certified = certificate and asdict(certificate) | {"holds": certificate.holds}
    run = Run(
        converged=not problems,
        warnings=notes + problems,
        problems=problems,
        model=model.name,
        formula=model.family.formula,
        priors_kind=model.priors_kind,
        priors=model.describe(),
        fixed=model.fixed_values(),
        sampler=sampler,
        seed=int(settings.seed),
        chains=int(settings.chains),
        warmup=int(outcome.warmup),
        draws=outcome.draws.length,
        thin=int(outcome.thin),
        iterations=int(outcome.iterations),
        reruns=outcome.reruns,
        target_ess=int(settings.target_ess),
        max_r_hat=finite(verdict.mixing.r_hat.max()),
        min_ess_bulk=finite(verdict.mixing.ess_bulk.min()),
        min_ess_tail=finite(verdict.mixing.ess_tail.min()),
        stuck=bool(verdict.stuck.any()),
        divergences=verdict.divergences,
        certificate=cast(CertificateRecord | None, certified),
        seconds=job.monitor.stopwatch.phases,
        versions=library_versions(),
    )
    if kind.prior_source:
        run["priors_kind"] = PROGRAM_PRIORS
        run["priors"] = {"all parameters": f"as defined in {kind.prior_source}"} | {
            f"{parameter}, when irtstan scores persons": prior
            for parameter, prior in model.population.describe().items()
        }
    if screening:
        run["screening"] = screening
    # A sampler adds to the record, but cannot write its own verdict.
    return cast(Run, run | {x: y for x, y in outcome.report.details.items() if x not in run})


def _advice(job: Job, kind: type[Sampler], sampler: str) -> str:
    settings, items, draws = job.settings, job.model.core, spell("draws", ...)
    tries = [f"leaving out {draws}, to go on" if settings.draws else f"longer chains ({draws})"]
    if settings.max_seconds:
        tries.append(f"more time ({spell('max_seconds', ...)})")
    has_model_priors = not kind.prior_source  # else neither `grid` nor caps give this posterior
    if has_model_priors and sampler != "grid":
        tries.append(
            spell("sampler", "grid")
            + ", which jumps between an item's modes" * (len(items.fixed) > 2)
        )
    if has_model_priors and np.isinf(items.row(items.caps, "d", 0.0)).all():
        tries.append(f"caps ({spell('max_guess', 0.2)} and {spell('max_slip', 0.2)})")
    return f"Try {'; or '.join(tries)}."
