"""The audit, for the terminal."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from rich.cells import cell_len

from loadeval.core.text import printable

_BAR = 30
_SHOWN = 5
_HEADLINES = {
    "met": "MET: the test data has all that tables 1 and 2 ask for",
    "short": "SHORT: the test data does not meet the standard",
    "not declared": "NOT DECLARED: the cases do not say enough to judge them by the standard",
}


def print_audit(audit: dict[str, Any], demo: bool = False) -> None:
    if demo:
        print("This is the built-in bot's example data.")
    for line in _lines(audit):
        print(printable(line).rstrip())


def _lines(audit: dict[str, Any]) -> Iterator[str]:
    yield _HEADLINES[audit["status"]]
    for table in (1, 2):
        yield ""
        rows = [_requirement(row) for row in audit["requirements"] if row["table"] == table]
        yield from _aligned([(f"Table {table}", "needs", "has", ""), *rows])
    origin = audit["origin"]
    yield ""
    yield (
        f"Made by people: {origin['status']} ({origin['people']:,} cases by people, "
        f"{origin['model']:,} by a model, {origin['not_declared']:,} not declared)"
    )
    if any(row["status"] == "not declared" for row in (origin, *audit["requirements"])):
        yield "Give the cases `class`, `business` and `source`, or set a suite's `declare`."
    for name, lengths in audit["business_lengths"].items():
        yield f"Business {name}: {_spread(lengths)}"
    for name, suite in audit["suites"].items():
        yield ""
        yield from _suite(name, suite)
    if tasks := audit["tasks"]:
        yield ""
        yield f"Tasks: {tasks['tasks']:,}, of which {tasks['duplicates']:,} repeat another"
        slots = [
            (f"  {name}", f"{slot['filled']:,}", f"{slot['values']:,}", "")
            for name, slot in tasks["slots"].items()
        ]
        yield from _aligned([("  slot", "tasks", "values", ""), *slots])
    for note in audit["notes"]:
        yield f"Note: {note}"


def _requirement(row: dict[str, Any]) -> tuple[str, str, str, str]:
    name = row["class"] + (f": {row['business']}" if row["business"] else "")
    has = "-" if row["has"] is None else f"{row['has']:,}"
    status = row["status"] + (f": {row['note']}" if row["note"] else "")
    return f"  {name}", f"{row['needs']:,}", has, status


def _suite(name: str, suite: dict[str, Any]) -> Iterator[str]:
    yield f"Suite {name} ({suite['function']}): {suite['cases']:,} cases"
    yield f"  {_spread(suite['lengths'])}"
    bins = suite["lengths"]["bins"]
    most = max(each["count"] for each in bins)
    for each in bins:
        span = f"{each['from']}-{each['to']}" if each["to"] else f"{each['from']}+"
        yield f"  {span:>9} {each['count']:>9,} {'#' * round(_BAR * each['count'] / most)}"
    yield f"  Duplicates: {suite['duplicates']:,}"
    for each in suite["duplicate_examples"][:_SHOWN]:
        yield f"    {each['times']:,} times: {each['text']}"
    yield f"  Texts with conflicting labels: {suite['conflicts']:,}"
    for each in suite["conflict_examples"]:
        labels = " or ".join(json.dumps(label, ensure_ascii=False) for label in each["labels"])
        yield f"    {each['text']}: {each['field']} is {labels}"


def _spread(lengths: dict[str, Any]) -> str:
    figures = "{min} to {max} characters, median {p50}, p90 {p90}, mean {mean:.1f}, sd {sd:.1f}"
    return figures.format_map(lengths)


def _aligned(rows: Sequence[tuple[str, str, str, str]]) -> Iterator[str]:
    widest = max(cell_len(row[0]) for row in rows)
    for name, first, second, rest in rows:
        yield f"{name}{' ' * (widest - cell_len(name))} {first:>7} {second:>9}  {rest}"
