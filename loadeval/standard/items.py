"""The items of a test: each figure that a clause rests on, with the requirement on it."""

from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import structs

from loadeval.analysis.figures import Figures
from loadeval.analysis.gates import GateResult
from loadeval.analysis.paths import Path, meanings_at, value_at
from loadeval.analysis.summary import Summary
from loadeval.analysis.verdict import Part, Status
from loadeval.core.conversation import DIALOGUES
from loadeval.core.figures import Meaning
from loadeval.core.progress import EventKind
from loadeval.messages.formatting import amount, number
from loadeval.messages.phrase import Phrase, Text, phrase
from loadeval.scenario.gate import Gate
from loadeval.standard.evidence import RunEvidence
from loadeval.workloads.suite.judgement import EXTRACTIONS

# A gate that even this value passes sets no real floor.
_NEARLY_ZERO = 1e-9
_TIMED = {"latency", "throughput", "efficiency"}


@dataclass
class Figure:
    """A figure of the summary. One with no gate stands beside the others, and decides nothing."""

    path: Path
    value: float | None
    gate: GateResult | None = None
    note: Phrase | None = None

    @property
    def status(self) -> Status | None:
        return self.gate.status if self.gate else None


@dataclass
class Condition:
    """What the standard itself asks, or a result that is not one number."""

    name: Text
    requirement: Text | None
    measured: Text
    status: Status | None
    note: Text | None = None


Item = Figure | Condition


def suite_items(summary: Summary, name: str) -> list[Figure]:
    suite, path = summary.suites[name], ("suites", name)
    shown: list[Path] = [(*path, figure) for figure in _required_of(summary, name)]
    for part in EXTRACTIONS:
        if suite.function in ("intent", "entities") and getattr(suite, part).cases:
            shown += [(*path, part, "precision"), (*path, part, "recall")]
    return [
        _by_footnote(summary, item)
        for item in _figures(summary, shown, _correctness_gates(summary, path))
    ]


def _required_of(summary: Summary, suite: str) -> list[str]:
    return summary.suites[suite].required or ["accuracy"]


def has_each_floor(summary: Summary, suite: str, items: list[Figure]) -> bool:
    """Whether the scenario sets a floor on each figure that table 3 asks of the suite."""
    ways: list[Path] = [(), ("table_3",)]
    if summary.suites[suite].function == "entities":
        ways.append(("entities",))
    floors = {
        item.gate.path[2:]
        for item in items
        if item.gate and not item.gate.default and not Gate(item.gate.gate).holds(_NEARLY_ZERO)
    }
    return all(
        floors & {("intervals", figure, "low"), *((*way, figure) for way in ways)}
        for figure in _required_of(summary, suite)
    )


def dialogue_items(summary: Summary) -> list[Figure]:
    return _figures(
        summary, [(DIALOGUES, "success_rate")], _correctness_gates(summary, (DIALOGUES,))
    )


def efficiency_items(summary: Summary) -> list[Figure]:
    gates = [
        gate
        for gate in summary.gates
        if gate.part is Part.FAST
        and _TIMED & {*gate.path}
        and Meaning.COUNT not in meanings_at(Figures, gate.path)
    ]
    shown: list[Path] = [("latency", "mean_ms")]
    if not summary.run.imported_from:  # Another tool's log does not say how much text was sent.
        shown.append(("throughput", "text_kb_per_s"))
    items = _figures(summary, shown, gates)
    for item in items:
        if _includes_twins(summary, item.path):
            item.note = phrase("item.with_twins")
    return items


def _includes_twins(summary: Summary, path: Path) -> bool:
    """Whether the figure also times the perturbed copies of a suite's cases."""
    perturbed = {name for name, suite in summary.suites.items() if suite.perturbed}
    if path[0] == "suites":
        return path[1] in perturbed and path[2] == "latency"
    return bool(perturbed) and path[0] != DIALOGUES


