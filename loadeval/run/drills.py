"""Starts each drill when it is due. Commands come from the scenario, and never from the record."""

import asyncio
import os
import shutil
import threading
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

from loadeval.core.errors import InputError
from loadeval.core.log import log
from loadeval.core.progress import DrillRun
from loadeval.core.redaction import Redactor
from loadeval.core.tasks import background_tasks
from loadeval.messages.formatting import format_duration
from loadeval.run.drill_command import run_command
from loadeval.run.plan import Plan
from loadeval.scenario.drill import MAX_TIMES, Drill
from loadeval.scenario.root import Scenario
from loadeval.scenario.secrets import secrets_in_arguments
from loadeval.scenario.timeline import Timeline

# A drill that could not start by this long after its time is skipped. The main process can be
# busy for a few seconds, while it judges a long run.
_MOST_LATE_S = 10.0
_SHORTEST_SLEEP_S = 0.001  # A shorter one could come back with the clock unchanged.
_LOGGED_CHARS = 4000


def check_drills(plan: Plan) -> list[str]:
    """Refuses drills that could not run. Returns notes on those that could show nothing."""
    scenario, planned_s, notes = plan.scenario, plan.manifest.planned_s, []
    for index, drill in enumerate(scenario.drills if planned_s else ()):  # An eval runs none.
        place = f"{plan.manifest.scenario_path}: drills[{index}]"
        if not _is_runnable(scenario, drill.run[0]):
            # Arguments may be secret, even those that were written into the first word by mistake.
            program, space, _ = drill.run[0].partition(" ")
            if space:
                raise InputError(
                    f"{place}.run: its first item holds '{program}' and more, and there is no "
                    "shell to split it; write each argument as an item of the list"
                )
            hint = "a file of the scenario's folder is written ./NAME, and must be executable"
            raise InputError(f"{place}.run: '{program}' is not a program that can be run; {hint}")
        if (count := drill.count_in(planned_s)) > MAX_TIMES:
            raise InputError(
                f"{place}.every: it would run {count:,} times; the limit is {MAX_TIMES:,}"
            )
        about, timeline = f"The drill '{drill.name}'", Timeline(scenario)
        times = drill.times_in(planned_s)
        idle = [s for s in times if not timeline.peak_level(s, s + drill.recover_within)]
        if not times:
            notes.append(f"{about} is due after the run ends, so the run cannot pass.")
        elif idle:
            when = format_duration(idle[0])
            notes.append(f"{about} is due at {when}, when no load is sent, so the run cannot pass.")
    return notes


def _is_runnable(scenario: Scenario, program: str) -> bool:
    return bool(shutil.which(os.path.join(scenario.folder, program) if "/" in program else program))


class Drills:
    def __init__(
        self,
        plan: Plan,
        runs: list[DrillRun],
        run_time: Callable[[], float],
        save: Callable[[], bool],
        say: Callable[[str], None],
    ) -> None:
        """`runs` is the record's list, and `save` writes that and says whether it could."""
        self._scenario, self._planned_s = plan.scenario, plan.manifest.planned_s
        self._runs, self._run_time, self._save, self._say = runs, run_time, save, say
        self._secrets = plan.job.secrets
        self._leave = threading.Event()
        self.loaded_since_s: float | None = None  # It is None while the tester sends no load.

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """A command that outlasts the block goes on, since half a restart leaves a target down."""
        drills = self._scenario.drills
        # Commands have their own threads, so that slow ones cannot hold up the sampler.
        with ThreadPoolExecutor(max(len(drills), 1)) as threads:
            try:
                async with background_tasks() as tasks:
                    for drill in drills:
                        tasks.create_task(self._repeat(drill, threads))
                    yield
            finally:
                self._leave.set()

    async def _repeat(self, drill: Drill, threads: ThreadPoolExecutor) -> None:
        begun = {run.due_s for run in self._runs if run.name == drill.name}
        for due_s in drill.times_in(self._planned_s):
            # A timer stands still while the host is suspended, and run time does not.
            while (left_s := due_s - self._run_time()) > 0:
                await asyncio.sleep(min(max(left_s, _SHORTEST_SLEEP_S), _MOST_LATE_S / 2))
            in_load = self.loaded_since_s is not None and self.loaded_since_s <= due_s
            if due_s not in begun and in_load and self._run_time() < due_s + _MOST_LATE_S:
                await self._run(drill, due_s, threads)

    async def _run(self, drill: Drill, due_s: float, threads: ThreadPoolExecutor) -> None:
        self._runs.append(run := DrillRun(drill.name, due_s, round(self._run_time(), 3)))
        # It is recorded first, so that no resume can run it a second time.
        if not self._save():
            self._runs.remove(run)
            return
        self._tell(f"Drill '{drill.name}' began at {format_duration(run.at_s)}.")
        outcome = await asyncio.get_running_loop().run_in_executor(
            threads, run_command, drill.run, self._scenario.folder, drill.timeout_s, self._leave
        )
        run.ended_s = round(self._run_time(), 3)
        run.failure, run.has_started = outcome.failure, outcome.has_started
        self._save()
        # Its arguments are masked only here, since one may be a word that users also say.
        redactor = Redactor([*self._secrets, *secrets_in_arguments(self._scenario, drill.run)])
        if output := redactor.text(outcome.output, _LOGGED_CHARS).strip():
            log.info("Drill '%s' printed:\n%s", drill.name, output)
        if outcome.failure:
            self._tell(f"Drill '{drill.name}' failed: {outcome.failure}.")

    def _tell(self, news: str) -> None:
        log.warning(news)
        self._say(news)
