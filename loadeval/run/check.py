"""`loadeval check`: the trial alone, shown in full."""

import asyncio
import json
from collections.abc import Iterator
from textwrap import indent

from loadeval.core.errors import InputError
from loadeval.core.transcript import Transcript
from loadeval.monitor.sampler import Sampler
from loadeval.report.terminal.live import show
from loadeval.run.plan import Plan
from loadeval.run.setup import set_up
from loadeval.worker.protocol import Tried


def check(plan: Plan) -> None:
    demo = " It tests the built-in demo bot." if plan.manifest.demo else ""
    show(f"The scenario is valid.{demo}")
    for file in plan.manifest.data:
        show(f"{file.workload}: {file.rows:,} rows from {file.name}")
    tried, notes = asyncio.run(_try(plan))
    for transcript in tried.transcripts:
        show("\n".join(_lines(transcript)))
    if tried.problem:
        raise InputError(tried.problem)
    doubts = [doubt for transcript in tried.transcripts for doubt in _doubts(transcript, plan)]
    last = ["The target answers, but look at this:", *(f"  - {doubt}" for doubt in doubts)]
    show("\n".join(["", *plan.notes, *notes]))
    show("\n".join(last) if doubts else "The target answers, and the mapping reads it.")


async def _try(plan: Plan) -> tuple[Tried, list[str]]:
    async with set_up(plan) as setup:
        tried = await setup.workers.trial()
        if tried.problem:
            return tried, []
        sampler = Sampler(plan.scenario, target_pid=setup.bot_pid)
        sampler.close()
        watching = [f"A soak would watch {name}: {how}" for name, how in sampler.watched.items()]
        return tried, watching + sampler.notes


def _lines(transcript: Transcript) -> Iterator[str]:
    variant = f" ({transcript.variant})" if transcript.variant else ""
    yield f"\n== {transcript.workload}{variant}"
    if transcript.task:
        yield f"expected {json.dumps(transcript.task, ensure_ascii=False)}"
    for line in transcript.lines:
        yield f"\nsaid     {line.said}"
        read = json.dumps(line.heard, ensure_ascii=False) if line.heard else ""
        for name, text in (
            ("request", line.request),
            ("reply", line.raw),
            ("read", read),
            ("failed", line.error),
        ):
            if text:
                yield f"{name:<9}{indent(text.strip(), ' ' * 9).lstrip()}"
        if line.latency_ms is not None:
            yield f"took     {line.latency_ms:.1f} ms"
    yield f"\noutcome  {transcript.outcome} {transcript.note}".rstrip()


def _doubts(transcript: Transcript, plan: Plan) -> Iterator[str]:
    """Likely mistakes in the scenario, which one conversation cannot prove."""
    name, heard = transcript.workload, [line.heard for line in transcript.lines]
    suite = next((suite for suite in plan.scenario.suites if suite.name == name), None)
    unread = set(plan.scenario.reply_paths(suite) or ()) - {"error"} - {k for h in heard for k in h}
    if unread and not (suite and suite.batch > 1):
        yield f"{name}: `reply` maps {', '.join(sorted(unread))}, but no reply held that."
    if transcript.outcome not in ("success", "right", "finished"):
        yield f"{name}: the outcome was {transcript.outcome}."
        shown = [fields["slots"] for fields in heard if isinstance(fields.get("slots"), dict)]
        held = {slot.casefold() for slots in shown for slot in slots}
        strange = [slot for slot in plan.manifest.slots if slot.casefold() not in held]
        if shown and strange and not suite:
            yield f"{name}: no reply held {', '.join(strange)}. If no slot, set `dialogues.slots`."
