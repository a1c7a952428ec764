"""One sentence on a run's last period against its first.

It describes the periods' figures and decides nothing. The verdict leaves out the warm-up and what
is excused, and can see a change within a period. So where the two may seem to differ, it says so.
"""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import NamedTuple

from loadeval.analysis.ageing.blocks import as_loaded, loads_of
from loadeval.analysis.ageing.usual import TURNS_FOR_LEVEL
from loadeval.analysis.formulas import error_of_difference
from loadeval.analysis.periods import PeriodFigures
from loadeval.analysis.run import Run
from loadeval.analysis.verdict import Finding, Part, Status
from loadeval.core.resources import kind_of
from loadeval.core.window import Window
from loadeval.messages.phrase import Phrase, Text, phrase

# A period is compared only if it had this share of the longest time under load.
_LEAST_LOADED = 0.5
# With fewer turns, p99 is set by a handful of them.
_TURNS_FOR_TAIL = 1000
_STANDARD_ERRORS = 3
_MOST_PROCESSES = 3
# These findings say that something got worse as the run went on, or may have.
WORSENING = {
    *("ageing", "maybe_ageing", "unlike_load", "item_wrong", "open_spell", "open_incident"),
    *("growing", "vms_growing", "slow_leaks"),
}


class _Comparison(NamedTuple):
    text: Phrase
    is_worse: bool
    part: Part


def last_against_first(
    run: Run,
    windows: Sequence[Window],
    periods: Sequence[PeriodFigures],
    findings: Sequence[Finding],
) -> Phrase | None:
    """An eval has none, since its periods differ in their cases."""
    if len(periods) < 2 or run.manifest.command == "eval":
        return None
    least_s = _LEAST_LOADED * max(period.loaded_s for period in periods)
    full = [n for n, one in enumerate(periods) if one.loaded_s >= least_s and one.turns.total]
    compared: list[_Comparison] = []
    if len(full) < 2:
        clauses = [phrase("periods.too_little_load")]
    else:
        last = periods[full[-1]]
        like = _like_the_last(run, [windows[n] for n in full])
        first = periods[full[like[0] if like else 0]]
        if like:
            compared = list(_compare(run, last, first))
            clauses = [_outcome(last, first, compared)]
        else:
            clauses = [phrase("periods.unlike_load", last=last.name, first=first.name)]
        if last is not periods[-1]:
            clauses.append(phrase("periods.short", name=periods[-1].name))
        if first is not periods[0]:
            clauses.append(phrase("periods.unfit", name=periods[0].name))
    clauses += _beside_the_verdict(run, compared, findings)
    whole = reduce(lambda a, b: phrase("periods.two_clauses", first=a, second=b), clauses)
    return phrase("periods.sentence", text=whole)


def _like_the_last(run: Run, windows: Sequence[Window]) -> list[int]:
    """The places of the earlier windows that bore about the same load as the last."""
    if not run.shape and (run.manifest.imported_from or run.scenario.is_timed_replay):
        # Its load was flat, so fewer turns at the end are the target's doing.
        return list(range(len(windows) - 1))
    loads = loads_of(run, windows)
    bore = as_loaded(loads, loads)
    return [n for n in range(len(windows) - 1) if bore[-1, n] and bore[n, -1]]


def _outcome(last: PeriodFigures, first: PeriodFigures, compared: list[_Comparison]) -> Phrase:
    worse: list[Text] = [one.text for one in compared if one.is_worse]
    rest: list[Text] = [one.text for one in compared if not one.is_worse]
    names = {"last": last.name, "first": first.name}
    if worse and rest:
        return phrase("periods.partly_worse", worse=worse, rest=rest, **names)
    if worse:
        return phrase("periods.worse", worse=worse, **names)
    if min(last.turns.total, first.turns.total) < TURNS_FOR_LEVEL:
        return phrase("periods.too_few_turns", **names)
    return phrase("periods.no_worse", rest=rest, **names)


def _compare(run: Run, last: PeriodFigures, first: PeriodFigures) -> Iterator[_Comparison]:
    """A figure is worse if it moved by the scenario's own limit for ageing."""
    limits, timed = run.scenario.stability, min(last.latency.count, first.latency.count)
    for name, least in (("p50_ms", TURNS_FOR_LEVEL), ("p99_ms", _TURNS_FOR_TAIL)):
        if timed >= least:
            after, before = getattr(last.latency, name), getattr(first.latency, name)
            is_worse = after - before > max(limits.slower_by * before, limits.slower_by_ms)
            text = Phrase(f"periods.{name}", {"last": after, "first": before})
            yield _Comparison(text, is_worse, Part.FAST)

    after, before = last.turns.error_rate or 0, first.turns.error_rate or 0
    is_worse = _rose(after, before, limits.error_rise, last.turns.total, first.turns.total)
    yield _Comparison(phrase("periods.failed", last=after, first=before), is_worse, Part.UP)

    after, before = last.answers.right_share, first.answers.right_share
    if after is not None and before is not None:
        counts = last.answers.judged, first.answers.judged
        is_worse = _rose(1 - after, 1 - before, limits.accuracy_fall, *counts)
        yield _Comparison(phrase("periods.right", last=after, first=before), is_worse, Part.RIGHT)

    if last.events or first.events:
        text = phrase("periods.events", last=last.events, first=first.events)
        yield _Comparison(text, last.events > first.events, Part.UP)
    yield from _memory(run, last, first)


def _memory(run: Run, last: PeriodFigures, first: PeriodFigures) -> Iterator[_Comparison]:
    """Of many processes, only those that grew most are named."""
    means = [
        (memory.mean_bytes, first.memory[owner].mean_bytes, owner, memory.resource)
        for owner, memory in last.memory.items()
        if owner in first.memory
    ]
    means.sort(key=lambda row: (row[1] - row[0]) / max(row[1], 1))
    for after, before, owner, resource in means[:_MOST_PROCESSES]:
        least = max(run.scenario.stability.budget * before, kind_of(owner, resource).least_rise)
        text = phrase("periods.memory", owner=owner, last=after, first=before)
        yield _Comparison(text, after - before > least, Part.STEADY)


def _rose(after: float, before: float, limit: float, count_after: int, count_before: int) -> bool:
    """Whether a share rose by its limit, and by more than chance would move it."""
    share = (after * count_after + before * count_before) / (count_after + count_before)
    error = error_of_difference(share, count_after, count_before)
    return after - before > max(limit, _STANDARD_ERRORS * error)


def _beside_the_verdict(
    run: Run, compared: Sequence[_Comparison], findings: Sequence[Finding]
) -> Iterator[Phrase]:
    reasons = [one for one in findings if one.status in (Status.FAIL, Status.INCONCLUSIVE)]
    worse = {one.part for one in compared if one.is_worse}
    unseen = {one.part for one in reasons if one.code in WORSENING} - worse
    if unseen:
        yield phrase("periods.verdict_sees_more", parts=_named(unseen))
    if unjudged := worse - {one.part for one in reasons}:
        sees_less = phrase("periods.verdict_sees_less", parts=_named(unjudged))
        yield sees_less if run.is_soak else phrase("periods.not_a_soak")


def _named(parts: set[Part]) -> list[Text]:
    return [phrase("periods.part", part=part) for part in Part if part in parts]
