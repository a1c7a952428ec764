"""A run as Prometheus series, from the same windows as the summary.

docs/reference/grafana.md lists them.
"""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import product

from prometheus_client.core import Metric

from loadeval.analysis.drill_periods import drill_periods
from loadeval.analysis.figures import ERROR_KINDS, Figures, figures_of, right_and_judged
from loadeval.analysis.run import Run
from loadeval.analysis.stability import Stability
from loadeval.analysis.summary import Summary
from loadeval.analysis.user_model import held_back_share
from loadeval.analysis.users import parked_share
from loadeval.analysis.verdict import Part, Status
from loadeval.core.conversation import DIALOGUES
from loadeval.core.lives import belongs_to
from loadeval.core.resources import HOST, LOAD, TESTER, kind_of
from loadeval.core.window import Window
from loadeval.report.prometheus.samples import Samples
from loadeval.report.standing import Standing, gates_failed_by_user, standing_of
from loadeval.scenario.timeline import Phase
from loadeval.workloads.dialogue.figures import DialogueFigures, successes
from loadeval.workloads.dialogue.tally import shows_slots_by_turn
from loadeval.workloads.suite.figures import SuiteFigures

# The histograms have six buckets to a decade, from 0.1 ms to 5 minutes.
BOUNDS_MS = [step * 10**power / 100 for power in range(7) for step in (10, 15, 20, 30, 50, 70)][:-2]
_LAG_BOUNDS_MS = [ms for ms in BOUNDS_MS if 1 <= ms <= 1000]
# A counter that first appears at 1 shows no increase, so the likely ones start at 0.
_LIKELY_ERRORS = (*ERROR_KINDS, *(f"http_{n}" for n in (400, 401, 403, 404, 500, 502, 503, 504)))
_VERDICTS = (Status.PASS, Status.FAIL, Status.INCONCLUSIVE)
_SUITE_SCORES = ("accuracy", "precision", "recall", "f1", "rejection_rate", "mrr", "ndcg")
# A Prometheus server has a new reading only as often as it scrapes, which by default is this often.
_USUAL_SCRAPE_S = 60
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
        self.latest = {key: held for key, held in self.latest.items() if held[1] > window.end_s}
        for key, gauge in window.gauges.items():
            watches = (w for w in run.scenario.watch or () if belongs_to(key[0], w.name))
            pauses_s = [max(w.every, _USUAL_SCRAPE_S if w.prometheus else 0) for w in watches]
            life_s = 2 * max([run.manifest.window_s, *pauses_s])
            self.latest[key] = gauge.mean, window.end_s + life_s


def snapshot(run: Run, gauges: Gauges, summary: Summary | None, ended: bool) -> list[Metric]:
    # It starts with the time, so that a sorted list of runs is in order.
    name = re.sub(r"\W+", "-", run.scenario.name).strip("-")
    samples = Samples(f"{run.started:%Y%m%d-%H%M%S}-{name}-{run.manifest.id}")
    figures = figures_of(run.total, run.scenario, run.manifest)
    _progress(samples, run, ended)
    _turns(samples, run, figures)
    _streaming(samples, run)
    _tokens_and_cost(samples, run, figures)
    if figures.dialogues:
        _dialogues(samples, run, figures.dialogues)
    _suites(samples, figures.suites)
    for name, rule in figures.invariants.items():
        samples.counter("breaches", "Replies that broke an invariant.", rule.breaches, name=name)
    if summary:
        about = "Time under load that the verdict so far covers."
        samples.gauge("judged_seconds", about, summary.coverage.loaded_s)
        _standing(samples, standing_of(summary))
        _gates(samples, summary)
        _events(samples, run, summary.stability)
        _drills(samples, summary)
    elif ended:
        # The run could not be summarized, and its last verdict so far must not pass for the final.
        _standing(samples, Standing(Status.INCONCLUSIVE, dict.fromkeys(Part, Status.INCONCLUSIVE)))
    _tester(samples, run.total)
    users = 0 if ended else gauges.latest.get((LOAD, "users"), (0,))[0]
    samples.gauge("active_users", "Users in a conversation.", users)
    for (owner, resource), (value, _) in gauges.latest.items():
        if owner != LOAD:
            _resource(samples, owner, resource, value)
    return list(samples.families.values())


