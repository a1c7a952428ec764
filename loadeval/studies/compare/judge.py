"""Is a candidate run worse than its baseline?"""

from collections.abc import Iterator
from hashlib import sha256

from msgspec import Struct

from loadeval.analysis.verdict import Part, Status
from loadeval.core.manifest import FORMAT
from loadeval.messages.formatting import format_duration
from loadeval.scenario.profile import Curve
from loadeval.scenario.root import Load
from loadeval.studies.compare.figures import Row, RowStatus, Side, Tolerances, compare_figures
from loadeval.studies.compare.noise import RUN_TO_RUN

_LONGEST_VALUE, _MOST_REASONS = 80, 3
_LOAD_KEYS = ("users", "think", "rate", "arrivals", "ramp")
_DIALOGUE_KEYS = ("opening", "templates", "user_types", "max_turns", "dialogues_per_session")


class ComparedRun(Struct, kw_only=True):
    folder: str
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
    differences: list[str]
    doubts: list[str]
    notes: list[str]
    baseline: ComparedRun
    candidate: ComparedRun
    tolerances: Tolerances
    figures: list[Row]


def compare(before: Side, after: Side, tolerances: Tolerances) -> Comparison:
    rows = compare_figures(before, after, tolerances)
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


def _conditions(side: Side) -> dict[str, object]:
    """What must be alike for a comparison to be fair."""
    run, plain = side.run, side.run.manifest.scenario
    found: dict[str, object] = {
        f"Load differs: {key}": plain["load"].get(key) for key in _LOAD_KEYS
    }
    found["Load differs: profile"] = _shape(run.scenario.load)
    found["Load differs: each case once"] = run.manifest.command == "eval"
    found["Load differs: streams and weights"] = run.scenario.weights
    found["Load differs: sent by another tool"] = bool(run.manifest.imported_from)
    if run.manifest.imported_from:
        return found  # Its only data is its log, and no two runs have the same one.
    for file in run.manifest.data:
        key = f"Data differ: {file.workload}"
        described = f"{file.rows:,} rows, SHA-256 {file.sha256[:12]}"
        found[key] = f"{found[key]} and {described}" if key in found else described
    found["Data differ: slots"] = run.manifest.slots
    dialogues = plain.get("dialogues") or {}
    found |= {f"Data differ: dialogues.{key}": dialogues.get(key) for key in _DIALOGUE_KEYS}
    for suite in plain.get("suites", ()):
        # Where and how a suite is sent belongs to the target, which is what may change.
        own = suite.keys() - {"name", "data", "weight", "url", "request", "reply"}
        found |= {f"Data differ: suite {suite['name']}, {key}": suite[key] for key in sorted(own)}
    return found


def _shape(load: Load) -> str | None:
    """A profile is too long to quote. Its names and its file's name change no load."""
    if isinstance(load.profile, Curve):
        parts: list[object] = [*load.profile.points]
    else:
        parts = [(stage.length, stage.at, stage.to) for stage in load.profile or ()]
    digest = sha256(repr(parts).encode()).hexdigest()[:12]
    return f"{len(parts):,} parts, SHA-256 {digest}" if parts else None


def _setting(side: Side) -> dict[str, object]:
    manifest = side.run.manifest
    if manifest.imported_from:
        return {"The time under load differs": format_duration(manifest.planned_s)}
    return {
        "The time under load differs": format_duration(manifest.planned_s)
        if manifest.planned_s
        else None,
        "The seed differs": side.run.scenario.seed,
        "The number of workers differs": side.run.progress.workers,
        "loadeval's version differs": manifest.versions.get("loadeval"),
        **{f"The tester's host differs: {key}": value for key, value in manifest.hardware.items()},
    }


def _differences(old: dict[str, object], new: dict[str, object]) -> Iterator[str]:
    """A key that one run lacks belongs to a workload that it lacks, which is told once."""
    for key in old:
        if key in new and old[key] != new[key]:
            yield f"{key} ({_brief(old[key])}, then {_brief(new[key])})."


def _brief(value: object) -> str:
    text = "none" if value is None else str(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}..."


def _doubts(before: Side, after: Side) -> Iterator[str]:
    for name, side in (("baseline", before), ("candidate", after)):
        if (ended := side.summary.coverage.ended) != "finished":
            yield f"The {name} is incomplete ({ended})."
        for found in side.summary.findings:
            if found.code in ("no_turns", "none_ended", "limit_files"):
                yield f"The {name}: {found.text}"


def _notes(before: Side, after: Side) -> Iterator[str]:
    summary = after.summary
    if before.run.manifest.id == after.run.manifest.id:
        yield "Both folders hold the same run."
    for name, side in (("baseline", before), ("candidate", after)):
        if side.run.manifest.imported_from:
            yield f"The {name} is a log, which shows neither what was sent nor a tester's limits."
        if side.summary.coverage.left_out:
            yield f"The {name}'s figures leave out its excused periods, as its gates do."
    if max(before.crowding, after.crowding) > RUN_TO_RUN:
        yield "Other work filled the host's CPUs, which makes latency noisy. Use a quieter machine."
    if summary.dialogues and summary.dialogues.success_rate is None:
        yield "Dialogue success was not compared: the candidate does not show it."
    if not summary.stability.resources:
        yield "Growth was not compared: only a soak judges resources."
    if summary.verdict is not Status.PASS:
        reasons = " ".join(map(str, summary.reasons[:_MOST_REASONS]))
        yield f"The candidate's own verdict is {summary.verdict}: {reasons}"


def _described(side: Side) -> ComparedRun:
    summary, run = side.summary, side.summary.run
    return ComparedRun(
        folder=side.folder,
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
