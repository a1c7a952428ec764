import json
from datetime import datetime, timedelta

import numpy as np
import pytest
from typer.testing import CliRunner

from loadeval.cli import app
from loadeval.core.errors import InputError
from loadeval.datasets.timeseries.prometheus import is_range_query, read_range_query
from loadeval.datasets.timeseries.table import read_timeseries

HOURS = range(168)
START = datetime(2025, 3, 3)


@pytest.fixture
def write(tmp_path):
    def write(*lines):
        (path := tmp_path / "export.csv").write_text("\n".join(lines), encoding="utf-8")
        return path

    return write


def trend(path, *options):
    return CliRunner().invoke(app, ["trend", str(path), *options])


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%Y-%m-%dT%H:%M:%S+08:00",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%y %H:%M",
        "%a %b %d %H:%M:%S %Y",
        "%d %B %Y %H:%M UTC",
        "%Y年%m月%d日 %H:%M",
        "%Y%m%dT%H%M%S",
        lambda at: int(at.timestamp()),
        lambda at: int(at.timestamp() * 1000),
        lambda at: 45719 + (at - START) / timedelta(days=1),
        lambda at: f"{(at - START) / timedelta(hours=1):g}h",
    ],
)
def test_spellings_of_time_in_any_order(write, spelling):
    def cell(hour):
        at = START + timedelta(hours=hour)
        return at.strftime(spelling) if isinstance(spelling, str) else spelling(at)

    table = read_timeseries(write("Time,x", *(f"{cell(hour)},{hour}" for hour in HOURS[::-1])))
    assert table.times == pytest.approx(np.arange(168) * 3600, abs=0.01)
    assert list(table.columns["x"].values) == list(HOURS)


def test_time_zones_named_units_and_other_layouts(write):
    for lines in (
        ("t,x", "2025-03-30T01:00+01:00,1", "2025-03-30T03:00+02:00,2"),
        ("elapsed (min),x", "0,1", "60,2"),
        ("Date,Time,x", "2025-03-30,23:30,1", "2025-03-31,00:30,2"),
        ("x,Timestamp", "1,0", "2,3600"),
        ("t,x,host", "0,1,a", "3600,1,a", "3600,3,a"),
    ):
        table = read_timeseries(write(*lines))
        assert (list(table.times), list(table.columns["x"].values)) == ([0, 3600], [1, 2])


@pytest.mark.parametrize(
    ("name", "cells", "values", "unit"),
    [
        ("x", ["900 MiB", "1.25 GiB", "0"], [900 * 2**20, 1.25 * 2**30, 0], "bytes"),
        ("x", ["999 MB", "1.01 GB"], [999e6, 1.01e9], "bytes"),
        ("rss (MB)", ["1.234,5", "2"], [1234.5 * 2**20, 2 * 2**20], "bytes"),
        ("x", ["45%", "4,5 %", "", "NaN"], [45, 4.5, np.nan, np.nan], "%"),
        ("x", ["1,234,567", "1,234", "1.5e3"], [1234567, 1234, 1500], ""),
        ("x", ["1\u202f234,5", "−2"], [1234.5, -2], ""),
        ("x", ["950", "1.05 K"], [950, 1050], ""),
        ("x", ["900 ms", "1.1 s"], [0.9, 1.1], "s"),
    ],
)
def test_spellings_of_values(write, name, cells, values, unit):
    path = write(f"t;{name}", *(f"{at};{cell}" for at, cell in enumerate(cells)))
    column = read_timeseries(path).columns[name]
    assert (column.values, column.unit) == (pytest.approx(values, nan_ok=True), unit)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (("t;x", "0;1,234", "1;1,235"), "line 2.*--decimal"),
        (("t;x", "0;998", "1;1.002"), "line 3.*--decimal"),
        (("t,x", "01/02/2025,1", "02/02/2025,1"), "day or its month first"),
        (("t,x", "2025-01-01,1", "soon,1"), "line 3.*not a time"),
        (("t,x", "0,1", "1,oops"), "line 3.*not a number"),
        (("t,x", "0,1 GiB", "1,45%"), "line 3.*kind of unit"),
        (("t,x", "0,1", "1,1e400"), "line 3.*limit"),
        (("t,x", "0,1", "1740000000,1", "1740000060,1"), "line 2.*years away"),
        (("t,x", "23:59,1", "00:01,1"), "line 3.*midnight"),
        (("t,pod,x", "0,a,1", "0,b,2", "1,a,1", "1,b,2"), "'pod' tells several series apart"),
        (("0,1", "1,2"), "must name the columns"),
        (("t", "1"), "at least one series"),
    ],
)
def test_bad_tables_name_the_cause(write, lines, message):
    with pytest.raises(InputError, match=message):
        read_timeseries(write(*lines))


