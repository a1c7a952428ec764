"""Tries one load after another, each as a run of its own."""

import signal
import time
from collections.abc import Callable, Iterator, Mapping
from enum import StrEnum
from pathlib import Path
from threading import Event
from typing import Any

from msgspec import Struct

from loadeval.analysis.gates import gates_latency
from loadeval.analysis.summary import Summary
from loadeval.analysis.verdict import Status
from loadeval.core.errors import InputError
from loadeval.core.manifest import FORMAT
from loadeval.messages.formatting import format_duration
from loadeval.report.terminal.live import Screen
from loadeval.run.folder import new_folder
from loadeval.run.launch import Options, RunFailed, launch
from loadeval.run.plan import Plan, make_plan
from loadeval.studies.capacity.search import Search, Step, StepStatus, step_of
from loadeval.worker.file_limit import raise_file_limit

# Once a step proves too short to judge, steps last this many times as long.
LONGER = 4
# A swamped target is given these pauses in turn, before the search gives up on it.
RECOVERY_S = (1, 2, 4, 8, 15)
# A rate would set the load in the users' place, and a ramp would spend the step below it.
_FIXED = {"rate": None, "ramp": 0}
_CAPPED = "The scenario's cap on turns or tokens was reached."
_ADD_A_GATE = (
    "Users wait for a slow target, so only a latency gate or errors will show its limit: "
    "add a gate such as `latency.p99_ms < 500`."
)


class Limit(StrEnum):
    """What ended the search."""

    TARGET = "target"
    MAX_USERS = "max_users"
    TESTER = "tester"
    UNDECIDED = "undecided"
    CAP = "cap"
    NO_START = "no_start"
    ERROR = "error"
    INTERRUPTED = "interrupted"


_ENDINGS = {
    StepStatus.FAIL: (Limit.TARGET, "With {:,} users: "),
    StepStatus.TESTER: (
        Limit.TESTER,
        "With {:,} users the tester, not the target, was the limit. ",
    ),
    StepStatus.SHORT: (Limit.UNDECIDED, "{:,} users could not be judged; raise --step-duration. "),
    StepStatus.UNSURE: (Limit.UNDECIDED, "{:,} users could not be judged. "),
}


class CapacityResult(Struct, kw_only=True):
    max_users: int
    format: int
    verdict: Status
    limit: Limit
    failed_users: int | None
    reason: str
    notes: list[str]
    name: str
    demo: bool
    folder: str
    gates: list[str]
    steps: list[Step]


class _Stop(Exception):
    """The search cannot go on. Its arguments are the `limit` and the reason."""


