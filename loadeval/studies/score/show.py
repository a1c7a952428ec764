"""The figures of `loadeval score`, for the terminal."""

from collections.abc import Iterator
from typing import Any

from loadeval.messages.formatting import percent
from loadeval.report.terminal.live import show
from loadeval.report.terminal.summary import Summary, aligned, gate_rows, show_verdict

_SHARES = ("precision", "recall", "f1", "rejection_rate", "accuracy")
_MEANS = ("mrr", "ndcg", "pearson")
_CONFUSIONS = 3


def show_scores(summary: Summary, title: str) -> None:
    show_verdict(summary["verdict"], title)
    rows = [(name, text) for name, suite in summary["suites"].items() for text in _lines(suite)]
    rows += [*gate_rows(summary["gates"]), *(("not judged", x) for x in summary["not_judged"])]
    show("\n".join([*(f"  - {reason}" for reason in summary["reasons"]), "", *aligned(rows)]))


def _lines(suite: dict[str, Any]) -> Iterator[str]:
    figures = [f"{key} {percent(suite[key])}" for key in _SHARES if suite[key] is not None]
    figures += [f"{key} {suite[key]:.4f}" for key in _MEANS if suite[key] is not None]
    yield f"{suite['cases']:,} cases, {', '.join(figures)}"
    matching = suite["matching"]
    if matching["missing"]:
        yield f"cases with no result, counted as failed: {matching['missing']:,}"
    if matching["unmatched"]:
        yield f"results for no case, or for one already answered: {matching['unmatched']:,}"
    if list(matching["columns"].values()) != ["output"]:
        yield "read " + ", ".join(f"{key} from '{x}'" for key, x in matching["columns"].items())
    for row in suite["confusions"][:_CONFUSIONS]:
        yield f"{row['expected']} taken for {row['got']}: {row['count']:,}"
