"""A conversation as the record keeps it."""

from typing import Any

from msgspec import Struct, field

from loadeval.messages.phrase import Text


class TranscriptTurn(Struct, omit_defaults=True):
    """One turn of a transcript."""

    said: str
    heard: dict[str, Any] = {}  # These are the mapped fields.
    latency_ms: float | None = None
    error: str = ""
    request: str = ""  # It is kept only in the trial.
    raw: str = ""
    # With `target.trace`, these find the turn in the target's own traces and logs.
    trace_id: str = ""
    request_id: str = ""


class Transcript(Struct, omit_defaults=True):
    kind: str  # This says why it was kept: failed, slow, ordinary, breach or trial.
    workload: str = field(name="stream")
    number: int
    session: str
    at_s: float
    outcome: str
    slowest_ms: float
    lines: list[TranscriptTurn]
    variant: str = ""
    task: dict[str, Any] = {}
    note: Text = ""