def _progress(samples: Samples, run: Run, ended: bool) -> None:
    manifest, scenario, total = run.manifest, run.scenario, run.total
    info = {"scenario": scenario.name, "command": manifest.command, "kind": scenario.target.kind}
    samples.gauge("run_info", "What is being run.", 1, **info)
    samples.gauge("run_ended", "1 once the load has ended.", ended)
    samples.gauge("planned_seconds", "Time of load that is planned.", manifest.planned_s or None)
    _planned_load(samples, run)
    samples.gauge("warm_up_seconds", "Time before ageing and leaks are judged.", run.warm_up_s)
    about = "User time spent backing off or obeying Retry-After"
    samples.counter("parked_seconds", f"{about}.", total.total("parked_s"))
    samples.gauge("parked_ratio", f"{about}, of all that was planned.", parked_share(run, total))
    about = "The share of the planned load that `dialogues.user` held back."
    samples.gauge("held_back_ratio", about, held_back_share(run))
    samples.counter("loaded_seconds", "Time under load.", total.loaded_s)
    samples.counter("gap_seconds", "Time in which the tester sent no load.", run.progress.gaps_s)
    paused = Phase.MAINTENANCE in run.timeline.phases(total.end_s - manifest.window_s, total.end_s)
    samples.gauge("maintenance", "1 during a declared maintenance period.", paused)
    is_drilled = bool(drill_periods(run, total.end_s - manifest.window_s, total.end_s))
    samples.gauge("drill", "1 from a drill's start until its `recover_within` is up.", is_drilled)


def _planned_load(samples: Samples, run: Run) -> None:
    """The plan is that of the latest window, which is what the actual load is measured over."""
    load, timeline, end_s = run.scenario.load, run.timeline, run.total.end_s
    start_s = max(end_s - run.manifest.window_s, 0)
    level = timeline.mean_level(start_s, end_s)
    users = load.users_at(level) if load.profile else load.users
    samples.gauge("planned_users", "Users that the scenario sets, at its profile's level.", users)
    samples.gauge("planned_load_ratio", "The planned share of the users or the rate.", level)
    if load.rate:
        samples.gauge("planned_arrivals_per_second", "Arrivals planned.", level * load.rate)
        arrived = run.total.total("started") + run.total.total("turns", None, "dropped")
        samples.counter("arrivals", "Arrivals, counted as their conversations end.", arrived)
    now = timeline.name_at((start_s + end_s) / 2)
    for name in timeline.names:
        samples.gauge("phase", "1 during this phase of the profile.", name == now, phase=name)


def _turns(samples: Samples, run: Run, figures: Figures) -> None:
    total, bounds_ms = run.total, sorted({*BOUNDS_MS, *run.scenario.bands_ms})
    for workload in run.scenario.weights:
        kinds = total.by("turns", 1, workload)
        ok = kinds.pop("ok", 0)
        for result, count in (("ok", ok), ("failed", sum(kinds.values()))):
            samples.counter("turns", "Turns.", count, stream=workload, result=result)
        for result, count in _judged(run, workload).items():
            samples.counter(
                "judged", "Conversations judged.", count, stream=workload, result=result
            )
        text_bytes = total.total("text_bytes", workload)
        samples.counter(
            "text_bytes", "UTF-8 bytes of the texts answered.", text_bytes, stream=workload
        )
        times, about = total.histogram("latency", workload), "Time from send to the last byte."
        samples.histogram("turn_duration_seconds", about, times, bounds_ms, stream=workload)
    for kind, count in (dict.fromkeys(_LIKELY_ERRORS, 0) | figures.turns.errors).items():
        samples.counter("errors", "Failed turns.", count, kind=kind)
    for statistic in ("mean", "p50", "p90", "p95", "p99", "p999", "max"):
        if (ms := getattr(figures.latency, f"{statistic}_ms")) is not None:
            about = "Latency of the whole run so far, as in the summary."
            samples.gauge("run_latency_seconds", about, ms / 1000, statistic=statistic)
    samples.counter(
        "busy_seconds", "Time that turns spent in flight.", total.total("busy_ns") / 1e9
    )
    samples.counter("answer_seconds", "Latency of answered turns.", total.total("answer_ns") / 1e9)
    for way in ("sent", "received"):
        moved = total.total("wire_bytes", way)
        samples.counter("wire_bytes", "Bytes exchanged with the target.", moved, direction=way)


