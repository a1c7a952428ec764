"""Events, found by one fold over the windows. docs/events.md gives the rules."""

from collections import defaultdict
from datetime import datetime
from math import inf, log

from msgspec import field

from loadeval.analysis.events import drift
from loadeval.analysis.events.log import EventLog, Tally
from loadeval.analysis.events.stalls import Silence, split_silences, stall_s
from loadeval.core.conversation import DIALOGUES
from loadeval.core.errors import OVERDUE, TESTER_LIMIT, UNREACHABLE
from loadeval.core.progress import Event
from loadeval.core.window import TICK_S, ProcessEvent, Window
from loadeval.messages.phrase import Phrase, phrase
from loadeval.scenario.root import Scenario

HANG_S = 5.0
OUTAGE_JOIN_S = 3.0  # an exit is seen up to a sample or a scrape later than its failed turns
HEALTHY_ERRORS = 0.005


class DetectorState(Tally):
    """The fold's whole state. Readers want `events`, `counts`, `unexcused` and `stalled_s`."""

    windows: int = 0
    end_s: float = 0.0
    in_maintenance: bool = False
    latencies: list[int] = []  # of the answered turns, coarsely
    silence: Silence = field(default_factory=Silence)
    outage_end_s: float | None = None
    failing: bool = False  # every turn has failed since a crash
    errors: dict[int, drift.Sum] = {}
    accuracy: dict[str, drift.Accuracy] = {}  # by workload
    first_tries: drift.Accuracy = field(default_factory=drift.Accuracy)
    speed: dict[str, drift.Speed] = {}


