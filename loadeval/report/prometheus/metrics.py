"""A run as Prometheus series, from the same windows as the summary. docs/grafana.md lists them."""

import re
from collections.abc import Mapping
from itertools import product
from typing import Any

from prometheus_client.core import Metric

from loadeval.analysis.figures import ERROR_KINDS, figures_of
from loadeval.analysis.gates import judge_gates
from loadeval.analysis.run import Run
from loadeval.core.conversation import DIALOGUES
from loadeval.core.histogram import Histogram
from loadeval.core.window import Window
from loadeval.monitor.names import SERIES
from loadeval.scenario.events import KINDS

Figures = Mapping[str, Any]
# Six to a decade, from 0.1 ms to 5 minutes.
BOUNDS_MS = [step * 10**power / 100 for power in range(7) for step in (10, 15, 20, 30, 50, 70)][:-2]
# A counter that first appears at 1 shows no increase, so the likely ones start at 0.
_LIKELY_ERRORS = (*ERROR_KINDS, *(f"http_{n}" for n in (400, 401, 403, 404, 500, 502, 503, 504)))
_SUITE_SCORES = ("accuracy", "precision", "recall", "f1", "rejection_rate", "mrr", "ndcg")
_STREAMED = {
    "first_token": "Time to the first text of a streamed reply.",
    "first_reasoning": "Time to the first reasoning text of a streamed reply.",
    "chunk_gap": "Time between the chunks of a streamed reply.",
}


class Gauges:
    """The latest reading of each gauge. One that stops coming is dropped, not repeated for ever."""

    def __init__(self) -> None:
        self.latest: dict[tuple[str, str], tuple[float, float]] = {}  # value, and when it expires

    def add(self, run: Run, window: Window) -> None:
        every = {watch.name: watch.every for watch in run.scenario.watch or ()}
        self.latest = {key: held for key, held in self.latest.items() if held[1] > window.end_s}
        for key, gauge in window.gauges.items():
            life_s = 2 * max(run.manifest.window_s, every.get(key[0], 0))
            self.latest[key] = gauge.mean, window.end_s + life_s


class _Sheet:
    """Collects samples. Names lack their prefix, and a value of None is left out."""

    def __init__(self, run: str) -> None:
        self.families: dict[str, Metric] = {}
        self._run = run

    def gauge(self, name: str, about: str, value: float | None, /, **labels: str) -> None:
        if value is not None:
            self._add(name, "gauge", about, "", value, labels)

    def counter(self, name: str, about: str, value: float, /, **labels: str) -> None:
        self._add(name, "counter", about, "_total", value, labels)

    def histogram(
        self, name: str, about: str, times: Histogram, bounds_ms: list[float], /, **labels: str
    ) -> None:
        buckets = {str(round(ms / 1000, 9)): times.count_up_to(ms) for ms in bounds_ms}
        for bound, count in (buckets | {"+Inf": times.count}).items():
            self._add(name, "histogram", about, "_bucket", count, labels | {"le": bound})
        self._add(name, "histogram", about, "_count", times.count, labels)
        self._add(name, "histogram", about, "_sum", times.sum_ns / 1e9, labels)

    def _add(
        self, name: str, kind: str, about: str, suffix: str, value: float, labels: dict[str, str]
    ) -> None:
        if name not in self.families:
            self.families[name] = Metric(f"loadeval_{name}", about, kind)
        family = self.families[name]
        family.add_sample(family.name + suffix, labels | {"run": self._run}, float(value))


def snapshot(run: Run, gauges: Gauges, ended: bool) -> list[Metric]:
    # It starts with the time, so that a sorted list of runs is in order.
    name = re.sub(r"\W+", "-", run.scenario.name).strip("-")
    sheet = _Sheet(f"{run.started:%Y%m%d-%H%M%S}-{name}-{run.manifest.id}")
    figures = figures_of(run.total, run.scenario, run.manifest)
    _progress(sheet, run, ended)
    _turns(sheet, run, figures)
    _streaming(sheet, run)
    if run.scenario.dialogues:
        _dialogues(sheet, run, figures["dialogues"])
    _suites(sheet, figures["suites"])
    _findings(sheet, run, figures)
    _tester(sheet, run.total)
    users = 0 if ended else gauges.latest.get(("load", "users"), (0,))[0]
    sheet.gauge("active_users", "Users in a conversation.", users)
    for (owner, resource), (value, _) in gauges.latest.items():
        if owner != "load":
            _resource(sheet, owner, resource, value)
    return list(sheet.families.values())


