"""The endpoint, the dashboards' queries and the alert rules, against a real Prometheus."""

import json
import re
import shutil
import subprocess
from datetime import datetime

import pytest
from pytest import approx

from loadeval import shipped
from loadeval.record.store import Record
from tests.report.scraped import GAUGES, scraped_runs

pytestmark = pytest.mark.skipif(
    not (shutil.which("prometheus") and shutil.which("promtool")), reason="needs Prometheus"
)
BOARDS = {
    path.stem: json.loads(path.read_text()) for path in shipped("grafana").glob("dashboards/*")
}


@pytest.fixture(scope="module")
def scraped(tmp_path_factory):
    with scraped_runs(tmp_path_factory.mktemp("scraped")) as found:
        yield found


def ask(server, run, expr):
    """As Grafana would at the run's last scrape, with every range spanning the whole run."""
    expr = re.sub(r"\$__(rate_interval|interval|range)", "1h", expr.replace("$run", run.label))
    return server.query(expr, time=run.ended)


def test_promtool_finds_the_pages_and_the_configuration_clean(scraped):
    for page in scraped[2]:
        assert "loadeval_turns_total" in page
        checked = subprocess.run(
            ["promtool", "check", "metrics"], input=page, text=True, capture_output=True
        )
        assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
    config = shipped("grafana") / "prometheus.yml"
    subprocess.run(["promtool", "check", "config", config], check=True)


def test_prometheus_ends_with_the_summarys_figures(scraped):
    server, run = scraped[0], scraped[1]["sick"]
    summary = run.summary
    turns, dialogues, latency = summary["turns"], summary["dialogues"], summary["latency"]
    assert turns["failed"] > 0
    for selector, expected in {
        "turns_total{": turns["total"],
        'turns_total{result="failed",': turns["failed"],
        'errors_total{kind="http_503",': turns["errors"]["http_503"],
        "turn_duration_seconds_count{": latency["count"],
        "turn_duration_seconds_sum{": approx(latency["mean_ms"] * latency["count"] / 1000),
        'turn_duration_seconds_bucket{le="0.1",': approx(
            latency["bands"][0]["share"] * latency["count"], abs=1
        ),
        "text_bytes_total{": summary["throughput"]["text_bytes"],
        "dialogues_total{": dialogues["ended"] + dialogues["cut_off"],
        'dialogues_total{outcome="success",': dialogues["outcomes"]["success"],
        "cases_total{": sum(suite["cases"] for suite in summary["suites"].values()),
        "breaches_total{": summary["invariants"]["no-bookings"]["breaches"],
        "active_users{": 0,
        "run_ended{": 1,
    }.items():
        assert ask(server, run, f'sum(loadeval_{selector}run="$run"}})')[0][1] == expected, selector


def test_counters_start_at_zero_so_the_first_error_is_an_increase(scraped):
    server, run = scraped[0], scraped[1]["sick"]
    for selector in ('errors_total{kind="http_503",', 'turns_total{result="failed",'):
        lows = ask(server, run, f'min_over_time(loadeval_{selector}run="$run"}}[1h])')
        assert {low for _, low in lows} == {0}


class Between:
    def __init__(self, low, high):
        self.low, self.high = low, high

    def __eq__(self, value):
        return self.low <= value <= self.high

    def __repr__(self):
        return f"between {self.low} and {self.high}"


def near(value):
    """`rate` misses whatever came before the first scrape."""
    return approx(value, rel=0.05)


def bucketed(figures, *statistics):
    return {
        name: Between(figures[f"{name}_ms"] / 1700, figures[f"{name}_ms"] * 1.7 / 1000)
        for name in statistics
    }