class Detector:
    def __init__(
        self, scenario: Scenario, findings: DetectorState, *, trial_ms: float, started: datetime
    ) -> None:
        self._findings, self._load, self._trial_ms = findings, scenario.load, trial_ms
        self._log = EventLog(findings, scenario.events, started)
        self._max_turns = scenario.dialogues.max_turns if scenario.dialogues else 1
        # A scenario that accepts more errors than usual does not want them as events either.
        gates = [gate for gate in scenario.gates if gate.path == ("turns", "error_rate")]
        limits = [gate.limit for gate in gates if "<" in gate.sign]
        self._healthy_errors = max(HEALTHY_ERRORS, min(limits, default=0))

    def feed(self, window: Window) -> list[Event]:
        """Update the findings, and return the events to announce."""
        state = self._findings
        self._advance(window)
        turns: dict[str, float] = defaultdict(float)
        overdue: dict[str, float] = defaultdict(float)
        for (workload, kind), count in window.counters.get("turns", {}).items():
            turns[kind] += count
            overdue[workload] += count * (kind in OVERDUE)
        self._find_outages(window, turns)
        latencies = {
            workload: drift.coarse_counts(histogram, overdue[workload])
            for (name, workload), histogram in window.histograms.items()
            if name == "latency" and histogram.count
        }
        for counts in latencies.values():
            state.latencies = drift.add_counts(state.latencies, counts)
        # The longer a run, the more chances of a false alarm, and the more evidence is needed.
        needed = 9 + 0.75 * log(state.windows)
        step = drift.Step(window.start_s, window.end_s, needed, not state.in_maintenance)
        calm_s = inf if state.outage_end_s is None else window.start_s - state.outage_end_s
        if calm_s < OUTAGE_JOIN_S:
            self._forget_evidence()
        else:
            self._find_errors(step, turns)
            if calm_s > 10 * self._load.think.high:  # a restart loses the dialogues under way
                self._find_wrong_answers(step, window)
            if window.start_s >= self._load.ramp:
                self._find_slowdowns(step, window, latencies)
        return self._news(window)

    def _advance(self, window: Window) -> None:
        state = self._findings
        in_maintenance = self._log.maintenance.touches(window.start_s, window.end_s)
        resumed = window.start_s > state.end_s + TICK_S
        if resumed:
            state.silence, state.failing = Silence(), False
        if resumed or in_maintenance != state.in_maintenance:
            self._forget_evidence()
        state.windows += 1
        state.end_s, state.in_maintenance = window.end_s, in_maintenance
        state.window_s = max(state.window_s, min(window.end_s - window.start_s, 10))

    def _forget_evidence(self) -> None:
        state = self._findings
        state.errors.clear()
        for speed in state.speed.values():
            speed.sums.clear()
        for accuracy in (state.first_tries, *state.accuracy.values()):
            accuracy.sums, accuracy.held = {}, {}

    def _median_ms(self) -> float:
        if sum(self._findings.latencies) >= 5:
            return drift.median_ms(self._findings.latencies)
        # The trial had one user. A target that shares its time answers a crowd together, and late.
        return self._trial_ms * (1 if self._load.rate else max(1, self._load.users / 10))

    def _find_outages(self, window: Window, turns: dict[str, float]) -> None:
        state = self._findings
        exits = [mark for mark in window.marks if mark.kind == "exit"]
        refused = turns.get("refused", 0)
        hung = [mark for mark in window.marks if mark.kind == "hung"]
        cause = "crash" if refused else "hang" if hung else self._cause(turns)
        excused = self._log.maintenance.periods(window.start_s, window.end_s)
        silences = list(split_silences(state.silence, window, excused))
        state.silence = silences[-1]
        longest = max(silences, key=lambda silence: silence.ticks)
        if state.failing and sum(turns.values()) > turns["ok"]:
            self._prolong_crash(window.start_s)
        # Failed turns are known only by their window; a silence there times them more sharply.
        if refused and longest.length_s < 0.25:
            words = "" if self._crashed_near(window.start_s) else phrase("evidence.refused")
            self._outage(Event("crash", window.start_s, window.end_s, words))
        for silence in silences:
            # A hung target may be killed in the end, so only an early exit explains a silence.
            exited = any(-1 <= mark.at_s - silence.start_s <= OUTAGE_JOIN_S for mark in exits)
            silence.cause = "crash" if exited and silence.ticks else cause or silence.cause
            sharp = bool(refused) and silence is longest and silence.length_s >= 0.25
            if silence.raised or sharp or silence.length_s >= 1:
                self._judge_silence(silence, window, refused=sharp)
        for mark in hung:  # the rest of a pool may have gone on answering
            start_s = max(mark.at_s - HANG_S, 0)
            self._outage(Event("hang", start_s, mark.at_s, _of_process(mark)))
        for mark in exits:
            self._outage(Event("crash", mark.at_s, mark.at_s, _of_process(mark)))
        if total := sum(turns.values()):
            was_failing = state.failing
            near = was_failing or self._crashed_near(window.start_s)
            state.failing = near and turns["ok"] < total / 10
            if state.failing or was_failing:
                self._prolong_crash(window.end_s if state.failing else 0)

    def _prolong_crash(self, end_s: float) -> None:
        """A crash lasts until turns succeed, though they be far apart or a proxy answer them."""
        start_s = self._findings.episodes["crash"].event.start_s
        self._outage(Event("crash", start_s, max(start_s, end_s), ""))

    def _cause(self, turns: dict[str, float]) -> str:
        """What made users back off in this window. A stray failure explains no silence."""
        enough = max(1, min(self._load.users, sum(turns.values()) / 10))
        for cause, kinds in (
            (TESTER_LIMIT, [TESTER_LIMIT]),
            ("crash", UNREACHABLE),
            ("errors", ["rate_limited"]),
        ):
            if sum(turns.get(kind, 0) for kind in kinds) >= enough:
                return cause
        return ""

    def _judge_silence(self, silence: Silence, window: Window, *, refused: bool) -> None:
        state = self._findings
        if silence.cause == TESTER_LIMIT and not silence.raised:
            return
        stalled = silence.charged > 0 or silence.length_s >= stall_s(self._median_ms())
        if stalled:
            added_s = (silence.chargeable - silence.charged) * TICK_S
            state.stalled_s, silence.charged = (
                round(state.stalled_s + added_s, 3),
                silence.chargeable,
            )
        if refused or (silence.cause == "crash" and self._crashed_near(silence.start_s)):
            kind = silence.raised if silence.raised == "hang" and not refused else "crash"
        elif silence.raised or (stalled and silence.length_s >= HANG_S):
            kind = silence.raised or silence.cause or "hang"
        else:
            return
        if silence.raised not in ("", kind):  # a hang that ends in a crash: each has its own time
            self._outage(Event(silence.raised, silence.start_s, window.start_s, ""))
            silence.first = max(silence.first, int(window.start_s / TICK_S))
        words = {
            "hang": phrase("evidence.hang", length=silence.length_s),
            "errors": phrase("evidence.limited", length=silence.length_s),
            "crash": phrase("evidence.refused") if refused else phrase("evidence.unreachable"),
        }[kind]
        known = kind == "crash" and self._crashed_near(silence.start_s)
        event = Event(kind, silence.start_s, silence.end_s, "" if known else words)
        blamed_s = (silence.charged - silence.blamed) * TICK_S
        silence.raised, silence.blamed = kind, silence.charged
        self._outage(event, blamed_s, down=silence is state.silence)

    def _crashed_near(self, at_s: float) -> bool:
        episode = self._findings.episodes.get("crash")
        return bool(episode and at_s <= episode.event.end_s + OUTAGE_JOIN_S)

    def _outage(self, event: Event, stalled_s: float = 0.0, down: bool = False) -> None:
        state = self._findings
        down |= event.kind == "crash" and (state.failing or state.silence.raised == "crash")
        join_s = -TICK_S if event.kind == "hang" else OUTAGE_JOIN_S
        self._log.note(event.kind, event, join_s=join_s, stalled_s=stalled_s, down=down)
        state.outage_end_s = max(event.end_s, state.outage_end_s or 0)
        if event.kind != "errors":
            self._log.withdraw("errors", event.start_s - state.window_s - 1)

    def _find_errors(self, step: drift.Step, turns: dict[str, float]) -> None:
        failures = {
            kind: count for kind, count in turns.items() if kind not in ("ok", TESTER_LIMIT)
        }
        failed = sum(failures.values())
        total, sums = failed + turns.get("ok", 0), self._findings.errors
        if proof := drift.weigh(sums, step, failed, total, self._healthy_errors, (4, 100)):
            commonest = max(failures, key=lambda kind: failures[kind])
            words = phrase("evidence.errors", share=_share(proof), error=commonest)
            self._drifted("errors", "", step, proof, words)

    def _find_wrong_answers(self, step: drift.Step, window: Window) -> None:
        state = self._findings
        in_flight = self._in_flight(self._max_turns)
        judged = window.counters.get("judged", {})
        for workload in dict.fromkeys(workload for workload, _ in judged):
            wrong = judged.get((workload, "wrong"), 0)
            total = wrong + judged.get((workload, "right"), 0)
            accuracy = state.accuracy.setdefault(workload, drift.Accuracy())
            if proof := accuracy.feed(step, {"": (wrong, total)}, total, in_flight):
                words = phrase(
                    "evidence.wrong",
                    workload=workload,
                    share=_share(proof),
                    early=accuracy.early_share,
                )
                self._drifted("wrong_answers", workload, step, proof, words)
        dialogues = window.total("judged", DIALOGUES)
        tries = _first_tries(window, judged.get((DIALOGUES, "failed"), 0))
        if proof := state.first_tries.feed(step, tries, dialogues, in_flight):
            words = phrase(
                "evidence.misheard",
                workload=DIALOGUES,
                share=_share(proof),
                early=state.first_tries.early_share,
            )
            self._drifted("wrong_answers", DIALOGUES, step, proof, words)

    def _find_slowdowns(
        self, step: drift.Step, window: Window, latencies: dict[str, list[int]]
    ) -> None:
        state = self._findings
        lag = window.histograms.get(("lag", ""))
        lag_ms = lag.sum_ns / lag.count / 1e6 if lag and lag.count else 0.0
        if window.counters.get("worker_ns", {}).get(("saturated",)):
            lag_ms = inf
        in_flight, under_way = self._in_flight(1), self._in_flight(self._max_turns)
        for workload, counts in latencies.items():
            speed = state.speed.setdefault(workload, drift.Speed())
            ended = max(window.total("judged", workload), sum(counts) / self._max_turns)
            if counts and (proof := speed.feed(step, counts, lag_ms, ended / under_way, in_flight)):
                words = phrase(
                    "evidence.slow",
                    workload=workload,
                    now=drift.median_ms(counts),
                    early=speed.median_ms,
                )
                self._drifted("slowdown", workload, step, proof, words)

    def _in_flight(self, turns: int) -> float:
        """The most conversations of this length under way; with a rate, `users` is only a cap."""
        load = self._load
        if not load.rate:
            return load.users
        turn_s = load.think.mean + self._median_ms() / 1000
        return min(load.users, 1 + load.rate * turns * turn_s)

    def _drifted(
        self, kind: str, workload: str, step: drift.Step, proof: drift.Sum, words: Phrase
    ) -> None:
        event = Event(kind, proof.start_s, step.end_s, words)
        join_s = 3 * self._findings.window_s
        self._log.note(f"{kind} {workload}".strip(), event, join_s=join_s)

    def _news(self, window: Window) -> list[Event]:
        state, news = self._findings, []
        for key, episode in state.episodes.items():
            # Errors may be the first sign of a crash or a hang, which then takes their place.
            unsure = key == "errors" and state.silence.raised != "errors"
            fresh = episode.event.start_s >= window.start_s or state.silence.length_s >= 1
            if not episode.told and not (unsure and fresh):
                episode.told = True
                news.append(episode.event)
        return news


def _first_tries(window: Window, failed: float) -> drift.Strata:
    """Wrong and all first statements of each slot, less those lost to `failed` turns."""
    wrong: dict[str, float] = defaultdict(float)
    right: dict[str, float] = defaultdict(float)
    for (_, slot, attempt, result), count in window.counters.get("slot_checks", {}).items():
        if attempt == "first":
            (right if result == "right" else wrong)[slot] += count
    # One failed turn may have stated every slot.
    kept = max(0, 1 - failed * len(wrong | right) / max(1, sum(wrong.values())))
    strata = {
        slot: (wrong[slot] * kept, wrong[slot] * kept + right[slot]) for slot in wrong | right
    }
    return {slot: counts for slot, counts in strata.items() if counts[1]}


def _share(proof: drift.Sum) -> Phrase:
    return phrase("evidence.share", bad=proof.bad, total=proof.total, share=proof.bad / proof.total)


def _of_process(event: ProcessEvent) -> Phrase:
    detail = event.detail or phrase("evidence.exited")
    return phrase("evidence.of_process", owner=event.owner, detail=detail)
