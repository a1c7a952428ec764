"""An imported log is judged as a soak."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from loadeval.core.errors import InputError
from loadeval.logs.importer import ImportOptions, import_log
from loadeval.logs.resources import TableOptions
from loadeval.record.store import Record
from tests.logs.logs import FIRST_MS, imported, sample, steady, text_of
from tests.support.cli import loadeval

MB = 2**20


def events(run):
    return [(e["kind"], round(e["start_s"]), round(e["end_s"])) for e in run["stability.events"]]


def test_a_healthy_log_passes_with_the_figures_that_numpy_gives(tmp_path):
    rows, random = steady(60, users=10), np.random.default_rng(2)
    for row in rows:
        row |= {"elapsed": int(random.lognormal(4, 0.5)), "label": random.choice(["a.b", "c"])}
    run = imported(tmp_path, rows)
    parts = {"up": "pass", "fast": "pass", "right": "not_asked", "steady": "not_asked"}
    assert (run["parts"], run["run.users"], run["run.imported_from"]) == (parts, 10, "log.csv")
    own = [row["elapsed"] for row in rows if row["label"] == "c"]
    expected = np.percentile(own, [50, 90, 99], method="inverted_cdf")
    assert [run[f"suites.c.latency.p{p}_ms"] for p in (50, 90, 99)] == pytest.approx(expected, 1e-3)


@pytest.mark.parametrize(
    ("cells", "part"),
    [(["true"] * 7 + [""], "pass"), (["true", "FALSE", "false", "null"], "fail"), ([""], None)],
)
def test_the_column_right_is_judged(tmp_path, cells, part):
    rows = [row | {"right": cells[at % len(cells)]} for at, row in enumerate(steady())]
    assert imported(tmp_path, rows + steady(label="health"))["parts.right"] == (
        part or "inconclusive"
    )


def test_silence_with_nobody_waiting_is_a_gap_and_no_hang(tmp_path):
    run = imported(tmp_path, steady(30) + steady(30, 150))
    assert (run["verdict"], events(run)) == ("inconclusive", [])
    assert [(gap["start_s"], gap["end_s"]) for gap in run["coverage.gaps"]] == [(30, 150)]
    assert run["turns.per_s"] == pytest.approx(8, 0.01)


def test_silence_with_users_waiting_is_a_hang_and_no_gap(tmp_path):
    stuck = [sample(30_000, 40_000, thread=thread) for thread in range(4)]
    run = imported(tmp_path, steady(30) + stuck + steady(30, 70))
    assert (run["parts.up"], run["coverage.gaps"]) == ("fail", [])
    assert events(run) == [("hang", 30, 70)]


def test_one_request_that_never_ends_does_not_stand_for_load(tmp_path):
    run = imported(tmp_path, [*steady(30), sample(1000, 86_400_000)])
    assert run["verdict"] == "inconclusive"


@pytest.mark.parametrize(
    "rows",
    [
        [row for start_s in range(0, 600, 60) for row in steady(3, start_s)],
        [sample(int(ms)) for ms in np.cumsum(np.random.default_rng(3).exponential(20_000, 300))],
    ],
    ids=["paced", "light"],
)
def test_pauses_that_are_the_tests_habit_are_no_gaps(tmp_path, rows):
    run = imported(tmp_path, rows)
    assert (run["verdict"], run["coverage.gaps"]) == ("pass", [])


def test_an_outage_is_timed_from_the_timeout_that_the_log_shows(tmp_path):
    timeout = {"elapsed": 5000, "code": "java.net.SocketTimeoutException"}
    lost = [sample(at, thread=t, **timeout) for at in range(30_000, 70_000, 5000) for t in range(4)]
    run = imported(tmp_path, steady(30) + lost + steady(30, 70))
    assert (run["turns.errors"], events(run)) == ({"timeout": 32}, [("hang", 30, 70)])


def test_a_gate_is_held_over_every_period(tmp_path):
    rows = steady(20) + steady(5, 20, elapsed=300) + steady(35, 25)
    run = imported(tmp_path, rows, gates=["latency.p50_ms < 99", "latency.p50_ms < 99 in every 5s"])
    assert [gate["status"] for gate in run["gates"][:2]] == ["pass", "fail"]


@pytest.mark.parametrize(
    ("gate", "cause"),
    [
        ("latency is low", "is not a gate"),
        ("latency.p98_ms < 5", "did you mean"),
        ("suites.chat.latncy.p99_ms < 5", "did you mean 'latency'"),
        ("first_token.p50_ms < 5", "a log does not show first_token"),
        ("turns.error_rate < 1% in every 1m or stop", "leave out 'or stop'"),
    ],
)
def test_a_bad_gate_is_refused_before_the_log_is_opened(tmp_path, gate, cause):
    with pytest.raises(InputError, match=cause):
        import_log(tmp_path / "missing.jtl", tmp_path / "run", ImportOptions(gates=[gate]))


def test_a_folder_with_anything_in_it_is_left_alone(tmp_path):
    (tmp_path / "run").mkdir()
    assert imported(tmp_path, steady(1))["turns.total"] == 8
    before = (tmp_path / "run" / "record.sqlite").read_bytes()
    for out in ("run", "log.csv"):
        with pytest.raises(InputError, match="already exists"):
            imported(tmp_path, steady(2), out)
    assert (tmp_path / "run" / "record.sqlite").read_bytes() == before


def table(folder, header, cells, time=lambda at_s: FIRST_MS + 1000 * at_s):
    """Readings from a minute before a log of two minutes until a minute after it."""
    rows = [f"{time(at_s)},{cells(at_s)}" for at_s in range(-60, 180)]
    (folder / "table.csv").write_text("\n".join([f"time,{header}", *rows]))
    return folder / "table.csv"


def dates(zone, spelling="%Y-%m-%d %H:%M:%S"):
    return lambda at_s: datetime.fromtimestamp(FIRST_MS / 1000 + at_s, zone).strftime(spelling)


@pytest.mark.parametrize(
    ("time", "zone"),
    [
        (lambda at_s: FIRST_MS + 1000 * at_s, None),
        (lambda at_s: at_s, ZoneInfo("Asia/Tokyo")),
        (dates(UTC), None),
        (dates(ZoneInfo("Asia/Tokyo")), ZoneInfo("Asia/Tokyo")),
        (dates(ZoneInfo("America/Lima"), "%Y-%m-%dT%H:%M:%S%z"), ZoneInfo("Asia/Tokyo")),
    ],
)
def test_resources_are_put_on_the_logs_clock(tmp_path, time, zone):
    path = table(tmp_path, "queue", lambda at_s: 100 + at_s, time)
    imported(tmp_path, steady(120), resources=path, table=TableOptions(zone=zone))
    with Record(tmp_path / "run") as record:
        readings = [window.gauges["target", "queue"].mean for window in record.windows()]
    assert readings == list(range(100, 220))


@pytest.mark.parametrize(
    ("header", "cell", "gauge", "value"),
    [
        ("rss_mb", "512", "rss", 512 * MB),
        ("RSS", "512 MiB", "rss", 512 * MB),
        ("process_open_fds", "40", "handles", 40),
        ("rss", "512", "rss (no unit)", 512),
        ("bot-7d9f", "1 GiB", "bot-7d9f (bytes)", 1024 * MB),
        ("CPU %", "150", "cpu", 1.5),
        ("container_memory_cache", "1 GiB", "host_container_memory_cache", 1024 * MB),
        ("network", "2 kB/s", "network (bytes/s)", 2048),
    ],
)
def test_a_column_is_one_of_our_resources_only_in_its_unit(tmp_path, header, cell, gauge, value):
    imported(tmp_path, steady(3), resources=table(tmp_path, header, lambda _: cell))
    with Record(tmp_path / "run") as record:
        assert record.total().gauges["target", gauge].mean == value


@pytest.mark.parametrize(("mb_a_second", "part"), [(0, "pass"), (2, "fail")])
def test_resources_are_judged(tmp_path, mb_a_second, part):
    path = table(tmp_path, "rss_mb", lambda at_s: 300 + mb_a_second * at_s + at_s % 3 / 10)
    assert imported(tmp_path, steady(120), resources=path)["parts.steady"] == part


def test_a_restart_in_the_resources_is_a_crash_and_hides_no_leak(tmp_path):
    def cells(at_s):
        return f"{300 + 10 * ((at_s + 5) % 45)},{(at_s + 5) % 45}"

    found = imported(tmp_path, steady(120), resources=table(tmp_path, "rss_mb,uptime", cells))
    assert (found["parts.up"], found["parts.steady"]) == ("fail", "fail")
    assert found["stability.event_counts.crash"] == 2


@pytest.mark.parametrize(("memory", "part"), [(",rss_mb", "pass"), ("", "inconclusive")])
def test_a_counter_of_cpu_time_is_no_leak_and_no_evidence_alone(tmp_path, memory, part):
    def cells(at_s):
        return f"{0.3 * at_s:.2f}" + (",300" if memory else "")

    path = table(tmp_path, "process_cpu_seconds_total" + memory, cells)
    assert imported(tmp_path, steady(120), resources=path)["parts.steady"] == part


def test_a_long_name_does_not_make_a_column_of_restarts_part_of_the_time(tmp_path):
    restarts = "kube_pod_container_status_restarts_total{pod=bot-7d9f8b6c5-x2x4z namespace=support}"
    path = table(tmp_path, f"queue,{restarts}", lambda at_s: f"{100 + at_s},0")
    imported(tmp_path, steady(3), resources=path)
    with Record(tmp_path / "run") as record:
        assert next(record.windows()).gauges["target", "queue"].mean == 100


def test_resources_of_another_time_are_refused(tmp_path):
    path = table(tmp_path, "rss_mb", lambda _: 300, dates(ZoneInfo("Asia/Tokyo")))
    with pytest.raises(InputError, match=r"table\.csv: .* cover under half .* --zone"):
        imported(tmp_path, steady(120), resources=path)


def test_the_command_writes_a_run_that_holds_no_secret_and_can_be_reported_again(tmp_path):
    labels = ["<script>alert(1)</script>", "=1+1", 'a.b "c"', "https://h/chat?token=s3cretT0KEN"]
    rows = [row for label in labels for row in steady(10, label=label, right="true")]
    rows[0] |= {"success": "false", "URL": labels[-1], "responseMessage": labels[-1]}
    (tmp_path / "log.jtl").write_text(text_of(rows))
    gate = """suites.'a.b "c"'.latency.p50_ms < 10"""
    result = loadeval(tmp_path, "import", "log.jtl", "--out", "out", "--gate", gate)
    assert (result.status, result.summary["parts"]["fast"]) == (1, "fail")
    first = result.summary
    assert (loadeval(tmp_path, "report", "out").status, result.summary) == (1, first)
    with Record(result.folder) as record:
        stored = repr([record.manifest, *record.windows(), *record.eras()])
    files = "".join(path.read_text(errors="replace") for path in result.folder.iterdir())
    assert not re.search(f"s3cret|{re.escape(str(tmp_path))}", stored + files + result.output)
    assert labels[0] not in (result.folder / "report.html").read_text()
