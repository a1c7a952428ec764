"""Changes that a comparison of the end with the time after the warm-up cannot see.

Neither proves harm, so each is only a doubt.
"""

from collections.abc import Iterator, Sequence

from loadeval.analysis.ageing.blocks import as_loaded, loads_of, right_and_answered
from loadeval.analysis.figures import right_and_judged
from loadeval.analysis.history import total_of
from loadeval.analysis.judges import believed_workloads
from loadeval.analysis.run import Run
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core.window import Window
from loadeval.messages.phrase import Phrase, phrase

# Queues and conversations take a while to reach their usual length, so a brief start says nothing.
_LEAST_START_S = 600
_LEAST_COUNT = 100
# The run's start is the first of this many parts of its warm-up, and its end the last of the rest.
_PARTS = 4
# Only a fall this large, in points, is worth a doubt. A smaller one may be wander.
_GROSS_FALL, _STANDARD_ERRORS = 0.1, 3


def unseen_changes(run: Run, cold: Sequence[Window], warm: Sequence[Window]) -> Iterator[Finding]:
    """`cold` is the blocks of the warm-up, and `warm` those after it."""
    if len(warm) < _PARTS:
        return
    start, whole = total_of(cold[: -(-len(cold) // _PARTS)]), total_of([*cold, *warm])
    settled, end = total_of(warm[: len(warm) // _PARTS]), total_of(warm[-(len(warm) // _PARTS) :])
    for workload in run.scenario.weights:
        if _stopped_being_judged(run, workload, whole, end):
            last_s = max(b.end_s for b in (*cold, *warm) if _answers_judged(run, workload, b))
            text = phrase("finding.judged_no_more", workload=workload, when=run.moment(last_s))
            yield finding(Part.RIGHT, Status.INCONCLUSIVE, text)
        if start.loaded_s < _LEAST_START_S:
            continue
        for part, evidence in _worse_since_start(run, workload, start, settled):
            text = phrase("finding.in_warm_up", evidence=evidence, when=run.moment(run.warm_up_s))
            yield finding(part, Status.INCONCLUSIVE, text)


def _stopped_being_judged(run: Run, workload: str, whole: Window, end: Window) -> bool:
    per_turn = _answers_judged(run, workload, whole) / (whole.total("turns", workload) or 1)
    expected = per_turn * end.total("turns", workload, "ok")
    return expected >= _LEAST_COUNT and not _answers_judged(run, workload, end)


def _answers_judged(run: Run, workload: str, window: Window) -> float:
    return right_and_answered(run, workload, window)[1]


def _worse_since_start(
    run: Run, workload: str, start: Window, settled: Window
) -> Iterator[tuple[Part, Phrase]]:
    limits, pair = run.scenario.stability, (start, settled)
    early, late = (window.histogram("latency", workload) for window in pair)
    like_load = as_loaded(loads_of(run, [settled]), loads_of(run, [start])).item()
    if like_load and min(early.count, late.count) >= _LEAST_COUNT:
        (before,), (after,) = early.percentiles_ms(50), late.percentiles_ms(50)
        if after > max(limits.spell_factor * before, before + limits.spell_ms):
            evidence = phrase(
                "evidence.slower_early", workload=workload, before=before, after=after
            )
            yield Part.FAST, evidence
    counts = [right_and_judged(window, run.scenario, workload, run.total) for window in pair]
    if workload in believed_workloads(run) and all(n >= _LEAST_COUNT for _, n in counts):
        before, after = (right / judged for right, judged in counts)
        # Failed turns count as wrong answers too, but they are judged as incidents.
        failed = settled.total("judged", workload, "failed") / counts[1][1]
        error = (after * (1 - after) / min(judged for _, judged in counts)) ** 0.5
        if before - after - failed - _STANDARD_ERRORS * error > max(
            _GROSS_FALL, limits.accuracy_fall
        ):
            evidence = phrase("evidence.wrong_early", workload=workload, before=before, after=after)
            yield Part.RIGHT, evidence
