"""Gets a replay's log ready for the workers, in a temporary folder that the plan owns."""

import hashlib
import os
import re
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import psutil

from loadeval.core.errors import InputError
from loadeval.datasets.chat_log.sorting import ReadLog, sort_log
from loadeval.report.terminal.live import show
from loadeval.scenario.load import ScenarioFile
from loadeval.scenario.root import Load, Scenario

_PREFIX = "loadeval-replay-"
# These keys of `load` would pace what a log's times pace.
_PACING_KEYS = ("rate", "ramp", "profile")
# A larger log keeps the user waiting for some seconds.
_SLOW_TO_SORT_BYTES = 50_000_000
# Nobody who lacks the log can guess this much of it.
_KEY_BYTES = 65536


def prepare_log(file: ScenarioFile) -> tuple[ReadLog, TemporaryDirectory[str]]:
    """The folder is removed once nothing refers to it, and at the latest when the process ends.

    What the log shows of the load is written into the scenario, for the workers and the analysis.
    """
    scenario, replay = file.expanded, file.expanded.replay
    assert replay
    _remove_abandoned()
    path = scenario.path(replay.data)
    if path.is_file() and path.stat().st_size > _SLOW_TO_SORT_BYTES:
        show(f"Sorting {path.name}, which takes about two minutes for ten million messages.")
    folder = TemporaryDirectory(prefix=f"{_PREFIX}{os.getpid()}-")
    try:
        log = sort_log(scenario, replay, Path(folder.name, "log.sqlite"))
        if log.time_column:
            _refuse_pacing(scenario)
    except BaseException:
        folder.cleanup()
        raise
    for each in file:
        assert each.replay
        each.replay.columns["time"] = log.time_column
        if log.time_column:
            each.load.users = log.most_at_once
    return log, folder


def hiding_key(scenario: Scenario) -> bytes:
    """Empty unless texts are to be hidden. It is the same after a resume, and is never stored."""
    if not scenario.replay or scenario.replay.keep_text:
        return b""
    with scenario.path(scenario.replay.data).open("rb") as file:
        return hashlib.blake2s(file.read(_KEY_BYTES)).digest()


def _refuse_pacing(scenario: Scenario) -> None:
    load, default = scenario.load, Load()
    keys = [key for key in _PACING_KEYS if getattr(load, key) != getattr(default, key)]
    if load.think.high:
        keys.append("think")
    if keys:
        raise InputError(
            f"load.{keys[0]}: the log's times set the load. Remove it, or say "
            "`columns: {time: null}` under `replay` to send the log at a pace of your own"
        )


def _remove_abandoned() -> None:
    """A run that was killed has left users' text behind."""
    for folder in Path(gettempdir()).glob(f"{_PREFIX}*"):
        owner = re.match(rf"{_PREFIX}(\d{{1,9}})-", folder.name)
        if owner and not psutil.pid_exists(int(owner[1])):
            shutil.rmtree(folder, ignore_errors=True)  # It may be another user's.
