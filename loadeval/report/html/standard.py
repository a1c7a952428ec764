"""The rows of the clause table and of the table of items, for one run or for a campaign."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loadeval.analysis.figures import Figures
from loadeval.analysis.gate_units import unit_of, written
from loadeval.analysis.paths import meanings_at
from loadeval.analysis.verdict import Status
from loadeval.core.conversation import DIALOGUES
from loadeval.messages.phrase import Phrase, Text, phrase
from loadeval.report.gate_words import figure_name, limit_words, measured
from loadeval.scenario.suite import Suite
from loadeval.standard.clauses import Clause, ModeResult
from loadeval.standard.evidence import RunEvidence
from loadeval.standard.items import Condition, Figure, Item
from loadeval.standard.run_results import Compliance
from loadeval.workloads.suite.judgement import EXTRACTIONS


class Reasons(NamedTuple):
    """What these runs have in common on a clause."""

    runs: list[str]
    status: Compliance
    why: list[Phrase]


class ItemRow(NamedTuple):
    item: Condition
    judgement: Compliance

    @property
    def holds_unjudged(self) -> bool:
        return self.item.status is Status.PASS and self.judgement is not Compliance.MET


class ItemGroup(NamedTuple):
    """The items of one clause, from one data set of one run."""

    clause: Clause
    run: RunEvidence
    data_set: str
    rows: list[ItemRow]


class StandardTables:
    def __init__(self, runs: Sequence[RunEvidence], clauses: list[Clause]) -> None:
        self.runs, self.clauses = runs, clauses
        self.has_both_modes = len(clauses[0].modes) > 1
        self.timed_suites = [(run, suites) for run in runs if (suites := _timed_suites(run))]
        self.groups = list(self._groups())

    def reasons(self, result: ModeResult) -> list[Reasons]:
        alike: dict[tuple[str, ...], Reasons] = {}
        for its in result.runs:
            why = [phrase("why.bystander")] if its in result.bystanders else its.why
            key = (its.status, *map(str, why))
            alike.setdefault(key, Reasons([], its.status, why)).runs.append(its.run.id)
        return list(alike.values())

    def _groups(self) -> Iterator[ItemGroup]:
        for clause in self.clauses:
            results = [
                its for mode in clause.modes for its in mode.runs if its not in mode.bystanders
            ]
            for result in results:
                rows: dict[str, list[ItemRow]] = {}
                for item in result.items:
                    row = ItemRow(_in_words(item), result.judgement(item))
                    rows.setdefault(_data_set(item), []).append(row)
                for data_set, its_rows in rows.items():
                    yield ItemGroup(clause, result.run, data_set, its_rows)


def _timed_suites(run: RunEvidence) -> list[Suite]:
    return [its for its in run.scenario.suites if run.summary.suites[its.name].efficiency.texts]


def _data_set(item: Item) -> str:
    if isinstance(item, Condition):
        return ""
    if item.path[0] == "suites":
        return item.path[1]
    return DIALOGUES if item.path[0] == DIALOGUES else ""


def _in_words(item: Item) -> Condition:
    if isinstance(item, Condition):
        return item
    if not (gate := item.gate):
        unit = unit_of(item.path, meanings_at(Figures, item.path))
        value = "-" if item.value is None else written(item.value, unit)
        return Condition(_name(item), None, value, None, item.note)
    limit = limit_words(gate)
    requirement = phrase("item.default_limit", limit=limit) if gate.default else limit
    note = item.note
    if note is None and gate.whole_run_value is not None:
        note = phrase("item.less_excused", value=measured(gate, whole_run=True))
    return Condition(_name(item), requirement, measured(gate), gate.status, note)


def _name(item: Figure) -> Text:
    """The data set is named above its items, so the figure's name leaves it out."""
    path = item.path[{"suites": 2, DIALOGUES: 1}.get(item.path[0], 0) :]
    if len(path) == 2 and path[0] in (*EXTRACTIONS, "table_3", "efficiency"):
        return Phrase(f"item_kind.{path[0]}", {"figure": figure_name(path[1:])})
    return figure_name(path)


def is_asked_for(run: RunEvidence) -> bool:
    asked = run.scenario.standard
    has_suites = run.scenario.suites and not (run.scenario.replay or run.summary.run.imported_from)
    return bool(has_suites) if asked is None else asked
