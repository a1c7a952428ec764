"""A run's figures in a few lines, which the terminal and `summary.md` share."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from loadeval.analysis.figures import Latency
from loadeval.analysis.summary import Summary
from loadeval.core.figures import Times
from loadeval.messages.formatting import Language, amount, money, percent
from loadeval.messages.phrase import Phrase, Text, name_of, phrase, render
from loadeval.report.explain import recounted_successes
from loadeval.report.lines import describe_drill, describe_event, moment
from loadeval.report.periods import period_lines
from loadeval.report.phases import rest_lines, spike_line
from loadeval.workloads.dialogue.causes import TemplateCause, ValueCause
from loadeval.workloads.dialogue.figures import DialogueFigures
from loadeval.workloads.judge.figures import NOT_JUDGED
from loadeval.workloads.suite.figures import SuiteFigures

_Row = tuple[str, Text]  # The heading is an entry of the table `heading`.
_OF_A_SET = ("precision", "recall", "f1")
_MOST_VALUES, _MOST_TEMPLATES, _MOST_PERIODS = 5, 2, 5
# Latency by turn number is only worth a line in long sessions, and then every fourth row will do.
_SHORT_SESSION_ROWS, _TURN_ROW_STEP = 10, 4


def figure_rows(summary: Summary, lang: Language = "en") -> Iterator[tuple[str, str]]:
    """Each row is a heading and a line of text."""
    for heading, text in _rows(summary):
        yield name_of("heading", heading, lang), render(text, lang)


def _rows(summary: Summary) -> Iterator[_Row]:
    turns, speed = summary.turns, summary.throughput
    line = phrase("line.turns", total=turns.total, rate=amount(turns.per_s), failed=turns.failed)
    yield "turns", _with_remark(line, _counts(turns.errors))
    for heading, reasons in (
        ("finished", summary.finish_reasons),
        ("incomplete", summary.incomplete_answers.reasons),
    ):
        if reasons:
            yield heading, phrase("line.by_reason", counts=_counts(reasons))
    yield from _times("latency", summary.latency)
    yield from _times("first_token", summary.first_token)
    yield from _by_turn(summary.latency)
    yield from _tokens_and_cost(summary)
    if not summary.run.imported_from:  # A log does not hold the texts.
        by_response, by_load = amount(speed.text_kb_per_s), amount(speed.wall_kb_per_s)
        yield "text", phrase("line.text", by_response=by_response, by_load=by_load)
    if parked := summary.coverage.parked_share:
        yield "parked", phrase("line.parked", share=parked)
    if held_back := summary.coverage.held_back_share:
        yield "held_back", phrase("line.held_back", share=held_back)
    if summary.dialogues:
        yield from _dialogues(summary.dialogues)
    for name, suite in summary.suites.items():
        yield "labels" if summary.run.imported_from else "suites", _of(name, _scores(suite))
    for name, judge in summary.judges.items():
        yield "judge", phrase("line.of_workload", name=name, text=judge.describe())
    yield from (("periods", line) for line in period_lines(summary))
    yield from _phases(summary)
    yield from _drills(summary)
    yield from _stability(summary)


def _of(name: str, text: Text) -> Phrase:
    return phrase("line.of", name=name, text=text)


def _clauses(*texts: Text) -> Phrase:
    return phrase("line.clauses", texts=[text for text in texts if text])


def _with_remark(text: Phrase, remark: Phrase | list[Text] | None) -> Phrase:
    return phrase("line.remark", text=text, remark=remark) if remark else text


def _counts(counts: dict[str, int]) -> list[Text]:
    return [phrase("line.count", name=name, count=count) for name, count in counts.items()]


def _phases(summary: Summary) -> Iterator[_Row]:
    for name, phase in summary.phases.items():
        turns, latency, right = phase.turns, phase.latency, phase.answers.right_share
        parts = [phrase("line.phase", time=phase.coverage.loaded_s, turns=turns.total)]
        if turns.total:
            p50, p99 = amount(latency.p50_ms), amount(latency.p99_ms)
            parts.append(phrase("line.phase_turns", failed=turns.failed, p50=p50, p99=p99))
        if right is not None:
            parts.append(phrase("line.right", share=right))
        yield "phases", _of(name, _clauses(*parts))
    worst = sorted(summary.spikes, key=lambda one: (one.status.rank, -(one.recovery_s or 0)))
    for spike in sorted(worst[:_MOST_PERIODS], key=lambda one: one.start_s):
        yield "spikes", spike_line(spike)
    if worst[_MOST_PERIODS:]:
        yield "spikes", phrase("line.more_periods")
    # The first rest and the last two show how the level at rest has moved.
    for text in rest_lines(summary.rests[:1] + summary.rests[1:][-2:]):
        yield "rests", text
    if more := len(summary.rests[1:-2]):
        yield "rests", phrase("phases.more_rests", count=more)


def _drills(summary: Summary) -> Iterator[_Row]:
    """Where there are too many to show, the failed ones and the slowest matter most."""
    worst = sorted(summary.drills, key=lambda one: (one.status.rank, -(one.recovery_s or 0)))
    for drill in sorted(worst[:_MOST_PERIODS], key=lambda one: one.at_s):
        yield "drills", describe_drill(drill, summary.run.calendar)
    if worst[_MOST_PERIODS:]:
        yield "drills", phrase("line.more_periods")


def _tokens_and_cost(summary: Summary) -> Iterator[_Row]:
    tokens, cost = summary.tokens, summary.cost
    if tokens.completion is not None:
        cached = (
            phrase("line.cached", share=percent(tokens.cached_share)) if tokens.cached else None
        )
        prompt = _with_remark(phrase("line.tokens_in", count=tokens.prompt or 0), cached)
        out = phrase("line.tokens_out", count=tokens.completion, rate=amount(tokens.per_s))
        yield "tokens", _clauses(prompt, out)
    if tokens.hidden:
        yield "tokens", phrase("line.tokens_hidden", count=tokens.hidden)
    if tokens.estimated:
        yield "tokens", phrase("line.tokens_estimated", count=tokens.estimated)
    if cost.total is not None:
        amounts = [phrase("line.cost_total", cost=money(cost.total))]
        if cost.per_conversation is not None:
            amounts.append(phrase("line.cost_each", cost=money(cost.per_conversation)))
        if cost.per_success is not None:
            amounts.append(phrase("line.cost_success", cost=money(cost.per_success)))
        share = cost.estimated_share
        estimated = phrase("line.estimated", share=share) if share else None
        yield "cost", _with_remark(_clauses(*amounts), estimated)


def _scores(suite: SuiteFigures) -> Phrase:
    if suite.accuracy is None:
        return phrase("line.none_judged", count=suite.latency.count)
    usual = _OF_A_SET if suite.function == "similarity" else ()
    shown = dict.fromkeys((*suite.required, *usual, "accuracy"))
    scores = _named_shares(suite, shown)
    by_case = _clauses(phrase("line.cases", count=suite.cases), *scores)
    if suite.function != "entities" or suite.entities.f1 is None:
        return by_case
    by_entity = _clauses(*_named_shares(suite.entities, _OF_A_SET))
    return phrase("line.by_entity", by_case=by_case, by_entity=by_entity)


def _named_shares(figures: object, names: Iterable[str]) -> list[Phrase]:
    return [phrase("line.score", name=n, share=percent(getattr(figures, n))) for n in names]


def _times(heading: str, times: Times) -> Iterator[_Row]:
    if times.count:
        names = ("mean", "p50", "p90", "p99", "max")
        values = {name: amount(getattr(times, f"{name}_ms")) for name in names}
        yield heading, phrase("line.times", **values)


def _by_turn(latency: Latency) -> Iterator[_Row]:
    rows = latency.by_turn or []
    if len(rows) > _SHORT_SESSION_ROWS:
        shown = [*rows[:-1:_TURN_ROW_STEP], rows[-1]]
        means = (phrase("line.turn", turn=str(row.turn), ms=amount(row.mean_ms)) for row in shown)
        yield "by_turn", _clauses(*means)


def _dialogues(figures: DialogueFigures) -> Iterator[_Row]:
    success: Text = percent(figures.success_rate)
    if figures.success_rate is None:
        success = phrase("line.not_judged")
    elif unjudged := figures.outcomes.get(NOT_JUDGED):
        success = phrase("line.of_judged", share=success, count=figures.ended - unjudged)
    completion, length = percent(figures.completion_rate), amount(figures.mean_length)
    yield (
        "dialogues",
        phrase(
            "line.dialogues",
            ended=figures.ended,
            success=success,
            completion=completion,
            length=length,
        ),
    )
    if others := {name: n for name, n in figures.outcomes.items() if n and name != "success"}:
        yield "dialogues", _clauses(*_counts(others))
    yield from (("dialogues", text) for text in recounted_successes(figures))
    if figures.system_accuracy is not None:
        shares = [f"{slot} {percent(share)}" for slot, share in figures.slot_accuracy.items()]
        yield "slots", phrase("line.slots", shares=[*shares])
    for value in figures.causes.values[:_MOST_VALUES]:
        yield "causes", _of(f"{value.slot} = {value.value}", _missed(value))
    for cause in figures.causes.templates[:_MOST_TEMPLATES]:
        yield (
            "causes",
            phrase("line.wording", slot=cause.slot, template=cause.template, missed=_missed(cause)),
        )


def _missed(cause: ValueCause | TemplateCause) -> Phrase:
    return phrase("line.missed", missed=cause.missed, stated=cause.stated)


def _stability(summary: Summary) -> Iterator[_Row]:
    for owner, trends in summary.stability.of_target().items():
        groups: dict[str, list[Text]] = defaultdict(list)
        for name, trend in trends.items():
            groups[trend.verdict].append(name)
        verdicts: list[Text] = [
            phrase("line.resources", names=names, verdict=word) for word, names in groups.items()
        ]
        if verdicts:
            yield "resources", phrase("line.owner", owner=owner, verdicts=verdicts)
    yield from _events(summary)
    yield from _left_out(summary)
    for gap in summary.coverage.gaps[:_MOST_PERIODS]:
        yield "gaps", phrase("line.gap", start=gap.start_s, end=gap.end_s, cause=gap.cause)
    if cold_start_s := summary.run.trial.get("cold_start_s"):
        yield "cold_start", phrase("line.duration", time=cold_start_s)


def _events(summary: Summary) -> Iterator[_Row]:
    stability = summary.stability
    counts = stability.event_counts
    if kinds := [phrase("line.events", kind=kind, count=n) for kind, n in counts.items() if n]:
        excused = sum(counts.values()) - sum(stability.unexcused_counts.values())
        harmless = phrase("line.harmless", count=excused) if excused else None
        yield "events", _with_remark(_clauses(*kinds), harmless)
    # Where there are too many to show, those with no excuse matter most.
    shown = sorted(stability.events, key=lambda event: bool(event.excused))[:_MOST_PERIODS]
    for event in sorted(shown, key=lambda event: event.start_s):
        yield "events", describe_event(event, summary.run.calendar)


def _left_out(summary: Summary) -> Iterator[_Row]:
    periods = summary.coverage.left_out
    if periods:
        yield "left_out", phrase("line.left_out")
    for period in periods[:_MOST_PERIODS]:
        start = moment(summary.run.calendar, period.start_s)
        yield "left_out", phrase("line.period", length=period.end_s - period.start_s, start=start)
    if periods[_MOST_PERIODS:]:
        yield "left_out", phrase("line.more_periods")
