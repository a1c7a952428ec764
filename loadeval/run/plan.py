"""Reads a scenario and its data into the job for the workers and the manifest for the record."""

import hashlib
import os
import platform
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from loadeval.core.conversation import DIALOGUES
from loadeval.core.errors import InputError
from loadeval.core.log import log_file
from loadeval.core.manifest import Command, DataFile, Manifest
from loadeval.core.reading import MOST_FILES_SHOWN, Reading
from loadeval.core.redaction import Redactor
from loadeval.core.template import as_text
from loadeval.datasets.cases.load import load_cases
from loadeval.datasets.chat_log.sorting import ReadLog
from loadeval.datasets.tasks import load_accounts, load_tasks
from loadeval.monitor.host import usable_cores
from loadeval.run.curve import fit_profile
from loadeval.run.plan_checks import check_plan, columns_of
from loadeval.run.replay import hiding_key, prepare_log
from loadeval.scenario.load import read_scenario_file
from loadeval.scenario.replay import REPLAY
from loadeval.scenario.root import Scenario, to_plain
from loadeval.scenario.secrets import is_credential, masked, secrets_of
from loadeval.standard.audit import audit_for_record
from loadeval.worker.protocol import Job

_LIBRARIES = (
    "loadeval",
    "uvloop",
    "aiofastnet",
    "httptools",
    "aiohttp",
    "websockets",
    "msgspec",
    "numpy",
    "psutil",
)
# A long run has longer windows, so that a week's record stays small.
_LONG_RUN_S = 3600
_WINDOW_S, _LONG_RUN_WINDOW_S = 1.0, 10.0


@dataclass
class Plan:
    scenario: Scenario
    job: Job
    manifest: Manifest
    notes: list[str] = field(default_factory=list)
    # A replay's sorted log lasts as long as this.
    log_folder: TemporaryDirectory[str] | None = None

    @property
    def workers(self) -> int:
        """On each host. `auto` leaves a core for the runner and a local target."""
        wanted = self.scenario.load.workers
        if wanted == "auto":
            wanted = max(1, usable_cores() - 1)
        return min(wanted, self.most_workers)

    @property
    def most_workers(self) -> int:
        scenario = self.scenario
        # Sessions of one message never overlap in a log, however many come in a second.
        users = sys.maxsize if scenario.is_timed_replay else scenario.load.peak_users
        return 1 if scenario.target.needs_one_worker else users


def make_plan(
    path: Path,
    command: Command,
    planned_s: float | None,
    overrides: Mapping[str, object],
    sends: bool = True,
    recorded: Scenario | None = None,
) -> Plan:
    """A soak with no `planned_s` lasts as long as the standard says.

    `recorded` is the scenario of a run that is being resumed.
    """
    scenario, unexpanded = file = read_scenario_file(path, overrides, sends)
    log_file.mask(secrets_of(scenario))  # Reading the data may fail, and be logged.
    planned_s = scenario.standard_s if planned_s is None else planned_s
    log, log_folder = prepare_log(file) if scenario.replay else (None, None)
    profile_notes = fit_profile(scenario, unexpanded, planned_s, recorded)
    job, data, readings = _make_job(scenario, log)
    manifest = Manifest(
        id=os.urandom(4).hex(),
        command=command,
        started=datetime.now(UTC).isoformat(timespec="milliseconds"),
        planned_s=planned_s,
        window_s=_LONG_RUN_WINDOW_S if planned_s > _LONG_RUN_S else _WINDOW_S,
        demo=scenario.target.traits.is_demo,
        scenario=masked(unexpanded, secrets_of(scenario)),
        scenario_path=str(path.resolve()),
        overrides=dict(overrides),
        data=data,
        slots=job.slots,
        watched={},
        trial={},
        hardware={},
        versions=_versions(),
        readings=readings,
        audit=audit_for_record(scenario, job.cases, job.secrets),
        lang=scenario.report.lang,
        zone=scenario.report.zone,
    )
    try:
        check_plan(scenario, job, manifest)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    notes = [f"{it.file}: {text}" for it in readings[:MOST_FILES_SHOWN] for text in it.remarks()]
    return Plan(scenario, job, manifest, notes + profile_notes, log_folder)


def _make_job(scenario: Scenario, log: ReadLog | None) -> tuple[Job, list[DataFile], list[Reading]]:
    """Reads the data. Also returns what the files were, and what was read from them."""
    accounts = load_accounts(scenario)
    job = Job(
        scenario=to_plain(scenario),
        secrets=secrets_of(scenario),
        slots=[],
        tasks=[],
        cases={},
        accounts=accounts.rows,
        hiding_key=hiding_key(scenario),
    )
    data, readings = [], [accounts.reading] if accounts.reading else []
    if scenario.dialogues:
        tasks = load_tasks(scenario)
        job.slots, job.tasks = tasks.slots, tasks.rows
        data.append(_describe(DIALOGUES, scenario.path(scenario.dialogues.tasks), len(tasks.rows)))
        readings.append(tasks.reading)
    if log and scenario.replay:
        job.log = log.sorted
        data.append(_describe(REPLAY, scenario.path(scenario.replay.data), log.sorted.sessions))
        readings.append(log.reading)
    for suite in () if log else scenario.suites:
        cases = load_cases(scenario, suite)
        job.cases[suite.name] = cases.cases
        data += [_describe(suite.name, file, len(cases.cases)) for file in cases.files]
        for reading in cases.readings:
            reading.used_for = suite.name
        readings += cases.readings
    job.secrets += _secret_cells(scenario, job)
    redactor = Redactor(job.secrets if any(reading.remarks() for reading in readings) else ())
    for reading in readings:
        reading.mask(redactor.text)
    # Only the first files are shown, so those with something to check come first.
    if len(readings) > MOST_FILES_SHOWN:
        readings.sort(key=lambda reading: not reading.remarks())
    return job, data, readings


def _versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES}


def _describe(workload: str, path: Path, rows: int) -> DataFile:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return DataFile(workload, path.name, rows, path.stat().st_size, digest)


def _secret_cells(scenario: Scenario, job: Job) -> list[str]:
    found = []
    if scenario.dialogues:
        found += _cells(job.tasks, scenario.dialogues.secret)
    if scenario.accounts:
        named = [column for column in columns_of(job.accounts) if is_credential(column)]
        found += _cells(job.accounts, scenario.accounts.secret + named)
    for suite in scenario.suites:
        cases = (
            turn for case in job.cases.get(suite.name, ()) for turn in (case, *(case.turns or ()))
        )
        rows = ({"text": case.text, "id": case.id, **(case.columns or {})} for case in cases)
        found += _cells(rows, suite.secret)
    return found


def _cells(rows: Iterable[Mapping[str, object]], columns: list[str]) -> list[str]:
    if not columns:
        return []
    wanted = {column.casefold() for column in columns}
    return [
        as_text(cell) for row in rows for column, cell in row.items() if column.casefold() in wanted
    ]
