"""The summary's figures for any slice of a run. docs/reference/method.md defines each."""

from typing import Annotated

from msgspec import UNSET, Struct, UnsetType, structs

from loadeval.analysis.tester import TesterFigures, tester_figures
from loadeval.analysis.tokens import Cost, Tokens, cost_figures, token_figures
from loadeval.core.conversation import DIALOGUES
from loadeval.core.errors import BAD_ANSWERS, UNANSWERED
from loadeval.core.figures import (
    Band,
    Count,
    Meaning,
    Milliseconds,
    PerSecond,
    Share,
    Times,
    bands_of,
    times_of,
)
from loadeval.core.manifest import Manifest
from loadeval.core.window import Window, ratio
from loadeval.scenario.root import Scenario
from loadeval.workloads.dialogue.figures import DialogueFigures, dialogue_figures, successes
from loadeval.workloads.suite.figures import SuiteFigures, right_cases, suite_figures

ERROR_KINDS = (*sorted(UNANSWERED), *BAD_ANSWERS)


class Coverage(Struct, kw_only=True):
    loaded_s: float
    stalled_share: Share


class Turns(Struct, kw_only=True):
    total: Count
    ok: Count
    failed: Count
    error_rate: Share
    per_s: PerSecond
    mean_in_flight: float | None
    errors: dict[str, Count]  # These are by kind, with the commonest first.


class TurnNumberLatency(Struct):
    """It stands for the turns of a session from `turn` up to the next row's."""

    turn: int
    turns: Count
    mean_ms: Milliseconds


class Latency(Times, kw_only=True):
    bands: list[Band]
    by_turn: Annotated[
        list[TurnNumberLatency] | UnsetType, Meaning.OPEN_KEYS, Meaning.WHOLE_RUN_ONLY
    ] = UNSET


class IncompleteAnswers(Struct):
    broken_off: Count  # The server gave up on these, and they are failed turns.
    cut: Count  # These met a token limit that the scenario did not set, and are wrong.
    cut_as_asked: Count  # These met the scenario's own limit, and are judged as usual.
    reasons: Annotated[dict[str, Count], Meaning.OPEN_KEYS]


class Throughput(Struct):
    text_kb_per_s: PerSecond
    wall_kb_per_s: PerSecond
    text_bytes: Count


class Answers(Struct):
    """The conversations of all workloads together."""

    judged: Count
    right_share: Share


class InvariantFigures(Struct):
    breaches: Count
    rate: Share
    allow: float

    @property
    def broken(self) -> bool:
        return (self.rate or 0) > self.allow


class UntimedRequests(Struct):
    total: Count
    failed: Count


class Figures(Struct, kw_only=True):
    coverage: Coverage
    turns: Turns
    latency: Annotated[Latency, Meaning.TIMED]
    first_token: Annotated[Times, Meaning.TIMED]
    first_reasoning: Annotated[Times, Meaning.TIMED]
    chunk_gap: Annotated[Times, Meaning.TIMED]
    tokens: Annotated[Tokens, Meaning.TIMED]
    cost: Cost
    throughput: Annotated[Throughput, Meaning.TIMED]
    answers: Annotated[Answers, Meaning.OF_ANSWERS]
    finish_reasons: Annotated[dict[str, Count], Meaning.OPEN_KEYS, Meaning.OF_ANSWERS]
    incomplete_answers: Annotated[IncompleteAnswers, Meaning.OF_ANSWERS]
    dialogues: Annotated[DialogueFigures | None, Meaning.OF_ANSWERS]
    suites: Annotated[dict[str, SuiteFigures], Meaning.OF_ANSWERS]
    invariants: Annotated[dict[str, InvariantFigures], Meaning.OF_ANSWERS]
    untimed_requests: Annotated[dict[str, UntimedRequests], Meaning.OPEN_KEYS]
    generator: TesterFigures

    def right_shares(self) -> dict[str, float | None]:
        """For each workload, the share of its conversations that were right."""
        shares = {name: suite.accuracy for name, suite in self.suites.items()}
        return shares | ({DIALOGUES: self.dialogues.success_rate} if self.dialogues else {})

    def ended(self) -> dict[str, int]:
        """For each workload, how many of its conversations came to an end."""
        ended = {DIALOGUES: self.dialogues.ended} if self.dialogues else {}
        return ended | {name: suite.cases for name, suite in self.suites.items()}