def expected_of_sick(summary, total):
    """By panel, the value of each legend."""
    turns, dialogues, suites = summary["turns"], summary["dialogues"], summary["suites"]
    latency, loaded_s, types = summary["latency"], total.loaded_s, dialogues["by_user_type"]
    streams = {"dialogues": dialogues, **suites}
    cpu = total.gauges["bot", "cpu"]
    events, unexcused = (summary["stability"][key] for key in ("event_counts", "unexcused_counts"))

    def each(table, key, match=near):
        return {name: match(its[key]) for name, its in table.items() if its[key] is not None}

    def per_s(counts):
        return {name: near(count / loaded_s) for name, count in counts.items()}

    def peak(resource, owner="bot", legend="bot"):
        # The last window may be replaced by the final snapshot before it is scraped.
        return {
            legend: Between(total.gauges[owner, resource].min, total.gauges[owner, resource].max)
        }

    scores = ("success_rate", "completion_rate", "mean_slot_accuracy")
    outcomes = {name: n for name, n in dialogues["outcomes"].items() if n and name != "cut_off"}
    cases = ("right", "wrong", "rejected", "failed")
    lag = total.histogram("lag").percentiles_ms(50, 99)
    rss = total.gauges["bot", "rss"]
    return {
        **{
            part.capitalize(): {"": status.replace("_", " ")}
            for part, status in summary["parts"].items()
        },
        "Verdict": {"": summary["verdict"]},
        "The load": {"": "ended"},
        "Users parked": {"": approx(summary["coverage"]["parked_share"])},
        "Time under load": {"": 8},
        "Turns": {"": turns["total"]},
        "Failed": {"": approx(turns["error_rate"])},
        "Exact latency": {p: approx(latency[f"{p}_ms"] / 1000) for p in ("p50", "p99", "max")},
        "Gates holding": {
            g["gate"]: g["status"] == "pass" for g in summary["gates"] if not g["doubt"]
        },
        "Turns a second": per_s(total.by("turns", 0)),
        "Users": {
            "active": 0,
            "planned": 10,
            "turns in flight": near(turns["mean_in_flight"]),
            "parked": near(10 * summary["coverage"]["parked_share"]),
        },
        "Latency": bucketed(latency, "p50", "p90", "p99"),
        "p99 by stream": {n: bucketed(its["latency"], "p99")["p99"] for n, its in streams.items()},
        "Text answered": {
            "under load": near(summary["throughput"]["wall_kb_per_s"] * 1024),
            "of response time": near(summary["throughput"]["text_kb_per_s"] * 1024),
        },
        "Error rate": {"failed": near(turns["error_rate"])},
        "Errors a second": per_s(turns["errors"]),
        "Workers' CPU": {"of a core each": near(summary["generator"]["cpu_ratio"])},
        "Workers' timer lag": {
            name: Between(0 if ms < 1 else min(ms / 1700, 1), max(ms * 1.7 / 1000, 0.001))
            for name, ms in zip(("p50", "p99"), lag, strict=True)
        },
        "Ended": {"": dialogues["ended"]},
        "Mean length": {"": approx(dialogues["mean_length"])},
        "The run so far": {name: approx(dialogues[name]) for name in scores},
        "Outcomes a second": per_s(outcomes),
        "Success by user type": each(types, "success_rate"),
        "Completion by user type": each(types, "completion_rate"),
        "Mean length by user type": each(types, "mean_length"),
        "Slot accuracy": {s: near(v) for s, v in dialogues["slot_accuracy"].items()},
        "First-try accuracy": {s: near(v) for s, v in dialogues["first_try_accuracy"].items()},
        "Accuracy": each(suites, "accuracy"),
        "Cases a second": per_s({o: sum(suite[o] for suite in suites.values()) for o in cases}),
        "Precision so far": each(suites, "precision", approx),
        "Recall so far": each(suites, "recall", approx),
        "F1 so far": each(suites, "f1", approx),
        "Rejection rate so far": each(suites, "rejection_rate", approx),
        "NDCG so far": each(suites, "ndcg", approx),
        "MRR so far": each(suites, "mrr", approx),
        "Progress": {"": 1},
        "Time left": {"": 0},
        "Gaps in the load": {"": 0},
        "Events excused": {"": sum(events.values()) - sum(unexcused.values())},
        "Events not excused": unexcused,
        "Answered right": {"dialogues": near(dialogues["success_rate"])} | each(suites, "accuracy"),
        "Physical memory": {
            "bot peak": near(rss.max),
            "bot hourly low": Between(rss.min, rss.mean),
        },
        "Memory growth a day": {"bot": approx(20 * 2**20 * 86400, rel=0.5)},  # the planted leak
        "Virtual memory": peak("vms"),
        "CPU cores busy": {"bot": Between(cpu.min, cpu.max)},
        "CPU time per turn": {"bot": Between(cpu.min / turns["per_s"], cpu.max / turns["per_s"])},
        "Handles": {"bot": near(total.gauges["bot", "handles"].max)},
        "Threads": peak("threads"),
        "Sockets": peak("sockets"),
        "Network": per_s(total.by("wire_bytes", 0)),
        "Host CPU": peak("cpu", "host", "tester"),
        "Host memory": peak("memory_used", "host", "tester"),
        "Tester memory": peak("rss", "tester", "tester"),
    }


