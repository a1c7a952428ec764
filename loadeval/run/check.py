"""`loadeval check`: the trial alone, shown in full."""

import asyncio
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from textwrap import indent

from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.core.log import log_file
from loadeval.core.matching import fold
from loadeval.core.reading import MOST_FILES_SHOWN
from loadeval.core.transcript import Transcript
from loadeval.messages.formatting import format_duration
from loadeval.monitor.sampler import Sampler
from loadeval.report.terminal.live import show
from loadeval.report.terminal.plan import plan_lines
from loadeval.run.drills import check_drills
from loadeval.run.plan import Plan
from loadeval.run.setup import set_up
from loadeval.scenario.target import answer_paths
from loadeval.targets.reply.needs import used_fields
from loadeval.targets.reply.values import listed
from loadeval.worker.protocol import Tried

_LABEL_WIDTH = 9
_GOOD_OUTCOMES = ("success", "right", "finished")


def check(plan: Plan, clock: Clock) -> None:
    plan.job.hiding_key = b""  # A check writes no folder, so it shows a replay's texts.
    log_file.mask(plan.job.secrets)
    drill_notes = check_drills(plan)
    demo = " It tests the built-in demo bot." if plan.manifest.demo else ""
    show(f"The scenario is valid.{demo}")
    readings = plan.manifest.readings
    for reading in readings[:MOST_FILES_SHOWN]:
        show(f"{reading.used_for}: {reading.headline()}")
        for detail in reading.details():
            show(f"  {detail}")
    if more := readings[MOST_FILES_SHOWN:]:
        show(f"{sum(reading.rows for reading in more):,} rows from {len(more):,} more files")
    for line in [*plan_lines(plan.scenario), *drill_notes]:
        show(line)
    for drill in plan.scenario.drills:
        times = f"{drill.count_in(plan.manifest.planned_s):,} in a full soak"
        show(f"drill: {drill.name}, from {format_duration(drill.first_s)}, {times}; not run now")
    with asyncio.Runner(loop_factory=clock.new_event_loop) as runner:
        tried, watch_notes = runner.run(_hold_trial(plan, clock))
    for transcript in tried.transcripts:
        show("\n".join(_lines(transcript)))
    if tried.problem:
        raise InputError(tried.problem)
    show("\n".join(["", *watch_notes]))
    doubts = [doubt for one in tried.transcripts for doubt in _doubts(one, tried, plan)]
    doubts += map(str, tried.notes)
    if doubts:
        show("The target answers, but look at this:")
        for doubt in doubts:
            show(f"  - {doubt}")
    else:
        show("The target answers, and the mapping reads it.")


async def _hold_trial(plan: Plan, clock: Clock) -> tuple[Tried, list[str]]:
    """Returns the trial, and lines that say what a soak would watch."""
    async with set_up(plan) as setup:
        try:
            # It opens before the trial, to see which connections the trial's turns cause.
            sampler = Sampler(plan.scenario, target_pid=setup.bot_pid, clock=clock)
        except InputError:
            # A target that is down is the likelier cause, and the trial says more about that.
            if (tried := await setup.workers.trial()).problem:
                return tried, []
            raise
        with closing(sampler):
            for name, pids in setup.workers.pids.items():
                sampler.adopt(name, pids)
            tried = await setup.workers.trial()
            sampler.catch_up()
            return tried, list(_watch_lines(sampler, plan))


def _watch_lines(sampler: Sampler, plan: Plan) -> Iterator[str]:
    for name, how in sampler.watched.items():
        yield f"A soak would watch {name}: {how}"
    yield from sampler.notes
    found_by_traffic = plan.scenario.watch is None and not plan.manifest.demo
    if found_by_traffic and (sampler.watched or sampler.unseen):
        yield "Under load, it would also follow connections that one trial does not show."


def _lines(transcript: Transcript) -> Iterator[str]:
    variant = f" ({transcript.variant})" if transcript.variant else ""
    yield f"\n== {transcript.workload}{variant}"
    if transcript.task:
        yield f"expected {json.dumps(transcript.task, ensure_ascii=False)}"
    for line in transcript.lines:
        yield f"\nsaid     {line.said}"
        read = json.dumps(line.heard, ensure_ascii=False) if line.heard else ""
        for label, text in (
            ("request", line.request),
            ("reply", line.raw),
            ("read", read),
            ("failed", str(line.error)),
        ):
            if text:
                indented = indent(text.strip(), " " * _LABEL_WIDTH)
                yield label.ljust(_LABEL_WIDTH) + indented.lstrip()
        if line.latency_ms is not None:
            yield f"took     {line.latency_ms:.1f} ms"
    yield f"\noutcome  {transcript.outcome} {transcript.note}".rstrip()


def _doubts(transcript: Transcript, tried: Tried, plan: Plan) -> Iterator[str]:
    """Likely mistakes in the scenario, which one conversation cannot prove."""
    name = transcript.workload
    suite = next((suite for suite in plan.scenario.suites if suite.name == name), None)
    # A batch's fields are read item by item, so they never show at the top of its reply.
    is_batched = suite and suite.batch > 1
    mapped = set(plan.scenario.reply_paths(suite) or ()) - {"error"}
    # The target's paths serve every workload, so one that is of no use here may be another's.
    if not suite:
        mapped -= _fields_read(*tried.transcripts) - used_fields(plan.scenario, suite)
    elif not answer_paths(suite.reply):
        mapped &= used_fields(plan.scenario, suite)
    if (unread := mapped - _fields_read(transcript)) and not is_batched:
        yield f"{name}: `reply` maps {', '.join(sorted(unread))}, but no reply held that."
    if transcript.outcome not in _GOOD_OUTCOMES:
        yield f"{name}: the outcome was {transcript.outcome}."
        if not suite and (unseen := _unseen_slots(transcript, plan.manifest.slots)):
            yield f"{name}: no reply held {', '.join(unseen)}. If no slot, set `dialogues.slots`."
        if not suite and (unknown := _asked_in_vain(transcript, plan.manifest.slots)):
            yield (
                f"{name}: the bot kept asking for `{unknown}`, which is not a column of the tasks. "
                f"Add it, or rename one of {', '.join(plan.manifest.slots)}."
            )


def _fields_read(*transcripts: Transcript) -> set[str]:
    return {field for one in transcripts for line in one.lines for field in line.heard}


def _asked_in_vain(transcript: Transcript, slots: list[str]) -> str | None:
    """The user does not mind about a slot that it lacks, so a bot that asks again needs one."""
    asked = Counter(
        str(slot) for line in transcript.lines for slot in listed(line.heard.get("ask"))
    )
    columns = set(map(fold, [*slots, *transcript.task]))
    return next(
        (s for s, times in asked.most_common() if times > 1 and fold(s) not in columns), None
    )


def _unseen_slots(transcript: Transcript, slots: list[str]) -> list[str]:
    """The slots that no reply held. A target that shows no slots at all says nothing of them."""
    heard = (line.heard.get("slots") for line in transcript.lines)
    shown = [values for values in heard if isinstance(values, dict)]
    held = {slot.casefold() for values in shown for slot in values}
    return [slot for slot in slots if slot.casefold() not in held] if shown else []
