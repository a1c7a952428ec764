"""Findings about the run as a whole: its coverage, the tester, and what could not be judged."""

from collections.abc import Iterator, Mapping

from loadeval.analysis.figures import Figures
from loadeval.analysis.gates import gates_latency
from loadeval.analysis.judges import doubted
from loadeval.analysis.label_notes import unmatched_labels
from loadeval.analysis.lost_conversations import too_many_lost
from loadeval.analysis.run import Run
from loadeval.analysis.tester import TesterLimit
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.core.conversation import DIALOGUES
from loadeval.core.errors import TESTER_LIMIT
from loadeval.core.progress import Ended
from loadeval.core.seal import Seal
from loadeval.messages.phrase import Phrase, Value, phrase
from loadeval.workloads.dialogue.figures import never_said_done
from loadeval.workloads.judge.figures import judge_figures
from loadeval.workloads.suite.figures import SuiteScores

MAX_GAP_SHARE = 0.01
# The advice on users leaves this much room, since arrivals queue before all users are busy.
_SPARE_USERS = 1.2
# From this share of the prompts' tokens up, a cache has spared the server most of that work.
_MOSTLY_CACHED = 0.5


def load_not_proved(run: Run, figures: Figures) -> Iterator[Finding]:
    """Why the run was not the one that was planned. With any of these, no part can pass."""
    for text in (*_coverage(run, figures), *_tester_limit(run, figures)):
        yield finding(Part.UP, Status.INCONCLUSIVE, text)


def other_findings(run: Run, figures: Figures) -> Iterator[Finding]:
    if run.live:
        yield finding(Part.UP, Status.INCONCLUSIVE, phrase("finding.live", share=_share_done(run)))
    if count := figures.turns.errors.get(TESTER_LIMIT):
        yield finding(Part.UP, Status.INCONCLUSIVE, phrase("finding.limit_files", count=count))
    if queued := run.total.total("sessions_queued"):
        yield finding(Part.UP, Status.INCONCLUSIVE, phrase("replay.queued", count=queued))
    notes = (*run.manifest.import_notes, *run.manifest.trial_notes)
    yield from (finding(Part.UP, Status.NOTE, note) for note in notes)
    yield from _of_latency(run, figures)
    yield from _of_tokens(run, figures)
    yield from _breaches(run, figures)
    yield from _unjudged(run, figures)
    yield from suite_findings(figures.suites)
    # An import's labels are held to one gate together, which may hide one that is mostly wrong.
    for name, share in figures.right_shares().items() if run.manifest.imported_from else ():
        if share is not None and share < run.scenario.stability.wrong_under:
            text = phrase("finding.label_mostly_wrong", workload=name, share=share)
            yield finding(Part.RIGHT, Status.NOTE, text)


def _share_done(run: Run) -> Phrase:
    loaded_s, planned_s = run.total.loaded_s, run.manifest.planned_s
    if not planned_s:
        return phrase("finding_part.of_eval", loaded=loaded_s)
    return phrase("finding_part.of_planned", loaded=loaded_s, planned=planned_s)


def _coverage(run: Run, figures: Figures) -> Iterator[Phrase]:
    progress, planned_s = run.progress, run.manifest.planned_s
    if run.digests.seal is Seal.BROKEN:
        yield phrase("digest.altered")
    if not run.live and progress.ended is not Ended.FINISHED:
        cause = progress.note or phrase("finding_part.ended", ended=progress.ended or "killed")
        resumable = planned_s and progress.ended not in (Ended.GATE, Ended.CAP)
        advice = phrase("advice.resume") if resumable else phrase("advice.run_again")
        date = run.calendar.phrase(run.total.end_s)
        yield phrase(
            "finding.cut_short", share=_share_done(run), cause=cause, when=date, advice=advice
        )
    if 0 < planned_s < run.timeline.ramp_s:
        yield phrase("finding.ramp", ramp=run.timeline.ramp_s)
    if shortfall := run.manifest.import_shortfall:
        yield phrase("finding.tool_short", cause=shortfall, when=run.whole_span())
    if not figures.turns.total:
        yield phrase("finding.no_turns")
    if progress.gaps_s > MAX_GAP_SHARE * planned_s:
        longest = max(progress.gaps, key=lambda gap: gap.length_s)
        when = run.moment(longest.start_s)
        advice = phrase("advice.log_gaps") if run.manifest.imported_from else phrase("advice.gaps")
        if isinstance(longest.cause, Phrase) and longest.cause.code.endswith(".interrupted"):
            advice = phrase("advice.stopped_gaps")
        about: dict[str, Value] = {"gaps": progress.gaps_s, "cause": longest.cause}
        yield phrase("finding.gaps", when=when, advice=advice, **about)


