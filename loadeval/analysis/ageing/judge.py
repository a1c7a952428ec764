"""Ageing of latency, of the first token, of failed turns and of the share that is right."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import exp

import numpy as np

from loadeval.analysis.ageing.blocks import loads_of, pooled, right_and_answered
from loadeval.analysis.ageing.change import (
    LEAST_BLOCKS,
    Change,
    UnderProfile,
    changes,
    changes_under_profile,
)
from loadeval.analysis.events import Excuses, Occurrence
from loadeval.analysis.formulas import error_of_difference
from loadeval.analysis.history import total_of
from loadeval.analysis.judges import believed_workloads
from loadeval.analysis.run import Run
from loadeval.analysis.series import Column
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core.errors import TESTER_LIMIT
from loadeval.core.histogram import Histogram
from loadeval.core.progress import EventKind
from loadeval.core.window import Window, ratio
from loadeval.messages.phrase import Phrase, Value, phrase

# A change that is large enough to harm fails the run if it is this many times the run's own wander.
# From the second figure up it leaves a doubt, and a larger change does so in proportion sooner.
# `python -m benchmarks verdicts` measures how often these are right.
PROVED, DOUBTED = 3.0, 2.5
# A proved change of this share of the harmful size is noted.
_NOTED = 0.5
# The worst of many stretches is always somewhat worse, so it must be larger to be noted.
_NOTED_IF_RECOVERED = 2
# A block needs this many turns for a percentile, for a share of failures, and this many judged
# conversations for a share that is right.
_TURNS_FOR_TIMES, _TURNS_FOR_ERRORS, _CONVERSATIONS = 20, 200, 20
# Where routes are fast or slow with nothing between, a percentile leaps when the mix moves by a
# hair. So the end must also be slower than the start this many points lower down.
_MIX_POINTS = 2
# This percentile of the tester's lag is allowed for in the mean, which a few long lags can move.
_LAG_IN_MEAN = 95
# A block for the mean lasts this long where it can, so that each holds some of the slowest turns.
_MEAN_BLOCK_S = 120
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
        if self.change.recovered:
            is_clear = self.size >= _NOTED_IF_RECOVERED and rise >= PROVED * wander
            return Status.NOTE if is_clear else Status.NOT_JUDGED
        if self.size >= 1 and rise >= PROVED * wander and self.change.like_load:
            return Status.FAIL
        if self.size >= 1 and self.size * rise >= DOUBTED * wander:
            return Status.INCONCLUSIVE
        noticed = self.size >= 1 or (self.size >= _NOTED and rise >= PROVED * wander)
        return Status.NOTE if noticed else Status.NOT_JUDGED


def _order(one: _Worsening) -> tuple[int, float]:
    return one.status.rank, 0 if one.status is Status.FAIL else -one.size


class Ageing:
    def __init__(self, run: Run, blocks: Sequence[Window], excuses: Excuses) -> None:
        self._run, self._blocks, self._excuses = run, blocks, excuses
        self._limits = run.scenario.stability
        self.events: list[Occurrence] = []
        self._under_profile: list[UnderProfile] = []

    def findings(self) -> Iterator[Finding]:
        yield from self._worst(Part.UP, EventKind.ERRORS, self._errors())
        for workload in self._run.scenario.weights:
            if self._run.total.total("turns", workload):
                yield from self._of_workload(workload)
        first_token = list(self._percentiles("first_token", None, 50))
        yield from self._worst(Part.FAST, EventKind.SLOWDOWN, first_token)
        # A figure that needs long blocks may have a spike in each early one, though the load of the
        # end did come early on. It is then held against those, and the other figures are not.
        had_like = any(one.like_until_s is None for one in self._under_profile)
        ends = (one for one in self._under_profile if not (had_like and one.has_busier))
        if ends_s := [one.like_until_s for one in ends if one.like_until_s is not None]:
            when = self._run.moment(min(ends_s))
            yield finding(Part.FAST, Status.NOT_JUDGED, phrase("phases.no_like_load", when=when))

    def _changes(self, blocks: Sequence[Window], values: Column) -> Iterable[Change]:
        loads, shape = loads_of(self._run, blocks), self._run.shape
        if not (shape and shape.is_planned):
            return changes(blocks, values, loads)
        self._under_profile.append(found := changes_under_profile(blocks, values, loads))
        return found.changes

    def _of_workload(self, workload: str) -> Iterator[Finding]:
        times = [*self._percentiles("latency", workload, 50, 90), *self._mean(workload)]
        if not times:
            yield finding(Part.FAST, Status.NOTE, phrase("finding.few_turns", workload=workload))
        yield from self._worst(Part.FAST, EventKind.SLOWDOWN, times)
        if workload in believed_workloads(self._run):
            yield from self._worst(Part.RIGHT, EventKind.WRONG_ANSWERS, self._wrong(workload))

    def _worst(self, part: Part, kind: EventKind, found: list[_Worsening]) -> Iterator[Finding]:
        # Of those that fail, the first is named, so the median comes before the tail and the mean.
        worst = min(found, key=_order, default=None)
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
        elif worst.change.recovered:
            yield finding(part, Status.NOTE, phrase("finding.recovered", **about))
        elif worst.status is Status.NOTE:
            yield finding(part, Status.NOTE, phrase("finding.slight_ageing", **about))
        elif worst.change.like_load:
            yield finding(part, Status.INCONCLUSIVE, phrase("finding.maybe_ageing", **about))
        else:
            yield finding(part, Status.INCONCLUSIVE, phrase("finding.unlike_load", **about))

    def _percentiles(self, name: str, workload: str | None, *percents: int) -> Iterator[_Worsening]:
        blocks = self._timed_blocks(name, workload)
        histograms = [block.histogram(name, workload) for block in blocks]
        for percent in percents if len(blocks) >= LEAST_BLOCKS else ():
            figure = phrase("finding_part.first_token")
            if workload is not None:
                figure = phrase("finding_part.latency", workload=workload, percent=percent)
            ms = [one.percentiles_ms(percent, percent - _MIX_POINTS) for one in histograms]
            yield from self._slower(blocks, np.array(ms), figure, percent)

    def _mean(self, workload: str) -> Iterator[_Worsening]:
        """In a closed loop, users who become very slow send too few turns to move a percentile."""
        blocks = self._timed_blocks("latency", workload)
        block_s = min(_MEAN_BLOCK_S, sum(block.loaded_s for block in blocks) / (2 * LEAST_BLOCKS))
        blocks = pooled(blocks, lambda block: block.loaded_s, block_s)
        if len(blocks) >= LEAST_BLOCKS:
            histograms = (block.histogram("latency", workload) for block in blocks)
            ms = np.array([[one.sum_ns / one.count / 1e6] * 2 for one in histograms])
            figure = phrase("finding_part.mean_latency", workload=workload)
            yield from self._slower(blocks, ms, figure, _LAG_IN_MEAN)

    def _timed_blocks(self, name: str, workload: str | None) -> list[Window]:
        return pooled(self._blocks, lambda b: b.histogram(name, workload).count, _TURNS_FOR_TIMES)

    def _slower(
        self, blocks: Sequence[Window], ms: Column, figure: Phrase, percent: int
    ) -> Iterator[_Worsening]:
        """Each row of `ms` has a block's figure, and then the percentile just under that."""
        logs = np.log(np.maximum(ms, 1e-3))
        for change in self._changes(blocks, logs[:, 0]):
            before_ms, after_ms = exp(change.before), exp(change.after)
            # The tester's own lag is in every latency, so a rise in that is not the target's.
            lag_ms = _lag_ms(blocks[change.late], percent) - _lag_ms(blocks[change.early], percent)
            harmful_ms = max(self._limits.slower_by * before_ms, self._limits.slower_by_ms, 1e-9)
            size = (after_ms - before_ms - max(lag_ms, 0)) / harmful_ms
            leap = np.median(logs[change.late, 0] - logs[change.late, 1])
            evidence = phrase("evidence.slower", figure=figure, before=before_ms, after=after_ms)
            yield _Worsening(change, size if leap < change.rise else 0, evidence)

    def _errors(self) -> list[_Worsening]:
        whole = total_of(self._blocks)
        usual = {name: _failed_share(whole, name) for name in whole.by("turns", 0)}
        usual_of_all = _failed_share(whole, None)

        def failed_and_all(block: Window) -> tuple[float, float]:
            """A shift towards a workload that always fails more is no rise, and is taken out."""
            failed, total = _failed_and_all(block, None)
            by_mix = sum(usual[name] * count for name, count in block.by("turns", 0).items())
            return failed - by_mix + usual_of_all * total, total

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
            right, answered = right_and_answered(self._run, workload, block)
            return answered - right, answered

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
        for change in self._changes(blocks, bad / whole):
            # Blocks that are nearly all perfect do not differ, but chance still has its say.
            share = min(max((change.before + change.after) / 2, 0), 1)
            error = error_of_difference(share, whole[change.early].sum(), whole[change.late].sum())
            change.wander = max(change.wander, error)
            yield change


def _failed_and_all(block: Window, workload: str | None) -> tuple[float, float]:
    turns = block.by("turns", 1, workload)
    total = sum(turns.values()) - turns.get(TESTER_LIMIT, 0)
    return total - turns.get("ok", 0), total


def _failed_share(block: Window, workload: str | None) -> float:
    return ratio(*_failed_and_all(block, workload)) or 0.0


def _lag_ms(blocks: Sequence[Window], percent: int) -> float:
    lag = Histogram()
    for block in blocks:
        lag.merge(block.histogram("lag"))
    return lag.percentiles_ms(percent)[0] if lag.count else 0.0
