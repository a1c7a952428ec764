"""Everything that is read and checked before a worker starts."""

import hashlib
import os
import platform
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from loadeval.analysis.gate_paths import check_gates
from loadeval.core.case import Case
from loadeval.core.conversation import DIALOGUES
from loadeval.core.errors import InputError, suggest
from loadeval.core.manifest import Command, DataFile, Manifest
from loadeval.core.template import as_text
from loadeval.datasets.cases import load_cases
from loadeval.datasets.tasks import load_accounts, load_tasks
from loadeval.messages.formatting import format_duration
from loadeval.scenario.load import load_scenario
from loadeval.scenario.root import Scenario, to_plain
from loadeval.scenario.secrets import is_credential, masked, secrets_of
from loadeval.worker.protocol import Job

_LIBRARIES = ("loadeval", "uvloop", "httptools", "aiohttp", "msgspec", "numpy", "psutil")
_CASE_FIELDS = set(Case.__struct_encode_fields__)


@dataclass
class Plan:
    scenario: Scenario
    job: Job
    manifest: Manifest
    notes: list[str] = field(default_factory=list)

    @property
    def workers(self) -> int:
        """On each host. `auto` leaves a core for the runner and a local target."""
        wanted = self.scenario.load.workers
        return min(
            max(1, (os.cpu_count() or 1) - 1) if wanted == "auto" else wanted, self.most_workers
        )

    @property
    def most_workers(self) -> int:
        return 1 if self.scenario.target.traits.started_by_worker else self.scenario.load.users


def make_plan(
    path: Path,
    command: Command,
    planned_s: float | None,
    overrides: Mapping[str, Any],
    sends: bool = True,
) -> Plan:
    """A soak with no `planned_s` lasts as long as the standard says."""
    scenario = load_scenario(path, overrides, sends)
    planned_s = scenario.standard_s if planned_s is None else planned_s
    job = Job(to_plain(scenario), secrets_of(scenario), [], [], {}, load_accounts(scenario))
    data, notes = [], []
    if scenario.dialogues:
        tasks = load_tasks(scenario)
        job.slots, job.tasks = tasks.slots, tasks.rows
        data.append(_describe(DIALOGUES, scenario.path(scenario.dialogues.tasks), len(tasks.rows)))
        notes += tasks.notes
    for suite in scenario.suites:
        cases = load_cases(scenario, suite)
        job.cases[suite.name] = cases.cases
        data += [_describe(suite.name, file, len(cases.cases)) for file in cases.files]
        notes += cases.notes
    job.secrets += _secret_cells(scenario, job)
    manifest = Manifest(
        id=os.urandom(4).hex(),
        command=command,
        started=datetime.now(UTC).isoformat(timespec="milliseconds"),
        planned_s=planned_s,
        window_s=1.0 if planned_s <= 3600 else 10.0,
        demo=scenario.target.traits.is_demo,
        scenario=masked(scenario),
        scenario_path=str(path.resolve()),
        overrides=dict(overrides),
        data=data,
        slots=job.slots,
        watched={},
        trial={},
        hardware={},
        versions={"python": platform.python_version()} | {n: version(n) for n in _LIBRARIES},
    )
    try:
        _check_columns(scenario, job)
        _check_load(scenario, planned_s)
        check_gates(scenario, manifest)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return Plan(scenario, job, manifest, notes)


def _describe(workload: str, path: Path, rows: int) -> DataFile:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return DataFile(workload, path.name, rows, path.stat().st_size, digest)


def _secret_cells(scenario: Scenario, job: Job) -> list[str]:
    tables: list[tuple[Iterable[Mapping[str, Any]], list[str]]] = []
    if scenario.dialogues:
        tables.append((job.tasks, scenario.dialogues.secret))
    if scenario.accounts:
        named = [column for column in _columns(job.accounts) if is_credential(column)]
        tables.append((job.accounts, scenario.accounts.secret + named))
    for suite in scenario.suites:
        rows = ({"text": c.text, "id": c.id, **(c.columns or {})} for c in job.cases[suite.name])
        tables.append((rows, suite.secret))
    return [
        as_text(value)
        for rows, secret in tables
        if (names := {name.casefold() for name in secret})
        for row in rows
        for column, value in row.items()
        if column.casefold() in names
    ]


def _columns(rows: Iterable[Mapping[str, Any]]) -> set[str]:
    return {column for row in rows for column in row}


def _check_columns(scenario: Scenario, job: Job) -> None:
    text = repr(job.scenario)
    cases = (case.columns for cases in job.cases.values() for case in cases if case.columns)
    for table, rows in (("task", job.tasks), ("account", job.accounts), ("case", cases)):
        if used := re.findall(rf"(?<!\{{)\{{{table}\.([^{{}}]+)\}}", text):
            known = _columns(rows) | (_CASE_FIELDS if table == "case" and job.cases else set())
            for name in used:
                if name not in known and name.casefold() not in known:
                    hint = suggest(name, sorted(known))
                    raise InputError(
                        f"{{{table}.{name}}}: the {table}s have no such column; {hint}"
                    )
    if dialogues := scenario.dialogues:
        columns = {column.casefold() for column in _columns(job.tasks) | set(job.slots)}
        for name in dialogues.templates:
            if name.casefold() not in columns:
                hint = suggest(name, job.slots)
                raise InputError(f"dialogues.templates: '{name}' is not a slot; {hint}")
    if any(rule.isolated for rule in scenario.invariants) and not scenario.uses_marker:
        raise InputError(
            "an `isolated` invariant needs each dialogue to plant its marker: put {marker} in the "
            "opening or a template, such as 'my reference is {marker}'"
        )


def _check_load(scenario: Scenario, planned_s: float) -> None:
    load = scenario.load
    if planned_s and load.think.low >= planned_s:
        raise InputError(f"load.think is longer than the run, {format_duration(planned_s)}")
    check_rate(scenario, 1)


def check_rate(scenario: Scenario, dialogue_turns: int) -> None:
    """Refuse a rate that the think time alone makes impossible."""
    load, weights = scenario.load, scenario.weights
    turns = 1 + (dialogue_turns - 1) * weights.get(DIALOGUES, 0) / sum(weights.values())
    if load.rate and (needed := load.rate * turns * load.think.mean) > load.users:
        raise InputError(
            f"load.rate: {load.rate:g} a second, with {format_duration(load.think.mean)} of "
            f"think time before each message, needs more than {needed:,.0f} users, and "
            f"load.users is {load.users:,}. Raise the users, or lower the rate or the think time"
        )
