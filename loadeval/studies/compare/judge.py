"""Is a candidate run worse than its baseline?"""

from collections.abc import Iterator
from hashlib import sha256

from msgspec import Struct

from loadeval.analysis.verdict import Part, Status
from loadeval.core.manifest import FORMAT
from loadeval.messages.formatting import format_duration, parse_duration
from loadeval.messages.phrase import Phrase, Text, phrase
from loadeval.scenario.profile import Curve
from loadeval.scenario.root import Load
from loadeval.studies.compare.figures import Row, RowStatus, Side, Tolerances, compare_figures
from loadeval.studies.compare.noise import RUN_TO_RUN
from loadeval.studies.compare.stability import compare_stability

_LONGEST_VALUE, _MOST_REASONS = 80, 3
_LOAD_KEYS = ("users", "think", "rate", "arrivals", "ramp")
_DIALOGUE_KEYS = ("opening", "templates", "user_types", "max_turns", "dialogues_per_session")
# With one of these findings, a run's figures do not stand for the load that it names.
_DOUBTS = ("no_turns", "none_ended", "limit_files", "load_short", "tool_short", "parked", "altered")

# A condition is known by its entry in the table `differs`, and by the suite and the key if any.
_Conditions = dict[tuple[str, str, str], object]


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
    differences = list(_differences(_conditions(before), _conditions(after)))
    regressions = [row.figure for row in rows if row.status is RowStatus.REGRESSION]
    undecided, doubts = _undecided(rows), list(_doubts(before, after))
    if differences:
        # With two things changed at once, nothing can be put down to the target.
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
        notes=[*_differences(_setting(before), _setting(after)), *_notes(before, after)],
        baseline=_described(before),
        candidate=_described(after),
        tolerances=tolerances,
        figures=rows,
    )


def _undecided(rows: list[Row]) -> list[str]:
    settled = {row.decides for row in rows if row.status is not RowStatus.UNSURE}
    return [row.figure for row in rows if row.decides and row.decides not in settled]


def _conditions(side: Side) -> _Conditions:
    """What must be alike for a comparison to be fair."""
    run, plain = side.run, side.run.manifest.scenario
    found: _Conditions = {("load", "", key): plain["load"].get(key) for key in _LOAD_KEYS}
    found["load", "", "profile"] = _shape(run.scenario.load)
    found["once", "", ""] = run.manifest.command == "eval"
    found["weights", "", ""] = run.scenario.weights
    found["tool", "", ""] = bool(run.manifest.imported_from)
    if run.manifest.imported_from:
        return found  # Its only data is its log, and no two runs have the same one.
    files: dict[str, list[Text]] = {}
    for file in run.manifest.data:
        described = phrase("compare.data_file", rows=file.rows, digest=file.sha256[:12])
        files.setdefault(file.workload, []).append(described)
    for workload, its_files in files.items():
        found["data", "", workload] = phrase("compare.data_files", files=its_files)
    found["data", "", "slots"] = run.manifest.slots
    dialogues = plain.get("dialogues") or {}
    found |= {("data", "", f"dialogues.{key}"): dialogues.get(key) for key in _DIALOGUE_KEYS}
    for suite in plain.get("suites", ()):
        # Where and how a suite is sent belongs to the target, which is what may change.
        own = suite.keys() - {"name", "data", "weight", "url", "request", "reply"}
        found |= {("suite", suite["name"], key): suite[key] for key in sorted(own)}
    return found


def _shape(load: Load) -> Phrase | None:
    """A profile is too long to quote. Its names and its file's name change no load."""
    if isinstance(load.profile, Curve):
        parts: list[object] = [*load.profile.points]
    else:
        parts = [(stage.length, stage.at, stage.to) for stage in load.profile or ()]
    digest = sha256(repr(parts).encode()).hexdigest()[:12]
    return phrase("compare.profile", parts=len(parts), digest=digest) if parts else None


def _setting(side: Side) -> _Conditions:
    """What is worth a note where it differs."""
    manifest = side.run.manifest
    # A log's length is measured, so it is compared as it is written.
    planned_s = parse_duration(format_duration(manifest.planned_s))
    found: _Conditions = {
        ("time", "", ""): phrase("line.duration", time=planned_s) if planned_s else None
    }
    if manifest.imported_from:
        return found
    found["seed", "", ""] = side.run.scenario.seed
    found["workers", "", ""] = side.run.progress.workers
    found["version", "", ""] = manifest.versions.get("loadeval")
    return found | {("host", "", key): value for key, value in manifest.hardware.items()}


def _differences(old: _Conditions, new: _Conditions) -> Iterator[Phrase]:
    """A key that one run lacks belongs to a workload that it lacks, which is told once."""
    for condition, was in old.items():
        if condition in new and was != new[condition]:
            entry, suite, key = condition
            what = Phrase(f"differs.{entry}", {"suite": suite, "key": key})
            yield phrase("differs.change", what=what, old=_brief(was), new=_brief(new[condition]))


def _brief(value: object) -> Text:
    if value is None or isinstance(value, Phrase):
        return value or phrase("compare.none")
    text = str(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."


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