def _progress(sheet: _Sheet, run: Run, ended: bool) -> None:
    manifest, scenario, total = run.manifest, run.scenario, run.total
    info = {"scenario": scenario.name, "command": manifest.command, "kind": scenario.target.kind}
    sheet.gauge("run_info", "What is being run.", 1, **info)
    sheet.gauge("run_ended", "1 once the load has ended.", ended)
    sheet.gauge("planned_seconds", "Time of load that is planned.", manifest.planned_s or None)
    sheet.gauge("planned_users", "Users that the scenario sets.", scenario.load.users)
    sheet.counter("loaded_seconds", "Time under load.", total.loaded_s)
    gaps_s = sum(gap.end_s - gap.start_s for gap in run.progress.gaps)
    sheet.counter("gap_seconds", "Time in which the tester sent no load.", gaps_s)
    paused = run.maintenance.touches(total.end_s - manifest.window_s, total.end_s)
    sheet.gauge("maintenance", "1 during a declared maintenance period.", paused)


def _turns(sheet: _Sheet, run: Run, figures: Figures) -> None:
    total, bounds_ms = run.total, sorted({*BOUNDS_MS, *run.scenario.bands_ms})
    for workload in run.scenario.weights:
        kinds, judged = total.by("turns", 1, workload), total.by("judged", 1, workload)
        ok = kinds.pop("ok", 0)
        for result, count in (("ok", ok), ("failed", sum(kinds.values()))):
            sheet.counter("turns", "Turns.", count, stream=workload, result=result)
        for result in ("right", "wrong", "failed"):
            about = "Conversations judged."
            sheet.counter("judged", about, judged.get(result, 0), stream=workload, result=result)
        text_bytes = total.total("text_bytes", workload)
        sheet.counter(
            "text_bytes", "UTF-8 bytes of the texts answered.", text_bytes, stream=workload
        )
        times, about = total.histogram("latency", workload), "Time from send to the last byte."
        sheet.histogram("turn_duration_seconds", about, times, bounds_ms, stream=workload)
    for kind, count in (dict.fromkeys(_LIKELY_ERRORS, 0) | figures["turns"]["errors"]).items():
        sheet.counter("errors", "Failed turns.", count, kind=kind)
    for statistic in ("mean", "p50", "p90", "p95", "p99", "p999", "max"):
        if (ms := figures["latency"][f"{statistic}_ms"]) is not None:
            about = "Latency of the whole run so far, as in the summary."
            sheet.gauge("run_latency_seconds", about, ms / 1000, statistic=statistic)
    sheet.counter("busy_seconds", "Time that turns spent in flight.", total.total("busy_ns") / 1e9)
    sheet.counter("answer_seconds", "Latency of answered turns.", total.total("answer_ns") / 1e9)
    for way in ("sent", "received"):
        moved = total.total("wire_bytes", way)
        sheet.counter("wire_bytes", "Bytes exchanged with the target.", moved, direction=way)


def _streaming(sheet: _Sheet, run: Run) -> None:
    total, expected = run.total, run.scenario.target.traits.streams_tokens
    for name, about in _STREAMED.items():
        if (times := total.histogram(name)).count or expected:
            sheet.histogram(f"{name}_seconds", about, times, BOUNDS_MS)
    if total.total("tokens") or expected:
        for kind in ("prompt", "completion"):
            count = total.total("tokens", kind)
            sheet.counter("tokens", "Tokens, as the server counted them.", count, kind=kind)
        writing = total.by("writing", 0)
        about = "between the first and last chunks of streams."
        sheet.counter("writing_tokens", f"Tokens {about}", writing.get("tokens", 0))
        sheet.counter("writing_seconds", f"Time {about}", writing.get("ns", 0) / 1e9)


