import json

import numpy as np
import pytest

from loadeval.analysis.leaks.resources import judge_resources
from loadeval.analysis.series import Series
from loadeval.core.window import ProcessEvent
from loadeval.messages.plain import as_plain
from loadeval.scenario.root import from_plain

MB = 2**20
T = np.arange(60.0)


def judged(gauges, turns=200, events=(), row_s=1, wire=500, failed=0, **keys):
    rows = np.ones(max(np.size(values) for values in gauges.values()))
    start = (np.cumsum(rows) - 1) * row_s
    columns = {"start_s": start, "end_s": start + row_s, "loaded_s": rows * row_s}
    columns |= {"turns": rows * turns, "failed": rows * failed, "wire_bytes": rows * turns * wire}
    tables = {tuple(k.split(".")): np.outer(rows * v, np.ones(3)) for k, v in gauges.items()}
    scenario = from_plain({"target": {"kind": "demo"}, "dialogues": {"tasks": "t.csv"}, **keys})
    found = as_plain(judge_resources(Series(columns, tables, list(events)), scenario))
    return json.loads(json.dumps(found, allow_nan=False))


def verdicts(resources):
    return {name: trend["verdict"] for name, trend in resources.items()}


def test_limits_are_used_and_not_judged():
    found = judged(
        {
            "bot.handles": 20 + 5 * T,
            "bot.handles_limit": 1024,
            "bot.threads": 4 + 3 * (T > 35),  # Three more threads, added once, do not matter.
            "bot.queue": T,
            "bot.host_memory_used": 900 * MB,
            "bot.host_memory_total": 4000 * MB,
            "load.users": 10,
        }
    )
    assert list(found) == ["bot"]
    assert verdicts(found["bot"]) == {
        "handles": "growing",
        "threads": "stable",
        "queue": "growing",
        "host_memory_used": "stable",
        "network": "stable",
    }
    assert found["bot"]["handles"]["exhaustion_s"] == pytest.approx((1024 - 315) / 5)
    assert found["bot"]["network"]["level"] == pytest.approx(500)


def test_cpu_is_judged_per_turn():
    following = judged({"bot.cpu": 0.002 * (100 + 5 * T)}, turns=100 + 5 * T)["bot"]["cpu"]
    assert (following["verdict"], following["level"]) == ("stable", pytest.approx(2))
    choking = judged({"bot.cpu": np.ones(60)}, turns=3000 / (1 + T**2 / 40), wire=500 + 100 * T)
    assert verdicts(choking["bot"]) == {"cpu": "growing", "network": "growing"}


def test_contention_is_not_growth():
    for seed in range(100):
        rng = np.random.default_rng(seed)
        slowed = np.repeat(rng.uniform(1, 2, 6), 10) * rng.lognormal(0, 0.1, 60)
        assert judged({"bot.cpu": 0.3 * slowed})["bot"]["cpu"]["verdict"] != "growing"


def test_rows_with_few_or_failed_turns():
    turns = np.random.default_rng(1).poisson(0.5, 1200)
    ticked = np.diff(np.floor(np.cumsum(turns * 0.003) / 0.01), prepend=0) * 0.01
    cpu = judged({"bot.cpu": ticked}, turns=turns)["bot"]["cpu"]
    assert (cpu["verdict"], cpu["level"]) == ("stable", pytest.approx(3, rel=0.1))
    for load in ({"turns": 0}, {"failed": 200}, {"failed": 200 * (T > 30)}):
        assert judged({"bot.cpu": 0 * T + 0.1}, **load)["bot"]["cpu"]["verdict"] == "inconclusive"


def test_the_ramp_and_the_warm_up_are_left_out():
    gauges = {"bot.handles": 20 + 10 * np.minimum(np.arange(200.0), 170)}
    assert judged(gauges)["bot"]["handles"]["verdict"] != "stable"
    for keys in ({"load": {"ramp": "170s"}}, {"stability": {"warm_up": "170s"}}):
        assert judged(gauges, **keys)["bot"]["handles"]["verdict"] == "stable"
    assert "warm-up" in judged(gauges, load={"ramp": "1h"})["bot"]["handles"]["reason"]


def test_users_leaving_in_the_last_row_do_not_hide_a_leak():
    handles = 200 + 2 * T - 150 * (T == 59)
    assert judged({"bot.handles": handles})["bot"]["handles"]["verdict"] == "growing"


def test_a_restart_splits_only_its_owners_series():
    sawtooth = (100 + 2 * (np.arange(600) % 100)) * MB
    events = [
        ProcessEvent(at, kind, "bot") for at in range(100, 600, 100) for kind in ("exit", "start")
    ]
    found = judged({"bot.rss": sawtooth, "jvm.rss": sawtooth}, events=events)
    assert found["bot"]["rss"]["verdict"] == "growing"
    assert found["jvm"]["rss"]["verdict"] != "growing"


def test_the_offline_budget_is_for_three_days():
    gauges = {"bot.rss": 1000 * MB * (1 + 0.01 * np.arange(4320) / 1440)}
    assert judged(gauges, row_s=60)["bot"]["rss"]["verdict"] == "growing"
    assert judged(gauges, row_s=60, mode="offline")["bot"]["rss"]["verdict"] == "stable"
