"""The audit, for the terminal."""

import json
from collections.abc import Iterator

from loadeval.core.audit import DataStatus, Requirement
from loadeval.core.text import printable
from loadeval.messages.phrase import Phrase, phrase
from loadeval.report.terminal.table import as_columns
from loadeval.standard.audit import Audit, SuiteAudit, TasksAudit
from loadeval.standard.data_needs import shortfalls
from loadeval.standard.text_lengths import Lengths

_LONGEST_BAR = 30
_DUPLICATES_SHOWN = 5
_HEADLINES = {
    DataStatus.MET: "MET: the test data has all that tables 1 and 2 ask for",
    DataStatus.SHORT: "SHORT: the test data does not meet the standard",
    DataStatus.NOT_DECLARED: (
        "NOT DECLARED: the cases do not say enough to judge them by the standard"
    ),
}


def print_audit(audit: Audit) -> None:
    for line in _lines(audit):
        print(printable(line).rstrip())


def _lines(audit: Audit) -> Iterator[str]:
    if audit.demo:
        yield "This is the built-in bot's example data."
    yield _HEADLINES[audit.status]
    for table in (1, 2):
        rows = [_cells(row) for row in audit.requirements if row.table == table]
        yield ""
        yield from as_columns([(f"Table {table}", "needs", "has", ""), *rows], left=(0, 3))
    origin = audit.origin
    yield ""
    yield (
        f"Made by people: {origin.status.value} ({_cases(origin.people)} by people, "
        f"{origin.model:,} by a model, {origin.not_declared:,} not declared)"
    )
    if DataStatus.NOT_DECLARED in (origin.status, *(row.status for row in audit.requirements)):
        yield "Give the cases `class`, `business` and `source`, or set a suite's `declare`."
    for function, needed in audit.functions.items():
        for shortfall in shortfalls(needed):
            yield f"The {function} suites alone: {shortfall}"
    for business, lengths in audit.business_lengths.items():
        yield f"Business {business}: {_spread(lengths)}"
    for name, suite in audit.suites.items():
        yield ""
        yield from _suite_lines(name, suite)
    if audit.tasks:
        yield ""
        yield from _task_lines(audit.tasks)
    for note in audit.notes:
        yield f"Note: {note}"


def _cases(count: int) -> Phrase:
    return phrase("line.cases", count=count)


def _cells(row: Requirement) -> tuple[str, str, str, str]:
    name = row.class_ + (f": {row.business}" if row.business else "")
    has = "-" if row.has is None else f"{row.has:,}"
    status = row.status.value + (f": {row.note}" if row.note else "")
    return f"  {name}", f"{row.needs:,}", has, status


def _suite_lines(name: str, suite: SuiteAudit) -> Iterator[str]:
    yield f"Suite {name} ({suite.function}): {_cases(suite.cases)}"
    yield f"  {_spread(suite.lengths)}"
    yield from _bar_chart(suite.lengths)
    yield f"  Duplicates: {suite.duplicates:,}"
    for duplicate in suite.duplicate_examples[:_DUPLICATES_SHOWN]:
        yield f"    {duplicate.times:,} times: {duplicate.text}"
    yield f"  Texts with conflicting labels: {suite.conflicts:,}"
    for conflict in suite.conflict_examples:
        labels = " or ".join(json.dumps(label, ensure_ascii=False) for label in conflict.labels)
        yield f"    {conflict.text}: {conflict.field} is {labels}"


def _task_lines(tasks: TasksAudit) -> Iterator[str]:
    repeat = "repeats" if tasks.duplicates == 1 else "repeat"
    yield f"Tasks: {tasks.tasks:,}, of which {tasks.duplicates:,} {repeat} another"
    rows = [(name, f"{slot.filled:,}", f"{slot.values:,}") for name, slot in tasks.slots.items()]
    yield from as_columns([("slot", "tasks", "values"), *rows], left=(0,))


def _spread(lengths: Lengths) -> str:
    return (
        f"{lengths.min} to {lengths.max} characters, median {lengths.p50}, p90 {lengths.p90}, "
        f"mean {lengths.mean:.1f}, sd {lengths.sd:.1f}"
    )


def _bar_chart(lengths: Lengths) -> list[str]:
    most = max(each.count for each in lengths.bins)
    rows = []
    for each in lengths.bins:
        span = f"{each.shortest}-{each.longest}" if each.longest else f"{each.shortest}+"
        rows.append((f"  {span}", f"{each.count:,}", "#" * round(_LONGEST_BAR * each.count / most)))
    return as_columns(rows, left=(2,))
