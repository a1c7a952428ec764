"""The closing summary in the terminal: the verdict, its reasons, then the figures."""

import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from loadeval.analysis.findings import of_target
from loadeval.messages.formatting import amount, format_duration, number, percent
from loadeval.report.terminal.live import show

Summary = Mapping[str, Any]
_COLOURS = {"pass": 32, "fail": 31, "inconclusive": 33}
_CAUSES = 5


def show_verdict(verdict: str, title: str) -> None:
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        print(f"\n\033[1;{_COLOURS[verdict]}m{verdict.upper()}\033[0m", end="")
        show(f"  {title}")
    else:
        show(f"\n{verdict.upper()}  {title}")


def show_summary(summary: Summary, folder: Path) -> None:
    run = summary["run"]
    demo = " (the built-in demo bot, not a real system)" if run["demo"] else ""
    loaded = format_duration(summary["coverage"]["loaded_s"])
    title = f"{run['command']} of {run['name']}{demo}: {run['users']:,} users for {loaded}"
    show_verdict(summary["verdict"], title)
    lines = [f"  - {reason}" for reason in summary["reasons"]] + [""]
    rows = [*figure_rows(summary), *gate_rows(summary["gates"])]
    rows += [("not judged", text) for text in summary["not_judged"]]
    report = folder / "report.html"
    rows.append(("report", str(report if report.exists() else folder / "summary.json")))
    show("\n".join(lines + aligned(rows)))


def aligned(rows: list[tuple[str, str]]) -> list[str]:
    width = max(len(name) for name, _ in rows)
    above = ["", *(name for name, _ in rows)]
    return [
        f"  {'' if name == last else name:<{width}}  {text}"
        for (name, text), last in zip(rows, above, strict=False)
    ]


def gate_rows(gates: list[dict[str, Any]]) -> Iterator[tuple[str, str]]:
    for gate in gates:
        if gate["status"] != "not_judged":
            value = "no data" if gate["value"] is None else number(gate["value"])
            default = ", default" if gate["default"] else ""
            yield "gates", f"{gate['status']}: {gate['gate']} ({value}{default})"


def figure_rows(summary: Summary) -> Iterator[tuple[str, str]]:
    turns, speed = summary["turns"], summary["throughput"]
    kinds = ", ".join(f"{kind} {count:,}" for kind, count in turns["errors"].items())
    failed = f"{turns['failed']:,} failed" + (f" ({kinds})" if kinds else "")
    yield "turns", f"{turns['total']:,} at {amount(turns['per_s'])} a second, {failed}"
    for name in ("latency", "first_token"):
        if summary[name]["count"]:
            keys = ("mean", "p50", "p90", "p99", "max")
            times = ", ".join(f"{key} {amount(summary[name][f'{key}_ms'])}" for key in keys)
            yield name.replace("_", " "), f"{times} ms"
    if (by_turn := summary["latency"].get("by_turn", []))[10:]:
        steps = [*by_turn[:-1:4], by_turn[-1]]
        yield "by turn", ", ".join(f"{r['turn']}: {amount(r['mean_ms'])} ms" for r in steps)
    if (tokens := summary["tokens"])["completion"] is not None:
        pace = f"{amount(tokens['per_s'])} a second"
        yield "tokens", f"{tokens['prompt'] or 0:,} in, {tokens['completion']:,} out, {pace}"
    rates = (amount(speed[key]) for key in ("text_kb_per_s", "wall_kb_per_s"))
    yield "text", "{} KB per second of response time, {} KB per second of load".format(*rates)
    if summary["dialogues"]:
        yield from _dialogues(summary["dialogues"])
    for name, suite in summary["suites"].items():
        shown = dict.fromkeys((*suite["required"], "accuracy"))
        scores = ", ".join(f"{key} {percent(suite[key])}" for key in shown)
        yield "suites", f"{name}: {suite['cases']:,} cases, {scores}"
    yield from _stability(summary)


def _dialogues(figures: Summary) -> Iterator[tuple[str, str]]:
    rates = (percent(figures[key]) for key in ("success_rate", "completion_rate"))
    text = "{:,} ended, success {}, completion {}".format(figures["ended"], *rates)
    yield "dialogues", f"{text}, mean length {amount(figures['mean_length'])}"
    if others := {k: n for k, n in figures["outcomes"].items() if n and k != "success"}:
        yield "dialogues", ", ".join(f"{outcome} {count:,}" for outcome, count in others.items())
    if figures["system_accuracy"] is not None:
        yield "slots", ", ".join(f"{s} {percent(a)}" for s, a in figures["slot_accuracy"].items())
    for row in figures["causes"]["values"][:_CAUSES]:
        yield "causes", f"{row['slot']} = {row['value']}: {_missed(row)}"
    for row in figures["causes"]["templates"][:2]:
        yield "causes", f'{row["slot"]} as "{row["template"]}": {_missed(row)}'


def _missed(row: Summary) -> str:
    return f"missed {row['missed']:,} of {row['stated']:,} first tries"


def _stability(summary: Summary) -> Iterator[tuple[str, str]]:
    stability = summary["stability"]
    for owner, resources in of_target(stability["resources"]).items():
        if resources:
            groups: dict[str, list[str]] = {}
            for name, trend in resources.items():
                groups.setdefault(trend["verdict"], []).append(name)
            verdicts = "; ".join(f"{', '.join(names)} {word}" for word, names in groups.items())
            yield "resources", f"{owner}: {verdicts}"
    if counts := {kind: n for kind, n in stability["event_counts"].items() if n}:
        yield "events", ", ".join(f"{kind} {count}" for kind, count in counts.items())
    for gap in summary["coverage"]["gaps"][:_CAUSES]:
        yield (
            "gaps",
            f"{format_duration(gap['start_s'])} to {format_duration(gap['end_s'])}: {gap['cause']}",
        )
    if cold_start_s := summary["run"]["trial"].get("cold_start_s"):
        yield "cold start", format_duration(cold_start_s)
