"""Makes a scenario's workloads. A new kind of workload is added here."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from loadeval.core.case import Case
from loadeval.datasets.chat_log.store import SortedLog
from loadeval.scenario.root import Scenario
from loadeval.workloads.base import Workload
from loadeval.workloads.dialogue.workload import DialogueWorkload
from loadeval.workloads.replay.workload import ReplayWorkload
from loadeval.workloads.suite.workload import SuiteWorkload


class WorkloadData(Protocol):
    """What was read from the scenario's files. A worker opens none but a sorted log."""

    @property
    def slots(self) -> Sequence[str]: ...

    @property
    def tasks(self) -> Sequence[Mapping[str, str]]: ...

    @property
    def cases(self) -> Mapping[str, Sequence[Case]]:
        """Each suite's cases, by its name."""

    @property
    def log(self) -> SortedLog | None: ...


def make_workloads(scenario: Scenario, data: WorkloadData) -> list[Workload]:
    """One workload for each name in `scenario.weights`, in that order."""
    if data.log:
        return [ReplayWorkload(scenario, data.log)]
    workloads: list[Workload] = []
    if scenario.dialogues:
        workloads.append(DialogueWorkload(scenario, data.slots, data.tasks))
    for suite in scenario.suites:
        workloads.append(SuiteWorkload(scenario, suite, data.cases[suite.name]))
    return workloads