def expected_of_chat(summary):
    tokens = summary["tokens"]
    return {
        "Time to first token": bucketed(summary["first_token"], "p50", "p99")
        | {"reasoning p50": bucketed(summary["first_reasoning"], "p50")["p50"]},
        "Time between chunks": bucketed(summary["chunk_gap"], "p50", "p99"),
        "Tokens a second": {
            "prompt": near(tokens["per_s"] * 9 / 4),
            "completion": near(tokens["per_s"]),
            "in one stream": near(tokens["per_stream_per_s"]),
        },
        "GPUs busy": {"engine": GAUGES["gpu"]},
        "GPU memory": {"engine": GAUGES["gpu_memory"]},
        "Gauges that the scenario names": {"engine queue": GAUGES["depth"]},
    }


EXPECTED_OF_SHAPED = {
    "Arrivals a second": {"actual": approx(10, rel=0.25), "planned": approx(10)},
    "Planned level and phase": {"level": approx(2), "spike": approx(2)},
}


def worded(panel, value):
    for mapping in panel["fieldConfig"]["defaults"].get("mappings", ()):
        return mapping["options"][f"{value:g}"]["text"]
    return value


def shown(server, run, panel):
    return {
        re.sub(r"\{\{(\w+)\}\}", lambda m, its=labels: its[m[1]], target["legendFormat"]): worded(
            panel, value
        )
        for target in panel["targets"]
        for labels, value in ask(server, run, target["expr"])
    }


@pytest.mark.parametrize(
    "panel",
    [panel for board in BOARDS.values() for panel in board["panels"] if panel["type"] != "row"],
    ids=lambda panel: panel["title"],
)
def test_each_panel_shows_the_runs_figures(scraped, panel):
    server, runs, _ = scraped
    title, sick, chat = panel["title"], runs["sick"], runs["chat"]
    if title in (expected := expected_of_chat(chat.summary)):
        assert shown(server, chat, panel) == expected[title]
    elif title in EXPECTED_OF_SHAPED:
        assert shown(server, runs["killed"], panel) == EXPECTED_OF_SHAPED[title]
    elif panel["type"] == "heatmap":
        buckets = shown(server, sick, panel)  # the bot takes 5 ms or more
        assert buckets["0.003"] == 0 < buckets["0.1"]
        assert buckets["+Inf"] == approx(sick.summary["latency"]["count"], rel=0.25)
    else:
        with Record(sick.folder) as record:
            assert (
                shown(server, sick, panel) == expected_of_sick(sick.summary, record.total())[title]
            )


@pytest.mark.parametrize("name", BOARDS)
def test_variables_and_annotations(scraped, name):
    server, runs, _ = scraped
    sick, chat = runs["sick"], runs["chat"]
    query = BOARDS[name]["templating"]["list"][1]["query"]
    metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", query).groups()
    choices = server.api(f"label/{label}/values", **{"match[]": metric})
    assert sorted(choices) == sorted(run.label for run in runs.values())

    events, maintenance = (found["expr"] for found in BOARDS[name]["annotations"]["list"])
    started = datetime.fromisoformat(sick.summary["run"]["started"]).timestamp()
    marks = {labels["kind"]: ms / 1000 - started for labels, ms in ask(server, sick, events)}
    starts = [e["start_s"] for e in sick.summary["stability"]["events"] if e["kind"] == "errors"]
    assert marks["errors"] == approx(max(starts), abs=0.01)
    assert [value for _, value in ask(server, chat, maintenance)] == [1]
    assert not ask(server, sick, maintenance)


