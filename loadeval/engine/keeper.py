"""Chooses the conversations to keep from each window, and writes them with no secret in them."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from loadeval.model.meter import Meter
from loadeval.model.redactor import Redactor
from loadeval.model.run import Line, Transcript
from loadeval.model.talk import Conversation
from loadeval.targets.mapping import excerpt

MAX_TEXT = 1000
MAX_LINES = 40
_ALIKE = 3  # failures of one sort to keep from a window


class Keeper:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self.slowest_ns = 0  # a turn slower than this makes its conversation a candidate
        self.wants_ordinary = True
        self._slowest: Conversation | None = None
        self._sorts: Counter[tuple[str, str]] = Counter()
        self._kept: list[Transcript] = []

    def offer(self, talk: Conversation, right: bool | None, slow: bool) -> None:
        if slow and (not self._slowest or _slowest_ns(talk) > _slowest_ns(self._slowest)):
            self._slowest = talk
        if talk.error or right is False:
            sort = (talk.stream, talk.error.kind if talk.error else talk.outcome)
            self._sorts[sort] += 1
            if self._sorts[sort] <= _ALIKE:
                self.keep("failed", talk)
        elif self.wants_ordinary and not talk.cut_off:
            self.wants_ordinary = False
            self.keep("ordinary", talk)

    def keep(self, kind: str, talk: Conversation, note: str = "") -> None:
        self._kept.append(transcript_of(kind, talk, self._meter, note))

    def take(self) -> list[Transcript]:
        if self._slowest:
            self.keep("slow", self._slowest)
        kept, self._kept = self._kept, []
        self.slowest_ns, self._slowest, self.wants_ordinary = 0, None, True
        self._sorts.clear()
        return kept


def transcript_of(
    kind: str, talk: Conversation, meter: Meter, note: str = "", requests: Sequence[str] = ()
) -> Transcript:
    redactor = meter.redactor
    turns = range(len(talk.messages))
    shown = [*turns[: MAX_LINES // 2], *turns[MAX_LINES // 2 :][-MAX_LINES // 2 :]]
    lines = [_line(talk, turn, redactor, raw=kind in ("trial", "breach")) for turn in shown]
    for turn, line in zip(shown, lines, strict=True):
        line.request = redactor.text(requests[turn], 4 * MAX_TEXT) if turn < len(requests) else ""
    if talk.error and len(talk.messages) == len(talk.replies):
        note = note or str(talk.error)  # it came after the last turn
    if len(shown) < len(turns):
        note = f"{note} ({len(turns) - len(shown)} turns in the middle are left out)".strip()
    return Transcript(
        kind,
        talk.stream,
        talk.number,
        redactor.text(talk.session, 100),
        round(meter.run_time(), 3),
        talk.error.kind if talk.error else "cut_off" if talk.cut_off else talk.outcome,
        _slowest_ns(talk) / 1e6,
        lines,
        talk.variant,
        redactor.value(dict(talk.task) or _labels(talk), 200),
        redactor.text(note, MAX_TEXT),
    )


def _labels(talk: Conversation) -> dict[str, object]:
    """What a case expected. A batch has many, so it shows none."""
    labels = {} if talk.message.texts else talk.case
    return {
        k: v
        for k, v in labels.items()
        if k not in ("text", "text2") and _packs(v) and (v or k != "reject")
    }


def _line(talk: Conversation, turn: int, redactor: Redactor, raw: bool) -> Line:
    message = talk.messages[turn]
    said = message.text if message.text2 is None else f"{message.text}\n{message.text2}"
    line = Line(redactor.text(said, MAX_TEXT))
    if turn >= len(talk.replies):
        line.error = redactor.text(str(talk.error or ""), MAX_TEXT)
        return line
    reply = talk.replies[turn]
    line.latency_ms = reply.latency_ns / 1e6
    line.raw = redactor.text(excerpt(reply.raw), 4 * MAX_TEXT) if raw else ""
    for name, value in reply.fields().items():
        as_json = msgspec.json.encode(value)
        # A long value, or a number too large for the record, is kept as the start of its JSON.
        fits = isinstance(value, str) or (len(as_json) <= MAX_TEXT and _packs(value))
        line.heard[name] = redactor.value(value if fits else excerpt(as_json), MAX_TEXT)
    return line


def _packs(value: object) -> bool:
    try:
        return bool(msgspec.msgpack.encode(value))
    except OverflowError:
        return False


def _slowest_ns(talk: Conversation) -> int:
    return max((reply.latency_ns for reply in talk.replies), default=0)
