"""Tries one load after another, each as a run of its own."""

import signal
import time
from collections.abc import Callable, Iterator, Mapping
from enum import StrEnum
from math import ceil
from pathlib import Path
from threading import Event
from typing import Any

from msgspec import Struct

from loadeval.analysis.gates import gates_latency
from loadeval.analysis.summary import Summary
from loadeval.analysis.verdict import Status
from loadeval.core.errors import InputError
from loadeval.core.manifest import FORMAT
from loadeval.messages.formatting import Language
from loadeval.messages.phrase import Phrase, phrase
from loadeval.report.terminal.live import Screen
from loadeval.run.folder import new_folder
from loadeval.run.launch import Options, RunFailed, launch
from loadeval.run.plan import Plan, make_plan
from loadeval.scenario.load import load_scenario
from loadeval.studies.capacity.search import Search, Step, StepStatus, load_in_words, step_of
from loadeval.worker.file_limit import raise_file_limit

# Once a step proves too short to judge, steps last this many times as long.
LONGER = 4
# An overloaded target is given these pauses in turn, before the search gives up on it.
RECOVERY_S = (1, 2, 4, 8, 15)
# A step holds one load throughout, and the search says what that is.
_CONSTANT_LOAD = {"ramp": 0, "profile": None}
# A step at a rate that ran out of users is tried again with this many times what it needed.
_SPARE_USERS = 2
_CAPPED = phrase("capacity.capped")


class Limit(StrEnum):
    """What ended the search."""

    TARGET = "target"
    MAX_USERS = "max_users"
    MAX_RATE = "max_rate"
    TESTER = "tester"
    UNDECIDED = "undecided"
    CAP = "cap"
    NO_START = "no_start"
    ERROR = "error"
    INTERRUPTED = "interrupted"


_LIMITS = {
    StepStatus.FAIL: Limit.TARGET,
    StepStatus.TESTER: Limit.TESTER,
    StepStatus.SHORT: Limit.UNDECIDED,
    StepStatus.UNSURE: Limit.UNDECIDED,
}


class CapacityResult(Struct, kw_only=True):
    max_users: int | None  # A search fills in either the users or the rates.
    max_rate: float | None = None
    format: int
    verdict: Status
    limit: Limit
    failed_users: int | None
    failed_rate: float | None = None
    step_s: float = 0.0  # This is how long the last steps were held.
    reason: Phrase
    notes: list[Phrase]
    name: str
    demo: bool
    folder: str
    gates: list[str]
    steps: list[Step]


class _Stop(Exception):
    """The search cannot go on. Its arguments are the `limit` and the reason."""