class Capacity:
    def __init__(
        self, path: Path, step_s: float, most: int, overrides: Mapping[str, Any], out: Path | None
    ) -> None:
        plan = make_plan(path, "run", step_s, {**overrides, "rate": None})
        self.scenario, self.demo = plan.scenario, plan.manifest.demo
        self.folder = out or new_folder(f"{plan.scenario.name}-capacity")
        if self.folder.exists() and (not self.folder.is_dir() or any(self.folder.glob("step-*"))):
            raise InputError(f"{self.folder} is already in use; choose another --out")
        load = plan.scenario.load
        self._path, self._step_s, self._overrides = path, step_s, {**overrides, **_FIXED}
        self._search = Search(min(load.users, most), most)
        self._runs, self._stretched = 0, False
        # A paid service's caps hold for the whole search.
        caps = {"max_total_turns": load.max_total_turns, "max_total_tokens": load.max_total_tokens}
        self._left = {key: cap for key, cap in caps.items() if cap}

    def find(self, tell: Callable[[Step], None]) -> CapacityResult:
        try:
            while users := self._search.next_users():
                step = self._try(users)
                tell(step)
                if step.status is StepStatus.SHORT and not self._stretched:
                    self._stretched = True
                else:
                    self._search.steps.append(step)
        except KeyboardInterrupt:
            return self._result(Limit.INTERRUPTED, "The search was interrupted.")
        except _Stop as stop:
            return self._result(*stop.args)
        return self._result(*self._ending())

    def _try(self, users: int) -> Step:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # Each run replaces this.
        if any(left <= 0 for left in self._left.values()):
            raise _Stop(Limit.CAP, _CAPPED)
        step_s = self._step_s * (LONGER if self._stretched else 1)
        plan = make_plan(self._path, "run", step_s, self._overrides | self._left | {"users": users})
        plan.scenario.events.webhook = None  # Some steps are meant to fail, so page nobody.
        try:
            raise_file_limit(plan.scenario, plan.workers)
        except InputError as error:
            return Step(users, StepStatus.TESTER, [f"{error}."])
        self._runs += 1
        folder = self.folder / f"step-{self._runs:02}-{users}-users"
        summary = self._launch(plan, folder)
        tokens = summary.tokens
        spent = {
            "max_total_turns": summary.turns.total,
            "max_total_tokens": sum(
                filter(None, (tokens.prompt, tokens.completion, tokens.estimated))
            ),
        }
        self._left = {key: left - spent[key] for key, left in self._left.items()}
        if summary.coverage.ended == "cap":
            raise _Stop(Limit.CAP, _CAPPED)
        return step_of(summary, str(folder))

    def _launch(self, plan: Plan, folder: Path) -> Summary:
        """The last step may have left the target swamped, so a failed start is tried again."""
        signalled, pauses = Event(), list(RECOVERY_S)
        options = Options(out=folder, metrics_port=0, on_signal=signalled.set, reports=False)
        while True:
            try:
                try:
                    return launch(plan, options, Screen(quiet=True))[1]
                finally:
                    if signalled.is_set():
                        raise KeyboardInterrupt
            except RunFailed as error:
                raise _Stop(Limit.ERROR, f"The tester could not carry on: {error}") from None
            except InputError as error:
                if self._runs == 1:
                    raise
                if not pauses or folder.exists():
                    reason = f"The next step could not start: {str(error).splitlines()[0]}"
                    raise _Stop(Limit.NO_START, reason) from None
                time.sleep(pauses.pop(0))

    def _ending(self) -> tuple[Limit, str]:
        held, above = self._search.bounds()
        if above:
            limit, words = _ENDINGS[above.status]
            return limit, words.format(above.users) + " ".join(above.reasons)
        advice = "Raise --max-users." if gates_latency(self.scenario) else _ADD_A_GATE
        return Limit.MAX_USERS, f"Nothing failed up to --max-users, {held:,}. {advice}"

    def _result(self, limit: Limit, reason: str) -> CapacityResult:
        held, above = self._search.bounds()
        verdict = Status.INCONCLUSIVE
        if limit in (Limit.TARGET, Limit.MAX_USERS):
            verdict = Status.PASS if held else Status.FAIL
        return CapacityResult(
            max_users=held,
            format=FORMAT,
            verdict=verdict,
            limit=limit,
            failed_users=above.users if above and above.status is StepStatus.FAIL else None,
            reason=reason,
            notes=list(self._notes()),
            name=self.scenario.name,
            demo=self.demo,
            folder=str(self.folder),
            gates=[gate.text for gate in self.scenario.gates],
            steps=self._search.steps,
        )

    def _notes(self) -> Iterator[str]:
        yield (
            f"Each load was held for {format_duration(self._step_s)}, with no ramp and no arrival "
            "rate. Confirm the result with a longer run."
        )
        if self._stretched:
            yield f"That proved too short to judge, so later steps were {LONGER} times as long."
        passed = {step.users for step in self._search.steps if step.status is StepStatus.PASS}
        others = {step.users for step in self._search.steps if step.status is not StepStatus.PASS}
        if mixed := sorted(passed & others):
            yield f"Results varied between tries at {', '.join(map(str, mixed))} users."
