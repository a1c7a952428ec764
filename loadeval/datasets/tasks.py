"""The task database, and the table of accounts."""

from collections.abc import Iterable

from msgspec import Struct

from loadeval.core.conversation import DIALOGUES
from loadeval.core.errors import InputError
from loadeval.core.reading import Reading
from loadeval.datasets.tables.grid import UNNAMED
from loadeval.datasets.tables.header import NumberedRow, name_key
from loadeval.datasets.tables.not_data import data_rows, holds_row_numbers, is_none_mark
from loadeval.datasets.tables.table import Scan, as_text, check_secrets, find_column, scan_table
from loadeval.messages.phrase import phrase
from loadeval.scenario.placeholders import columns_in
from loadeval.scenario.root import Scenario

# In a column that also holds its opposite, a mark for none is a value: parking is 有 or 无.
_OPPOSITES = {"无": "有", "無": "有", "-": "+"}
# A bot may ask for these, but more often they are there for whoever keeps the table.
_SELDOM_SLOTS = "id 编号 用例编号 备注 说明 remarks notes comment comments"
_TextRows = list[tuple[int, dict[str, str]]]


class Tasks(Struct):
    slots: list[str]
    # A row has its slots under their names in `slots`, and its other columns case-folded.
    rows: list[dict[str, str]]
    reading: Reading


class Accounts(Struct):
    rows: list[dict[str, str]] = []
    reading: Reading | None = None


def load_tasks(scenario: Scenario) -> Tasks:
    dialogues = scenario.dialogues
    assert dialogues is not None
    named = dialogues.slots or _slots_mentioned(scenario)
    scan = scan_table(
        scenario.path(dialogues.tasks),
        encoding=dialogues.encoding or scenario.encoding,
        sheet=dialogues.sheet,
        expect=[*named, *dialogues.secret],
        rows=dialogues.rows,
        has_header=not dialogues.columns,
    )
    rows = _task_rows(scan, has_row_path=bool(dialogues.rows))
    if dialogues.columns:
        rows = _named_by_position(scan, rows, dialogues.columns)
    check_secrets(scan, dialogues.secret)
    if dialogues.slots:
        slots = {find_column(scan, slot, "dialogues.slots"): slot for slot in named}
    else:
        slots = _slots_of_all_columns(scan, rows, named, dialogues.secret)
    reading = scan.reading
    also_used = set(map(name_key, [*columns_in(scenario, "task"), *dialogues.templates]))
    for column in scan.columns:
        if column in slots:
            reading.use_column(column, phrase("data_file.slot", name=slots[column]))
        elif name_key(column) in also_used:
            reading.use_column(column, f"{{task.{name_key(column)}}}")
        else:
            reading.leave_out_column(column, phrase("data_file.no_slot"))
    scan.refuse_errors(c for c in scan.columns if c in slots or name_key(c) in also_used)
    for column in slots:
        _drop_none_marks(column, rows, reading)
    tasks = Tasks(list(slots.values()), [], reading)
    for number, row in rows:
        if row.keys().isdisjoint(slots):
            reading.leave_out_row(number, phrase("data_file.no_slot_value"))
        else:
            tasks.rows.append({slots.get(name, name_key(name)): row[name] for name in row})
    if not tasks.rows:
        raise InputError(f"{scan.path}: no row has a value for a slot")
    reading.used_for, reading.rows = DIALOGUES, len(tasks.rows)
    return tasks


def load_accounts(scenario: Scenario) -> Accounts:
    """Cells stay as they are typed, since any mark could be a password."""
    accounts = scenario.accounts
    if accounts is None or accounts.data is None:
        return Accounts()
    named = set(map(name_key, [*columns_in(scenario, "account"), *accounts.secret]))
    encoding = accounts.encoding or scenario.encoding
    scan = scan_table(
        scenario.path(accounts.data), encoding=encoding, sheet=accounts.sheet, expect=named
    )
    rows = [{name_key(name): row[name] for name in row} for _, row in _as_text(scan.rows) if row]
    check_secrets(scan, accounts.secret)
    if not rows:
        raise InputError(f"{scan.path}: no accounts; the table needs a header and a row for each")
    scan.refuse_errors(column for column in scan.columns if name_key(column) in named)
    reading = scan.reading
    for place, column in enumerate(scan.columns, 1):
        # If the header is missing, an account stands in its place. So only the names that the
        # scenario also gives are shown.
        if name_key(column) in named:
            reading.use_column(column, f"{{account.{name_key(column)}}}")
        else:
            reading.leave_out_column(f"#{place}", phrase("data_file.unused"))
    reading.used_for, reading.rows = "accounts.data", len(rows)
    return Accounts(rows, reading)