def _tester_limit(run: Run, figures: Figures) -> Iterator[Phrase]:
    tester = figures.generator
    # An eval states no load, so only its gates on time suffer.
    if tester.limit is TesterLimit.CPU and run.manifest.command != "eval":
        yield phrase("finding.limit_cpu", cpu=tester.cpu_ratio or 0)
    elif tester.limit is TesterLimit.USERS:
        needed = round(_SPARE_USERS * (tester.users_needed or 0)) + 1
        yield phrase("finding.limit_users", needed=needed, users=run.scenario.load.users)


def _of_latency(run: Run, figures: Figures) -> Iterator[Finding]:
    if figures.generator.limit is TesterLimit.LAG:
        text = phrase("finding.limit_lag", lag=round(figures.generator.lag_p99_ms or 0))
        yield finding(Part.FAST, Status.NOT_JUDGED, text)
    if run.is_soak and figures.turns.total and not figures.turns.ok:
        yield finding(Part.FAST, Status.INCONCLUSIVE, phrase("finding.none_answered"))
    if not gates_latency(run.scenario):
        text = phrase("finding.only_ageing") if run.is_soak else phrase("finding.no_latency_gate")
        yield finding(Part.FAST, Status.NOT_JUDGED, text)


def _of_tokens(run: Run, figures: Figures) -> Iterator[Finding]:
    tokens = figures.tokens
    if tokens.cached_share and tokens.cached_share >= _MOSTLY_CACHED:
        yield finding(Part.FAST, Status.NOTE, phrase("chat.cached", share=tokens.cached_share))
    if tokens.estimated and run.scenario.load.max_total_tokens:
        yield finding(Part.UP, Status.NOTE, phrase("chat.estimated", count=tokens.estimated))


def _breaches(run: Run, figures: Figures) -> Iterator[Finding]:
    first_s = min((t.at_s for t in run.transcripts if t.kind == "breach"), default=None)
    when = run.first_at(first_s)
    for name, rule in figures.invariants.items():
        if rule.broken:
            counts = {"count": rule.breaches, "turns": figures.turns.total}
            text = phrase("finding.breach", name=name, when=when, **counts)
            yield finding(Part.RIGHT, Status.FAIL, text)


def _unjudged(run: Run, figures: Figures) -> Iterator[Finding]:
    scenario, dialogues = run.scenario, figures.dialogues
    # A model judge that is in doubt has a finding of its own, which names the cause.
    explained = {*scenario.unjudged, *doubted(judge_figures(run.total, scenario))}
    for workload, ended in figures.ended().items():
        planned = scenario.weights[workload] or run.manifest.command == "eval"
        if planned and figures.turns.total and not ended and workload not in explained:
            text = phrase("finding.none_ended", stream=workload)
            yield finding(Part.RIGHT, Status.INCONCLUSIVE, text)
    if lost := run.total.total("hook_errors"):
        doubt = too_many_lost(lost, figures.ended().get(DIALOGUES, 0))
        status = Status.INCONCLUSIVE if doubt else Status.NOTE
        yield finding(Part.UP, status, phrase("finding.hook_errors", count=lost))
    if scenario.unjudged and (cut := figures.incomplete_answers.cut):
        share = cut / max(figures.turns.ok, cut)
        status = Status.INCONCLUSIVE if 1 - share <= scenario.stability.right_above else Status.NOTE
        yield finding(Part.RIGHT, status, phrase("finding.answers_cut", count=cut, share=share))
    if not dialogues or DIALOGUES in explained:
        return
    if dialogues.ended and dialogues.success_rate is None:
        text = phrase("finding.no_slots") if scenario.shows_slots else phrase("finding.none_judged")
        yield finding(Part.RIGHT, Status.INCONCLUSIVE, text)
    if dialogues.unobserved_statements and dialogues.system_accuracy is not None:
        text = phrase("finding.unobserved", count=dialogues.unobserved_statements)
        yield finding(Part.RIGHT, Status.NOT_JUDGED, text)
    if never_said_done(run.total):
        yield finding(Part.RIGHT, Status.INCONCLUSIVE, phrase("finding.never_done"))


def suite_findings(suites: Mapping[str, SuiteScores]) -> Iterator[Finding]:
    for name, suite in suites.items():
        yield from (finding(Part.RIGHT, Status.NOTE, it) for it in unmatched_labels(name, suite))
        for part, count in suite.unjudged.items():
            if count:
                text = phrase("finding.labels_unmapped", suite=name, part=part)
                yield finding(Part.RIGHT, Status.NOT_JUDGED, text)
        if suite.flags_every_case:
            text = phrase("trial.flags_every_case", suite=name)
            yield finding(Part.RIGHT, Status.INCONCLUSIVE, text)
        if lost := suite.judge_errors:
            doubt = too_many_lost(lost, suite.cases)
            text = phrase("finding.judge_errors", suite=name, count=lost)
            yield finding(Part.RIGHT, Status.INCONCLUSIVE if doubt else Status.NOTE, text)
