"""Each drill's result, and what the run's gates leave out for it."""

from collections.abc import Iterator, Sequence
from math import inf

import numpy as np

from loadeval.analysis.drill_periods import SLACK_S, period_of, recover_within_s
from loadeval.analysis.drills.comeback import Comeback, comeback_of
from loadeval.analysis.drills.losses import Losses, losses_of
from loadeval.analysis.drills.result import DrillResult
from loadeval.analysis.events import Occurrence
from loadeval.analysis.figures import Figures
from loadeval.analysis.incidents.find import IncidentFinder
from loadeval.analysis.recovery import seconds_between
from loadeval.analysis.run import Run
from loadeval.analysis.seconds import Stretch
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core.measures import ANSWERED, SIGNS_OF_INCIDENT
from loadeval.core.progress import DrillRun, Period
from loadeval.messages.phrase import Phrase, phrase

# A run must go on for this long after a recovery, to show that it lasted.
_HELD_S = 2.0
# An incident that was seen this shortly before a drill was still going on when the drill began.
_STILL_ON_S = 3
# It is sought in this much of the run before the drill, which also shows what is usual.
_BEFORE_S = 600
# Harm that begins later than this after a command has ended may have had another cause.
_SOON_S = 5


class DrillJudge:
    """Is fed the run's seconds, and then judges once."""

    def __init__(self, run: Run, figures: Figures) -> None:
        self._run, self._figures = run, figures
        self._begun = sorted(run.progress.drills, key=lambda drill: drill.at_s)
        self._periods = [period_of(run, drill) for drill in self._begun if drill.has_started]
        self._under_way: dict[float, Occurrence] = {}  # These are by the drill's start.
        self.left_out: list[Period] = []
        self.results: list[DrillResult] = []

    def feed(self, stretch: Stretch) -> None:
        """Finds the incidents that were under way, from the seconds before each drill alone."""
        for at_s in (period.start_s for period in self._periods):
            if stretch.start < (stop := int(at_s)) <= stretch.stop:
                start = max(stop - _BEFORE_S, stretch.earliest)
                before = Stretch(start, stop, stretch.earliest, stretch.counts)
                if not any(before.column(sign)[-_STILL_ON_S:].any() for sign in SIGNS_OF_INCIDENT):
                    continue
                finder = IncidentFinder(self._run, self._figures)
                finder.feed(before)
                for one in finder.found():
                    if one.start_s < at_s - SLACK_S and one.end_s > at_s - _STILL_ON_S:
                        self._under_way[at_s] = one

    def judge(self, incidents: Sequence[Occurrence]) -> None:
        """Call it before the incidents are excused, since it corrects when they began."""
        run = self._run
        self.results += self._missed()
        if not self._begun:
            return
        for at_s in (period.start_s for period in self._periods):
            # A stray failure, or a turn that was already sent, makes the harm seem to start early.
            for one in incidents if at_s not in self._under_way else ():
                died_earlier = (one.died_s or inf) <= at_s - SLACK_S
                if one.start_s < at_s <= one.end_s + SLACK_S and not died_earlier:
                    one.start_s, one.end_s = at_s, max(one.end_s, at_s)
        self._harmed = np.zeros(run.by_second.length, np.bool_)
        self.results += [self._result_of(drill, incidents) for drill in self._begun]
        self.results.sort(key=lambda result: result.at_s)

    def findings(self) -> Iterator[Finding]:
        """A drill that repeats has one finding for each way in which it did not pass."""
        alike: dict[tuple[str, str], list[DrillResult]] = {}
        for result in self.results:
            if result.status is not Status.PASS and result.is_final:
                alike.setdefault((result.name, result.reason.code), []).append(result)
        for first, *more in alike.values():
            when = self._run.moment(first.at_s)
            if more:
                when = phrase("drill.and_more", when=when, count=len(more))
            text = phrase("drill.not_passed", name=first.name, when=when, reason=first.reason)
            yield finding(Part.UP, first.status, text)
        for one in self.results:
            if one.harm_after_command_s and one.is_final:
                when, delay = self._run.moment(one.at_s), one.harm_after_command_s
                text = phrase("drill.charged", name=one.name, when=when, delay=delay)
                yield finding(Part.UP, Status.NOTE, text)
                break

    def _missed(self) -> Iterator[DrillResult]:
        run, planned_s = self._run, self._run.manifest.planned_s
        begun = {(drill.name, drill.due_s) for drill in self._begun}
        for drill in run.scenario.drills if planned_s else ():
            for due_s in drill.times_in(planned_s) or [drill.first_s]:
                is_ahead = due_s >= min(run.total.end_s, planned_s)
                if (drill.name, due_s) not in begun and not (is_ahead and run.live):
                    yield DrillResult(
                        name=drill.name,
                        at_s=due_s,
                        status=Status.INCONCLUSIVE,
                        reason=phrase("drill.not_reached") if is_ahead else phrase("drill.skipped"),
                        recover_within_s=float(drill.recover_within),
                        ran=False,
                        is_final=not run.live,
                    )
                if is_ahead:
                    break

    def _result_of(self, drill: DrillRun, incidents: Sequence[Occurrence]) -> DrillResult:
        run, period, at_s = self._run, period_of(self._run, drill), drill.at_s
        result = DrillResult(
            name=drill.name,
            at_s=at_s,
            status=Status.INCONCLUSIVE,
            reason=phrase("drill.command_failed", failure=drill.failure),
            recover_within_s=recover_within_s(run, drill),
        )
        if not drill.has_started:
            return result
        # What begins after the next drill does is that one's doing.
        next_s = min(
            (p.start_s for p in self._periods if p.start_s > at_s + _STILL_ON_S), default=inf
        )
        last_s = min(period.end_s, next_s - SLACK_S)
        own = [one for one in incidents if one.end_s >= at_s and one.start_s <= last_s]
        is_joint = any(one.end_s > next_s - _HELD_S for one in own)
        until_next_s = int(next_s) if next_s < inf else inf
        back = comeback_of(
            run, period, inf if is_joint else until_next_s, own, self._harmed, drill.ended_s or at_s
        )
        if drill.failure:
            # Half a restart may leave the target down for good, and that is not the target's fault.
            caused = [one.end_s for one in own if one.start_s >= at_s]
            period = Period(at_s, max([period.end_s, *caused]))
        counted_s = min(max(period.end_s, back.bad_until_s + SLACK_S), until_next_s)
        # Once the target is back, the turns that fail under a heavier load are that load's.
        back_s = max(back.bad_until_s, drill.ended_s or at_s) + _HELD_S
        failed_until_s = back.heavier_from_s if back.heavier_from_s > back_s else inf
        losses = losses_of(run, at_s, counted_s, failed_until_s, self._harmed)
        result.turns_lost, result.dialogues_gone_wrong = losses.turns, losses.gone_wrong
        result.conversations_lost = losses.turns + losses.gone_wrong
        result.sessions_survived = losses.sessions_survived
        harm_until_s = max(back.bad_until_s, losses.until_s)
        if harm_until_s > at_s:
            served_s = back.served_s if back.served_s < inf else harm_until_s
            end_s = min(max(harm_until_s, served_s) + SLACK_S, period.end_s + SLACK_S)
            self.left_out.append(Period(at_s, min(end_s, run.total.end_s)))
            self._harmed[seconds_between(run, at_s, harm_until_s + SLACK_S)] = True
        if back.served_s < inf:
            result.recovery_s = round(back.served_s - at_s, 1) if back.bad_until_s > at_s else 0.0
        if not drill.failure:
            result.status, result.reason = self._status_of(drill, period, back, losses)
            if result.status is Status.PASS and back.doubt_until_s > back.bad_until_s + SLACK_S:
                result.recovery_s = round(back.doubt_until_s - at_s, 1)
            if result.status is Status.PASS and harm_until_s > at_s:
                result.harm_after_command_s = _delay_s(drill, own, back)
            if result.status is Status.INCONCLUSIVE:
                result.recovery_s = None
            is_over = run.total.end_s > period.end_s + _HELD_S and drill.ended_s is not None
            result.is_final = not run.live or is_over
        return result

    def _status_of(
        self, drill: DrillRun, period: Period, back: Comeback, losses: Losses
    ) -> tuple[Status, Phrase]:
        run, at_s, limit = self._run, period.start_s, period.length_s
        if (earlier := self._under_way.get(at_s)) and not self._is_planned(earlier.start_s, at_s):
            when = run.moment(earlier.start_s)
            return Status.FAIL, phrase("drill.under_way", kind=earlier.kind, when=when)
        if back.bad_until_s > period.end_s:
            if self._is_planned(back.bad_until_s, at_s):
                return Status.INCONCLUSIVE, phrase("drill.overlaps")
            if back.served_s < inf:
                return Status.FAIL, phrase("drill.late", time=back.served_s - at_s, limit=limit)
            time = back.bad_until_s - at_s
            return Status.FAIL, phrase("drill.not_back", time=time, limit=limit)
        if back.doubt_until_s > period.end_s:
            return Status.INCONCLUSIVE, phrase("drill.heavier_load", limit=limit)
        if drill.ended_s is None:
            return Status.INCONCLUSIVE, phrase("drill.unfinished")
        # Answers that came before the command had done its work show nothing.
        proof = seconds_between(
            run, max(back.bad_until_s, min(drill.ended_s, period.end_s - 1)), period.end_s + SLACK_S
        )
        proof = proof[run.by_second.column(ANSWERED)[proof] > 0]
        lost_until_s = losses.until_s if losses.gone_wrong else at_s
        seen_s = max(proof[0] if len(proof) else period.end_s, lost_until_s) + _HELD_S
        if seen_s > run.total.end_s:
            return Status.INCONCLUSIVE, phrase("drill.run_ended")
        if any(gap.start_s < seen_s and at_s < gap.end_s for gap in run.progress.gaps):
            return Status.INCONCLUSIVE, phrase("drill.in_gap")
        if not len(proof):
            return Status.INCONCLUSIVE, phrase("drill.no_load", limit=limit)
        if back.served_s == inf:
            return Status.INCONCLUSIVE, phrase("drill.run_ended")
        if self._figures.generator.distorts_load:  # Hangs are not looked for in such a run.
            return Status.INCONCLUSIVE, phrase("drill.tester_limit")
        if back.doubt_until_s > back.bad_until_s + SLACK_S:
            time = back.doubt_until_s - at_s
            return Status.PASS, phrase("drill.at_the_latest", time=time, limit=limit)
        if back.bad_until_s == at_s and (losses.turns or losses.sessions_survived is False):
            return Status.PASS, phrase("drill.only_losses")
        if back.bad_until_s == at_s:
            return Status.PASS, phrase("drill.unnoticed")
        return Status.PASS, phrase("drill.recovered", time=back.served_s - at_s, limit=limit)

    def _is_planned(self, moment_s: float, own_s: float) -> bool:
        """Whether the moment is in maintenance, or in a drill other than that at `own_s`."""
        others = (period for period in self._periods if period.start_s != own_s)
        in_drill = any(one.start_s - SLACK_S <= moment_s <= one.end_s for one in others)
        return in_drill or bool(self._run.timeline.maintenance(moment_s, moment_s + SLACK_S))


def _delay_s(drill: DrillRun, incidents: Sequence[Occurrence], back: Comeback) -> float | None:
    """How long after the command's end the last harm began, if all had been well in between."""
    ended_s = drill.ended_s or drill.at_s
    quiet_from_s, delay_s = ended_s, None
    for one in sorted(incidents, key=lambda one: one.start_s):
        if one.start_s > quiet_from_s + _SOON_S:
            delay_s = round(one.start_s - ended_s, 1)
        quiet_from_s = max(quiet_from_s, one.end_s)
    if incidents or back.began_s <= ended_s + _SOON_S:
        return delay_s
    return round(back.began_s - ended_s, 1)