def _as_text(rows: Iterable[NumberedRow]) -> _TextRows:
    return [
        (number, {name: text for name, value in row.items() if (text := as_text(value))})
        for number, row in rows
    ]


def _task_rows(scan: Scan, has_row_path: bool) -> _TextRows:
    found = list(scan.rows)
    if not found:
        raise InputError(f"{scan.path}: no tasks; the table needs a header and a row for each")
    is_one_object = scan.reading.format == "JSON" and scan.unit == "line" and not has_row_path
    if is_one_object and all(isinstance(cell, list | dict) for cell in found[0][1].values()):
        raise InputError(
            f"{scan.path}: one object of lists or objects may be one task or many; write a list "
            "with an object for each task, or say where the tasks' objects are with `rows`"
        )
    rows = _as_text(found)
    if scan.typed:
        # JSON that was exported from a sheet has kept its row of totals.
        rows = list(data_rows(iter(rows), scan.reading))
    return rows


def _named_by_position(scan: Scan, rows: _TextRows, positions: dict[str, int]) -> _TextRows:
    """`positions` names the columns of a table with no header, and they replace the scan's."""
    names = {str(place): name for name, place in positions.items()}
    if missing := names.keys() - set(scan.columns):
        raise InputError(f"{scan.path}: no column {min(missing)}, which `columns` names")
    for column in sorted(set(scan.columns) - names.keys(), key=int):
        scan.reading.leave_out_column(column, phrase("data_file.unused"))
    scan.refuse_errors(names)
    scan.columns = list(positions)
    rows = [(n, {names[at]: row[at] for at in row if at in names}) for n, row in rows]
    if all(name_key(cell) == name_key(name) for name, cell in rows[0][1].items()):
        scan.reading.leave_out_row(rows.pop(0)[0], phrase("data_file.repeated_header"))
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
    return [*names, *scenario.dialogues.columns]


def _slots_of_all_columns(
    scan: Scan, rows: _TextRows, named: list[str], secret: list[str]
) -> dict[str, str]:
    """Slots that the scenario never spells are case-folded: the header's case changes nothing."""
    spellings = {name_key(name): name for name in reversed(named)}
    slots = {}
    for column in scan.columns:
        key, cells = name_key(column), [row[column] for _, row in rows if column in row]
        if key in map(name_key, secret):
            continue
        if all(map(is_none_mark, cells)):
            scan.reading.leave_out_column(column, phrase("data_file.empty_column"))
        elif key not in spellings and len(scan.columns) > 1 and holds_row_numbers(column, cells):
            scan.reading.leave_out_column(column, phrase("data_file.row_numbers"))
        elif key not in spellings and column.replace(".", "").isdigit() and not scan.typed:
            raise InputError(
                f"{scan.path}: a column's name is a number, so the first row may be a task; "
                "give the table a header, or name its columns, like `columns: {city: 1}`"
            )
        elif column.startswith(UNNAMED):
            raise InputError(
                f"{scan.path}: column {column.removeprefix(UNNAMED)} has no name; "
                "name it, or list the slots in `dialogues.slots`"
            )
        else:
            slots[column] = spellings.get(key, key)
            if key not in spellings and key in _SELDOM_SLOTS.split():
                scan.reading.note(phrase("data_file.may_be_no_slot", column=column))
    return slots


def _drop_none_marks(column: str, rows: _TextRows, reading: Reading) -> None:
    values = {row[column] for _, row in rows if column in row}
    marks = {cell for cell in values if is_none_mark(cell) and _OPPOSITES.get(cell) not in values}
    marked = [(number, row) for number, row in rows if row.get(column) in marks] if marks else []
    for _, row in marked:
        del row[column]
    if marked:
        first = reading.place(marked[0][0])
        reading.note(phrase("data_file.none_marks", column=column, count=len(marked), place=first))
