"""The files that a worker reads for itself, which must travel to other hosts with the job."""

import os
from pathlib import Path

from loadeval.core.errors import InputError
from loadeval.run.plan import Plan
from loadeval.scenario.root import Scenario

MAX_BYTES = 16 * 1024 * 1024


def pack_files(plan: Plan) -> dict[str, bytes]:
    """By their paths in the worker's folder. It changes the plan's job to name them there."""
    scenario, plain = plan.scenario, plan.job.scenario
    paths = {str(path.relative_to(scenario.folder)): path for path in _code(scenario)}
    target = plain["target"]
    for section, keys in ((target["tls"], ("ca", "cert", "key")), (target, ("domain",))):
        for key in keys:
            if section.get(key):
                path = scenario.path(section[key]).resolve()
                section[key] = f".{key}/{path.name}"
                for file in path.rglob("*.y*ml") if path.is_dir() and key == "domain" else [path]:
                    paths[f".{key}/{file.relative_to(path.parent)}"] = file
    plain["folder"] = "."
    try:
        if sum(path.stat().st_size for path in paths.values()) > MAX_BYTES:
            largest = max(paths.values(), key=lambda path: path.stat().st_size)
            raise InputError(
                f"--cluster: the files to send, such as {largest}, exceed {MAX_BYTES >> 20} MB. "
                "Install large hooks on each host as a package"
            )
        return {name: path.read_bytes() for name, path in paths.items()}
    except OSError as error:
        raise InputError(f"--cluster: cannot send {error.filename}: {error.strerror}") from None


def _code(scenario: Scenario) -> list[Path]:
    """Hooks' packages, the modules beside them that they may import, and a token script."""
    folder, found = Path(scenario.folder), []
    hooks = [getattr(scenario.target, "sign", None), getattr(scenario.dialogues, "user", None)]
    for hook in filter(None, [*hooks, *(suite.judge for suite in scenario.suites)]):
        package = hook.replace(":", ".").partition(".")[0]
        found += [*folder.glob("*.py"), *folder.glob(f"{package}/**/*.py")]
    for word in (scenario.accounts and scenario.accounts.token_command) or []:
        if not Path(word).is_absolute() and ".." not in word and os.path.isfile(folder / word):
            found.append(folder / word)
    return found
