"""The summary's figures for any slice of a run. docs/method.md defines each."""

from typing import Any

from loadeval.core.conversation import DIALOGUES
from loadeval.core.errors import BAD_ANSWERS, UNANSWERED
from loadeval.core.histogram import Histogram
from loadeval.core.manifest import Manifest
from loadeval.core.window import Window, ratio
from loadeval.scenario.root import Scenario
from loadeval.workloads.dialogue.figures import dialogue_figures
from loadeval.workloads.suite.figures import suite_figures

ERROR_KINDS = (*sorted(UNANSWERED), *BAD_ANSWERS)
_PERCENTS = {"p50_ms": 50, "p90_ms": 90, "p95_ms": 95, "p99_ms": 99, "p999_ms": 99.9}
MAX_LAG_MS = 50.0


def figures_of(window: Window, scenario: Scenario, manifest: Manifest) -> dict[str, Any]:
    turns = turn_figures(window)
    latency = latency_figures(window.histogram("latency"))
    kilobytes = window.total("text_bytes") / 1024
    sizes = {file.workload: file.rows for file in manifest.data}
    dialogues = None
    if scenario.dialogues:
        dialogues = dialogue_figures(window, scenario, manifest.slots)
        dialogues["latency"] = latency_figures(window.histogram("latency", DIALOGUES))
    stalled = ratio(max(window.total("stalled_s"), 0), window.loaded_s)
    return {
        "coverage": {
            "loaded_s": round(window.loaded_s, 3),
            "stalled_share": stalled and min(stalled, 1.0),
        },
        "turns": turns,
        "latency": latency | {"bands": _bands(window, scenario)},
        **{
            name: latency_figures(window.histogram(name))
            for name in ("first_token", "first_reasoning", "chunk_gap")
        },
        "tokens": _tokens(window),
        "throughput": {
            "text_kb_per_s": ratio(kilobytes, window.total("answer_ns") / 1e9),
            "wall_kb_per_s": ratio(kilobytes, _working_s(window)),
            "text_bytes": int(window.total("text_bytes")),
        },
        "dialogues": dialogues,
        "suites": {
            suite.name: suite_figures(window, suite, sizes[suite.name])
            | {"latency": latency_figures(window.histogram("latency", suite.name))}
            for suite in scenario.suites
        },
        "invariants": {
            rule.name: {
                "breaches": (breaches := int(window.total("breaches", rule.name))),
                "rate": ratio(breaches, turns["total"]),
                "allow": rule.allow,
            }
            for rule in scenario.invariants
        },
        "untimed_requests": {
            purpose: {
                "total": int(n),
                "failed": int(window.total("untimed_requests", purpose, "failed")),
            }
            for purpose, n in window.by("untimed_requests", 0).items()
        },
        "generator": _generator(window, scenario, manifest, latency),
    }


def turn_figures(window: Window) -> dict[str, Any]:
    errors = {kind: int(count) for kind, count in window.by("turns", 1).items()}
    total, ok = sum(errors.values()), errors.pop("ok", 0)
    return {
        "total": total,
        "ok": ok,
        "failed": total - ok,
        "error_rate": ratio(total - ok, total),
        "per_s": ratio(total, _working_s(window)),
        "mean_in_flight": ratio(window.total("busy_ns") / 1e9, _working_s(window)),
        "errors": dict(sorted(errors.items(), key=lambda item: -item[1])),
    }


def _working_s(window: Window) -> float:
    """Turns that end after the load are counted, so their time must be too.

    It is taken at the run's own concurrency, so that one straggler does not weigh as all users.
    """
    busy_s = window.total("busy_ns") / 1e9
    drain_s = min(window.total("drain_ns") / 1e9, busy_s)
    in_flight = ratio(busy_s - drain_s, window.loaded_s) or 0
    return window.loaded_s + drain_s / max(in_flight, 1)


