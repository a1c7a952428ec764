"""Why a run did not pass, and what it did not judge."""

from collections.abc import Iterator, Mapping

from loadeval.analysis.figures import Figures
from loadeval.analysis.gates import GateResult, gate_findings, gates_latency
from loadeval.analysis.run import Run
from loadeval.analysis.stability import Stability, resource_findings
from loadeval.analysis.tester import TesterLimit
from loadeval.analysis.verdict import Finding, Status, finding
from loadeval.core.errors import TESTER_LIMIT
from loadeval.messages.phrase import phrase
from loadeval.workloads.dialogue.figures import never_said_done
from loadeval.workloads.suite.figures import SuiteScores

MAX_GAP_SHARE = 0.01
# The advice on users leaves this much room, since arrivals queue before all users are busy.
_SPARE_USERS = 1.2


def find_all(
    run: Run, figures: Figures, stability: Stability, gates: list[GateResult]
) -> list[Finding]:
    found = [
        *gate_findings(gates),
        *_breaches(figures),
        *_events(run),
        *_coverage(run, figures),
        *_tester(run, figures),
        *resource_findings(run, stability),
        *_unjudged(run, figures),
    ]
    return sorted(found, key=lambda one: one.status.rank)


def _breaches(figures: Figures) -> Iterator[Finding]:
    for name, rule in figures.invariants.items():
        if rule.broken:
            counts = {"count": rule.breaches, "turns": figures.turns.total}
            yield finding(Status.FAIL, phrase("finding.breach", name=name, **counts))


def _events(run: Run) -> Iterator[Finding]:
    for kind, count in run.findings.unexcused.items():
        if run.manifest.command != "soak" and kind not in ("crash", "hang"):
            continue
        first = next((e for e in run.findings.events if e.kind == kind and not e.excused), None)
        if first:
            span = {"start": first.start_s, "end": first.end_s}
            text = phrase("finding.event", kind=kind, evidence=first.evidence, count=count, **span)
        else:
            text = phrase("finding.event_unlisted", kind=kind, count=count)
        yield finding(Status.FAIL, text)


def _coverage(run: Run, figures: Figures) -> Iterator[Finding]:
    progress, planned_s = run.progress, run.manifest.planned_s
    share = phrase("finding_part.of_eval", loaded=run.total.loaded_s)
    if planned_s:
        share = phrase("finding_part.of_planned", loaded=run.total.loaded_s, planned=planned_s)
    if run.live:
        yield finding(Status.INCONCLUSIVE, phrase("finding.live", share=share))
    elif progress.ended != "finished":
        cause = progress.note or phrase("finding_part.ended", ended=progress.ended or "killed")
        yield finding(Status.INCONCLUSIVE, phrase("finding.cut_short", share=share, cause=cause))
    if 0 < planned_s < run.timeline.ramp_s:
        yield finding(Status.INCONCLUSIVE, phrase("finding.ramp", ramp=run.timeline.ramp_s))
    if not figures.turns.total:
        yield finding(Status.INCONCLUSIVE, phrase("finding.no_turns"))
    if progress.gaps_s > MAX_GAP_SHARE * planned_s:
        yield finding(Status.INCONCLUSIVE, phrase("finding.gaps", gaps=progress.gaps_s))


def _tester(run: Run, figures: Figures) -> Iterator[Finding]:
    tester = figures.generator
    # An eval states no load, so only its gates on time suffer.
    if tester.limit is TesterLimit.CPU and run.manifest.command != "eval":
        yield finding(Status.INCONCLUSIVE, phrase("finding.limit_cpu", cpu=tester.cpu_ratio or 0))
    elif tester.limit is TesterLimit.USERS:
        needed = round(_SPARE_USERS * (tester.users_needed or 0)) + 1
        text = phrase("finding.limit_users", needed=needed, users=run.scenario.load.users)
        yield finding(Status.INCONCLUSIVE, text)
    elif tester.limit is TesterLimit.LAG:
        text = phrase("finding.limit_lag", lag=round(tester.lag_p99_ms or 0))
        yield finding(Status.NOT_JUDGED, text)
    if count := figures.turns.errors.get(TESTER_LIMIT):
        yield finding(Status.INCONCLUSIVE, phrase("finding.limit_files", count=count))


def _unjudged(run: Run, figures: Figures) -> Iterator[Finding]:
    scenario, dialogues = run.scenario, figures.dialogues
    for workload, ended in figures.ended().items():
        planned = scenario.weights[workload] or run.manifest.command == "eval"
        if planned and figures.turns.total and not ended:
            yield finding(Status.INCONCLUSIVE, phrase("finding.none_ended", stream=workload))
    if dialogues and dialogues.ended and dialogues.success_rate is None and scenario.shows_slots:
        yield finding(Status.INCONCLUSIVE, phrase("finding.no_slots"))
    if dialogues and dialogues.unobserved_statements and dialogues.system_accuracy is not None:
        text = phrase("finding.unobserved", count=dialogues.unobserved_statements)
        yield finding(Status.NOT_JUDGED, text)
    if never_said_done(run.total):
        yield finding(Status.INCONCLUSIVE, phrase("finding.never_done"))
    yield from suite_findings(figures.suites)
    if not gates_latency(scenario):
        yield finding(Status.NOT_JUDGED, phrase("finding.no_latency_gate"))


def suite_findings(suites: Mapping[str, SuiteScores]) -> Iterator[Finding]:
    for name, suite in suites.items():
        for part, count in suite.unjudged.items():
            if count:
                text = phrase("finding.labels_unmapped", suite=name, part=part)
                yield finding(Status.NOT_JUDGED, text)
        if suite.judge_errors:
            text = phrase("finding.judge_errors", suite=name, count=suite.judge_errors)
            yield finding(Status.NOT_JUDGED, text)
