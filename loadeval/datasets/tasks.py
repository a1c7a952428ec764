"""The task database, and the table of accounts."""

import re

from msgspec import Struct

from loadeval.core.errors import InputError
from loadeval.datasets.header import name_key
from loadeval.datasets.table import UNNAMED, Table, as_text, check_secrets, find_column, read_table
from loadeval.scenario.root import Scenario

_TOTAL = re.compile(r"(grand )?total:?|合计|总计", re.IGNORECASE)


class Tasks(Struct):
    slots: list[str]
    # A row has its slots under their names in `slots`, and its other columns case-folded.
    rows: list[dict[str, str]]
    notes: list[str] = []  # These tell the user what was left out.


def load_tasks(scenario: Scenario) -> Tasks:
    dialogues = scenario.dialogues
    assert dialogues is not None
    named = dialogues.slots or _slots_mentioned(scenario)
    table = read_table(
        scenario.path(dialogues.tasks),
        encoding=dialogues.encoding or scenario.encoding,
        sheet=dialogues.sheet,
        expect=[*named, *dialogues.secret],
    )
    if not table.rows:
        raise InputError(f"{table.path}: no tasks; the table needs a header and a row for each")
    check_secrets(table.path, table.columns, dialogues.secret)
    if dialogues.slots:
        slots = {
            find_column(table.path, table.columns, slot, "dialogues.slots"): slot for slot in named
        }
    else:
        slots = _every_column(table, named, dialogues.secret)
    tasks = Tasks(list(slots.values()), [], table.notes)
    rows = _as_text(table, slots)
    if len(rows) > 1 and _TOTAL.fullmatch(next(iter(rows[-1].values()), "")):
        rows.pop()
        tasks.notes.append(f"{table.place(-1)}: a row of totals, so not a task")
    empty = []
    for index, row in enumerate(rows):
        if any(slot in row for slot in tasks.slots):
            tasks.rows.append(row)
        else:
            empty.append(index)
    if not tasks.rows:
        raise InputError(f"{table.path}: no row has a value for a slot")
    if empty:
        others = f" ({len(empty):,} such rows in all)" if len(empty) > 1 else ""
        tasks.notes.append(f"{table.place(empty[0])}: no slot has a value, so not a task{others}")
    return tasks


def load_accounts(scenario: Scenario) -> list[dict[str, str]]:
    accounts = scenario.accounts
    if accounts is None or accounts.data is None:
        return []
    encoding = accounts.encoding or scenario.encoding
    table = read_table(scenario.path(accounts.data), encoding=encoding, expect=accounts.secret)
    check_secrets(table.path, table.columns, accounts.secret)
    if not (rows := list(filter(None, _as_text(table, {})))):
        raise InputError(f"{table.path}: no accounts; the table needs a header and a row for each")
    return rows


def _slots_mentioned(scenario: Scenario) -> list[str]:
    """The slots that templates, patterns and gates name, as they spell them."""
    assert scenario.dialogues is not None
    names = list(scenario.dialogues.templates)
    if patterns := scenario.dialogues.patterns:
        names += [*patterns.ask, *patterns.slots]
    for gate in scenario.gates:
        match gate.path:
            case (*_, "slot_accuracy" | "first_try_accuracy", slot):
                names.append(slot)
    return names


def _every_column(table: Table, named: list[str], secret: list[str]) -> dict[str, str]:
    """Slots that the scenario never spells are case-folded: the header's case changes nothing."""
    spellings = {name_key(name): name for name in reversed(named)}
    slots = {}
    for column in table.columns:
        key = name_key(column)
        if key not in map(name_key, secret) and any(column in row for row in table.rows):
            if column.startswith(UNNAMED):
                raise InputError(
                    f"{table.path}: column {column.removeprefix(UNNAMED)} has no name; "
                    "name it, or list the slots in `dialogues.slots`"
                )
            slots[column] = spellings.get(key, key)
    return slots


def _as_text(table: Table, slots: dict[str, str]) -> list[dict[str, str]]:
    names = {column: slots.get(column, name_key(column)) for column in table.columns}
    return [
        {names[column]: text for column, value in row.items() if (text := as_text(value))}
        for row in table.rows
    ]
