"""Gates, on windows made by hand."""

import numpy as np
import pytest

from loadeval.analysis.figures import figures_of
from loadeval.analysis.gates import judge_gates
from loadeval.analysis.period_gates import PeriodGates
from loadeval.core.errors import InputError
from loadeval.core.histogram import Histogram
from loadeval.core.window import Window
from loadeval.run.plan import make_plan
from tests.support.cli import write_scenario


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "cases.csv").write_text("text,intent\nhi,greet\n")
    suites = [{"name": "v1.2", "function": "intent", "data": "cases.csv"}]

    def make(*gates):
        keys = {"dialogues": {}, "suites": suites, "gates": list(gates)}
        return make_plan(write_scenario(tmp_path, "http://127.0.0.1:1", **keys), "soak", 60, {})

    return make


def second(start_s=0, ms=10, ok=1000, errors=None, outcomes=None, lag_ms=0, saturated=False):
    window = Window(start_s, start_s + 1, 1)
    for name, workload, millis in (("latency", "dialogues", ms), ("lag", "", lag_ms)):
        window.histograms[name, workload] = Histogram()
        window.histograms[name, workload].record(np.full(ok, millis * 10**6))
    for kind, count in {"ok": ok, **(errors or {})}.items():
        window.count("turns", ("dialogues", kind), count)
    for outcome, count in (outcomes or {"success": 100}).items():
        window.count("dialogues", ("guided", outcome), count)
    window.count("slots_shown")
    window.count("worker_ns", ("wall",), 1e9)
    window.count("worker_ns", ("saturated",), 1e9 * saturated)
    return window


@pytest.mark.parametrize(
    ("gate", "keys", "status", "doubt"),
    [
        ("latency.p99_ms < 11", {}, "pass", None),
        ("latency.p99_ms < 10", {}, "fail", None),
        ("first_token.p50_ms < 10", {}, "inconclusive", "no_data"),
        ("turns.errors.http_503 == 0", {}, "pass", None),
        ("turns.errors.http_503 == 0", {"errors": {"http_503": 1}}, "fail", None),
        ("turns.failed < 5", {"errors": {"tester_limit": 6}}, "inconclusive", "tester"),
        ("turns.failed < 5", {"errors": {"tester_limit": 1, "empty": 9}}, "fail", None),
        ("latency.p99_ms < 5", {"lag_ms": 8}, "inconclusive", "tester"),
        ("latency.p50_ms < 5", {"lag_ms": 8}, "fail", None),
        ("dialogues.latency.p50_ms < 50", {"saturated": True}, "inconclusive", "tester"),
        ("turns.per_s > 5", {"saturated": True}, "inconclusive", "tester"),
        ("dialogues.success_rate > 0.9", {"saturated": True}, "pass", None),
        (
            "dialogues.success_rate > 0.9",
            {"outcomes": {"success": 80, "cut_off": 20}},
            "inconclusive",
            "cut_off",
        ),
    ],
)
def test_a_gate_passes_fails_or_is_doubted(plan, gate, keys, status, doubt):
    made = plan(gate)
    figures = figures_of(second(**keys), made.scenario, made.manifest)
    result = judge_gates(made.scenario, figures, {})[0]
    assert (result.status, result.doubt) == (status, doubt)


@pytest.mark.parametrize(
    "gate",
    [
        "latency.bands[0].share >= 90%",
        "latency.by_turn[3].mean_ms < 9",
        'suites."v1.2".labels.greet.recall > 0.9',
        "stability.resources.bot.rss.pace_per_day < 1e6",
        "stability.event_counts.crash == 0",
        "untimed_requests.login.failed == 0",
        "dialogues.slot_accuracy.food > 0.9 in every 10s",
        "dialogues.system_accuracy > 1.9",
    ],
)
def test_any_number_of_the_summary_can_be_gated(plan, gate):
    assert plan(gate).scenario.gates[0].text == gate


@pytest.mark.parametrize(
    ("gate", "cause"),
    [
        ("latency.p99 < 1", "did you mean 'p99_ms'"),
        ("latency < 1", "not a number; add one of mean_ms"),
        ("coverage.ended == 1", "not a number"),
        ("turns.errors.time_out == 0", "did you mean 'timeout'"),
        ("dialogues.slot_accuracy.colour > 0.9", "has no 'colour'"),
        ("dialogues.success_rate > 95", "write 95%"),
        ('suites."v1.2".ndcg > 40', "write 40%"),
        ('suites."v1.2".labels.greet.recal > 0.9', "did you mean 'recall'"),
        ('suites."v1.2".macro_f1 > 0.9 in every 1m', "once per run"),
        ("stability.event_counts.crash == 0 in every 1m", "has no 'stability' for a period"),
    ],
)
def test_a_gate_that_names_no_number_is_refused_before_the_run(plan, gate, cause):
    with pytest.raises(InputError, match=cause):
        plan(gate)


def test_a_gate_over_every_period_keeps_the_worst_one(plan):
    made, worst = plan("latency.p50_ms < 100 in every 5s"), {}
    gates = PeriodGates(
        made.scenario.gates, worst, lambda w: figures_of(w, made.scenario, made.manifest)
    )
    slow = {7: 900, 20: 300, 21: 300, 22: 300}
    broken_at = [at for at in range(30) if gates.feed(second(at, ms=slow.get(at, 10)))]
    assert broken_at == [22, 23, 24]
    (period,) = worst.values()
    assert (period.value, period.start_s, period.end_s) == (300, 18, 23)
