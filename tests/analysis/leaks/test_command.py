import json

import pytest
from typer.testing import CliRunner

from loadeval.cli import app
from tests.datasets.helpers import range_query

HOURS = range(168)


@pytest.fixture
def write(tmp_path):
    def write(*lines):
        (path := tmp_path / "export.csv").write_text("\n".join(lines), encoding="utf-8")
        return path

    return write


def trend(path, *options):
    return CliRunner().invoke(app, ["trend", str(path), *options])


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


@pytest.mark.parametrize("name", ["node_memory_MemAvailable_bytes", "free_mb", "可用内存"])
def test_free_memory_leaks_downward(write, name):
    def judged(gib_an_hour):
        rows = (f"{hour * 3600},{16 - gib_an_hour * hour:.3f} GiB" for hour in HOURS)
        return json.loads(trend(write(f"t,{name}", *rows), "--json").stdout)[name]

    verdicts = [judged(pace)["verdict"] for pace in (-0.09, 0, 0.001, 0.09)]
    assert verdicts == ["stable", "stable", "inconclusive", "growing"]
    assert judged(0.09)["exhaustion_s"] == pytest.approx((16 / 0.09 - 167) * 3600, rel=0.01)
    assert judged(0.09)["line"][-1][1] == pytest.approx(0.97 * 2**30, rel=0.1)