def _dialogues(sheet: _Sheet, run: Run, figures: Figures) -> None:
    total = run.total
    for user_type, its in figures["by_user_type"].items():
        for outcome, count in its["outcomes"].items():
            sheet.counter("dialogues", "Dialogues.", count, user_type=user_type, outcome=outcome)
        for name, about in (
            ("dialogues_complete", "Ended dialogues in which every pair was stated."),
            ("dialogue_messages", "Messages of both sides in ended dialogues."),
        ):
            sheet.counter(name, about, total.total(name, user_type), user_type=user_type)
    # A target that never shows its slots has not missed any.
    shown = total.total("slots_shown") > 0
    for attempt, result in product(("first", "again"), ("right", "wrong")):
        counts = total.by("slot_checks", 1, None, None, attempt, result) if shown else {}
        for slot in run.manifest.slots:
            labels = {"slot": slot, "attempt": attempt, "result": result}
            sheet.counter("slot_checks", "Statements of a pair.", counts.get(slot, 0), **labels)
    for figure in ("success_rate", "completion_rate", "mean_slot_accuracy"):
        _score(sheet, DIALOGUES, figure, figures[figure])


def _suites(sheet: _Sheet, suites: Figures) -> None:
    for name, figures in suites.items():
        for outcome in ("right", "wrong", "rejected", "failed"):
            sheet.counter("cases", "Labelled cases.", figures[outcome], suite=name, outcome=outcome)
        for figure in _SUITE_SCORES:
            _score(sheet, name, figure, figures[figure])


def _score(sheet: _Sheet, workload: str, figure: str, value: float | None) -> None:
    about = "A figure of the whole run so far, as in the summary."
    sheet.gauge("score_ratio", about, value, stream=workload, figure=figure)


def _findings(sheet: _Sheet, run: Run, figures: Figures) -> None:
    found = run.findings
    for kind in KINDS:
        # Not a counter: an event can be excused or withdrawn later.
        unexcused = found.unexcused.get(kind, 0)
        for excused, count in (("no", unexcused), ("yes", found.counts.get(kind, 0) - unexcused)):
            sheet.gauge("events", "Events so far.", count, kind=kind, excused=excused)
        if starts := [event.start_s for event in found.events if event.kind == kind]:
            at = run.started.timestamp() + max(starts)
            sheet.gauge("event_timestamp_seconds", "When the latest event began.", at, kind=kind)
    for name, rule in figures["invariants"].items():
        sheet.counter("breaches", "Replies that broke an invariant.", rule["breaches"], name=name)
    gates = {gate["gate"]: gate for gate in judge_gates(run.scenario, figures, run.progress.worst)}
    for text, gate in gates.items():
        # The live total includes maintenance, which the verdict leaves out.
        fair = gate["period"] or not run.scenario.events.maintenance
        if fair and gate["status"] in ("pass", "fail"):
            about = "1 while a gate holds over the run so far."
            sheet.gauge("gate_holds", about, gate["status"] == "pass", gate=text)


def _tester(sheet: _Sheet, total: Window) -> None:
    for name, label, about in (
        ("worker_seconds", "wall", "Time that the workers ran, added up."),
        ("worker_cpu_seconds", "cpu", "The workers' CPU time."),
        ("worker_saturated_seconds", "saturated", "The workers' time at over 90% CPU."),
    ):
        sheet.counter(name, about, total.total("worker_ns", label) / 1e9)
    about = "How late the workers' timers fired."
    sheet.histogram("worker_lag_seconds", about, total.histogram("lag"), BOUNDS_MS[6:25])


def _resource(sheet: _Sheet, owner: str, resource: str, value: float) -> None:
    """Under the names that `loadeval watch` serves."""
    labels = {"target": owner}
    if owner == "host":
        device = re.search(r"\d+", resource)
        resource = "host_" + re.sub(r"\d+", "", resource)
        labels = {"host": "tester"} | ({"device": device[0]} if device else {})
    elif resource.startswith("host_"):
        labels = {"host": owner}
    if resource not in SERIES:
        about = "A gauge that the scenario names."
        sheet.gauge("target_reading", about, value, target=owner, name=resource)
        return
    name = SERIES[resource][0].removeprefix("loadeval_")
    if owner == "tester":  # a name of its own, so that no sum over targets includes it
        name, labels = name.replace("target", "tester"), {}
    sheet.gauge(name, f"The `{resource}` gauge.", value, **labels)
