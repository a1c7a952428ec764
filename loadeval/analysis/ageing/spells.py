"""Spells: stretches in the middle of a soak that were far slower, or far more wrong, than usual.

A comparison of the run's two ends cannot see them.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from math import expm1

import numpy as np

from loadeval.analysis.ageing.blocks import as_loaded, loads_of, pooled, right_and_answered
from loadeval.analysis.ageing.usual import TURNS_FOR_LEVEL, USUAL_QUANTILE, usual_by_load
from loadeval.analysis.events import Occurrence, judge_budget
from loadeval.analysis.formulas import spans_where
from loadeval.analysis.run import Run
from loadeval.analysis.seconds import EpisodeFinder, Stretch
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core import measures
from loadeval.core.progress import EventKind
from loadeval.core.window import Window
from loadeval.messages.phrase import phrase

_CONVERSATIONS, _LEAST_BLOCKS = 30, 4
# In light traffic a few slow turns come together by chance, so a spell must stand this many
# standard errors from the usual level, and may hold only so many ordinary turns in a row.
_STANDARD_ERRORS, _MOST_GOOD_TURNS = 5, 2
# Users who began together reach the end of their looping dialogues together. A dip in one block
# shorter than this may be such a wave.
_LEAST_LONE_DIP_S = 60
# A spell is not over if the turns that followed it are under this share of its own.
_LEFT_AFTER = 0.02
# A run may happen to end during a nightly job. So a spell at the end is a doubt only if it is this
# many times as long as any before it.
_UNLIKE_EARLIER = 2


class SlowSpells:
    """One workload's slow spells. Its level is the geometric mean of its latencies."""

    def __init__(self, run: Run, workload: str, blocks: Sequence[Window]) -> None:
        self._run, self._workload, self._limits = run, workload, run.scenario.stability
        blocks = pooled(blocks, lambda b: b.histogram("latency", workload).count, TURNS_FOR_LEVEL)
        self._starts_s = np.array([block.start_s for block in blocks])
        turns_per_s = run.total.total("turns", workload) / (run.total.loaded_s or 1)
        self._finder = EpisodeFinder(_MOST_GOOD_TURNS, turns_per_s)
        if len(blocks) >= _LEAST_BLOCKS:
            histograms = (block.histogram("latency", workload) for block in blocks)
            levels, spreads = np.array([one.log_mean_and_spread() for one in histograms]).T
            self._spread = float(np.median(spreads))
            if run.shape:  # The load may change within a block.
                self._usual = usual_by_load(run.shape, run.by_second, workload)
                self._starts_s = np.arange(len(self._usual))
                return
            loads = loads_of(run, blocks)
            # A target that gets faster was not in a spell before, so no later level is the usual.
            self._usual = np.array(
                [
                    max(np.quantile(levels[like], USUAL_QUANTILE), levels[like & before].min())
                    for like, before in zip(
                        as_loaded(loads, loads), np.tri(len(blocks), dtype=bool), strict=True
                    )
                ]
            )

    def feed(self, stretch: Stretch) -> None:
        if len(self._starts_s) < _LEAST_BLOCKS:
            return
        seconds = np.arange(stretch.start, stretch.stop)
        usual = self._usual[np.maximum(np.searchsorted(self._starts_s, seconds, "right") - 1, 0)]
        usual_us = np.expm1(usual)
        slow_us = np.maximum(
            self._limits.spell_factor * usual_us, usual_us + 1000 * self._limits.spell_ms
        )
        slow = np.log1p(slow_us + 1000 * stretch.column(measures.LATE_MS))
        turns = stretch.column(measures.ANSWERED, self._workload)
        logs = stretch.column(measures.LOG_LATENCY, self._workload)
        usual_logs, slow_logs = (
            np.rint(measures.LOG_SCALE * level * turns).astype(np.int64) for level in (usual, slow)
        )
        bad = np.flatnonzero((logs > slow_logs) & (seconds >= self._run.warm_up_s))
        self._finder.feed(
            stretch.start, bad, turns=turns, logs=logs, usual=usual_logs, slow=slow_logs
        )

    def found(self) -> Iterator[Occurrence]:
        if not (episodes := self._finder.episodes()):
            return
        turns = episodes.sums["turns"]
        level, usual, slow = (
            episodes.sums[name] / turns / measures.LOG_SCALE for name in ("logs", "usual", "slow")
        )
        lasted = episodes.last - episodes.first + 1 >= self._limits.shortest_spell
        clear = (level - usual) * np.sqrt(turns) > _STANDARD_ERRORS * self._spread
        for row in np.flatnonzero(lasted & clear & (level > slow)).tolist():
            times = {"level": expm1(level[row]) / 1000, "usual": expm1(usual[row]) / 1000}
            evidence = phrase("evidence.slow_spell", workload=self._workload, **times)
            start_s, end_s = float(episodes.first[row]), float(episodes.last[row] + 1)
            end_s = min(end_s, self._run.total.end_s)
            ongoing = bool(episodes.sums["turns_since"][row] <= turns[row] * _LEFT_AFTER)
            yield Occurrence(EventKind.SLOWDOWN, start_s, end_s, evidence, ongoing)


