"""Which gates apply, and whether each holds."""

import re
from collections.abc import Mapping
from typing import Any

from loadeval.analysis.figures import ERROR_KINDS
from loadeval.core.errors import OVERDUE, TESTER_LIMIT, InputError, suggest
from loadeval.core.progress import WorstPeriod
from loadeval.scenario.gate import Gate
from loadeval.scenario.root import Scenario
from loadeval.workloads.suite.figures import OPEN_MAPS, REQUIRED

Summary = Mapping[str, Any]
_TIMES = {"latency", "first_token", "first_reasoning", "chunk_gap", "throughput", "tokens"}
_SHARE = re.compile(r"(_rate|share|\.precision|\.recall|\.f1|\.accuracy|slot_accuracy(\..+)?)$")
_USUAL_LAG_MS = 5.0
_DIALOGUE_RATES = ("success_rate", "completion_rate")
# Their keys depend on the data or on what happens, so they cannot be checked before the run.
_OPEN = (*OPEN_MAPS, "resources", "untimed_requests", "by_turn", "ratings")


def default_gates(scenario: Scenario) -> list[Gate]:
    texts = ["turns.error_rate <= 0.01", "coverage.stalled_share <= 0.01"]
    if scenario.dialogues:
        texts.append("dialogues.success_rate >= 0.5")
    for suite in scenario.suites:
        quote = "" if re.fullmatch(r"[\w-]+", suite.name) else "'" if '"' in suite.name else '"'
        name = f"{quote}{suite.name}{quote}"
        # Table 3 alone would pass a target that rejects everything, or whose function needs none.
        figures = REQUIRED[suite.function] or ("accuracy",)
        figures += ("recall",) if suite.function == "rejection" else ()
        texts += [f"suites.{name}.{figure} >= 0.5" for figure in figures]
    own = {gate.path for gate in scenario.gates}
    return [gate for gate in map(Gate, texts) if gate.path not in own]


def value_at(summary: Summary, path: tuple[str, ...]) -> float | None:
    if path[:2] == ("turns", "errors") and len(path) == 3:  # a kind that never came is 0
        return summary["turns"]["errors"].get(path[2], 0) if summary["turns"]["total"] else None
    found: Any = summary
    for name in path:
        found = _children(found).get(name)
    return float(found) if isinstance(found, int | float) else None


def _children(found: Any) -> dict[str, Any]:
    if isinstance(found, list):
        return {str(place): item for place, item in enumerate(found)}
    return found if isinstance(found, dict) else {}


def check_path(gate: Gate, empty: Summary) -> None:
    """Refuse a misspelt gate before the run. `empty` is the summary of no load at all."""
    found: Any = empty
    for depth, name in enumerate(gate.path):
        children = _children(found)
        if gate.path[:depth] == ("turns", "errors"):
            children = dict.fromkeys([*ERROR_KINDS, *re.findall(r"^http_\d\d\d$", name)])
        if name not in children:
            within = f"'{'.'.join(gate.path[:depth])}'" if depth else "the summary"
            when = " for a period" if gate.period_s else ""
            hint = suggest(name, children)
            raise InputError(f"gate '{gate}': {within} has no '{name}'{when}; {hint}")
        found = children[name]
        if gate.period_s and name in (*OPEN_MAPS, "macro_f1", "confusions"):
            raise InputError(f"gate '{gate}': {name} is kept once per run, not for each period")
        if name in _OPEN and not found and depth + 1 < len(gate.path):
            return
    if _SHARE.search(".".join(gate.path)) and gate.limit > 1:
        raise InputError(f"gate '{gate}': this figure runs from 0 to 1; write {gate.limit:g}%")
    if isinstance(found, dict | list | str):
        hint = f"; add one of {', '.join(found)}" if isinstance(found, dict) and found else ""
        raise InputError(f"gate '{gate}': that is not a number{hint}")


def judge_gates(
    scenario: Scenario, summary: Summary, worst: Mapping[str, WorstPeriod]
) -> list[dict[str, Any]]:
    """`status` is pass, fail or inconclusive, or not_judged for a default gate with no data.

    `doubt` says why a gate is inconclusive: no_data, cut_off or tester.
    """
    judged = []
    for gate in (*scenario.gates, *default_gates(scenario)):
        default = gate not in scenario.gates
        period = worst.get(gate.text)
        value = period.value if period else None if gate.period_s else value_at(summary, gate.path)
        status, doubt = "not_judged" if default else "inconclusive", "no_data"
        if value is not None:
            doubt = _doubt(gate, value, summary)
            status = "inconclusive" if doubt else "pass" if gate.holds(value) else "fail"
        judged.append(
            {
                "gate": gate.text,
                "path": list(gate.path),
                "default": default,
                "status": status,
                "doubt": doubt or None,
                "value": value,
                "limit": gate.limit,
                "margin": None if value is None else gate.margin(value),
                "period": period and {"start_s": period.start_s, "end_s": period.end_s},
            }
        )
    return judged


def _doubt(gate: Gate, value: float, summary: Summary) -> str:
    path, turns = gate.path, summary.get("turns", {})
    saturated = summary.get("generator", {}).get("saturated")
    timed = path[0] in _TIMES or path[-2:-1] == ("latency",) or path[-1] in {"per_s", *OVERDUE}
    if saturated and timed:
        return "tester"
    if gate.holds(value):
        if path[0] == "dialogues" and path[-1] in _DIALOGUE_RATES and not gate.period_s:
            ended, cut = (value_at(summary, (*path[:-1], n)) or 0 for n in ("ended", "cut_off"))
            return "" if gate.holds(value * ended / (ended + cut)) else "cut_off"
        return ""
    lag_ms = summary.get("generator", {}).get("lag_p99_ms") or 0
    if (
        re.fullmatch(r"(p9\d+|max)_ms", path[-1])
        and max(_USUAL_LAG_MS, -gate.margin(value)) < lag_ms
    ):
        return "tester"  # its own lag could be all of the miss
    # A gate that fails only by the turns which the tester may have lost proves nothing.
    kinds = {TESTER_LIMIT, *(OVERDUE if saturated else ())}
    lost = sum(count for kind, count in turns.get("errors", {}).items() if kind in kinds)
    wholes = {"dialogues": ("dialogues", "ended"), "suites": (*path[:2], "cases")}
    whole = value_at(summary, wholes.get(path[0], ("turns", "total"))) if lost else None
    if whole and path[0] in ("turns", "dialogues", "suites"):
        slack = lost if path[-1] == "failed" or "errors" in path else lost / whole
        if gate.period_s or -gate.margin(value) <= slack + 1e-12:
            return "tester"
    return ""
