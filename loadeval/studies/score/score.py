"""Judges saved results against a scenario's labels, with no target."""

import asyncio
from collections.abc import Callable, Collection
from contextlib import AsyncExitStack
from copy import copy
from pathlib import Path

from msgspec import Struct

from loadeval.analysis.figures import Figures
from loadeval.analysis.findings import suite_findings
from loadeval.analysis.gates import GateResult, gate_findings, judge_gates
from loadeval.analysis.judges import doubt_gates, judge_findings
from loadeval.analysis.paths import meanings_at
from loadeval.analysis.pattern_timeouts import suite_timeout_findings
from loadeval.analysis.verdict import Part, Status, parts_of, texts_of, verdict_of
from loadeval.core.conversation import DIALOGUES
from loadeval.core.errors import InputError, suggest
from loadeval.core.figures import Meaning
from loadeval.core.manifest import FORMAT
from loadeval.core.redaction import Redactor
from loadeval.core.window import Window
from loadeval.messages.phrase import Phrase, phrase
from loadeval.run.plan import Plan, make_plan
from loadeval.scenario.gate import Gate
from loadeval.studies.score.saved import SavedResults
from loadeval.studies.score.suite_scorer import ScoredSuite, SuiteScorer
from loadeval.workloads.judge.figures import JudgeFigures, judge_figures
from loadeval.workloads.suite.figures import SuiteScores
from loadeval.workloads.suite.values import name

# This is enough of a value that cannot be read to show its shape.
_MAX_CAUSE_LENGTH = 600


class Scores(Struct):
    """The part of a summary that needs no load: the suites, their gates and the verdict."""

    format: int
    verdict: Status
    parts: dict[Part, Status]
    reasons: list[Phrase]
    notes: list[Phrase]
    not_judged: list[Phrase]
    suites: dict[str, ScoredSuite]
    gates: list[GateResult]
    judges: dict[str, JudgeFigures] = {}


def score(
    scenario_path: Path, results: Path, only: str | None = None, people: str | None = None
) -> Scores:
    """`people` names the column of the results that holds people's verdicts."""
    plan = make_plan(scenario_path, "eval", 0, {}, sends=False)
    scenario, window = plan.scenario, Window()
    suites = asyncio.run(_score_suites(plan, results, only, people, window))
    scores = Scores(FORMAT, Status.PASS, {}, [], [], [], suites, [])
    scored = copy(scenario)
    scored.gates = [gate for gate in scenario.gates if _needs_no_load(gate, suites)]
    scored.suites = [suite for suite in scenario.suites if suite.name in suites]
    scores.gates = [gate for gate in judge_gates(scored, scores, {}) if gate.path[0] == "suites"]
    scores.judges = {n: one for n, one in judge_figures(window, scored).items() if n in suites}
    doubt_gates(scores.gates, scores.judges)
    findings = [
        *gate_findings(scores.gates),
        *judge_findings(scores.judges, scores.gates),
        *suite_findings(suites),
        *suite_timeout_findings(suites, scores.gates),
    ]
    scores.verdict = verdict_of(findings)
    scores.parts = parts_of(findings, {gate.part for gate in scores.gates}, proved=True)
    scores.reasons = texts_of(findings, Status.FAIL, Status.INCONCLUSIVE)
    scores.notes = texts_of(findings, Status.NOTE)
    scores.not_judged = texts_of(findings, Status.NOT_JUDGED) + [
        phrase("finding.gate_needs_load", gate=gate.text)
        for gate in scenario.gates
        if gate not in scored.gates
    ]
    redactor = Redactor(plan.job.secrets)
    for suite in suites.values():
        _redact(suite, redactor.text)
    return scores


def _needs_no_load(gate: Gate, suites: Collection[str]) -> bool:
    on_a_suite = gate.path[:2] in [("suites", name) for name in suites]
    return on_a_suite and gate.is_whole_run and Meaning.TIMED not in meanings_at(Figures, gate.path)


def _redact(suite: SuiteScores, mask: Callable[[str], str]) -> None:
    """These figures are named by the target's own words."""
    suite.labels = {mask(label): row for label, row in suite.labels.items()}
    suite.entity_types = {mask(label): row for label, row in suite.entity_types.items()}
    for row in suite.confusions:
        row.expected, row.got = mask(row.expected), mask(row.got)


async def _score_suites(
    plan: Plan, path: Path, only: str | None, people: str | None, total: Window
) -> dict[str, ScoredSuite]:
    scenario, redactor = plan.scenario, Redactor(plan.job.secrets)
    if scenario.replay:
        raise InputError("a `replay` has no cases to score against; give its answers as a suite")
    names = [suite.name for suite in scenario.suites]
    if not names:
        raise InputError("the scenario has no `suites`, so there are no labels to score against")
    if only is not None and only not in names:
        raise InputError(f"--suite: there is no suite '{only}'; {suggest(only, names)}")
    results = SavedResults(path, scenario.encoding, people)
    suites = [suite for suite in scenario.suites if only in (None, suite.name)]
    if len(suites) > 1 and not results.names_workloads:
        raise InputError(f"{path}: it has no `suite` column, so say which with --suite")
    scorers = {suite.name: SuiteScorer(plan, suite, results) for suite in suites}
    async with AsyncExitStack() as judging:
        for scorer in scorers.values():
            await judging.enter_async_context(scorer.verdicts.running(redactor))
        for place, saved in results:
            workload = name(saved.workload) or (suites[0].name if len(suites) == 1 else DIALOGUES)
            if workload in scorers:
                try:
                    await scorers[workload].add(saved)
                except ValueError as error:
                    cause = redactor.text(str(error), _MAX_CAUSE_LENGTH)
                    raise InputError(f"{place}: {cause}") from None
        if not any(any(scorer.seen) for scorer in scorers.values()):
            raise InputError(
                f"{path}: no result matches a case, by its suite and its `id` or `text`"
            )
        for scorer in scorers.values():
            await scorer.add_missing()
    figures = {name: scorer.figures() for name, scorer in scorers.items()}
    for scorer in scorers.values():
        total.merge(scorer.window)
    return figures