class Capacity:
    def __init__(
        self,
        path: Path,
        step_s: float,
        most_users: int,
        overrides: Mapping[str, Any],
        out: Path | None,
        most_rate: float | None = None,
        lang: Language | None = None,
        zone: str | None = None,
    ) -> None:
        """With `most_rate` it searches for a rate, and uses as many users as that needs."""
        self._overrides = {**overrides, **_CONSTANT_LOAD}
        as_written = load_scenario(path, self._overrides).load
        plan = make_plan(path, "run", step_s, self._overrides | {"rate": None})
        if plan.scenario.is_timed_replay:
            raise InputError(
                f"{path}: the log's times set the load, so there is none to search for; say "
                "`columns: {time: null}` under `replay`"
            )
        self.scenario, self.demo = plan.scenario, plan.manifest.demo
        self._zone, self.lang = zone, lang or plan.manifest.lang
        self.folder = out or new_folder(f"{plan.scenario.name}-capacity")
        if self.folder.exists() and (not self.folder.is_dir() or any(self.folder.glob("step-*"))):
            raise InputError(f"{self.folder} is already in use; choose another --out")
        load = plan.scenario.load
        self._path, self._step_s, self._most_users = path, step_s, most_users
        self._least_users = min(load.users, most_users)
        if most_rate:
            self._search = Search(min(as_written.rate or 1, most_rate), most_rate, is_rate=True)
        else:
            self._search = Search(self._least_users, most_users)
        self._users_per_rate = self._least_users / self._search.first
        self._runs, self._holds_longer = 0, False
        self._last_held_s = 0.0  # This is the length of the last step that was held to a verdict.
        # A paid service's caps hold for the whole search.
        caps = {"max_total_turns": load.max_total_turns, "max_total_tokens": load.max_total_tokens}
        self._caps_left = {key: cap for key, cap in caps.items() if cap}

    def find(self, tell: Callable[[Step], None]) -> CapacityResult:
        try:
            while load := self._search.next_load():
                step = self._try(load)
                tell(step)
                if step.users_needed and step.users < self._most_users:
                    self._users_per_rate = _SPARE_USERS * max(step.users_needed, step.users) / load
                elif step.status is StepStatus.SHORT and not self._holds_longer:
                    self._holds_longer = True
                else:
                    self._search.steps.append(step)
        except KeyboardInterrupt:
            return self._result(Limit.INTERRUPTED, phrase("capacity.interrupted"))
        except _Stop as stop:
            return self._result(*stop.args)
        return self._result(*self._ending())

    @property
    def _held_for_s(self) -> float:
        return self._step_s * (LONGER if self._holds_longer else 1)

    def _try(self, load: float) -> Step:
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # Each run replaces this.
        if any(left <= 0 for left in self._caps_left.values()):
            raise _Stop(Limit.CAP, _CAPPED)
        rate, users = None, int(load)
        if self._search.is_rate:
            rate, wanted = load, max(ceil(load * self._users_per_rate), self._least_users)
            users = min(wanted, self._most_users)
        overrides = self._overrides | self._caps_left | {"users": users, "rate": None}
        plan = make_plan(self._path, "run", self._held_for_s, overrides)
        try:
            if rate:  # The plan has passed without it, so a refusal now is for want of users.
                plan = make_plan(self._path, "run", self._held_for_s, overrides | {"rate": rate})
            raise_file_limit(plan.scenario, plan.workers)
        except InputError as error:
            refusal = phrase("capacity.refused", error=str(error))
            return Step(users, StepStatus.TESTER, [refusal], rate=rate)
        plan.scenario.events.webhook = None  # Some steps are meant to fail, so page nobody.
        plan.scenario.drills = plan.manifest.scenario["drills"] = []
        plan.manifest = plan.manifest.shown_in(self.lang, self._zone)
        self._runs += 1
        folder = self.folder / f"step-{self._runs:02}-{load:.10g}-{'per-s' if rate else 'users'}"
        summary = self._launch(plan, folder)
        self._count_against_caps(summary)
        if summary.coverage.ended == "cap":
            raise _Stop(Limit.CAP, _CAPPED)
        self._last_held_s = plan.manifest.planned_s
        return step_of(summary, str(folder))

    def _count_against_caps(self, summary: Summary) -> None:
        tokens = summary.tokens.prompt, summary.tokens.completion, summary.tokens.estimated
        spent = {
            "max_total_turns": summary.turns.total,
            "max_total_tokens": sum(filter(None, tokens)),
        }
        self._caps_left = {key: left - spent[key] for key, left in self._caps_left.items()}

    def _launch(self, plan: Plan, folder: Path) -> Summary:
        """The last step may have left the target overloaded, so a failed start is tried again."""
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
                raise _Stop(Limit.ERROR, phrase("capacity.broke", error=error.note)) from None
            except InputError as error:
                if self._runs == 1:
                    raise
                if not pauses or folder.exists():
                    cause = str(error).splitlines()[0]
                    raise _Stop(Limit.NO_START, phrase("capacity.no_start", error=cause)) from None
                time.sleep(pauses.pop(0))

    def _ending(self) -> tuple[Limit, Phrase]:
        held, above = self._search.bounds()
        if above:
            load, reasons = self._in_words(above.load), above.reasons
            why = Phrase(f"capacity.{above.status}", {"load": load, "reasons": reasons})
            return _LIMITS[above.status], why
        if self._search.is_rate:
            return Limit.MAX_RATE, phrase("capacity.max_rate", load=f"{held:,.10g}")
        is_gated = gates_latency(self.scenario)
        advice = phrase("capacity.raise_users") if is_gated else phrase("capacity.add_a_gate")
        return Limit.MAX_USERS, phrase("capacity.max_users", load=held, advice=advice)

    def _result(self, limit: Limit, reason: Phrase) -> CapacityResult:
        held, above = self._search.bounds()
        verdict = Status.INCONCLUSIVE
        if limit in (Limit.TARGET, Limit.MAX_USERS, Limit.MAX_RATE):
            verdict = Status.PASS if held else Status.FAIL
        failed = above if above and above.status is StepStatus.FAIL else None
        is_rate = self._search.is_rate
        return CapacityResult(
            max_users=None if is_rate else int(held),
            max_rate=held if is_rate else None,
            format=FORMAT,
            verdict=verdict,
            limit=limit,
            failed_users=failed.users if failed and not is_rate else None,
            failed_rate=failed.rate if failed else None,
            step_s=self._last_held_s,
            reason=reason,
            notes=list(self._notes()),
            name=self.scenario.name,
            demo=self.demo,
            folder=str(self.folder),
            gates=[gate.text for gate in self.scenario.gates],
            steps=self._search.steps,
        )

    def _in_words(self, load: float) -> Phrase:
        return load_in_words(load, self._search.is_rate)

    def _lengths(self) -> Iterator[Phrase]:
        """Says how long the steps really were, which need not be what was asked for."""
        last_s, first_s = self._last_held_s, self._step_s
        without = Phrase("capacity.no_ramp" if self._search.is_rate else "capacity.no_ramp_or_rate")
        if last_s == first_s:
            yield phrase("capacity.held", time=last_s, without=without)
        elif last_s:
            yield phrase("capacity.held_longer", time=last_s, first=first_s, without=without)
            held, _ = self._search.bounds()
            if held and all(s.planned_s < last_s for s in self._search.steps if s.load == held):
                yield phrase("capacity.passed_briefly", load=self._in_words(held), time=first_s)

    def _notes(self) -> Iterator[Phrase]:
        yield from self._lengths()
        if self._search.is_rate and not gates_latency(self.scenario):
            yield phrase("capacity.no_latency_gate")
        passed = {step.load for step in self._search.steps if step.status is StepStatus.PASS}
        others = {step.load for step in self._search.steps if step.status is not StepStatus.PASS}
        if mixed := sorted(passed & others):
            yield phrase("capacity.varied", loads=[*map(self._in_words, mixed)])