def _judged(run: Run, workload: str) -> dict[str, float]:
    """These are the summary's two sides, so that a share worked out from them agrees with it."""
    right, judged = right_and_judged(run.total, run.scenario, workload, run.total)
    failed = min(run.total.total("judged", workload, "failed"), judged - right)
    return {"right": right, "wrong": judged - right - failed, "failed": failed}


def _streaming(samples: Samples, run: Run) -> None:
    total, expected = run.total, run.scenario.target.traits.streams_tokens
    for name, about in _STREAMED.items():
        if (times := total.histogram(name)).count or expected:
            samples.histogram(f"{name}_seconds", about, times, BOUNDS_MS)
    if total.total("tokens") or expected:
        writing = total.by("writing", 0)
        about = "between the first and last chunks of streams."
        samples.counter("writing_tokens", f"Tokens {about}", writing.get("tokens", 0))
        samples.counter("writing_seconds", f"Time {about}", writing.get("ns", 0) / 1e9)


def _tokens_and_cost(samples: Samples, run: Run, figures: Figures) -> None:
    tokens, cost = figures.tokens, figures.cost
    if run.total.total("tokens") or run.scenario.target.counts_tokens:
        for kind, count in ("prompt", tokens.prompt), ("completion", tokens.completion):
            samples.counter("tokens", "Tokens, as the server counted them.", count or 0, kind=kind)
        # These have names of their own, so that a sum over `tokens` keeps its meaning.
        for name, about, count in (
            ("cached_tokens", "Tokens of prompts that came from the cache.", tokens.cached),
            ("hidden_tokens", "Reasoning that was reported only in the total.", tokens.hidden),
            ("estimated_tokens", "Tokens that the server did not count.", tokens.estimated),
        ):
            samples.counter(name, about, count or 0)
    for reason, count in figures.finish_reasons.items():
        samples.counter("finish_reasons", "Answers, by why they ended.", count, reason=reason)
    if cost.total is not None:
        samples.counter("cost", "What the target's tokens cost.", cost.total)
    samples.gauge("cost_per_conversation", "Cost of a conversation so far.", cost.per_conversation)
    samples.gauge("cost_per_success", "Cost of a success so far.", cost.per_success)
    samples.gauge("cost_estimated_ratio", "The share that is estimated.", cost.estimated_share)


def _dialogues(samples: Samples, run: Run, figures: DialogueFigures) -> None:
    total = run.total
    for user_type, its in figures.by_user_type.items():
        for outcome, count in its.outcomes.items():
            samples.counter("dialogues", "Dialogues.", count, user_type=user_type, outcome=outcome)
        for name, about in (
            ("dialogues_complete", "Ended dialogues in which every pair was stated."),
            ("dialogue_messages", "Messages of both sides in ended dialogues."),
        ):
            samples.counter(name, about, total.total(name, user_type), user_type=user_type)
        has_score = figures.success_rate is not None
        succeeded, judged = successes(total, total, user_type) if has_score else (0, 0)
        about = "Dialogues that the success rate counts"
        samples.counter("dialogues_judged", f"{about}.", judged, user_type=user_type)
        samples.counter("dialogues_succeeded", f"{about} as right.", succeeded, user_type=user_type)
    shown = shows_slots_by_turn(total)
    for attempt, result in product(("first", "again"), ("right", "wrong")):
        counts = total.by("slot_checks", 1, None, None, attempt, result) if shown else {}
        for slot in run.manifest.slots:
            labels = {"slot": slot, "attempt": attempt, "result": result}
            samples.counter("slot_checks", "Statements of a pair.", counts.get(slot, 0), **labels)
    for figure in ("success_rate", "completion_rate", "mean_slot_accuracy"):
        _score(samples, DIALOGUES, figure, getattr(figures, figure))


