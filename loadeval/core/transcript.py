"""A conversation as the record keeps it."""

from typing import Any

from msgspec import Struct, field, structs

from loadeval.messages.phrase import Phrase, Text, map_texts

# A brief transcript has this many turns from each end, and this many characters of each text.
_FIRST_TURNS, _LAST_TURNS, _BRIEF_TEXT = 3, 2, 300


class TranscriptTurn(Struct, omit_defaults=True):
    """One turn of a transcript."""

    said: str
    heard: dict[str, Any] = {}  # These are the mapped fields.
    latency_ms: float | None = None
    error: Text = ""
    request: str = ""  # It is kept only in the trial.
    raw: str = ""
    # With `target.trace`, these find the turn in the target's own traces and logs.
    trace_id: str = ""
    request_id: str = ""
    # Earlier releases did not store these three.
    number: int = 0  # This counts from 1, in the whole conversation.
    at_s: float | None = None  # This is when the reply came, or the turn failed.
    mistake: Text = ""  # Only the first wrong turn has one.

    def brief(self) -> "TranscriptTurn":
        heard = {name: _cut(v) if isinstance(v, str) else v for name, v in self.heard.items()}
        error = map_texts(self.error, _cut)
        return structs.replace(self, said=_cut(self.said), heard=heard, error=error)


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

    @property
    def has_failed_turn(self) -> bool:
        return any(line.error for line in self.lines)

    @property
    def invariant(self) -> str:
        """The name of the invariant that it broke, if it broke one."""
        note = self.note
        if isinstance(note, Phrase) and isinstance(first := note.values.get("first"), Phrase):
            note = first
        return str(note.values.get("name", "")) if isinstance(note, Phrase) else ""

    @property
    def moment_s(self) -> float:
        """The time of the turn that it was kept for. It may have ended long after that."""
        if self.kind == "slow":
            lines = [line for line in self.lines if line.latency_ms == self.slowest_ms]
        else:
            lines = [line for line in self.lines if line.error or line.mistake] or self.lines
        return lines[-1].at_s if lines and lines[-1].at_s is not None else self.at_s

    def brief(self) -> "Transcript":
        """With only its first and last turns, its slowest, and its first wrong one."""
        slowest = max(self.lines, key=lambda line: line.latency_ms or 0, default=None)
        lines = [
            structs.replace(line.brief(), number=line.number or place + 1)
            for place, line in enumerate(self.lines)
            if not _FIRST_TURNS <= place < len(self.lines) - _LAST_TURNS
            or line is slowest
            or line.mistake
        ]
        return structs.replace(self, lines=lines)


def _cut(text: str) -> str:
    return text if len(text) <= _BRIEF_TEXT else text[: _BRIEF_TEXT - 1] + "…"
