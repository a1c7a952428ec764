"""The scenario and the manifest that stand for a log, so that it is judged as a soak is."""

import os
import platform
from collections.abc import Collection, Sequence
from datetime import datetime
from importlib.metadata import version
from pathlib import Path

from loadeval.core.manifest import DataFile, Manifest
from loadeval.scenario.base import LONGEST_NAME, Seconds
from loadeval.scenario.gate import Gate
from loadeval.scenario.root import Load, Scenario, to_plain
from loadeval.scenario.suite import NO_JUDGE, Suite
from loadeval.scenario.target import HttpTarget

# A scenario must have a target. This name is reserved, so it can never be sent anything.
_NO_TARGET = "http://imported.invalid/"
# Each divides an hour, and divides a minute or is whole minutes, as the record's roll-ups need.
_WINDOW_LENGTHS_S = (1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 900, 1800, 3600)
# A window has a histogram of up to 100 KB for each workload, and the judging may hold them all at
# once. Incidents and spells are found from the seconds inside, so long windows do not blur them.
_MOST_HISTOGRAMS = 3000
# A gate's period slides by a window, and should take at least this many steps to pass a moment.
_LEAST_STEPS = 5


def scenario_of(
    log_name: str,
    workloads: Sequence[str],
    judged: Collection[str] = (),
    gates: Sequence[Gate] = (),
    users: int = 1,
    timeout_s: float | None = None,
    has_resources: bool = False,
) -> Scenario:
    """`judged` names the workloads of which the log says whether their answers were right."""
    target = HttpTarget(url=_NO_TARGET)
    if timeout_s:
        target.timeout = Seconds(timeout_s)
    # The standard requires no figure of this function, so only the share that is right is held.
    suites = [
        Suite(
            name=name,
            function="generation",
            data=log_name,
            judge=None if name in judged else NO_JUDGE,
        )
        for name in workloads
    ]
    return Scenario(
        name=Path(log_name.removesuffix(".gz")).stem[:LONGEST_NAME],
        target=target,
        load=Load(users=users),
        suites=suites,
        watch=None if has_resources else [],
        gates=list(gates),
    )


def manifest_of(scenario: Scenario, started: datetime, span_s: float) -> Manifest:
    """Its `data` has an empty entry for each workload, for the caller to fill in."""
    log_name = scenario.suites[0].data
    return Manifest(
        id=os.urandom(4).hex(),
        command="soak",
        started=started.isoformat(timespec="milliseconds"),
        planned_s=span_s,
        window_s=_window_s(scenario, span_s),
        demo=False,
        scenario=to_plain(scenario),
        scenario_path="",
        overrides={},
        data=[DataFile(suite.name, log_name, 0, 0, "") for suite in scenario.suites],
        slots=[],
        watched={},
        trial={},
        hardware={},
        versions={"python": platform.python_version(), "loadeval": version("loadeval")},
        imported_from=log_name,
    )


def _window_s(scenario: Scenario, span_s: float) -> float:
    """The shortest length that is quick to record, unless a gate's period needs a shorter one."""
    periods_s = [gate.period_s for gate in scenario.gates if gate.period_s]
    allowed = [
        length
        for length in _WINDOW_LENGTHS_S
        if all(period % length == 0 and period >= _LEAST_STEPS * length for period in periods_s)
    ] or [min(_WINDOW_LENGTHS_S)]
    most = _MOST_HISTOGRAMS / len(scenario.suites)
    return float(next((length for length in allowed if span_s / length <= most), allowed[-1]))
