"""What was run, and on what."""

from typing import Any, Literal

from msgspec import Struct, field

from loadeval.messages.phrase import Text

FORMAT = 2
Command = Literal["soak", "run", "eval"]


class DataFile(Struct):
    workload: str = field(name="stream")
    name: str
    rows: int
    bytes: int
    sha256: str


class Manifest(Struct, kw_only=True):
    """What was run, and on what. Written once; holds no secret."""

    id: str
    command: Command
    started: str  # ISO 8601, in UTC
    planned_s: float  # 0 for `eval`, which ends with its data
    window_s: float
    demo: bool
    scenario: dict[str, Any]  # as run, overrides applied
    scenario_path: str
    overrides: dict[str, Any]
    data: list[DataFile]
    slots: list[str]
    watched: dict[str, Text]  # by name: how it was found
    trial: dict[str, float]  # turns, median_ms, and cold_start_s for an engine
    hardware: dict[str, str | int | list[str] | None]
    versions: dict[str, str]
