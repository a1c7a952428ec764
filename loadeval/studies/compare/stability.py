"""Compares what a healthy run has none of: stalls, breaches, events and growth."""

from collections.abc import Iterator

from loadeval.analysis.leaks.trend import Trend, TrendVerdict
from loadeval.analysis.leaks.units import DAY, period_within
from loadeval.analysis.paths import Path, value_at
from loadeval.core.resources import ResourceKind, kind_of
from loadeval.messages.phrase import Phrase, name_of, phrase
from loadeval.studies.compare.row import Row, RowStatus
from loadeval.studies.compare.side import Side

# One leak is faster than another by more than this share of its pace.
LEAK_TOLERANCE = 0.25
STALL_TOLERANCE = 0.01
# A run that lasted less than this share of the other had less chance to meet an event.
_LIKE_LENGTH = 0.9
# A slowdown is not among these, since it may be the machine's.
_FAULTS = ("crash", "hang", "errors", "wrong_answers")


def compare_stability(before: Side, after: Side) -> list[Row]:
    return [*_shares(before, after), *_events(before, after), *_growth(before, after)]


def _shares(before: Side, after: Side) -> Iterator[Row]:
    """Each is shown only where a run had some."""
    names = before.summary.invariants | after.summary.invariants
    paths: list[Path] = [("invariants", name, "rate") for name in names]
    for path in [("coverage", "stalled_share"), *paths]:
        old, new = (value_at(side.summary, path) for side in (before, after))
        if not (old or new):
            continue
        row, limit = Row.at(path, "share", old, new), value_at(after.summary, (*path[:-1], "allow"))
        if old is None or new is None:
            row.note = phrase("compare.lacking")
            row.decides = row.figure if new and limit is not None and new > limit else ""
        else:
            row.change, row.status = new - old, _share_status(old, new, limit)
            if row.status is RowStatus.UNSURE:
                row.note, row.decides = phrase("compare.more_often"), row.figure
        yield row


def _share_status(old: float, new: float, limit: float | None) -> RowStatus:
    """`limit` is what an invariant allows. The stalled share has none."""
    if limit is None:
        return RowStatus.REGRESSION if new - old > max(STALL_TOLERANCE, old) else RowStatus.OK
    if old <= limit < new:
        return RowStatus.REGRESSION
    return RowStatus.UNSURE if new > max(limit, 2 * old) else RowStatus.OK


def _events(before: Side, after: Side) -> Iterator[Row]:
    old_rate, new_rate = (side.summary.turns.error_rate or 0 for side in (before, after))
    old_s, new_s = (side.summary.coverage.loaded_s for side in (before, after))
    for kind in _FAULTS:
        old, new = (side.summary.stability.unexcused_counts[kind] for side in (before, after))
        if not (old or new):
            continue
        name = phrase("compare.events", kind=kind)
        row = Row(f"stability.event_counts.{kind}", name, "", old, new, change=new - old)
        # A steady trickle of errors passes for an event now and then.
        if kind == "errors" and new > old and new_rate <= 2 * old_rate:
            row.status = RowStatus.OK
        elif not old:
            row.status = RowStatus.REGRESSION
        elif new > old or _LIKE_LENGTH * new * old_s > old * new_s:
            row.note = phrase("compare.more_often")
        elif new:
            row.status = RowStatus.OK
        elif new_s < _LIKE_LENGTH * old_s:
            row.note = phrase("compare.ran_shorter")
        else:
            row.status = RowStatus.BETTER
        row.decides = kind if new else ""
        yield row


def _growth(before: Side, after: Side) -> Iterator[Row]:
    period, period_s = period_within(min(s.summary.coverage.loaded_s for s in (before, after)))
    olds, news = (
        {
            (owner, resource): trend
            for owner, trends in side.summary.stability.of_target().items()
            for resource, trend in trends.items()
        }
        for side in (before, after)
    )
    for owner, resource in news | olds:
        old, new = olds.get((owner, resource)), news.get((owner, resource))
        old_pace, new_pace = (_pace(trend, period_s) for trend in (old, new))
        unit, kind = (new or olds[owner, resource]).unit, kind_of(owner, resource)
        row = Row(
            f"growth of {owner} {resource}",
            phrase("compare.growth", owner=owner, resource=resource),
            f"{unit} {name_of('in_each', period, 'en')}".strip(),
            old_pace,
            new_pace,
            _growth_status(kind, old, new) if old and new else RowStatus.UNSURE,
            note=phrase("compare.verdicts", old=_verdict(old), new=_verdict(new)),
            per=period,
        )
        is_new_rise = old and old.held and new and new.is_rising and not kind.only_reserved
        if is_new_rise or (new and new.verdict is TrendVerdict.GROWING):
            row.decides = row.figure
        # A leak that came in one step has no pace, and must not drop out of the verdict for that.
        if row.decides or (old_pace, new_pace) != (None, None):
            yield row


def _pace(trend: Trend | None, period_s: float) -> float | None:
    return None if not trend or trend.pace_per_day is None else trend.pace_per_day * period_s / DAY


def _verdict(trend: Trend | None) -> Phrase:
    return Phrase(f"status.{trend.verdict if trend else 'not_judged'}")


def _growth_status(kind: ResourceKind, old: Trend, new: Trend) -> RowStatus:
    if new.verdict is TrendVerdict.STABLE:
        if old.verdict is TrendVerdict.GROWING:
            return RowStatus.BETTER
        return RowStatus.OK if old.held else RowStatus.UNSURE
    if new.verdict is not TrendVerdict.GROWING:
        return RowStatus.UNSURE
    old_high, new_low = old.pace_high_per_day, new.pace_low_per_day or 0
    is_faster = old_high is not None and new_low > (1 + LEAK_TOLERANCE) * old_high
    if old.verdict is TrendVerdict.STABLE or is_faster:
        # Virtual memory alone proves nothing, as in a soak's own verdict.
        return RowStatus.UNSURE if kind.only_reserved else RowStatus.REGRESSION
    old_pace, new_high = old.pace_per_day, new.pace_high_per_day or new.pace_per_day
    if old.verdict is TrendVerdict.GROWING and old_pace and new_high is not None:
        return RowStatus.OK if new_high < (1 + 2 * LEAK_TOLERANCE) * old_pace else RowStatus.UNSURE
    return RowStatus.UNSURE