def test_each_alert_fired_for_the_run_that_earned_it(scraped):
    server, runs, _ = scraped
    names = {run.label: name for name, run in runs.items()}
    (group,) = server.api("rules")["groups"]
    assert {rule["health"] for rule in group["rules"]} == {"ok"}
    fired = {rule["name"].removeprefix("Loadeval"): set() for rule in group["rules"]}
    for labels, _ in server.query('max_over_time(ALERTS{alertstate="firing"}[1h])'):
        fired[labels["alertname"].removeprefix("Loadeval")].add(names[labels["run"]])
    for alert in ("MemoryRunningOut", "HandlesRunningOut", "Event", "PartFailing"):
        fired[alert] -= {"killed"}  # Its few seconds are all warm-up.
    if runs["chat"].summary["stability"]["events"]:  # A busy machine can slow it down.
        fired["Event"].discard("chat")
        fired["PartFailing"].discard("chat")
    # Any run of eight seconds may leave a part undecided. The next test covers this alert.
    del fired["PartInconclusive"]
    assert fired == {
        "PartFailing": {"sick"},
        "Event": {"sick"},
        "TurnsFailing": {"sick"},
        "GateFailing": {"sick"},
        "InvariantBroken": {"sick"},
        "MemoryRunningOut": {"sick"},
        "HandlesRunningOut": {"sick"},
        "TesterSaturated": set(),
        "TesterGone": {"killed"},
    }


def test_alerts_keep_their_timing(tmp_path):
    """What a short run cannot show: a saturated tester, maintenance, and hours of warm-up."""

    def case(alert, at, fires, **series):
        inputs = [
            {"series": f"loadeval_{name}" + ("" if "{" in name else '{run="r"}'), "values": values}
            for name, values in series.items()
        ]
        expr = f'count(ALERTS{{alertname="Loadeval{alert}", alertstate="firing"}})'
        samples = [{"labels": "{}", "value": 1}] * fires
        checks = [{"expr": expr, "eval_time": at, "exp_samples": samples}]
        return {"interval": "1m", "input_series": inputs, "promql_expr_test": checks}

    busy = {"worker_seconds_total": "0+60x20"}
    failing = {'turns_total{run="r",result="failed"}': "0+60x20"}
    limit = {"target_memory_limit_bytes": "4000x200"}

    def part(name, status, judged="0+60x400", ended="0x400"):
        """A part has this status from the start of a run of ten hours, with two of warm-up."""
        key = f'part{{run="r",part="{name}",status="{status}"}}'
        plan = {"planned_seconds": "36000x400", "warm_up_seconds": "7200x400"}
        return {key: "1x400", "judged_seconds": judged, "run_ended": ended} | plan

    cases = [
        case("PartFailing", "59m", False, **part("up", "fail")),
        case("PartFailing", "61m", True, **part("up", "fail")),
        case("PartFailing", "70m", False, **part("up", "fail", judged="3500x400")),
        case("PartFailing", "6m", True, **part("up", "fail", ended="0x5 1x9")),
        case("PartFailing", "239m", False, **part("steady", "fail")),
        case("PartFailing", "241m", True, **part("steady", "fail")),
        case("PartFailing", "6h", False, **part("up", "inconclusive")),
        case("PartInconclusive", "5h", False, **part("steady", "inconclusive")),
        case("PartInconclusive", "320m", True, **part("steady", "inconclusive")),
        case("PartInconclusive", "320m", False, **part("steady", "pass")),
        case("TesterSaturated", "9m", True, worker_saturated_seconds_total="0+30x20", **busy),
        case("TesterSaturated", "9m", False, worker_saturated_seconds_total="0+3x20", **busy),
        case("TurnsFailing", "9m", True, maintenance="0x20", **failing),
        case("TurnsFailing", "9m", False, maintenance="1x20", **failing),
        case("MemoryRunningOut", "70m", True, target_resident_memory_bytes="100+5x200", **limit),
        case("MemoryRunningOut", "70m", True, target_memory_bytes="100+5x200", **limit),
        case(
            "MemoryRunningOut",
            "70m",
            False,
            target_memory_bytes="100x200",
            target_resident_memory_bytes="100+5x200",
            **limit,
        ),
        case(
            "MemoryRunningOut", "70m", False, target_resident_memory_bytes="0+99x5 500x200", **limit
        ),
    ]
    rules = [str(shipped("grafana") / "alerts.yml")]
    (tmp_path / "cases.yml").write_text(json.dumps({"rule_files": rules, "tests": cases}))
    subprocess.run(["promtool", "test", "rules", tmp_path / "cases.yml"], check=True)
