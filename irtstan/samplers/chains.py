"""Run a sampler until its draws can be trusted, or until a stated bound."""

import math
from contextlib import suppress
from dataclasses import dataclass, field, replace

from irtstan.diagnostics import Verdict, get_custom_stats, judge
from irtstan.engine.certificate import Certificate
from irtstan.errors import InputError, spell
from irtstan.model.layout import Draws
from irtstan.model.model import Model
from irtstan.samplers.base import DrawsDiscarded, Job, Report, Sampler, Settings
from irtstan.samplers.monitor import OutOfTime
from irtstan.samplers.summed_out import with_abilities

MOST_REFINEMENTS = 4
_MOST_KEPT_VALUES = 2e7
_MOST_GROWTH = 3.0
_FEWEST_DRAWS = 4  # that the diagnostics can take
_SAFE_MARGIN = 10


@dataclass(frozen=True, eq=False)
class Outcome:
    draws: Draws
    verdict: Verdict
    certificate: Certificate | None
    thin: int
    iterations: int  # a chain, after warm-up, discarded runs included
    reruns: list[str]
    doubt: str | None  # the sampler's own
    warmup: int = 0
    warmup_draws: Draws | None = None
    report: Report = field(default_factory=Report)


def sample(kind: type[Sampler], job: Job) -> Outcome:
    phase = job.monitor.stopwatch.phase
    job.monitor.allow(job.settings.max_seconds, of_cpu=job.settings.cpu_budget)
    with job.cleanup:
        with phase("preparation"):
            sampler = kind(job)
        with phase("warmup"):
            warmup = sampler.warm_up()
        outcome = _run_chains(sampler, [])
        with suppress(OutOfTime):
            while reason := _prepare_rerun(sampler, outcome):
                outcome = _run_chains(sampler, [*outcome.reruns, reason])
        job.monitor.deadline = math.inf
        report = sampler.report(outcome.draws)
    if "log_joint" not in outcome.draws.stats and not kind.sums_out_ability:
        with phase("log_posterior"):
            job.quadrature.choose(job.model.pooled(outcome.draws))
    draws, *early = with_abilities(
        job, [_drop_custom_stats(run) for run in (outcome.draws, warmup) if run]
    )
    warmup = early[0] if early else None
    return replace(outcome, draws=draws, warmup=sampler.warmup, warmup_draws=warmup, report=report)


def _drop_custom_stats(draws: Draws) -> Draws:
    """A user's program's other parameters are checked for convergence, but not stored."""
    custom = get_custom_stats(draws)
    return replace(draws, stats={name: x for name, x in draws.stats.items() if name not in custom})


def _run_chains(sampler: Sampler, reruns: list[str]) -> Outcome:
    while True:
        try:
            return _extend(sampler, reruns)
        except DrawsDiscarded as reason:
            reruns = [*reruns, str(reason)]
        with sampler.monitor.stopwatch.phase("warmup"):
            sampler.warm_up()


def _prepare_rerun(sampler: Sampler, outcome: Outcome) -> str | None:
    """If the draws must be made again, mend the cause and name it."""
    with sampler.monitor.stopwatch.phase("warmup"):
        if outcome.doubt:
            return sampler.mend()
        if outcome.certificate and not outcome.certificate.holds:
            if outcome.reruns.count("finer grid") == MOST_REFINEMENTS:
                return None
            sampler.job.quadrature.refine(sampler.model.pooled(outcome.draws))
            return "finer grid"
        if outcome.verdict.too_divergent and not sampler.settings.draws and sampler.shrink_step():
            return "smaller step"
        return None


def require_reachable(settings: Settings, model: Model) -> None:
    """Refuse a target that the chains would chase to their bound in vain."""
    most = settings.chains * _most_kept(settings, model.layout.size)
    if settings.draws is None and settings.target_ess > most:
        raise InputError(
            f"{spell('target_ess')} is {settings.target_ess:,}, but at most {most:,} draws are "
            f"kept. Lower it, or raise {spell('chains')} or {spell('max_kept')}."
        )


