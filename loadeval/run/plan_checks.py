"""Refuses a scenario whose keys do not fit each other, or its data, before a worker starts."""

from collections.abc import Iterable, Mapping

from loadeval.analysis.gate_paths import check_gates
from loadeval.core.conversation import DIALOGUES
from loadeval.core.errors import InputError, suggest
from loadeval.core.manifest import Manifest
from loadeval.messages.formatting import format_duration
from loadeval.messages.times import zone_named
from loadeval.scenario.placeholders import columns_in
from loadeval.scenario.root import Scenario
from loadeval.scenario.source import FIELDS
from loadeval.scenario.trace import trace_of
from loadeval.worker.protocol import Job


def check_plan(scenario: Scenario, job: Job, manifest: Manifest) -> None:
    _check_zone(scenario)
    _check_columns(scenario, job)
    _check_templates(scenario, job)
    _check_marker(scenario)
    _check_trace(scenario)
    _check_load(scenario, manifest.planned_s)
    check_gates(scenario, manifest)


def columns_of(rows: Iterable[Mapping[str, object]]) -> set[str]:
    return {column for row in rows for column in row}


def _check_columns(scenario: Scenario, job: Job) -> None:
    """A placeholder for a column that no row has would be sent as an empty text."""
    cases = (case.columns for cases in job.cases.values() for case in cases if case.columns)
    for table, rows in (("task", job.tasks), ("account", job.accounts), ("case", cases)):
        used = columns_in(scenario, table)
        if not used:
            continue
        known = columns_of(rows)
        if table == "case" and job.cases:
            known.update(FIELDS)
        for name in used:
            if name not in known and name.casefold() not in known:
                # If an accounts file lacks its header, an account's secrets stand as the names.
                hint = "check the header" if table == "account" else suggest(name, sorted(known))
                raise InputError(f"{{{table}.{name}}}: the {table}s have no such column; {hint}")


def _check_templates(scenario: Scenario, job: Job) -> None:
    if not scenario.dialogues:
        return
    columns = {column.casefold() for column in columns_of(job.tasks) | set(job.slots)}
    for name in scenario.dialogues.templates:
        if name.casefold() not in columns:
            hint = suggest(name, job.slots)
            raise InputError(f"dialogues.templates: '{name}' is not a slot; {hint}")


def _check_zone(scenario: Scenario) -> None:
    try:
        zone_named(scenario.report.zone)
    except ValueError as error:
        raise InputError(f"report.zone: {error}") from None


def _check_marker(scenario: Scenario) -> None:
    if any(rule.isolated for rule in scenario.invariants) and not scenario.uses_marker:
        raise InputError(
            "an `isolated` invariant needs each dialogue to plant its marker: put {marker} in the "
            "opening or a template, such as 'my reference is {marker}'"
        )


def _check_trace(scenario: Scenario) -> None:
    target = scenario.target
    if trace := trace_of(target):
        if not target.traits.headers_per_turn:
            raise InputError(
                f"target.trace: a turn of kind {target.kind} has no headers to carry it"
            )
        trace.check_links()


def _check_load(scenario: Scenario, planned_s: float) -> None:
    load = scenario.load
    if planned_s and load.think.low >= planned_s:
        raise InputError(f"load.think is longer than the run, {format_duration(planned_s)}")
    check_rate(scenario, 1)


def check_rate(scenario: Scenario, dialogue_turns: int) -> None:
    """Refuse a rate that the think time alone makes impossible."""
    load, weights = scenario.load, scenario.weights
    dialogue_share = weights.get(DIALOGUES, 0) / sum(weights.values())
    mean_turns = 1 + (dialogue_turns - 1) * dialogue_share
    rate, when = (load.rate or 0) * load.peak, " at the peak" if load.profile else ""
    # By Little's law, this many users are thinking at any moment.
    if (needed := rate * mean_turns * load.think.mean) > load.users:
        raise InputError(
            f"load.rate: {rate:g} a second{when}, with {format_duration(load.think.mean)} of "
            f"think time before each message, needs more than {needed:,.0f} users, and "
            f"load.users is {load.users:,}. Raise the users, or lower the rate or the think time"
        )
