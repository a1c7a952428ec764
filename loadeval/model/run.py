"""What the record holds beside its windows."""

from typing import Any, Literal

from msgspec import Struct

FORMAT = 1
Command = Literal["soak", "run", "eval"]


class DataFile(Struct):
    stream: str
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
    watched: dict[str, str]  # name -> how it was found, in words
    trial: dict[str, float]  # turns, median_ms, and cold_start_s for an engine
    hardware: dict[str, Any]
    versions: dict[str, str]


class Gap(Struct):
    start_s: float
    end_s: float
    cause: str


class Event(Struct):
    kind: str  # crash, hang, errors, wrong_answers or slowdown
    start_s: float
    end_s: float
    evidence: str
    excused: str = ""  # "maintenance" or "allowance" when the scenario lets it pass


class Breach(Struct):
    """The worst period so far for a gate that is held over every period."""

    value: float
    start_s: float
    end_s: float


class Progress(Struct):
    """How far the run has got. Saved with each window, so the two always agree."""

    ended: str = ""  # "" while live or killed; else finished, interrupted, gate, cap or error
    note: str = ""  # why, in words
    gaps: list[Gap] = []
    next_number: int = 0  # no conversation has had this number or a later one
    workers: int = 1
    worst: dict[str, Breach] = {}  # by gate text


class Line(Struct, omit_defaults=True):
    """One turn of a transcript."""

    said: str
    heard: dict[str, Any] = {}  # the mapped fields
    latency_ms: float | None = None
    error: str = ""
    request: str = ""  # only in the trial
    raw: str = ""


class Transcript(Struct, omit_defaults=True):
    kind: str  # why it was kept: failed, slow, ordinary, breach or trial
    stream: str
    number: int
    session: str
    at_s: float
    outcome: str
    slowest_ms: float
    lines: list[Line]
    variant: str = ""
    task: dict[str, Any] = {}
    note: str = ""
