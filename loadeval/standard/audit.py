"""The audit of a scenario's test data: amounts, lengths, duplicates and conflicting labels."""

from collections import defaultdict
from collections.abc import Container, Hashable, Mapping, Sequence
from typing import Any

import msgspec
from msgspec import Struct

from loadeval.core.audit import DataFindings, DataStatus, Origin, RecordedAudit, Requirement
from loadeval.core.case import LABELS, Case
from loadeval.core.matching import fold
from loadeval.core.redaction import Redactor
from loadeval.datasets.cases.load import Cases
from loadeval.datasets.tables.header import name_key
from loadeval.datasets.tables.table import as_text
from loadeval.datasets.tasks import Tasks
from loadeval.scenario.root import Scenario
from loadeval.scenario.secrets import secrets_of
from loadeval.scenario.suite import Suite
from loadeval.standard.data_needs import needed_for
from loadeval.standard.requirements import DataInventory
from loadeval.standard.text_lengths import Lengths, describe_lengths

# These keep the audit of a large set short enough to read. Its counts are not limited.
_MAX_EXAMPLES = 20
_MAX_EXAMPLE_LENGTH = 200


class Duplicate(Struct):
    text: str
    times: int


class Conflict(Duplicate):
    """A repeated text whose cases disagree, and the first field on which they do."""

    field: str
    labels: list[object]


class SuiteAudit(Struct):
    function: str
    cases: int
    distinct: int
    lengths: Lengths
    duplicates: int  # These are the cases that repeat an earlier one's text.
    duplicate_examples: list[Duplicate]
    conflicts: int
    conflict_examples: list[Conflict]


class SlotAudit(Struct):
    filled: int  # These are the tasks that have a value for the slot.
    values: int  # These are its distinct values.


class TasksAudit(Struct):
    tasks: int
    duplicates: int
    slots: dict[str, SlotAudit]


class Audit(Struct):
    demo: bool  # The data is the built-in bot's, and not the user's own.
    status: DataStatus
    requirements: list[Requirement]
    origin: Origin
    # For each function, these are the rows that its own suites must meet for its clause.
    functions: dict[str, DataFindings]
    suites: dict[str, SuiteAudit]
    business_lengths: dict[str, Lengths]
    tasks: TasksAudit | None
    notes: list[str]


def audit_data(
    scenario: Scenario, suites: Mapping[str, Cases], tasks: Tasks | None, demo: bool = False
) -> Audit:
    """`suites` holds each suite's cases by its name."""
    redactor = _redactor(scenario, suites)
    cases = {name: loaded.cases for name, loaded in suites.items()}
    found, audits, inventory = _audit_suites(scenario.suites, cases, redactor)
    readings = [reading for loaded in suites.values() for reading in loaded.readings]
    readings += [tasks.reading] if tasks else []
    notes = [redactor.text(f"{it.file}: {text}") for it in readings for text in it.remarks()]
    return Audit(
        demo=demo,
        status=found.whole.status,
        requirements=found.whole.requirements,
        origin=found.whole.origin,
        functions={name: needed_for(name, its) for name, its in found.by_function.items()},
        suites=audits,
        business_lengths={
            business: describe_lengths(inventory.lengths("business", business))
            for business in inventory.businesses(["business"])
        },
        tasks=_audit_tasks(tasks) if tasks else None,
        notes=notes + inventory.notes(),
    )


def audit_for_record(
    scenario: Scenario, cases: Mapping[str, list[Case]], secrets: list[str]
) -> RecordedAudit:
    """`cases` is by suite. A suite with no weight is never sent, so it does not count."""
    sent = [suite for suite in scenario.suites if suite.weight and suite.name in cases]
    return _audit_suites(sent, cases, Redactor(secrets))[0]


