"""Why a run did not pass, and what it did not judge."""

from collections.abc import Iterator, Mapping
from typing import Any

from loadeval.analysis.leaks.units import Unit
from loadeval.analysis.run import Run
from loadeval.core.errors import TESTER_LIMIT
from loadeval.messages.formatting import format_duration, number
from loadeval.workloads.dialogue.figures import never_said_done

Summary = Mapping[str, Any]
Finding = dict[str, Any]
MAX_GAP_SHARE = 0.01
CONTEXT = ("host", "tester")  # shown beside the target's resources, but never part of the verdict
_MUST_BE_DECIDED = ("rss", "gpu_memory", "handles")

# A finding's code, its weight on the verdict, and its words. Reports translate by the code.
WORDS = {
    "gate_failed": ("fail", "{gate} does not hold: it was {value}."),
    "period_failed": ("fail", "{gate} does not hold: it was {value} from {start} to {end}."),
    "breach": ("fail", "The invariant '{name}' was broken in {count} of {turns} replies."),
    "event": ("fail", "Event {kind} from {start} to {end}: {evidence}. In all: {count}."),
    "growing": ("fail", "{owner} {resource} is growing. {reason}"),
    "no_turns": ("inconclusive", "No turn was completed."),
    "none_ended": ("inconclusive", "{stream}: none was finished, so none was judged."),
    "ramp": ("inconclusive", "The ramp of {ramp} outlasts the run, so the load was never reached."),
    "unobserved": (
        "not_judged",
        "{count} last statements: the closing reply held no slots. Use `session.verify`.",
    ),
    "never_done": (
        "inconclusive",
        "The target held the right values but never said it was done. If it waits for a "
        "confirmation, add a rule; if it has no such flag, leave `done` out of `reply`.",
    ),
    "slow_leaks": (
        "not_judged",
        "Leaks under {least} an hour: the run is too short. {owner} moved by {pace} an hour.",
    ),
    "live": ("inconclusive", "The run is still going: {loaded} of {planned} so far."),
    "cut_short": ("inconclusive", "The run is incomplete: {loaded} of {planned} ({cause})."),
    "gaps": ("inconclusive", "Gaps in the load add up to {gaps}, over 1% of the planned time."),
    "gate_no_data": ("inconclusive", "{gate} has no data."),
    "gate_cut_off": (
        "inconclusive",
        "{gate} would not hold if the dialogues cut off by the end had failed. They must be fewer "
        "than the gate's margin: run for longer, loosen it, or use `eval`.",
    ),
    "gate_tester": ("inconclusive", "{gate} cannot be judged, since the tester was the limit."),
    "limit_cpu": (
        "inconclusive",
        "The tester was the limit: its workers used {cpu} of their cores. "
        "Raise --workers, or add think time.",
    ),
    "limit_users": (
        "inconclusive",
        "The tester was the limit: this rate needs about {needed} users, and it had {users}. "
        "Raise --users.",
    ),
    "limit_files": (
        "inconclusive",
        "The tester ran out of files or ports in {count} turns. Raise the limit (ulimit -n), "
        "or keep connections open for longer.",
    ),
    "no_slots": (
        "inconclusive",
        "No dialogue could be judged, though the scenario maps the slots. "
        "See what is read with `loadeval check`.",
    ),
    "unwatched": (
        "inconclusive",
        "No resource of {owner} could be watched, so a leak would go unseen. "
        "Name the target under `watch`, or set `watch: []`.",
    ),
    "undecided": ("inconclusive", "{owner} {resource} is undecided. {reason}"),
    "vms_growing": ("inconclusive", "{owner} virtual memory is growing. {reason}"),
    "limit_lag": (
        "not_judged",
        "Latency: the tester's timers ran up to {lag} ms late. Give it a core of its own.",
    ),
    "default_no_data": ("not_judged", "{path}: the target cannot show it, or there was no data."),
    "labels_unmapped": ("not_judged", "{suite}: `reply` does not map the labelled {part}."),
    "judge_errors": (
        "not_judged",
        "{suite}: its own judge raised on {count} cases, counted wrong.",
    ),
    "resources_skipped": ("not_judged", "Resources: only a soak that watches the target does."),
    "no_latency_gate": ("not_judged", "Latency: the scenario sets no gate on it."),
}


