"""Is a candidate run worse than its baseline?"""

from collections.abc import Iterator

from msgspec import Struct

from loadeval.analysis.verdict import Part, Status
from loadeval.core.manifest import FORMAT
from loadeval.messages.phrase import Phrase, phrase
from loadeval.studies.compare.conditions import other_differences, unfair_differences
from loadeval.studies.compare.figures import Tolerances, compare_figures
from loadeval.studies.compare.noise import RUN_TO_RUN
from loadeval.studies.compare.row import Row, RowStatus
from loadeval.studies.compare.side import Side
from loadeval.studies.compare.stability import compare_stability

_MOST_REASONS = 3
# With one of these findings, a run's figures do not stand for the load that it names.
_DOUBTS = ("no_turns", "none_ended", "limit_files", "load_short", "tool_short", "parked")


class ComparedRun(Struct, kw_only=True):
    folder: str
    id: str
    digest: str
    name: str
    command: str
    started: str
    users: int
    demo: bool
    imported_from: str | None
    verdict: Status
    parts: dict[Part, Status]
    loaded_s: float
    turns: int
    turns_per_s: float | None
    system: dict[str, str]


class Comparison(Struct, kw_only=True):
    """`regressions` and `undecided` name figures. The other lists of texts hold sentences."""

    format: int
    verdict: Status
    regressions: list[str]
    undecided: list[str]
    differences: list[Phrase]
    doubts: list[Phrase]
    notes: list[Phrase]
    baseline: ComparedRun
    candidate: ComparedRun
    tolerances: Tolerances
    figures: list[Row]


def compare(before: Side, after: Side, tolerances: Tolerances) -> Comparison:
    rows = compare_figures(before, after, tolerances) + compare_stability(before, after)
    differences = unfair_differences(before, after)
    regressions = [row.figure for row in rows if row.status is RowStatus.REGRESSION]
    undecided, doubts = _undecided(rows), list(_doubts(before, after))
    if differences:
        verdict = Status.INCONCLUSIVE
    elif regressions:
        verdict = Status.FAIL
    else:
        verdict = Status.INCONCLUSIVE if undecided or doubts else Status.PASS
    return Comparison(
        format=FORMAT,
        verdict=verdict,
        regressions=regressions,
        undecided=undecided,
        differences=differences,
        doubts=doubts,
        notes=[*other_differences(before, after), *_notes(before, after)],
        baseline=_described(before),
        candidate=_described(after),
        tolerances=tolerances,
        figures=rows,
    )


def _undecided(rows: list[Row]) -> list[str]:
    settled = {row.decides for row in rows if row.status is not RowStatus.UNSURE}
    return [row.figure for row in rows if row.decides and row.decides not in settled]


def _doubts(before: Side, after: Side) -> Iterator[Phrase]:
    for name, side in (("baseline", before), ("candidate", after)):
        if (ended := side.summary.coverage.ended) != "finished":
            yield phrase("compare.incomplete", side=name, ended=ended)
        for found in side.summary.findings:
            if found.code in _DOUBTS and found.status in (Status.FAIL, Status.INCONCLUSIVE):
                yield phrase("compare.doubt", side=name, text=found.text)


def _notes(before: Side, after: Side) -> Iterator[Phrase]:
    summary, sides = after.summary, {"baseline": before, "candidate": after}
    if before.run.manifest.id == after.run.manifest.id:
        yield phrase("compare.same_run")
    for name, side in sides.items():
        if side.run.manifest.imported_from:
            yield phrase("compare.a_log", side=name)
        if side.summary.coverage.left_out:
            yield phrase("compare.excused", side=name)
    if max(before.crowding, after.crowding) > RUN_TO_RUN:
        yield phrase("compare.crowded")
    if summary.dialogues and summary.dialogues.success_rate is None:
        yield phrase("compare.no_success")
    for name, suite in summary.suites.items():
        if suite.accuracy is None and not summary.run.imported_from:
            yield phrase("compare.no_accuracy", suite=name)
    unwatched = [name for name, side in sides.items() if not side.summary.stability.of_target()]
    if unwatched:
        yield phrase("compare.no_growth", side=unwatched[-1])
    if summary.verdict is not Status.PASS:
        yield phrase(
            "compare.own", verdict=summary.verdict, reasons=[*summary.reasons[:_MOST_REASONS]]
        )


def _described(side: Side) -> ComparedRun:
    summary, run = side.summary, side.summary.run
    return ComparedRun(
        folder=side.folder,
        id=run.id,
        digest=summary.digest,
        name=run.name,
        command=run.command,
        started=run.started,
        users=run.users,
        demo=run.demo,
        imported_from=run.imported_from,
        verdict=summary.verdict,
        parts=summary.parts,
        loaded_s=summary.coverage.loaded_s,
        turns=summary.turns.total,
        turns_per_s=summary.turns.per_s,
        system=side.run.scenario.system,
    )