def _most_kept(settings: Settings, parameter_count: int) -> int:
    """Draws a chain."""
    affordable = int(_MOST_KEPT_VALUES // (settings.chains * parameter_count))
    return min(settings.max_kept, max(affordable, 1_000))


def checked_draw(sampler: Sampler, count: int, thin: int) -> Draws:
    draws, chains = sampler.draw(count, thin), sampler.settings.chains
    if not isinstance(draws, Draws) or draws.values.shape[:2] != (chains, count):
        raise InputError(
            f"{type(sampler).__name__}.draw must return self.model.new_draws(...), with {chains} "
            f"chains of {count} draws."
        )
    sampler.monitor.iteration_count += count * thin
    return draws


def _draw_in_time(sampler: Sampler, count: int, thin: int, pace: float) -> Draws:
    """`count` draws, or as many as time allows, given a guess at the seconds for an iteration.

    A run that passes the deadline loses all its draws, and the guess can be far out. So near the
    deadline the draws are made in instalments, each sized by the pace of the last.
    """
    monitor = sampler.monitor
    if _SAFE_MARGIN * count * thin * pace <= monitor.seconds_left:
        return checked_draw(sampler, count, thin)
    parts: list[Draws] = []
    size = min(count, _FEWEST_DRAWS)
    while size > 0:
        began = monitor.now()
        try:
            parts.append(checked_draw(sampler, size, thin))
        except OutOfTime:
            if not parts:
                raise
            break
        count -= size
        affordable = 0.5 * monitor.seconds_left * size / max(monitor.now() - began, 1e-3)
        size = int(min(count, affordable))
    return Draws.in_turn(parts)


def _check_convergence(sampler: Sampler, draws: Draws) -> tuple[Draws, Verdict]:
    """Return the reweighted `draws` and their diagnostics."""
    with sampler.monitor.stopwatch.phase("diagnostics"):
        draws = sampler.reweight(draws)
        return draws, judge(sampler.model, draws, sampler.settings.target_ess, sampler.pilot)


def _extend(sampler: Sampler, reruns: list[str]) -> Outcome:
    """Draw afresh, and go on until the chains have mixed or something calls for a rerun."""
    monitor, settings = sampler.monitor, sampler.settings
    phase, thin = monitor.stopwatch.phase, settings.thin
    # Without a warm-up there is nothing to guess the pace from.
    pace = monitor.spent("warmup") / sampler.warmup if sampler.warmup else math.inf
    began = monitor.spent("sampling", "log_posterior")
    with phase("sampling"):
        draws = _draw_in_time(sampler, settings.draws or sampler.first_draws, thin, pace)
    custom_count = sum(stat.shape[2] for stat in get_custom_stats(draws).values())
    most_kept = _most_kept(settings, sampler.model.layout.size + custom_count)
    iterations = draws.length * thin

    while True:
        weighted, verdict = _check_convergence(sampler, draws)
        pace = (monitor.spent("sampling", "log_posterior") - began) / iterations
        # The worst of many noisy figures overstates the shortfall. But where a look is dear beside
        # the draws, it pays to overshoot.
        cheap, dear = max(verdict.shortfall**0.6, 1.15), max(1.15 * verdict.shortfall, 1.4)
        growth = cheap if sampler.looks_are_cheap else dear
        wanted = iterations * (min(growth, _MOST_GROWTH) - 1)
        more = min(wanted, sampler.most_iterations - iterations, 0.8 * monitor.seconds_left / pace)
        # Well into the run, a chain that needs twice its bound will not get there.
        progress = iterations / sampler.most_iterations
        hopeless = progress > 0.125 and progress * verdict.shortfall > 2
        settled = verdict.mixed or verdict.too_divergent or settings.draws or sampler.doubt
        if settled or hopeless or more < 0.1 * iterations:
            break
        while draws.length + more / thin > most_kept:
            # Counting back from the latest draw keeps the spacing even across the join.
            draws, thin = draws.take(slice((draws.length - 1) % 2, None, 2)), 2 * thin
        count = max(int(more // thin), 1)
        try:
            with phase("sampling"):
                draws = Draws.in_turn([draws, checked_draw(sampler, count, thin)])
        except OutOfTime:  # the draws may have been thinned since they were judged
            weighted, verdict = _check_convergence(sampler, draws)
            break
        iterations += count * thin
    with phase("certificate"):
        pooled = sampler.model.pooled(weighted)
        must_certify = sampler.sums_out_ability and not sampler.doubt
        certificate = sampler.job.quadrature.certify(pooled) if must_certify else None
    return Outcome(
        weighted, verdict, certificate, thin, monitor.iteration_count, reruns, sampler.doubt
    )