def _audit_suites(
    suites: Sequence[Suite], cases: Mapping[str, list[Case]], redactor: Redactor
) -> tuple[RecordedAudit, dict[str, SuiteAudit], DataInventory]:
    inventories: dict[str, DataInventory] = defaultdict(DataInventory)
    audits = {
        suite.name: _audit_suite(suite, cases[suite.name], inventories[suite.function], redactor)
        for suite in suites
    }

    def findings(inventory: DataInventory, functions: Container[str]) -> DataFindings:
        rows = inventory.requirements()
        for row in rows:
            row.business = row.business and redactor.text(row.business)
        conflicts = sum(audit.conflicts for audit in audits.values() if audit.function in functions)
        return DataFindings(rows, inventory.origin(), conflicts)

    by_function = {name: findings(inventory, [name]) for name, inventory in inventories.items()}
    whole, *others = inventories.values() or [DataInventory()]
    for other in others:
        whole.merge(other)
    distinct = {name: audit.distinct for name, audit in audits.items()}
    return RecordedAudit(findings(whole, inventories), by_function, distinct), audits, whole


def _redactor(scenario: Scenario, suites: Mapping[str, Cases]) -> Redactor:
    """The examples quote the cases, whose texts may hold what their secret columns do."""
    secrets = secrets_of(scenario)
    for suite in scenario.suites:
        for column in map(name_key, suite.secret):
            cases = [it for case in suites[suite.name].cases for it in (case, *(case.turns or ()))]
            secrets += [as_text((case.columns or {}).get(column)) for case in cases]
    return Redactor(secrets)


def _audit_suite(
    suite: Suite, cases: list[Case], inventory: DataInventory, redactor: Redactor
) -> SuiteAudit:
    """Also adds the cases to `inventory`."""
    # Most texts occur once, so a list is made only for those that repeat.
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
    conflicts = [(group, found) for group in groups if (found := _disagreement(group, fields))]

    def text_of(group: list[Case]) -> str:
        return redactor.text(" / ".join(_texts(group[0])), _MAX_EXAMPLE_LENGTH)

    return SuiteAudit(
        function=suite.function,
        cases=len(cases),
        distinct=len(first),
        lengths=describe_lengths(lengths),
        duplicates=len(cases) - len(first),
        duplicate_examples=[
            Duplicate(text_of(group), len(group)) for group in groups[:_MAX_EXAMPLES]
        ],
        conflicts=len(conflicts),
        conflict_examples=[
            Conflict(text_of(group), len(group), field, redactor.value(labels, _MAX_EXAMPLE_LENGTH))
            for group, (field, labels) in conflicts[:_MAX_EXAMPLES]
        ],
    )


def _texts(case: Case) -> list[str]:
    if case.turns:
        return [turn.text for turn in case.turns]
    return [case.text, case.text2] if case.text2 else [case.text]


def _disagreement(group: list[Case], fields: Sequence[str]) -> tuple[str, list[object]] | None:
    """The first field on which cases with one text disagree, and its labels."""
    turn_by_turn = zip(*(case.turns for case in group if case.turns), strict=True)
    for alike in (group, *turn_by_turn):
        for field in fields:
            labels = [getattr(case, field) for case in alike]
            different = {_meaning(field, label): label for label in labels if label is not None}
            if len(different) > 1:
                return field, msgspec.to_builtins(list(different.values())[:_MAX_EXAMPLES])
    return None


def _meaning(field: str, label: Any) -> Hashable:
    """A label without its order and letter case."""
    if field == "entities":
        label = [(each.entity, fold(each.value or (each.start, each.end))) for each in label]
    elif field == "relevant" and isinstance(label, list):
        label = dict.fromkeys(label, 1.0)
    if isinstance(label, dict):
        label = [(fold(name), fold(value)) for name, value in label.items()]
    return frozenset(map(fold, label if isinstance(label, list) else [label]))


def _audit_tasks(tasks: Tasks) -> TasksAudit:
    rows = [tuple(fold(row.get(slot, "")) for slot in tasks.slots) for row in tasks.rows]
    slots = {}
    for place, slot in enumerate(tasks.slots):
        values = [row[place] for row in rows if row[place]]
        slots[slot] = SlotAudit(filled=len(values), values=len(set(values)))
    return TasksAudit(tasks=len(rows), duplicates=len(rows) - len(set(rows)), slots=slots)