def stability_items(run: RunEvidence) -> Iterator[Condition]:
    summary, stability = run.summary, run.summary.stability

    def status_of(condition: str, failed: bool = False) -> Status:
        if failed:
            return Status.FAIL
        return Status.INCONCLUSIVE if condition in stability.unmet else Status.PASS

    none = phrase("item.none")
    yield Condition(
        phrase("item.duration"),
        phrase("item.at_least", time=run.scenario.standard_s),
        phrase("item.time", time=summary.coverage.loaded_s),
        status_of("duration"),
    )
    yield Condition(
        phrase("item.gaps"), none, number(len(summary.coverage.gaps)), status_of("gaps")
    )
    failing = {found.event for found in summary.findings if found.status is Status.FAIL}
    for kind, count in stability.event_counts.items():
        is_forbidden = kind in (EventKind.CRASH, EventKind.HANG)
        if is_forbidden or kind in failing:
            status = status_of("events", kind in failing) if count else Status.PASS
            note = phrase("item.excused") if status is Status.INCONCLUSIVE else None
            yield Condition(
                phrase("item.events", kind=str(kind)), none, number(count), status, note
            )
    trends = [
        (phrase("item.resource", owner=owner, name=name), trend)
        for owner, its in stability.of_target().items()
        for name, trend in its.items()
    ]
    growing: list[Text] = [name for name, trend in trends if trend.verdict == "growing"]
    yield Condition(
        phrase("item.resources"),
        phrase("item.all_stable"),
        phrase("item.stable", stable=sum(trend.held for _, trend in trends), watched=len(trends)),
        status_of("resources", run.has_finding("growing")),
        phrase("item.growing", names=growing) if growing else None,
    )


def rating_items(summary: Summary) -> Iterator[Condition]:
    if not (ratings := summary.ratings):
        return
    for name, row in ratings.items.items():
        mean = phrase("item.rating", mean=amount(row.mean), scale=ratings.scale)
        interval = {"low": amount(row.low), "high": amount(row.high), "alpha": amount(row.alpha)}
        note = phrase("item.raters", raters=ratings.raters, rated=row.rated, **interval)
        yield Condition(name, None, mean, None, note)


def _correctness_gates(summary: Summary, path: Path) -> list[GateResult]:
    """`path` is a workload's. A default gate counts only where it does not hold."""
    return [
        gate
        for gate in summary.gates
        if gate.path[: len(path)] == path and gate.part is not Part.FAST
        if not gate.default or gate.status is Status.FAIL
    ]


def _figures(summary: Summary, shown: list[Path], gates: list[GateResult]) -> list[Figure]:
    gated = {gate.path for gate in gates}
    items = [Figure(gate.path, gate.value, gate) for gate in gates]
    items += [Figure(path, value_at(summary, path)) for path in shown if path not in gated]
    places = {path: place for place, path in enumerate(shown)}
    return sorted(items, key=lambda item: places.get(item.path, len(shown)))


def _by_footnote(summary: Summary, item: Figure) -> Figure:
    """Holds the figure that table 3's footnotes define to the limit on the stricter, joint one."""
    *suite, name = item.path
    gate = item.gate and Gate(item.gate.gate)
    if len(item.path) != 3 or (gate and not gate.is_whole_run):
        return item
    path = (*suite, "table_3", name)
    value, joint = value_at(summary, path), value_at(summary, item.path)
    if value is None or joint is None or value == joint:
        return item
    result = item.gate
    if gate and result:
        status = result.status
        if status is Status.FAIL and gate.holds(value):
            status = Status.PASS
        elif status is Status.PASS and not gate.holds(value):
            return item  # Its gate leaves excused periods out, and the footnote's figure cannot.
        result = structs.replace(result, value=value, status=status)
    is_intent = summary.suites[suite[1]].function == "intent"
    note = phrase("item.joint", value=joint) if is_intent else phrase("item.by_turn", value=joint)
    return Figure(path, value, result, note)
