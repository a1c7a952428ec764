"""Chooses the conversations to keep from each window, and writes them with no secret in them."""

from collections import Counter
from collections.abc import Sequence

import msgspec

from loadeval.core.conversation import Conversation
from loadeval.core.meter import Meter
from loadeval.core.redaction import Redactor
from loadeval.core.transcript import Transcript, TranscriptTurn
from loadeval.targets.mapping import excerpt

MAX_TEXT = 1000
MAX_LINES = 40
_ALIKE = 3  # failures of one sort to keep from a window


class TranscriptSampler:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self.slowest_ns = 0  # a turn slower than this makes its conversation a candidate
        self.wants_ordinary = True
        self._slowest: Conversation | None = None
        self._sorts: Counter[tuple[str, str]] = Counter()
        self._kept: list[Transcript] = []

    def offer(self, conversation: Conversation, right: bool | None, slow: bool) -> None:
        if slow and (not self._slowest or _slowest_ns(conversation) > _slowest_ns(self._slowest)):
            self._slowest = conversation
        if conversation.error or right is False:
            sort = (
                conversation.workload,
                conversation.error.kind if conversation.error else conversation.outcome,
            )
            self._sorts[sort] += 1
            if self._sorts[sort] <= _ALIKE:
                self.keep("failed", conversation)
        elif self.wants_ordinary and not conversation.cut_off:
            self.wants_ordinary = False
            self.keep("ordinary", conversation)

    def keep(self, kind: str, conversation: Conversation, note: str = "") -> None:
        self._kept.append(transcript_of(kind, conversation, self._meter, note))

    def take(self) -> list[Transcript]:
        if self._slowest:
            self.keep("slow", self._slowest)
        kept, self._kept = self._kept, []
        self.slowest_ns, self._slowest, self.wants_ordinary = 0, None, True
        self._sorts.clear()
        return kept


def transcript_of(
    kind: str,
    conversation: Conversation,
    meter: Meter,
    note: str = "",
    requests: Sequence[str] = (),
) -> Transcript:
    redactor = meter.redactor
    turns = range(len(conversation.messages))
    shown = [*turns[: MAX_LINES // 2], *turns[MAX_LINES // 2 :][-MAX_LINES // 2 :]]
    lines = [_line(conversation, turn, redactor, raw=kind in ("trial", "breach")) for turn in shown]
    for turn, line in zip(shown, lines, strict=True):
        line.request = redactor.text(requests[turn], 4 * MAX_TEXT) if turn < len(requests) else ""
    if conversation.error and len(conversation.messages) == len(conversation.replies):
        note = note or str(conversation.error)  # it came after the last turn
    if len(shown) < len(turns):
        note = f"{note} ({len(turns) - len(shown)} turns in the middle are left out)".strip()
    return Transcript(
        kind,
        conversation.workload,
        conversation.number,
        redactor.text(conversation.session, 100),
        round(meter.run_time(), 3),
        conversation.error.kind
        if conversation.error
        else "cut_off"
        if conversation.cut_off
        else conversation.outcome,
        _slowest_ns(conversation) / 1e6,
        lines,
        conversation.variant,
        redactor.value(dict(conversation.task) or _labels(conversation), 200),
        redactor.text(note, MAX_TEXT),
    )


def _labels(conversation: Conversation) -> dict[str, object]:
    """What a case expected. A batch has many, so it shows none."""
    labels = {} if conversation.message.texts else conversation.case
    return {
        k: v
        for k, v in labels.items()
        if k not in ("text", "text2") and _packs(v) and (v or k != "reject")
    }


def _line(conversation: Conversation, turn: int, redactor: Redactor, raw: bool) -> TranscriptTurn:
    message = conversation.messages[turn]
    said = message.text if message.text2 is None else f"{message.text}\n{message.text2}"
    line = TranscriptTurn(redactor.text(said, MAX_TEXT))
    if turn >= len(conversation.replies):
        line.error = redactor.text(str(conversation.error or ""), MAX_TEXT)
        return line
    reply = conversation.replies[turn]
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


def _slowest_ns(conversation: Conversation) -> int:
    return max((reply.latency_ns for reply in conversation.replies), default=0)
