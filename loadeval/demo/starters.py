"""Copies a shipped starter into a folder. Nothing that is there is ever changed."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from loadeval import shipped
from loadeval.core.errors import InputError, suggest
from loadeval.scenario.schema import json_schema

SCENARIO = "loadeval.yaml"
_SCHEMA = "loadeval.schema.json"
_SCHEMA_LINE = f"# yaml-language-server: $schema={_SCHEMA}\n".encode()


def write_starter(kind: str, folder: Path) -> str:
    """Returns what to tell the user."""
    kinds = sorted(path.parent.name for path in shipped("scenarios").glob(f"*/{SCENARIO}"))
    if kind == "grafana":
        files = {f"grafana/{name}": data for name, data in _files(shipped("grafana")).items()}
        advice = "Next: cd grafana && docker compose up"
    elif kind in kinds:
        files = _files(shipped("scenarios") / kind)
        has_url = b"\n  url:" in files[SCENARIO]
        first_step = f"point {SCENARIO} at your system, then: " if has_url else ""
        advice = f"Next: {first_step}loadeval check\nThen: loadeval soak --duration 30s"
    else:
        raise InputError(f"no starter '{kind}'; {suggest(kind, [*kinds, 'grafana'])}")
    return f"{write_with_scenario(folder, files)}\n{advice}"


def refuse_if_taken(folder: Path, names: Iterable[str]) -> None:
    if taken := [name for name in names if os.path.lexists(folder / name)]:
        raise InputError(
            f"already here: {', '.join(taken)}. Nothing was written; use another folder"
        )


def write_with_scenario(folder: Path, files: dict[str, bytes]) -> str:
    """Writes the files, and a scenario's schema beside it. Returns a line that names them."""
    if SCENARIO in files:
        files[SCENARIO] = _SCHEMA_LINE + files[SCENARIO].removeprefix(_SCHEMA_LINE)
        if not os.path.lexists(folder / _SCHEMA):
            files[_SCHEMA] = json.dumps(json_schema(), indent=1).encode()
    refuse_if_taken(folder, files)
    for name, data in files.items():
        path = folder / name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("xb") as file:
                file.write(data)
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None
    return f"Wrote {', '.join(files)}"


def _files(source: Path) -> dict[str, bytes]:
    """Without what running or installing a starter leaves beside it."""
    paths = (path.relative_to(source) for path in sorted(source.rglob("*")) if path.is_file())
    return {
        path.as_posix(): (source / path).read_bytes()
        for path in paths
        if {"__pycache__", "runs", _SCHEMA}.isdisjoint(path.parts)
    }
