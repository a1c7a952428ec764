"""Ageing of latency, of the first token, of failed turns and of the share that is right."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import exp, sqrt

import numpy as np

from loadeval.analysis.ageing.blocks import loads_of, pooled
from loadeval.analysis.ageing.change import LEAST_BLOCKS, Change, changes
from loadeval.analysis.events import Excuses, Occurrence
from loadeval.analysis.figures import right_and_judged
from loadeval.analysis.run import Run
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core.errors import TESTER_LIMIT
from loadeval.core.histogram import Histogram
from loadeval.core.progress import EventKind
from loadeval.core.window import Window
from loadeval.messages.phrase import Phrase, Value, phrase

# A change that is large enough to harm fails the run if it is this many times the run's own wander.
# From the second figure up it leaves a doubt, and a larger change does so in proportion sooner.
# `python -m benchmarks verdicts` measures how often these are right.
PROVED, DOUBTED = 3.0, 2.0
# A proved change of this share of the harmful size is noted.
_NOTED = 0.5
# A block needs this many turns for a percentile, for a share of failures, and this many judged
# conversations for a share that is right.
_TURNS_FOR_TIMES, _TURNS_FOR_ERRORS, _CONVERSATIONS = 20, 200, 20
# Where routes are fast or slow with nothing between, a percentile leaps when the mix moves by a
# hair. So the end must also be slower than the start this many points lower down.
_MIX_POINTS = 2
_ADVICE = {
    Part.UP: phrase("advice.errors"),
    Part.FAST: phrase("advice.slower"),
    Part.RIGHT: phrase("advice.less_right"),
}


@dataclass
class _Worsening:
    change: Change
    size: float  # This is 1 at the least size that harms.
    evidence: Phrase

    @property
    def status(self) -> Status:
        rise, wander = self.change.rise, self.change.wander
        if self.size >= 1 and rise >= PROVED * wander and self.change.like_load:
            return Status.FAIL
        if self.size >= 1 and self.size * rise >= DOUBTED * wander:
            return Status.INCONCLUSIVE
        noticed = self.size >= 1 or (self.size >= _NOTED and rise >= PROVED * wander)
        return Status.NOTE if noticed else Status.NOT_JUDGED


class Ageing:
    def __init__(self, run: Run, blocks: Sequence[Window], excuses: Excuses) -> None:
        self._run, self._blocks, self._excuses = run, blocks, excuses
        self._limits = run.scenario.stability
        self.events: list[Occurrence] = []

    def findings(self) -> Iterator[Finding]:
        yield from self._worst(Part.UP, EventKind.ERRORS, self._errors())
        for workload in self._run.scenario.weights:
            if self._run.total.total("turns", workload):
                yield from self._of_workload(workload)
        yield from self._worst(Part.FAST, EventKind.SLOWDOWN, self._times("first_token", None, 50))

    def _of_workload(self, workload: str) -> Iterator[Finding]:
        times = [*self._times("latency", workload, 50), *self._times("latency", workload, 90)]
        if not times:
            yield finding(Part.FAST, Status.NOTE, phrase("finding.few_turns", workload=workload))
        yield from self._worst(Part.FAST, EventKind.SLOWDOWN, times)
        yield from self._worst(Part.RIGHT, EventKind.WRONG_ANSWERS, self._wrong(workload))

    def _worst(self, part: Part, kind: EventKind, found: list[_Worsening]) -> Iterator[Finding]:
        worst = min(found, key=lambda one: (one.status.rank, -one.size), default=None)
        if worst is None or worst.status is Status.NOT_JUDGED:
            return
        run, start_s = self._run, worst.change.start_s
        about: dict[str, Value] = {"evidence": worst.evidence, "when": run.moment(start_s)}
        if worst.status is Status.FAIL:
            self.events.append(event := Occurrence(kind, start_s, run.total.end_s, worst.evidence))
            self._excuses.apply([event])
            if not event.excused:
                text = phrase("finding.ageing", advice=_ADVICE[part], **about)
                yield finding(part, Status.FAIL, text, kind)
        elif worst.status is Status.NOTE:
            yield finding(part, Status.NOTE, phrase("finding.slight_ageing", **about))
        elif worst.change.like_load:
            yield finding(part, Status.INCONCLUSIVE, phrase("finding.maybe_ageing", **about))
        else:
            yield finding(part, Status.INCONCLUSIVE, phrase("finding.unlike_load", **about))

    def _times(self, name: str, workload: str | None, percent: int) -> list[_Worsening]:
        blocks = pooled(self._blocks, lambda b: b.histogram(name, workload).count, _TURNS_FOR_TIMES)
        if len(blocks) < LEAST_BLOCKS:
            return []
        percents = percent, percent - _MIX_POINTS
        ms = np.array(
            [block.histogram(name, workload).percentiles_ms(*percents) for block in blocks]
        )
        logs, found = np.log(np.maximum(ms, 1e-3)), []
        for change in changes(blocks, logs[:, 0], loads_of(self._run, blocks)):
            before_ms, after_ms = exp(change.before), exp(change.after)
            # The tester's own lag is in every latency, so a rise in that is not the target's.
            lag_ms = _lag_ms(blocks[change.late], percent) - _lag_ms(blocks[change.early], percent)
            harmful_ms = max(self._limits.slower_by * before_ms, self._limits.slower_by_ms, 1e-9)
            size = (after_ms - before_ms - max(lag_ms, 0)) / harmful_ms
            leap = np.median(logs[change.late, 0] - logs[change.late, 1])
            figure = phrase("finding_part.first_token")
            if workload is not None:
                figure = phrase("finding_part.latency", workload=workload, percent=percent)
            evidence = phrase("evidence.slower", figure=figure, before=before_ms, after=after_ms)
            found.append(_Worsening(change, size if leap < change.rise else 0, evidence))
        return found

    def _errors(self) -> list[_Worsening]:
        def failed_and_all(block: Window) -> tuple[float, float]:
            turns = block.by("turns", 1)
            total = sum(turns.values()) - turns.get(TESTER_LIMIT, 0)
            return total - turns.get("ok", 0), total

        return [
            _Worsening(
                change,
                change.rise / max(self._limits.error_rise, 1e-9),
                phrase("evidence.more_errors", before=max(change.before, 0), after=change.after),
            )
            for change in self._shares(failed_and_all, _TURNS_FOR_ERRORS)
        ]

    def _wrong(self, workload: str) -> list[_Worsening]:
        def wrong_and_all(block: Window) -> tuple[float, float]:
            right, judged = right_and_judged(block, self._run.scenario, workload, self._run.total)
            return judged - right, judged

        found = []
        for change in self._shares(wrong_and_all, _CONVERSATIONS):
            shares = {"before": min(1 - change.before, 1), "after": 1 - change.after}
            evidence = phrase("evidence.less_right", workload=workload, **shares)
            size = change.rise / max(self._limits.accuracy_fall, 1e-9)
            found.append(_Worsening(change, size, evidence))
        return found

    def _shares(
        self, counts: Callable[[Window], tuple[float, float]], least: int
    ) -> Iterator[Change]:
        """`counts` gives a block's bad ones and its whole."""
        blocks = pooled(self._blocks, lambda block: counts(block)[1], least)
        if len(blocks) < LEAST_BLOCKS:
            return
        bad, whole = np.array([counts(block) for block in blocks], float).T
        for change in changes(blocks, bad / whole, loads_of(self._run, blocks)):
            # Blocks that are nearly all perfect do not differ, but chance still has its say.
            share = min(max((change.before + change.after) / 2, 0), 1)
            each = 1 / whole[change.early].sum() + 1 / whole[change.late].sum()
            change.wander = max(change.wander, sqrt(share * (1 - share) * each))
            yield change


def _lag_ms(blocks: Sequence[Window], percent: int) -> float:
    lag = Histogram()
    for block in blocks:
        lag.merge(block.histogram("lag"))
    return lag.percentiles_ms(percent)[0] if lag.count else 0.0
