"""Is a candidate run worse than its baseline?"""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from loadeval.core.manifest import FORMAT
from loadeval.messages.formatting import format_duration
from loadeval.studies.compare.figures import Row, Side, Tolerances, compare_figures
from loadeval.studies.compare.noise import RUN_TO_RUN

_LOAD_KEYS = ("users", "think", "rate", "arrivals", "ramp")
_DIALOGUE_KEYS = ("opening", "templates", "user_types", "max_turns", "dialogues_per_session")


def compare(before: Side, after: Side, tolerances: Tolerances) -> dict[str, Any]:
    """`regressions` and `undecided` name figures; `doubts` and `notes` are sentences."""
    rows = compare_figures(before, after, tolerances)
    differences = list(_differences(_conditions(before), _conditions(after)))
    regressions = [row.figure for row in rows if row.status == "regression"]
    undecided, doubts = _undecided(rows), list(_doubts(before, after))
    verdict = "fail" if regressions else "inconclusive" if undecided or doubts else "pass"
    return {
        "format": FORMAT,
        # With two things changed at once, nothing can be put down to the target.
        "verdict": "inconclusive" if differences else verdict,
        "regressions": regressions,
        "undecided": undecided,
        "differences": differences,
        "doubts": doubts,
        "notes": [*_differences(_setting(before), _setting(after)), *_notes(before, after)],
        "baseline": _described(before),
        "candidate": _described(after),
        "tolerances": asdict(tolerances),
        "figures": [asdict(row) for row in rows],
    }


def _undecided(rows: list[Row]) -> list[str]:
    settled = {row.decides for row in rows if row.status != "unsure"}
    return [row.figure for row in rows if row.decides and row.decides not in settled]


def _conditions(side: Side) -> dict[str, Any]:
    """What must be alike for a comparison to be fair."""
    run, plain = side.run, side.run.manifest.scenario
    found = {f"Load differs: {key}": plain["load"].get(key) for key in _LOAD_KEYS}
    found["Load differs: each case once"] = run.manifest.command == "eval"
    found["Load differs: streams and weights"] = run.scenario.weights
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


def _setting(side: Side) -> dict[str, Any]:
    manifest = side.run.manifest
    return {
        "The time under load differs": format_duration(manifest.planned_s)
        if manifest.planned_s
        else None,
        "The seed differs": side.run.scenario.seed,
        "The number of workers differs": side.run.progress.workers,
        "loadeval's version differs": manifest.versions.get("loadeval"),
        **{f"The tester's host differs: {key}": value for key, value in manifest.hardware.items()},
    }


def _differences(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    """A key that one run lacks belongs to a workload that it lacks, which is told once."""
    for key in old:
        if key in new and old[key] != new[key]:
            yield f"{key} ({_brief(old[key])}, then {_brief(new[key])})."


def _brief(value: object) -> str:
    text = "none" if value is None else str(value)
    return text if len(text) <= 80 else f"{text[:77]}..."


def _doubts(before: Side, after: Side) -> Iterator[str]:
    for name, side in (("baseline", before), ("candidate", after)):
        if (ended := side.summary["coverage"]["ended"]) != "finished":
            yield f"The {name} is incomplete ({ended})."
        for found in side.summary["findings"]:
            if found["code"] in ("no_turns", "none_ended", "limit_files"):
                yield f"The {name}: {found['text']}"


def _notes(before: Side, after: Side) -> Iterator[str]:
    if before.run.manifest.id == after.run.manifest.id:
        yield "Both folders hold the same run."
    if max(before.crowding, after.crowding) > RUN_TO_RUN:
        yield "Other work filled the host's CPUs, which makes latency noisy. Use a quieter machine."
    if (dialogues := after.summary["dialogues"]) and dialogues["success_rate"] is None:
        yield "Dialogue success was not compared: the candidate does not show it."
    if not after.summary["stability"]["resources"]:
        yield "Growth was not compared: only a soak judges resources."
    if after.summary["verdict"] != "pass":
        yield f"The candidate's own verdict is {after.summary['verdict']}: " + " ".join(
            after.summary["reasons"][:3]
        )


def _described(side: Side) -> dict[str, Any]:
    summary = side.summary
    return {
        "folder": side.folder,
        **{key: summary["run"][key] for key in ("name", "command", "started", "users", "demo")},
        "verdict": summary["verdict"],
        "loaded_s": summary["coverage"]["loaded_s"],
        "turns": summary["turns"]["total"],
        "turns_per_s": summary["turns"]["per_s"],
        "system": side.run.scenario.system,
    }
