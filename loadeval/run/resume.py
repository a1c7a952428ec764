"""Checks that an interrupted run can go on as it began."""

from contextlib import closing
from pathlib import Path

from loadeval.core.errors import InputError
from loadeval.core.manifest import Manifest
from loadeval.core.progress import FINAL_ENDINGS, Ended, Progress
from loadeval.core.seal import Seal
from loadeval.record.store import Record, Writer
from loadeval.run.ending import ROUNDING_S
from loadeval.run.plan import Plan, make_plan
from loadeval.scenario.root import from_plain, to_plain
from loadeval.scenario.secrets import masked, secrets_of

# A restarted target has a new pid to watch, and a moved scenario has a new folder and name.
# How the run is shown has no bearing on its load.
_MAY_CHANGE = ("watch", "folder", "name", "report")


def plan_to_resume(folder: Path, path: Path | None) -> Plan | None:
    """None when no time remains. Secrets are not in the record, so the file is read again."""
    with Record(folder) as record:
        manifest, progress = record.manifest, record.state("progress", Progress)
        remaining_s = manifest.planned_s - record.total().loaded_s
        # Going on would seal it afresh, and so hide the change.
        if progress.ended not in FINAL_ENDINGS and record.digests.seal is Seal.BROKEN:
            raise InputError(f"cannot resume {folder}: its record has changed since it was sealed")
    if manifest.command == "eval" and progress.ended is not Ended.FINISHED:
        raise InputError(f"{folder}: an eval cannot be resumed; run it again")
    if progress.ended in FINAL_ENDINGS:
        return None
    if manifest.imported_from:
        raise InputError(f"{folder}: an import cannot be resumed; import the log again")
    if remaining_s < ROUNDING_S:
        # The tester was killed after its last window, before it could record that it had finished.
        with closing(Writer(folder)) as writer:
            progress.ended, progress.note = Ended.FINISHED, ""
            writer.write({"progress": progress})
        return None
    path = path or Path(manifest.scenario_path)
    if not path.exists():
        raise InputError(f"{path}: the run's scenario is gone; name it with --scenario")
    recorded = from_plain(manifest.scenario)
    plan = make_plan(
        path, manifest.command, manifest.planned_s, manifest.overrides, recorded=recorded
    )
    if file := _changed_file(manifest, plan.manifest):
        raise InputError(f"cannot resume {folder}: {file} has changed since the run began")
    if section := _changed_section(manifest, plan):
        raise InputError(f"cannot resume {folder}: `{section}` in {path} has changed")
    plan.manifest = manifest
    return plan


def _changed_file(before: Manifest, now: Manifest) -> str | None:
    for file in now.data + before.data:
        if file not in before.data or file not in now.data:
            return file.name
    return None


def _changed_section(before: Manifest, now: Plan) -> str | None:
    """A section is unchanged if it is stored alike, or if it is alike once it is expanded.

    The first lets a token in the environment be renewed. The second lets a value move into the
    environment, and covers records that hold a variable's value or mask in place of `${NAME}`.
    """
    secrets = secrets_of(now.scenario)
    stored_before = _with_defaults(before.scenario)
    stored_now = _with_defaults(now.manifest.scenario)
    masked_before = _with_defaults(masked(from_plain(before.scenario), secrets))
    masked_now = _with_defaults(masked(now.scenario, secrets))
    for key in stored_now:
        is_alike = stored_before[key] == stored_now[key] or masked_before[key] == masked_now[key]
        if not is_alike and key not in _MAY_CHANGE:
            return key
    return None


def _with_defaults(plain: object) -> dict[str, object]:
    """Loading fills in the keys that later releases have added, so those are no change."""
    return to_plain(from_plain(plain))