def latency_figures(histogram: Histogram) -> dict[str, Any]:
    figures: dict[str, Any] = dict.fromkeys(("mean_ms", "min_ms", *_PERCENTS, "max_ms"))
    if histogram.count:
        figures["mean_ms"] = histogram.sum_ns / histogram.count / 1e6
        figures["min_ms"], figures["max_ms"] = histogram.min_ns / 1e6, histogram.max_ns / 1e6
        figures |= zip(_PERCENTS, histogram.percentiles_ms(*_PERCENTS.values()), strict=True)
    return figures | {"count": histogram.count}


def latency_by_turn(window: Window) -> list[dict[str, Any]]:
    """A row stands for the turns of a session from `turn` up to the next row's."""
    turns, nanos = (window.by("by_turn", 0, None, what) for what in ("turns", "ns"))
    return [
        {
            "turn": int(first),
            "turns": int(turns[first]),
            "mean_ms": nanos[first] / turns[first] / 1e6,
        }
        for first in sorted(turns, key=int)
    ]


def _bands(window: Window, scenario: Scenario) -> list[dict[str, Any]]:
    counts = window.by("bands", 0)
    return [
        {"below_ms": bound, "share": ratio(counts.get(str(band), 0), sum(counts.values()))}
        for band, bound in enumerate([*scenario.bands_ms, None])
    ]


def _tokens(window: Window) -> dict[str, Any]:
    tokens, writing = window.by("tokens", 0), window.by("writing", 0)
    counts = {
        kind: int(tokens[kind]) if kind in tokens else None for kind in ("prompt", "completion")
    }
    return counts | {
        "per_s": ratio(tokens["completion"], _working_s(window))
        if "completion" in tokens
        else None,
        "per_stream_per_s": ratio(writing.get("tokens", 0), writing.get("ns", 0) / 1e9),
    }


def _generator(
    window: Window, scenario: Scenario, manifest: Manifest, latency: dict[str, Any]
) -> dict[str, Any]:
    """`limit` says how the tester distorted the run, if it did: cpu, users or lag."""
    spent = window.by("worker_ns", 0)
    lag_ms = latency_figures(window.histogram("lag"))["p99_ms"]
    needed = _users_needed(window, scenario, manifest, latency)
    limit = None
    if spent.get("saturated", 0) > 0.1 * spent.get("wall", 0):
        limit = "cpu"
    elif needed and needed > 0.9 * scenario.load.users:
        limit = "users"
    elif lag_ms and lag_ms > max(MAX_LAG_MS, 0.1 * (latency["p99_ms"] or 0)):
        limit = "lag"
    return {
        "cpu_ratio": ratio(spent.get("cpu", 0), spent.get("wall", 0)),
        "lag_p99_ms": lag_ms,
        "saturated": limit is not None,
        "limit": limit,
        "users_needed": needed,
    }


def _users_needed(
    window: Window, scenario: Scenario, manifest: Manifest, latency: dict[str, Any]
) -> float | None:
    """Where arrivals waited for users: how many the rate needs while the target keeps its pace.

    Waits that the target caused by slowing down or freezing count against it, not the tester.
    """
    load, ok = scenario.load, window.total("turns", None, "ok")
    sent = window.total("turns") - window.total("turns", None, "dropped")
    started = window.total("started")
    waited_ms = window.total("waited_ns") / 1e6
    if not (load.rate and ok and started):
        return None
    service_ms = (window.total("answer_ns") / 1e6 - waited_ms) / ok
    if waited_ms / started < max(5.0, 0.1 * service_ms):
        return None
    unloaded_ms = max(latency["min_ms"], manifest.trial.get("median_ms", 0))
    # Under overload even the quick turns are slow. A target whose turns only vary keeps some quick.
    service = window.histogram("service")
    slowed = service.count and service.percentiles_ms(25)[0] > 2 * unloaded_ms + 2
    own_pace_ms = unloaded_ms if slowed else service_ms
    return float(load.rate * sent / started * (load.think.mean + own_pace_ms / 1000))