def test_verdicts_and_exit_status(write):
    rows = [(hour * 3600, 500 + hour % 2, 500 + hour, "" if hour > 99 else 40) for hour in HOURS]

    def run(*places):
        names = ("seconds", "flat_mb", "leak\x1b[2J MB", "open_fds")
        return write(*(",".join(str(row[at]) for at in (0, *places)) for row in (names, *rows)))

    assert [trend(run(*places)).exit_code for places in ([1], [1, 2, 3], [1, 3])] == [0, 1, 3]
    assert "\x1b" not in trend(run(2)).output
    flat, leak, fds = json.loads(trend(run(1, 2, 3), "--json").stdout).values()
    assert [each["verdict"] for each in (flat, leak, fds)] == ["stable", "growing", "inconclusive"]
    assert leak["pace_per_day"] == pytest.approx(24 * 2**20)
    assert fds["unit"] == "handles"
    assert trend(run(2), "--budget", "0.5").exit_code == 3


def test_coarse_rounding_is_not_stable(write):
    rows = (f"{hour * 3600},{1.2 + 0.12 * hour / 168:.1f} GiB" for hour in HOURS)
    result = trend(write("t,memory", *rows))
    assert result.exit_code == 3
    assert "rounded" in result.output


def test_restarts_can_be_named(write):
    path = write("t,rss_mb", *(f"{hour * 3600},{500 + 5 * (hour % 56)}" for hour in HOURS))
    assert trend(path).exit_code != 0
    assert trend(path, "--restart", "56h", "--restart", "112h").exit_code == 1


def range_query(*series, kind="matrix"):
    result = [
        {"metric": labels, "values": [[1_800_000_000 + 3600 * h, str(v)] for h, v in points]}
        for labels, points in series
    ]
    return json.dumps({"status": "success", "data": {"resultType": kind, "result": result}})


def test_each_series_of_a_range_query_is_judged_over_its_own_time(write):
    memory, cpu = "process_resident_memory_bytes", "process_cpu_seconds_total"
    query = range_query(
        ({"__name__": memory, "pod": "free-1"}, [(h, 10**9 + h * 10**7) for h in HOURS]),
        ({"__name__": memory, "pod": "b"}, [(h, "NaN" if h == 9 else 10**9) for h in HOURS[:80]]),
        ({"__name__": cpu}, [(h, 900 * (h % 100)) for h in HOURS]),
    )
    result = trend(write(query), "--json")
    found = json.loads(result.stdout)
    assert {name: each["verdict"] for name, each in found.items()} == {
        memory + '{pod="free-1"}': "growing",
        memory + '{pod="b"}': "stable",
        f"rate({cpu})": "stable",
    }
    assert found[memory + '{pod="free-1"}']["pace_per_day"] == pytest.approx(24e7)
    assert (found[f"rate({cpu})"]["level"], result.exit_code) == (0.25, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (range_query(), "matched no series"),
        (range_query(({}, [(0, 1)]), kind="vector"), "query_range"),
        (range_query(({}, [(0, 1)]), ({}, [(0, 2)])), "same labels"),
        (range_query(({}, [(0, "many")])), r"not a Prometheus range query.*values\[0\]"),
        (range_query(({}, [(0, 1e99)])), "past the limit"),
        (range_query(({}, [(0, 1), (10**6, 1)])), "years apart"),
        (range_query(({}, [(0, 1)]))[:-5], "not a Prometheus range query"),
        ('{"status": "error", "errorType": "bad_data", "error": "parse error"}', "parse error"),
    ],
)
def test_bad_range_queries_name_the_cause(write, text, message):
    path = write(text)
    assert is_range_query(path)
    with pytest.raises(InputError, match=message):
        read_range_query(path)


def test_rows_of_json_are_not_taken_for_a_range_query(write):
    assert not is_range_query(write('{"time": 0, "status": "success", "data": 1}'))


@pytest.mark.parametrize("name", ["node_memory_MemAvailable_bytes", "free_mb", "可用内存"])
def test_free_memory_leaks_downward(write, name):
    def judged(gib_an_hour):
        rows = (f"{hour * 3600},{16 - gib_an_hour * hour:.3f} GiB" for hour in HOURS)
        return json.loads(trend(write(f"t,{name}", *rows), "--json").stdout)[name]

    verdicts = [judged(pace)["verdict"] for pace in (-0.09, 0, 0.001, 0.09)]
    assert verdicts == ["stable", "stable", "inconclusive", "growing"]
    assert judged(0.09)["exhaustion_s"] == pytest.approx((16 / 0.09 - 167) * 3600, rel=0.01)
    assert judged(0.09)["line"][-1][1] == pytest.approx(0.97 * 2**30, rel=0.1)