def _suites(samples: Samples, suites: Mapping[str, SuiteFigures]) -> None:
    for name, figures in suites.items():
        for outcome in ("right", "wrong", "rejected", "failed"):
            samples.counter(
                "cases", "Labelled cases.", getattr(figures, outcome), suite=name, outcome=outcome
            )
        for figure in _SUITE_SCORES:
            _score(samples, name, figure, getattr(figures, figure))


def _score(samples: Samples, workload: str, figure: str, value: float | None) -> None:
    about = "A figure of the whole run so far, as in the summary."
    samples.gauge("score_ratio", about, value, stream=workload, figure=figure)


def _standing(samples: Samples, standing: Standing) -> None:
    """Every status has a series, so that one which no longer holds falls to 0 at once."""
    for status in _VERDICTS:
        about = "1 for the status that the run has so far."
        samples.gauge("verdict", about, standing.verdict is status, status=status)
    for part, status in product(Part, (*_VERDICTS, Status.NOT_ASKED)):
        about = "1 for the status that this part of the verdict has so far."
        samples.gauge("part", about, standing.parts[part] is status, part=part, status=status)


def _gates(samples: Samples, summary: Summary) -> None:
    by_user = gates_failed_by_user(summary)
    for text, gate in {gate.gate: gate for gate in summary.gates}.items():
        # A dashboard shows the last value that it saw, and so must be told when that is stale.
        is_decided = gate.status in (Status.PASS, Status.FAIL)
        samples.gauge("gate_decided", "1 while a gate holds or fails.", is_decided, gate=text)
        if is_decided:
            holds = gate.status is Status.PASS and text not in by_user
            about = "1 while a gate holds over the run so far."
            samples.gauge("gate_holds", about, holds, gate=text)


def _events(samples: Samples, run: Run, stability: Stability) -> None:
    for kind, count in stability.event_counts.items():
        # This is no counter, since an event can be excused or withdrawn later.
        unexcused = stability.unexcused_counts[kind]
        samples.gauge("events", "Events so far.", unexcused, kind=kind, excused="no")
        samples.gauge("events", "Events so far.", count - unexcused, kind=kind, excused="yes")
        if starts := [event.start_s for event in stability.events if event.kind == kind]:
            at = run.started.timestamp() + max(starts)
            samples.gauge("event_timestamp_seconds", "When the latest event began.", at, kind=kind)


def _drills(samples: Samples, summary: Summary) -> None:
    settled = [drill for drill in summary.drills if drill.is_final]
    for (name, status), count in Counter((one.name, one.status) for one in settled).items():
        samples.gauge("drills", "Drills so far.", count, drill=name, status=status)
    for name, latest in {drill.name: drill for drill in settled}.items():
        about = "The time to recover from the latest drill."
        samples.gauge("drill_recovery_seconds", about, latest.recovery_s, drill=name)


def _tester(samples: Samples, total: Window) -> None:
    for name, label, about in (
        ("worker_seconds", "wall", "Time that the workers ran, added up."),
        ("worker_cpu_seconds", "cpu", "The workers' CPU time."),
        ("worker_saturated_seconds", "saturated", "The workers' time at over 90% CPU."),
    ):
        samples.counter(name, about, total.total("worker_ns", label) / 1e9)
    about = "How late the workers' timers fired."
    samples.histogram("worker_lag_seconds", about, total.histogram("lag"), _LAG_BOUNDS_MS)


def _resource(samples: Samples, owner: str, resource: str, value: float) -> None:
    """These go under the names that `loadeval watch` serves."""
    kind = kind_of(owner, resource)
    if not kind.metric:
        about = "A gauge that the scenario names."
        samples.gauge("target_reading", about, value, target=owner, name=resource)
        return
    name, labels = kind.metric.removeprefix("loadeval_"), {"target": owner}
    if kind.whole_host:
        labels = {"host": TESTER if owner == HOST else owner}
        labels |= {"device": kind.device} if kind.device else {}
    elif owner == TESTER:
        # The tester has names of its own, so that no sum over targets includes it.
        name, labels = name.replace("target", "tester"), {}
    samples.gauge(name, "A resource, as last read.", value, **labels)
