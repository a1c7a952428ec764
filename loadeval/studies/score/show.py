"""The figures of `loadeval score`, for the terminal."""

from collections.abc import Iterator

from loadeval.messages.formatting import percent
from loadeval.messages.phrase import phrase
from loadeval.report.lines import parts_line
from loadeval.report.terminal.live import show
from loadeval.report.terminal.summary import gate_rows, show_verdict, under_headings
from loadeval.studies.score.score import Scores
from loadeval.studies.score.suite_scorer import ScoredSuite

_SHARES = ("precision", "recall", "f1", "rejection_rate", "accuracy")
_MEANS = ("mrr", "ndcg", "pearson")
_MOST_CONFUSIONS = 3


def show_scores(scores: Scores, title: str) -> None:
    show_verdict(scores.verdict, title)
    rows = [(name, text) for name, suite in scores.suites.items() for text in _lines(suite)]
    rows += [(name, str(judge.describe())) for name, judge in scores.judges.items()]
    rows += gate_rows(scores.gates)
    rows += [("notes", str(text)) for text in scores.notes]
    rows += [("not judged", str(text)) for text in scores.not_judged]
    reasons = [f"  - {reason}" for reason in scores.reasons]
    show("\n".join([f"  {parts_line(scores.parts)}", *reasons, "", *under_headings(rows)]))


def _lines(suite: ScoredSuite) -> Iterator[str]:
    figures = [
        f"{name} {percent(value)}" if name in _SHARES else f"{name} {value:.4f}"
        for name in (*_SHARES, *_MEANS)
        if (value := getattr(suite, name)) is not None
    ]
    yield ", ".join([str(phrase("line.cases", count=suite.cases)), *figures])
    if agreed := suite.agreement:
        verdicts = "verdict" if agreed.compared == 1 else "verdicts"
        yield f"agreement with people: {percent(agreed.share)} of {agreed.compared:,} {verdicts}"
        yield (
            f"accepted {agreed.wrongly_accepted:,} that people called wrong, "
            f"rejected {agreed.wrongly_rejected:,} that they called right, "
            f"gave no verdict on {agreed.without_verdict:,}"
        )
    matching = suite.matching
    if matching.missing:
        yield f"cases with no result, counted as failed: {matching.missing:,}"
    if matching.unmatched:
        yield f"results for no case, or for one already answered: {matching.unmatched:,}"
    if list(matching.columns.values()) != ["output"]:
        sources = (f"{field} from '{column}'" for field, column in matching.columns.items())
        yield f"read {', '.join(sources)}"
    for row in suite.confusions[:_MOST_CONFUSIONS]:
        yield f"{row.expected} taken for {row.got}: {row.count:,}"
