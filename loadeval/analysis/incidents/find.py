"""All of a run's incidents, with one outage as one incident however it showed."""

from collections.abc import Callable, Iterator, Mapping

import numpy as np

from loadeval.analysis.ageing.usual import usual_by_load
from loadeval.analysis.drill_periods import drill_periods
from loadeval.analysis.events import Occurrence
from loadeval.analysis.figures import Figures
from loadeval.analysis.gates import own_limit
from loadeval.analysis.incidents.failures import FailureBursts
from loadeval.analysis.incidents.stalls import Stalls
from loadeval.analysis.load_shape import STEEPEST_POWER, LoadShape
from loadeval.analysis.run import Run
from loadeval.analysis.seconds import Stretch
from loadeval.analysis.series import Column
from loadeval.core.conversation import DIALOGUES
from loadeval.core.counts import Array
from loadeval.core.measures import ANSWERED
from loadeval.core.progress import EventKind
from loadeval.messages.phrase import phrase

# An exit is seen up to a sample or a scrape away from the turns that it failed.
_JOIN_S = 3.0
# Users whose turns have timed out pause before they try again, while the outage goes on.
_JOIN_IN_SILENCE_S = 60.0
# An incident that showed in several ways is named for the first of these.
_KINDS = (EventKind.CRASH, EventKind.HANG, EventKind.ERRORS)
# A stall is not over if it was still seen this close to the end of the load.
_AT_THE_END_S = 0.5
# A turn number that is rarer than this may owe its mean to one stall.
_COMMON_TURN_SHARE = 0.02
# The gate limits the failures of all workloads together, so a small one may fail more by habit.
_MOST_OWN_HABIT = 0.1


class IncidentFinder:
    def __init__(self, run: Run, figures: Figures) -> None:
        self._run, scenario, turns = run, run.scenario, figures.turns
        # Failures beyond the gate are no habit to be taken for granted.
        allowed = own_limit(scenario, ("turns", "error_rate"))
        allowed = scenario.stability.error_rate if allowed is None else allowed
        habit = min(turns.error_rate or 0, allowed)
        # A tester that was the limit has itself kept users waiting.
        blames_waits = not figures.generator.distorts_load
        timeout_s = scenario.target.timeout
        at_load = _habit_at_load(run.shape, habit, allowed)
        self._failures = [
            FailureBursts(None, habit, turns.per_s or 0, timeout_s, blames_waits, at_load)
        ]
        # One small workload can be wholly down while the turns of all together look healthy.
        for workload in scenario.weights if len(scenario.weights) > 1 else ():
            count = run.total.total("turns", workload)
            if failed := count - run.total.total("turns", workload, "ok"):
                own_habit = min(failed / count, max(_MOST_OWN_HABIT, habit))
                per_s = count / (run.total.loaded_s or 1)
                at_load = _habit_at_load(run.shape, own_habit, max(own_habit, allowed))
                bursts = FailureBursts(workload, own_habit, per_s, timeout_s, blames_waits, at_load)
                self._failures.append(bursts)
        typical_s = _typical_s(figures) if blames_waits else {}
        self._stalls = Stalls(typical_s, run.total.loaded_s, _slowed_by_load(run, typical_s))
        self._answered_s = [np.zeros(0, np.int64)]  # These are the seconds with answers.

    def feed(self, stretch: Stretch) -> None:
        self._answered_s.append(stretch.start + np.flatnonzero(stretch.column(ANSWERED)))
        for bursts in self._failures:
            bursts.feed(stretch)
        self._stalls.feed(stretch)

    def found(self) -> list[Occurrence]:
        end_s, shortest_s = self._run.total.end_s, self._run.scenario.stability.shortest_incident
        for stall in self._stalls.found:
            stall.ongoing = stall.end_s >= end_s - _AT_THE_END_S
        signs = [*self._stalls.found, *self._deaths()]
        signs += [burst for bursts in self._failures for burst in bursts.found()]
        incidents: list[Occurrence] = []
        answered_s = np.concatenate(self._answered_s)
        for sign in sorted(signs, key=lambda sign: sign.start_s):
            sign.end_s = max(min(sign.end_s, end_s), sign.start_s)
            if incidents and _belong_together(incidents[-1], sign, answered_s):
                incidents[-1] = _joined(incidents[-1], sign)
            else:
                incidents.append(sign)
        return [one for one in incidents if one.died_s is not None or one.length_s >= shortest_s]

    def _deaths(self) -> Iterator[Occurrence]:
        """A process that died, or that was stopped since it had hung."""
        kinds = {"exit": EventKind.CRASH, "hung": EventKind.HANG}
        for event in self._run.series.marks:
            if event.kind in kinds and event.at_s >= self._run.recorded_events.end_s:
                detail = event.detail or phrase("evidence.exited")
                evidence = phrase("evidence.of_process", owner=event.owner, detail=detail)
                at_s = event.at_s
                # Where samples are missing, it may have lived until a drill that came among them.
                if event.found_s and (drills := drill_periods(self._run, at_s, event.found_s)):
                    at_s = max(at_s, drills[0].start_s)
                yield Occurrence(kinds[event.kind], at_s, at_s, evidence, died_s=at_s)


