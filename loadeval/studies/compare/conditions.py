"""How the conditions of two runs differ: their load, their data and their tester."""

from collections.abc import Iterator
from hashlib import sha256

from loadeval.messages.formatting import format_duration, parse_duration
from loadeval.messages.phrase import Phrase, Text, phrase
from loadeval.scenario.profile import Curve
from loadeval.scenario.root import Load
from loadeval.studies.compare.side import Side

_LONGEST_VALUE = 80
_LOAD_KEYS = ("users", "think", "rate", "arrivals", "ramp")
_DIALOGUE_KEYS = ("opening", "templates", "user_types", "max_turns", "dialogues_per_session")

# A condition is known by its entry in the table `differs`, and by the suite and the key if any.
_Conditions = dict[tuple[str, str, str], object]


def unfair_differences(before: Side, after: Side) -> list[Phrase]:
    """With any of these, a change in the figures cannot be put down to the target."""
    return list(_differences(_load_and_data(before), _load_and_data(after)))


def other_differences(before: Side, after: Side) -> list[Phrase]:
    """These are only worth a note."""
    return list(_differences(_setting(before), _setting(after)))


def _load_and_data(side: Side) -> _Conditions:
    run, plain = side.run, side.run.manifest.scenario
    found: _Conditions = {("load", "", key): plain["load"].get(key) for key in _LOAD_KEYS}
    found["load", "", "profile"] = _profile_digest(run.scenario.load)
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


def _profile_digest(load: Load) -> Phrase | None:
    """A profile is too long to quote. Its names and its file's name change no load."""
    if isinstance(load.profile, Curve):
        parts: list[object] = [*load.profile.points]
    else:
        parts = [(stage.length, stage.at, stage.to) for stage in load.profile or ()]
    digest = sha256(repr(parts).encode()).hexdigest()[:12]
    return phrase("compare.profile", parts=len(parts), digest=digest) if parts else None


def _setting(side: Side) -> _Conditions:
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