def of_target(resources: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """The trends that bear on the verdict: not the tester's, nor any whole host's."""
    return {
        owner: {name: trend for name, trend in trends.items() if not name.startswith("host_")}
        for owner, trends in resources.items()
        if owner not in CONTEXT
    }


def finding(code: str, **values: object) -> Finding:
    status, words = WORDS[code]
    texts = {
        name: number(v) if isinstance(v, int | float) else str(v) for name, v in values.items()
    }
    return {"code": code, "status": status, "text": words.format(**texts), "values": texts}


def verdict_of(findings: list[Finding]) -> str:
    """A failure already proved outranks a doubt."""
    statuses = {found["status"] for found in findings}
    return next((status for status in ("fail", "inconclusive") if status in statuses), "pass")


def find_reasons(run: Run, summary: Summary) -> list[Finding]:
    found = [
        *gate_findings(summary["gates"]),
        *_breaches(summary),
        *_events(run),
        *_coverage(run, summary),
        *_tester(run, summary),
        *_resources(run, summary),
        *_unjudged(run, summary),
    ]
    return sorted(found, key=lambda f: ("fail", "inconclusive", "not_judged").index(f["status"]))


def gate_findings(gates: list[dict[str, Any]]) -> Iterator[Finding]:
    for gate in gates:
        text, period = gate["gate"], gate["period"]
        if gate["status"] == "fail" and period:
            start, end = format_duration(period["start_s"]), format_duration(period["end_s"])
            yield finding("period_failed", gate=text, value=gate["value"], start=start, end=end)
        elif gate["status"] == "fail":
            yield finding("gate_failed", gate=text, value=gate["value"])
        elif gate["status"] == "inconclusive":
            yield finding(f"gate_{gate['doubt']}", gate=text)
        elif gate["status"] == "not_judged":
            yield finding("default_no_data", path=".".join(gate["path"]))


def _breaches(summary: Summary) -> Iterator[Finding]:
    for name, rule in summary["invariants"].items():
        if (rule["rate"] or 0) > rule["allow"]:
            yield finding(
                "breach", name=name, count=rule["breaches"], turns=summary["turns"]["total"]
            )


def _events(run: Run) -> Iterator[Finding]:
    for kind, count in run.findings.unexcused.items():
        if run.manifest.command == "soak" or kind in ("crash", "hang"):
            first = next((e for e in run.findings.events if e.kind == kind and not e.excused), None)
            start, end = (
                (format_duration(first.start_s), format_duration(first.end_s))
                if first
                else ("?", "?")
            )
            evidence = str(first.evidence).rstrip(".") if first else "no longer listed"
            yield finding("event", kind=kind, start=start, end=end, evidence=evidence, count=count)


def _coverage(run: Run, summary: Summary) -> Iterator[Finding]:
    progress, planned_s = run.progress, run.manifest.planned_s
    times = {
        "loaded": format_duration(run.total.loaded_s),
        "planned": format_duration(planned_s) if planned_s else "?",
    }
    if run.live:
        yield finding("live", **times)
    elif progress.ended != "finished":
        yield finding("cut_short", **times, cause=progress.note or progress.ended or "killed")
    if 0 < planned_s < run.scenario.load.ramp:
        yield finding("ramp", ramp=format_duration(run.scenario.load.ramp))
    if not summary["turns"]["total"]:
        yield finding("no_turns")
    gaps_s = sum(gap.end_s - gap.start_s for gap in progress.gaps)
    if gaps_s > MAX_GAP_SHARE * planned_s:
        yield finding("gaps", gaps=format_duration(gaps_s))


def _tester(run: Run, summary: Summary) -> Iterator[Finding]:
    generator = summary["generator"]
    # An eval states no load, so only its gates on time suffer.
    if generator["limit"] == "cpu" and run.manifest.command != "eval":
        yield finding("limit_cpu", cpu=f"{generator['cpu_ratio']:.0%}")
    elif generator["limit"] == "users":
        needed = round(1.2 * generator["users_needed"]) + 1
        yield finding("limit_users", needed=needed, users=run.scenario.load.users)
    elif generator["limit"] == "lag":
        yield finding("limit_lag", lag=round(generator["lag_p99_ms"]))
    if count := summary["turns"]["errors"].get(TESTER_LIMIT):
        yield finding("limit_files", count=count)


def _resources(run: Run, summary: Summary) -> Iterator[Finding]:
    if run.manifest.command != "soak" or run.scenario.watch == []:
        yield finding("resources_skipped")
        return
    judged = of_target(summary["stability"]["resources"])
    watched = {name: judged.get(name, {}) for name in (*run.manifest.watched, *judged)}
    for owner, resources in (watched or {"the target": {}}).items():
        own = [name for name in resources if name != "network"]
        if not own:
            yield finding("unwatched", owner=owner)
        # With no memory or handles to show, whatever it does show must be decided.
        decisive = [name for name in own if name in _MUST_BE_DECIDED] or own
        for name, trend in resources.items():
            if trend["verdict"] == "growing":
                code = "vms_growing" if name == "vms" else "growing"
                yield finding(code, owner=owner, resource=name, reason=trend["reason"])
            elif trend["verdict"] == "inconclusive" and name in decisive:
                yield finding("undecided", owner=owner, resource=name, reason=trend["reason"])
            elif name == "rss" and trend["detectable_per_day"] > 10 * trend["budget_per_day"]:
                pace, least = (
                    Unit(trend["unit"]).format(trend[key] / 24)
                    for key in ("pace_per_day", "detectable_per_day")
                )
                yield finding("slow_leaks", owner=owner, pace=pace, least=least)


def _unjudged(run: Run, summary: Summary) -> Iterator[Finding]:
    scenario, dialogues = run.scenario, summary["dialogues"]
    for workload, weight in scenario.weights.items():
        if (weight or run.manifest.command == "eval") and summary["turns"]["total"]:
            done = (
                summary["suites"][workload]["cases"]
                if workload in summary["suites"]
                else dialogues["ended"]
            )
            if not done:
                yield finding("none_ended", stream=workload)
    if (
        dialogues
        and dialogues["ended"]
        and dialogues["success_rate"] is None
        and scenario.shows_slots
    ):
        yield finding("no_slots")
    if (
        dialogues
        and dialogues["unobserved_statements"]
        and dialogues["system_accuracy"] is not None
    ):
        yield finding("unobserved", count=dialogues["unobserved_statements"])
    if never_said_done(run.total):
        yield finding("never_done")
    yield from suite_findings(summary["suites"])
    if not any({"latency", "first_token"} & set(gate.path) for gate in scenario.gates):
        yield finding("no_latency_gate")


def suite_findings(suites: Summary) -> Iterator[Finding]:
    for name, suite in suites.items():
        for part in (part for part, count in suite["unjudged"].items() if count):
            yield finding("labels_unmapped", suite=name, part=part)
        if suite["judge_errors"]:
            yield finding("judge_errors", suite=name, count=suite["judge_errors"])