def wrong_spells(run: Run, workload: str, blocks: Sequence[Window]) -> Iterator[Occurrence]:
    counts = partial(right_and_answered, run, workload)
    blocks = pooled(blocks, lambda block: counts(block)[1], _CONVERSATIONS)
    if len(blocks) < _LEAST_BLOCKS:
        return
    right, answered = np.array([counts(block) for block in blocks]).T
    usual = float(np.quantile(right / answered, 1 - USUAL_QUANTILE))
    low = usual - right / answered >= run.scenario.stability.spell_accuracy_fall
    for first, stop in spans_where(low):
        count = answered[first:stop].sum()
        share, middle = right[first:stop].sum() / count, right.sum() / answered.sum()
        error = (max(middle * (1 - middle), 1 / count) / count) ** 0.5
        start_s, end_s = blocks[first].start_s, blocks[stop - 1].end_s
        lasted = stop - first > 1 or end_s - start_s >= _LEAST_LONE_DIP_S
        lasted &= end_s - start_s >= run.scenario.stability.shortest_spell
        if lasted and usual - share > _STANDARD_ERRORS * error:
            if narrower := _narrowed(run, workload, start_s, end_s, (usual + share) / 2):
                start_s, end_s, share = narrower
            evidence = phrase(
                "evidence.wrong_spell", workload=workload, level=float(share), usual=usual
            )
            yield Occurrence(EventKind.WRONG_ANSWERS, start_s, end_s, evidence, stop == len(blocks))


def _narrowed(
    run: Run, workload: str, start_s: float, end_s: float, under: float
) -> tuple[float, float, float] | None:
    """The start, end and share of the part of the span that lies furthest under a share.

    A block may be an hour, while the series has a row a minute.
    """
    series = run.series
    rows = series.rows_touching(start_s, end_s)
    right, judged = series.right_and_judged(workload, rows)
    so_far = np.append(0, np.cumsum(under * judged - right))
    stop = int(np.argmax(so_far - np.minimum.accumulate(so_far)))
    if not stop:
        return None
    first = stop - 1 - int(np.argmin(so_far[:stop][::-1]))
    share = float(right[first:stop].sum() / judged[first:stop].sum())
    return float(series["start_s"][rows[first]]), float(series["end_s"][rows[stop - 1]]), share


def joined(spells: Sequence[Occurrence]) -> list[Occurrence]:
    """Spells of several workloads at the same time are one spell."""
    merged: list[Occurrence] = []
    for spell in sorted(spells, key=lambda spell: spell.start_s):
        if merged and spell.start_s <= merged[-1].end_s:
            merged[-1].end_s = max(merged[-1].end_s, spell.end_s)
            merged[-1].ongoing |= spell.ongoing
        else:
            merged.append(spell)
    return merged


def judge_spells(run: Run, part: Part, spells: Sequence[Occurrence]) -> Iterator[Finding]:
    if counted := [spell for spell in spells if not spell.excused]:
        over, worst, values = judge_budget(run, counted, run.scenario.stability.spell_share)
        if over:
            yield finding(part, Status.FAIL, phrase("finding.spells", **values), worst.kind)
        elif _is_new_and_unended(run, worst, counted):
            yield finding(part, Status.INCONCLUSIVE, phrase("finding.open_spell", **values))
        else:
            yield finding(part, Status.NOTE, phrase("finding.few_spells", **values))


def _is_new_and_unended(run: Run, longest: Occurrence, spells: Sequence[Occurrence]) -> bool:
    earlier_s = max((spell.length_s for spell in spells if spell is not longest), default=0)
    return longest.ongoing and not run.live and longest.length_s > _UNLIKE_EARLIER * earlier_s
