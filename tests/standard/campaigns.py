"""Runs in virtual time on data that meets the audit, and their clauses."""

import json

from loadeval.analysis.summary import summarize
from loadeval.record.load import read_run
from loadeval.record.store import Record
from loadeval.standard.clauses import judge_clauses
from loadeval.standard.evidence import RunEvidence
from tests.standard.test_audit import just_enough
from tests.support.virtual import Simulation

FLOORS = ["suites.s.precision >= 0.9", "suites.s.recall >= 0.9"]
GATES = [*FLOORS, "latency.mean_ms < 100"]


def simulation(folder, bot=None, groups=None, suite=None, **sections):
    folder.mkdir(exist_ok=True)
    groups = groups or just_enough()
    rows = [row for group in groups.values() for row in group]
    for row in rows:  # The bot in memory finds no entities.
        if row.pop("entities", None):
            row["class"] = "named_entity"
    (folder / "s.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    keys = {"name": "s", "function": "intent", "data": "s.jsonl", "declare": {"source": "people"}}
    usual = {"suites": [keys | (suite or {})], "gates": GATES, "system": {"Version": "1.0"}}
    made = Simulation(folder, bot, **usual | {"load": {"users": 100}} | sections)
    made.judges_live = False
    return made


def evidence(folder):
    with Record(folder) as record:
        run = read_run(record)
        return RunEvidence.of(run, summarize(run))


def clauses(*runs):
    return {clause.number: clause for clause in judge_clauses(runs)}


def met(*runs):
    return {number for number, clause in clauses(*runs).items() if clause.status == "met"}


def reasons(clause):
    results = [result for mode in clause.modes for result in (mode, *mode.runs)]
    return " ".join(str(why) for result in results for why in result.why)
