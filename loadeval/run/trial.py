"""The trial before a run's load, and what the manifest learns from it."""

from datetime import UTC, datetime

from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.monitor.host import describe_hardware
from loadeval.monitor.sampler import Sampler
from loadeval.run.plan import Plan
from loadeval.run.plan_checks import check_rate
from loadeval.run.workers import WorkerGroup
from loadeval.worker.protocol import Tried


async def pass_trial(workers: WorkerGroup) -> Tried:
    """Raises InputError unless the target answers and the mapping reads it."""
    tried = await workers.trial()
    if tried.problem:
        raise InputError(f"{tried.problem}\n`loadeval check` shows the request and the reply.")
    return tried


def check_rate_after(tried: Tried, plan: Plan) -> None:
    """Only the trial shows how long a dialogue is, and so how many users the rate needs."""
    if plan.scenario.dialogues:
        # A dialogue that looped says nothing of the others, so at most an opening and one turn
        # for each slot are counted.
        turns = min(len(tried.transcripts[0].lines), 1 + len(plan.manifest.slots))
        check_rate(plan.scenario, turns)


def complete_manifest(
    plan: Plan, tried: Tried, workers: WorkerGroup, sampler: Sampler, clock: Clock
) -> None:
    """Adds what is only known when the load is about to start."""
    manifest = plan.manifest
    manifest.trial = {"turns": tried.turns, "median_ms": tried.median_ms}
    if workers.cold_start_s is not None:
        manifest.trial["cold_start_s"] = workers.cold_start_s
    manifest.trial_notes = tried.notes
    plan.notes += map(str, tried.notes)  # These are shown as the load starts.
    manifest.watched = dict(sampler.watched)
    manifest.unseen = list(sampler.unseen)
    manifest.hardware = describe_hardware()
    started = datetime.fromtimestamp(clock.wall_s(), UTC)
    manifest.started = started.isoformat(timespec="milliseconds")
