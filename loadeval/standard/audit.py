"""The audit of a scenario's test data: amounts, lengths, duplicates and conflicting labels."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from math import fsum, sqrt
from typing import Any

import msgspec

from loadeval.core.case import LABELS, Case
from loadeval.core.redaction import Redactor
from loadeval.core.text import fold
from loadeval.datasets.cases import Cases
from loadeval.datasets.header import name_key
from loadeval.datasets.table import as_text
from loadeval.datasets.tasks import Tasks
from loadeval.scenario.root import Scenario
from loadeval.scenario.secrets import secrets_of
from loadeval.scenario.suite import Suite
from loadeval.standard.requirements import MET, NOT_DECLARED, SHORT, DataInventory

EXAMPLES = 20
_EDGES = (1, 5, 10, 20, 40, 80, 160, 320, 640)


def audit(scenario: Scenario, suites: Mapping[str, Cases], tasks: Tasks | None) -> dict[str, Any]:
    """`suites` holds each suite's cases by its name. The result is ready for JSON."""
    secrets = secrets_of(scenario)
    for suite in scenario.suites:
        for name in map(name_key, suite.secret):
            secrets += [as_text((c.columns or {}).get(name)) for c in suites[suite.name].cases]
    redactor, inventory = Redactor(secrets), DataInventory()
    found = {s.name: _suite(s, suites[s.name].cases, inventory, redactor) for s in scenario.suites}
    requirements, origin = inventory.requirements(), inventory.origin()
    statuses = {row["status"] for row in (*requirements, origin)}
    if any(suite["conflicts"] for suite in found.values()):
        statuses.add(SHORT)
    notes = [note for loaded in (*suites.values(), tasks) if loaded for note in loaded.notes]
    return {
        "status": next(status for status in (SHORT, NOT_DECLARED, MET) if status in statuses),
        "requirements": requirements,
        "origin": origin,
        "suites": found,
        "business_lengths": {
            name: _lengths(inventory.lengths("business", name))
            for name in inventory.businesses(["business"])
        },
        "tasks": _tasks(tasks) if tasks else None,
        "notes": notes + inventory.notes(),
    }


def _suite(
    suite: Suite, cases: list[Case], inventory: DataInventory, redactor: Redactor
) -> dict[str, Any]:
    first: dict[Hashable, Case] = {}
    repeated: dict[Hashable, list[Case]] = {}
    lengths = []
    for case in cases:
        texts = _texts(case)
        key = fold(texts[0]) if len(texts) == 1 else tuple(map(fold, texts))
        lengths.append(sum(map(len, texts)))
        inventory.add(case, key, lengths[-1], suite.declare)
        if first.setdefault(key, case) is not case:
            repeated.setdefault(key, [first[key]]).append(case)
    groups = sorted(repeated.values(), key=len, reverse=True)
    fields = (*LABELS[suite.function], "reject")
    conflicts = [(group, found) for group in groups if (found := _conflict(group, fields))]

    def shown(group: list[Case]) -> dict[str, Any]:
        return {"text": redactor.text(" / ".join(_texts(group[0])), 200), "times": len(group)}

    return {
        "function": suite.function,
        "cases": len(cases),
        "distinct": len(first),
        "lengths": _lengths(lengths),
        "duplicates": len(cases) - len(first),
        "duplicate_examples": [shown(group) for group in groups[:EXAMPLES]],
        "conflicts": len(conflicts),
        "conflict_examples": [
            shown(group) | {"field": field, "labels": redactor.value(labels, 200)}
            for group, (field, labels) in conflicts[:EXAMPLES]
        ],
    }


def _texts(case: Case) -> list[str]:
    if case.turns:
        return [turn.text for turn in case.turns]
    return [case.text, case.text2] if case.text2 else [case.text]


def _conflict(group: list[Case], fields: Sequence[str]) -> tuple[str, list[Any]] | None:
    """The first field on which cases with one text disagree, and its labels."""
    for same in (group, *zip(*(case.turns for case in group if case.turns), strict=True)):
        for field in fields:
            labels = [getattr(case, field) for case in same]
            different = {_meaning(field, label): label for label in labels if label is not None}
            if len(different) > 1:
                return field, msgspec.to_builtins(list(different.values())[:EXAMPLES])
    return None


def _meaning(field: str, label: Any) -> Hashable:
    """A label without its order and letter case."""
    if field == "entities":
        label = [(e.entity, fold(e.value or (e.start, e.end))) for e in label]
    elif field == "relevant" and isinstance(label, list):
        label = dict.fromkeys(label, 1.0)
    if isinstance(label, dict):
        label = [(fold(name), fold(value)) for name, value in label.items()]
    return frozenset(map(fold, label if isinstance(label, list) else [label]))


def _lengths(lengths: list[int]) -> dict[str, Any]:
    """In characters. Percentiles are by nearest rank."""
    lengths.sort()
    count = len(lengths)
    mean = sum(lengths) / count
    bins = Counter(bisect_right(_EDGES, length) - 1 for length in lengths)
    ranges = [*((low, high - 1) for low, high in pairwise(_EDGES)), (_EDGES[-1], None)]
    return {
        "min": lengths[0],
        "p50": lengths[(count - 1) // 2],
        "p90": lengths[(count * 9 - 1) // 10],
        "max": lengths[-1],
        "mean": mean,
        "sd": sqrt(fsum((length - mean) ** 2 for length in lengths) / count),
        "bins": [
            {"from": low, "to": high, "count": bins[place]}
            for place, (low, high) in enumerate(ranges)
            if min(bins) <= place <= max(bins)
        ],
    }


def _tasks(tasks: Tasks) -> dict[str, Any]:
    rows = [tuple(fold(row.get(slot, "")) for slot in tasks.slots) for row in tasks.rows]
    values = dict(zip(tasks.slots, zip(*rows, strict=True), strict=True))
    return {
        "tasks": len(rows),
        "duplicates": len(rows) - len(set(rows)),
        "slots": {
            slot: {"filled": len(held) - held.count(""), "values": len(set(held) - {""})}
            for slot, held in values.items()
        },
    }
