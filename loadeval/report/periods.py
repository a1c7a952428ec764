"""A run's periods as sentences, which the terminal and `summary.md` share."""

from collections.abc import Sequence

from loadeval.analysis.periods import PeriodFigures
from loadeval.analysis.summary import Summary
from loadeval.messages.phrase import Phrase, Text, phrase

_MOST_LINES, _MOST_PROCESSES = 10, 3


def period_lines(summary: Summary) -> list[Phrase]:
    """Only a soak lists its periods. Of very many, it lists the first and the latest."""
    if not summary.last_against_first:
        return []
    periods = summary.periods if summary.run.command == "soak" else []
    owners = most_grown(periods)[:_MOST_PROCESSES]
    shown = periods[:1] + periods[1:][1 - _MOST_LINES :]
    return [*(_line(one, owners) for one in shown), summary.last_against_first]


def most_grown(periods: Sequence[PeriodFigures]) -> list[str]:
    """The watched processes, led by the one whose memory rose most."""
    means: dict[str, list[float]] = {}
    for period in periods:
        for owner, memory in period.memory.items():
            means.setdefault(owner, []).append(memory.mean_bytes)
    return sorted(means, key=lambda owner: -max(means[owner]) / max(means[owner][0], 1))


def _line(period: PeriodFigures, owners: Sequence[str]) -> Phrase:
    turns, p50, p99 = period.turns, period.latency.p50_ms, period.latency.p99_ms
    figures: list[Text] = [period.under_load]
    figures.append(phrase("periods.line_turns", total=turns.total, failed=turns.failed))
    if p50 is not None and p99 is not None:
        figures.append(phrase("periods.line_latency", p50=p50, p99=p99))
    if period.answers.right_share is not None:
        figures.append(phrase("periods.line_right", share=period.answers.right_share))
    for owner in owners:
        if memory := period.memory.get(owner):
            figures.append(phrase("periods.line_memory", owner=owner, size=memory.mean_bytes))
    return phrase("periods.line", name=period.name, figures=figures)