def figures_of(
    window: Window, scenario: Scenario, manifest: Manifest, whole: Window | None = None
) -> Figures:
    """If the window is only a part of the run, `whole` is the run's total."""
    whole = whole or window
    turns, latency = turn_figures(window), _latency(window, scenario)
    sizes = {file.workload: file.rows for file in manifest.data}
    # Only format 1 counted stalls window by window. The summary adds those that it finds.
    stalled = ratio(max(window.total("stalled_s"), 0), window.loaded_s)
    return Figures(
        coverage=Coverage(
            loaded_s=round(window.loaded_s, 3), stalled_share=stalled and min(stalled, 1.0)
        ),
        turns=turns,
        latency=latency,
        first_token=times_of(window.histogram("first_token")),
        first_reasoning=times_of(window.histogram("first_reasoning")),
        chunk_gap=times_of(window.histogram("chunk_gap")),
        tokens=token_figures(window, _working_s(window)),
        cost=cost_figures(window, scenario.price, _all_successes(window, scenario, whole)),
        throughput=_throughput(window),
        answers=answer_figures(window, scenario, whole),
        finish_reasons=_commonest_first(window.by("finish_reasons", 0)),
        incomplete_answers=_incomplete_answers(window),
        dialogues=(
            dialogue_figures(window, scenario.dialogues, manifest.slots, whole)
            if scenario.dialogues
            else None
        ),
        suites={
            suite.name: suite_figures(window, suite, sizes[suite.name], scenario.bands_ms)
            for suite in scenario.suites
        },
        invariants=_invariants(window, scenario, turns),
        untimed_requests={
            purpose: UntimedRequests(
                int(count), int(window.total("untimed_requests", purpose, "failed"))
            )
            for purpose, count in window.by("untimed_requests", 0).items()
        },
        generator=tester_figures(window, scenario, manifest, latency),
    )


def right_and_judged(
    window: Window, scenario: Scenario, workload: str, whole: Window
) -> tuple[float, float]:
    """The two sides of one of `Figures.right_shares`, without the cost of the other figures."""
    if workload in scenario.unjudged:
        return 0, 0
    if workload == DIALOGUES:
        return successes(window, whole)
    return right_cases(window, next(suite for suite in scenario.suites if suite.name == workload))


def answer_figures(window: Window, scenario: Scenario, whole: Window) -> Answers:
    counts = [right_and_judged(window, scenario, name, whole) for name in scenario.weights]
    right, judged = (sum(side) for side in zip(*counts, strict=True))
    return Answers(int(judged), ratio(right, judged))


def _all_successes(window: Window, scenario: Scenario, whole: Window) -> float | None:
    """Where only some of a workload's conversations were judged, they stand for the rest."""
    if not scenario.price:
        return None
    successes = 0.0
    for workload, ended in window.by("ended", 0).items():
        right, judged = right_and_judged(window, scenario, workload, whole)
        if not judged:
            return None  # Tokens are not kept by workload, so its cost cannot be set aside.
        # One request may hold a batch of cases, so more may be judged than have ended.
        successes += right * max(ended / judged, 1)
    return successes


def turn_figures(window: Window) -> Turns:
    errors = _commonest_first(window.by("turns", 1))
    total = sum(errors.values())
    ok = errors.pop("ok", 0)
    working_s = _working_s(window)
    return Turns(
        total=total,
        ok=ok,
        failed=total - ok,
        error_rate=ratio(total - ok, total),
        per_s=ratio(total, working_s),
        mean_in_flight=ratio(window.total("busy_ns") / 1e9, working_s),
        errors=errors,
    )


def _commonest_first(counts: dict[str, float]) -> dict[str, int]:
    return {name: int(counts[name]) for name in sorted(counts, key=lambda name: -counts[name])}


def _working_s(window: Window) -> float:
    """Turns that end after the load are counted, so their time must be too.

    It is taken at the run's own concurrency, so that one straggler does not weigh as all users.
    """
    busy_s = window.total("busy_ns") / 1e9
    drain_s = min(window.total("drain_ns") / 1e9, busy_s)
    in_flight = ratio(busy_s - drain_s, window.loaded_s) or 0
    return window.loaded_s + drain_s / max(in_flight, 1)


def _latency(window: Window, scenario: Scenario) -> Latency:
    return Latency(
        **structs.asdict(times_of(window.histogram("latency"))),
        bands=bands_of(window.by("bands", 0), scenario.bands_ms),
        by_turn=latency_by_turn(window) if scenario.dialogues else UNSET,
    )


def latency_by_turn(window: Window) -> list[TurnNumberLatency]:
    turns, nanos = window.by("by_turn", 0, None, "turns"), window.by("by_turn", 0, None, "ns")
    return [
        TurnNumberLatency(int(first), int(turns[first]), nanos[first] / turns[first] / 1e6)
        for first in sorted(turns, key=int)
    ]


def _incomplete_answers(window: Window) -> IncompleteAnswers:
    sorts, reasons = window.by("incomplete_answers", 0), window.by("incomplete_answers", 1)
    return IncompleteAnswers(
        broken_off=int(sorts.get("broken_off", 0)),
        cut=int(sorts.get("cut", 0)),
        cut_as_asked=int(sorts.get("cut_as_asked", 0)),
        reasons={reason: int(count) for reason, count in reasons.items()},
    )


def _throughput(window: Window) -> Throughput:
    text_bytes = window.total("text_bytes")
    return Throughput(
        text_kb_per_s=ratio(text_bytes / 1024, window.total("answer_ns") / 1e9),
        wall_kb_per_s=ratio(text_bytes / 1024, _working_s(window)),
        text_bytes=int(text_bytes),
    )


def _invariants(window: Window, scenario: Scenario, turns: Turns) -> dict[str, InvariantFigures]:
    figures = {}
    for rule in scenario.invariants:
        breaches = int(window.total("breaches", rule.name))
        figures[rule.name] = InvariantFigures(breaches, ratio(breaches, turns.total), rule.allow)
    return figures
