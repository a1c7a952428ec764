"""The files that a worker reads for itself, which must travel to other hosts with the job."""

import os
from pathlib import Path

from loadeval.core.errors import InputError
from loadeval.run.plan import Plan
from loadeval.scenario.root import Scenario

# The files are sent again to every worker at each start, and held in memory meanwhile.
MAX_MEGABYTES = 16


def pack_files(plan: Plan) -> dict[str, bytes]:
    """By their paths in the worker's folder. It changes the plan's job to name them there."""
    scenario = plan.scenario
    if scenario.replay:
        raise InputError(
            "--cluster: a replay's log stays on this host, so it cannot run on others. "
            "Remove --cluster, and raise `load.workers` for more load"
        )
    paths = {str(path.relative_to(scenario.folder)): path for path in _code(scenario)}
    paths |= _move_target_files(plan)
    plan.job.scenario["folder"] = "."
    try:
        if sum(path.stat().st_size for path in paths.values()) > MAX_MEGABYTES * 1024 * 1024:
            largest = max(paths.values(), key=lambda path: path.stat().st_size)
            raise InputError(
                f"--cluster: the files to send, such as {largest}, exceed {MAX_MEGABYTES} MB. "
                "Install large hooks on each host as a package"
            )
        return {name: path.read_bytes() for name, path in paths.items()}
    except OSError as error:
        raise InputError(f"--cluster: cannot send {error.filename}: {error.strerror}") from None


def _move_target_files(plan: Plan) -> dict[str, Path]:
    """Each key's files get a folder of their own, since two may have the same name."""
    paths = {}
    for place in plan.scenario.target.file_keys:
        *parents, key = place.split(".")
        section = plan.job.scenario["target"]
        for parent in parents:
            section = section[parent]
        if not section[key]:
            continue
        path = plan.scenario.path(section[key]).resolve()
        section[key] = f".{key}/{path.name}"
        # Workers read only YAML from a folder, which may also hold large trained models.
        files = list(path.rglob("*.y*ml")) if path.is_dir() else []
        for file in files or [path]:
            paths[f".{key}/{file.relative_to(path.parent)}"] = file
    return paths


def _code(scenario: Scenario) -> list[Path]:
    """Hooks' packages, the modules beside them that they may import, and a token script."""
    folder, found = Path(scenario.folder), []
    for hook in scenario.hooks:
        package = hook.replace(":", ".").partition(".")[0]
        found += [*folder.glob("*.py"), *folder.glob(f"{package}/**/*.py")]
    token_command = scenario.accounts.token_command if scenario.accounts else None
    for word in token_command or ():
        is_inside_folder = not Path(word).is_absolute() and ".." not in word
        if is_inside_folder and os.path.isfile(folder / word):
            found.append(folder / word)
    return found
