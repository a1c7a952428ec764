"""`summary.json`, from a run's record alone."""

from typing import Any

from msgspec import to_builtins

from loadeval.analysis.figures import figures_of, latency_by_turn
from loadeval.analysis.findings import find_reasons, of_target, verdict_of
from loadeval.analysis.gates import judge_gates
from loadeval.analysis.leaks.resources import judge_resources
from loadeval.analysis.run import Run
from loadeval.core.manifest import FORMAT
from loadeval.messages.plain import as_plain
from loadeval.scenario.events import KINDS
from loadeval.workloads.dialogue.figures import causes

Summary = dict[str, Any]
EXIT_STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}
_STANDARD_RESOURCES = {"rss", "vms", "cpu", "handles", "network"}


def summarize(run: Run) -> dict[str, Any]:
    manifest, scenario, progress = run.manifest, run.scenario, run.progress
    figures = figures_of(run.total, scenario, manifest)
    figures["coverage"] = {
        "planned_s": manifest.planned_s or figures["coverage"]["loaded_s"],
        **figures["coverage"],
        "gaps": [to_builtins(gap) | {"cause": str(gap.cause)} for gap in progress.gaps],
        "ended": "live" if run.live else progress.ended or "killed",
    }
    if figures["dialogues"]:
        figures["dialogues"]["causes"] = causes(run.total)
        figures["latency"]["by_turn"] = latency_by_turn(run.total)
    figures["stability"] = _stability(run, figures)
    gated = figures
    if run.gated:
        gated = figures | figures_of(run.gated, scenario, manifest)
        gated["coverage"] = figures["coverage"]  # excused stalls are already left out
    figures["gates"] = judge_gates(scenario, gated, progress.worst)
    findings = find_reasons(run, figures)
    verdict = verdict_of(findings)
    figures["stability"]["meets_standard"] &= verdict == "pass"
    return {
        "format": FORMAT,
        "verdict": verdict,
        "reasons": [found["text"] for found in findings if found["status"] != "not_judged"],
        "not_judged": [found["text"] for found in findings if found["status"] == "not_judged"],
        "run": {
            "name": scenario.name,
            "id": manifest.id,
            "command": manifest.command,
            "started": manifest.started,
            "demo": manifest.demo,
            "mode": scenario.mode,
            "seed": scenario.seed,
            "users": scenario.load.users,
            "rate": scenario.load.rate,
            "workers": progress.workers,
            "trial": manifest.trial,
            "data": to_builtins(manifest.data),
            "watched": {name: str(how) for name, how in manifest.watched.items()},
            "hardware": manifest.hardware,
            "versions": manifest.versions,
        },
        **figures,
        "findings": findings,
    }


def _stability(run: Run, figures: dict[str, Any]) -> dict[str, Any]:
    """`unmet` names each condition of the standard's stability test that the run lacks."""
    scenario, findings = run.scenario, run.findings
    resources = (
        as_plain(judge_resources(run.series, scenario)) if run.manifest.command == "soak" else {}
    )
    watched = of_target(resources).values()
    conditions = {
        "duration": run.total.loaded_s >= scenario.standard_s - 1,
        "gaps": not run.progress.gaps,
        "events": not findings.counts,
        "real_target": not run.manifest.demo,
        "resources": any(trends.keys() >= _STANDARD_RESOURCES for trends in watched)
        and all(trend["verdict"] == "stable" for trends in watched for trend in trends.values()),
    }
    functions = [s.function for s in scenario.suites if figures["suites"][s.name]["cases"]]
    if figures["dialogues"] and figures["dialogues"]["ended"]:
        functions.append("multi_turn")
    return {
        "meets_standard": all(conditions.values()),
        "unmet": [name for name, met in conditions.items() if not met],
        "functions": list(dict.fromkeys(functions)),
        "events": to_builtins(findings.events),
        "event_counts": {kind: findings.counts.get(kind, 0) for kind in KINDS},
        "allowance": scenario.events.allow,
        "maintenance": [
            {"start_s": start_s, "end_s": end_s}
            for start_s, end_s in run.maintenance.periods(0, run.total.end_s)
        ],
        "resources": resources,
    }