def _belong_together(earlier: Occurrence, later: Occurrence, answered_s: Array) -> bool:
    """Two stalls with answers between them are two, however close."""
    first, stop = np.searchsorted(answered_s, [int(earlier.end_s), int(later.start_s)])
    if first == stop and later.start_s <= earlier.end_s + _JOIN_IN_SILENCE_S:
        return True
    both_stalls = earlier.kind is later.kind is EventKind.HANG
    no_death = earlier.died_s is None and later.died_s is None
    return later.start_s <= earlier.end_s + (0 if both_stalls and no_death else _JOIN_S)


def _joined(earlier: Occurrence, later: Occurrence) -> Occurrence:
    def weight(sign: Occurrence) -> tuple[bool, int, float]:
        return sign.died_s is not None, -_KINDS.index(sign.kind), sign.end_s

    main = max(earlier, later, key=weight)
    end_s, ongoing = max(earlier.end_s, later.end_s), earlier.ongoing or later.ongoing
    return Occurrence(main.kind, earlier.start_s, end_s, main.evidence, ongoing, main.died_s)


def _most_factor(shape: LoadShape, levels: Column) -> Column:
    """How many times worse than usual a healthy target may be at these levels."""
    return np.asarray(np.maximum(levels / shape.median, 1) ** STEEPEST_POWER)


def _habit_at_load(
    shape: LoadShape | None, habit: float, most: float
) -> Callable[[Stretch], Column] | None:
    if not shape:
        return None
    return lambda one: np.minimum(habit * _most_factor(shape, shape.at(one.start, one.stop)), most)


def _slowed_by_load(run: Run, typical_s: Mapping[str, float]) -> dict[str, Column]:
    """Each workload's typical turn at the load of each second, where the load varies.

    A target that hangs in its only spike is its own reference, so the load explains only so much.
    """
    if not (shape := run.shape):
        return {}
    most = _most_factor(shape, shape.borne)
    return {
        name: np.clip(np.expm1(usual_by_load(shape, run.by_second, name)) / 1e6, one, one * most)
        for name, one in typical_s.items()
    }


def _typical_s(figures: Figures) -> dict[str, float]:
    """Users who began together reach a dialogue's slowest step together, so it is typical."""
    typical_ms = {name: suite.latency.p50_ms or 0 for name, suite in figures.suites.items()}
    if figures.dialogues:
        least_turns = _COMMON_TURN_SHARE * figures.dialogues.latency.count
        steps = [
            row.mean_ms or 0 for row in figures.latency.by_turn or () if row.turns >= least_turns
        ]
        typical_ms[DIALOGUES] = max([figures.dialogues.latency.p50_ms or 0, *steps])
    return {name: ms / 1000 for name, ms in typical_ms.items()}
