"""Checks that an interrupted run can go on as it began."""

from contextlib import closing
from pathlib import Path
from typing import Any

from loadeval.core.errors import InputError
from loadeval.core.progress import Progress
from loadeval.record.store import Record, Writer
from loadeval.run.plan import Plan, make_plan


def plan_to_resume(folder: Path, path: Path | None) -> Plan | None:
    """None when the run owes nothing. Secrets are not in the record, so the file is read again."""
    with Record(folder) as record:
        old, progress = record.manifest, record.state("progress", Progress)
        remaining_s = old.planned_s - record.total().loaded_s
    if old.command == "eval" and progress.ended != "finished":
        raise InputError(f"{folder}: an eval cannot be resumed; run it again")
    if progress.ended in ("finished", "gate", "cap"):
        return None
    if remaining_s < 0.01:  # it was killed between its last window and its closing words
        with closing(Writer(folder)) as writer:
            progress.ended, progress.note = "finished", ""
            writer.write({"progress": progress})
        return None
    path = path or Path(old.scenario_path)
    if not path.exists():
        raise InputError(f"{path}: the run's scenario is gone; name it with --scenario")
    plan = make_plan(path, old.command, old.planned_s, old.overrides)
    new = plan.manifest
    if changed := [
        file.name for file in new.data + old.data if file not in old.data or file not in new.data
    ]:
        raise InputError(f"cannot resume {folder}: {changed[0]} has changed since the run began")
    # A restarted target has a new pid, and a moved scenario a new folder.
    keys = [key for key in old.scenario if key not in ("folder", "name", "watch")]
    if changed := [key for key in keys if _differs(old.scenario[key], new.scenario.get(key))]:
        raise InputError(f"cannot resume {folder}: `{changed[0]}` in {path} has changed")
    plan.manifest = old
    return plan


def _differs(old: Any, new: Any) -> bool:
    """Keys that a later release has added are no change."""
    if isinstance(old, dict) and isinstance(new, dict) and old:
        return any(_differs(value, new.get(key)) for key, value in old.items())
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return any(map(_differs, old, new))
    return bool(old != new)
