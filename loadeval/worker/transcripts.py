"""Chooses the conversations to keep from each window, and writes them with no secret in them."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from heapq import nlargest

import msgspec

from loadeval.core.case import Entity
from loadeval.core.conversation import Conversation, excerpt
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.core.mistake import Mistake
from loadeval.core.redaction import Redactor
from loadeval.core.transcript import Transcript, TranscriptTurn
from loadeval.messages.phrase import Phrase, Text, map_texts, phrase
from loadeval.workloads.base import Workload

# These bound a transcript's size, whatever the target sends. Lengths are in characters.
_MAX_TEXT = 1000
_MAX_BODY = 4000  # This is for a whole request or reply.
_MAX_SESSION_ID = 100
_MAX_REQUEST_ID = 200
_MAX_TASK_VALUE = 200
_MAX_ITEMS = 5  # A mistake names this many of a list.
# A longer conversation loses its middle, bar its slowest turn and its first wrong one.
_TURNS_AT_EACH_END = 20
# A window keeps only this many failures of one sort, so that a common one cannot hide a rare one.
_MAX_ALIKE = 3
# Replies are kept as they came only where the reader must see more than the mapping read.
_KINDS_WITH_RAW_REPLIES = ("trial", "breach")
_SAY_NOTHING_OF_REPLY = ("refused", "connect", "dns", "tls", "timeout", "dropped")


class TranscriptSampler:
    """Keeps a window's slowest conversation, one ordinary one, and a few of each failure."""

    def __init__(
        self, meter: Meter, workloads: Sequence[Workload], unjudged: Collection[str]
    ) -> None:
        """Each `unjudged` workload has its own ordinary one, to show how its replies changed."""
        self._meter, self._unjudged = meter, unjudged
        self._workloads = {workload.name: workload for workload in workloads}
        self._lack_example = set(unjudged)
        self._has_ordinary = False
        # Users read these two, so that they need not offer the many that would be turned down.
        self.slowest_ns = 0  # This is the slowest turn of the window so far.
        self.wants_ordinary = True
        self._slowest: Conversation | None = None
        self._failures_by_sort: Counter[tuple[str, str]] = Counter()
        self._kept: list[Transcript] = []

    def offer(self, conversation: Conversation, right: bool | None, has_slowest_turn: bool) -> None:
        # Another conversation may have had a slower turn since, and have ended first.
        if has_slowest_turn and (
            not self._slowest or _slowest_ns(conversation) > _slowest_ns(self._slowest)
        ):
            self._slowest = conversation
        if conversation.error or right is False:
            sort = (conversation.workload, _outcome(conversation))
            self._failures_by_sort[sort] += 1
            if self._failures_by_sort[sort] <= _MAX_ALIKE:
                workload = self._workloads[conversation.workload]
                mistake = workload.mistake(conversation)
                self._kept.append(
                    transcript_of("failed", conversation, self._meter, mistake=mistake)
                )
        elif self.wants_ordinary and not conversation.cut_off:
            if not self._has_ordinary or conversation.workload in self._lack_example:
                self.keep("ordinary", conversation)
            self._has_ordinary = True
            self._lack_example.discard(conversation.workload)
            self.wants_ordinary = bool(self._lack_example)

    def keep(self, kind: str, conversation: Conversation, note: Text = "") -> None:
        self._kept.append(transcript_of(kind, conversation, self._meter, note))

    def take(self) -> list[Transcript]:
        """Returns the closing window's transcripts, and starts afresh for the next."""
        if self._slowest:
            self.keep("slow", self._slowest)
        kept, self._kept = self._kept, []
        self.slowest_ns, self._slowest, self.wants_ordinary = 0, None, True
        self._lack_example, self._has_ordinary = set(self._unjudged), False
        self._failures_by_sort.clear()
        return kept


def transcript_of(
    kind: str,
    conversation: Conversation,
    meter: Meter,
    note: Text = "",
    requests: Sequence[str] = (),
    mistake: Mistake | None = None,
) -> Transcript:
    """`requests` holds each turn's request as it was sent, which only the trial keeps."""
    redactor = meter.redactor
    turns = range(len(conversation.messages))
    replies, now_s, now_ns = conversation.replies, meter.run_time(), meter.clock.stamp_ns()
    wrong_turns = [turns[mistake.turn]] if mistake and turns else []
    slowest = nlargest(1, range(len(replies)), key=lambda turn: replies[turn].latency_ns)
    ends = (*turns[:_TURNS_AT_EACH_END], *turns[-_TURNS_AT_EACH_END:])
    lines = []
    for turn in sorted({*ends, *slowest, *wrong_turns}):
        line = _line(conversation, turn, redactor, with_raw=kind in _KINDS_WITH_RAW_REPLIES)
        ended_ns = replies[turn].ended_ns if turn < len(replies) else 0
        line.at_s = round(now_s - (now_ns - (ended_ns or now_ns)) / 1e9, 3)
        if mistake and turn in wrong_turns:
            line.mistake = _worded(mistake, redactor)
        if turn < len(requests):
            line.request = redactor.text(requests[turn], _MAX_BODY)
        lines.append(line)
    note = _full_note(note, conversation, redactor, turns_left_out=len(turns) - len(lines))
    task = {} if redactor.hides_texts else dict(conversation.task) or _labels(conversation)
    return Transcript(
        kind=kind,
        workload=conversation.workload,
        number=conversation.number,
        session=redactor.without_secrets(conversation.session, _MAX_SESSION_ID),
        at_s=round(now_s, 3),
        outcome=_outcome(conversation),
        slowest_ms=_slowest_ns(conversation) / 1e6,
        lines=lines,
        variant=conversation.variant,
        task=redactor.value(task, _MAX_TASK_VALUE) if task else {},
        note=map_texts(note, lambda text: redactor.without_secrets(text, _MAX_TEXT)),
    )


def masked_error(error: TurnError, redactor: Redactor) -> Text:
    """Where users' words are hidden, so is the page or the reply that may echo them."""
    if redactor.hides_texts and error.kind not in _SAY_NOTHING_OF_REPLY:
        return phrase("line.outcome", name=error.kind)
    return map_texts(error.as_phrase(), lambda text: redactor.without_secrets(text, _MAX_TEXT))


def _worded(mistake: Mistake, redactor: Redactor) -> Phrase:
    def shown(text: str) -> str:
        return redactor.text(text, _MAX_TASK_VALUE)

    def worded(value: object) -> Text:
        if isinstance(value, Phrase):
            # An outcome is loadeval's own word, and is not hidden with the users' words.
            return value if value.code == "transcript.outcome" else map_texts(value, shown)
        return shown(_written(value)) or phrase("transcript.nothing")

    text = phrase("transcript.mistake", expected=worded(mistake.expected), got=worded(mistake.got))
    if mistake.about:
        return phrase("transcript.mistake_in", about=worded(mistake.about), mistake=text)
    return text


def _written(value: object, depth: int = 3) -> str:
    """A label or an answer, as a person would write it."""
    if isinstance(value, Entity):
        span = "" if value.start is None else f" [{value.start}:{value.end}]"
        return f"{value.label} = {_written(value.value)}{span}"
    if isinstance(value, Mapping | list | tuple):
        items = [_written(item, depth - 1) for item in list(value)[: _MAX_ITEMS if depth else 0]]
        return ", ".join(items + ["…"] * (len(value) > len(items)))
    return "" if value is None else str(value)


def _full_note(
    note: Text, conversation: Conversation, redactor: Redactor, turns_left_out: int
) -> Text:
    if not note and conversation.error and len(conversation.messages) == len(conversation.replies):
        # The error came after the last turn, so no line of the transcript shows it.
        note = masked_error(conversation.error, redactor)
    if not turns_left_out:
        return note
    left_out = phrase("transcript.turns_left_out", count=turns_left_out)
    return phrase("transcript.two_notes", first=note, second=left_out) if note else left_out


def _outcome(conversation: Conversation) -> str:
    if conversation.error:
        return conversation.error.kind
    return "cut_off" if conversation.cut_off else conversation.outcome


def _labels(conversation: Conversation) -> dict[str, object]:
    """What a case expected. A batch has many cases, so it shows none."""
    if conversation.message.texts:
        return {}
    labels = {}
    for name, value in conversation.case.items():
        is_input = name in ("text", "text2")
        is_default = name == "reject" and not value
        if not is_input and not is_default and _fits_the_record(value):
            labels[name] = value
    return labels


def _line(
    conversation: Conversation, turn: int, redactor: Redactor, with_raw: bool
) -> TranscriptTurn:
    said = conversation.messages[turn].in_one_text
    line = TranscriptTurn(redactor.text(said, _MAX_TEXT), number=turn + 1)
    if conversation.ids and (ids := conversation.ids.get(turn)):
        line.trace_id = ids.trace_id
        line.request_id = redactor.without_secrets(ids.request_id, _MAX_REQUEST_ID)
    if turn >= len(conversation.replies):
        line.error = masked_error(conversation.error, redactor) if conversation.error else ""
        return line
    reply = conversation.replies[turn]
    line.latency_ms = reply.latency_ns / 1e6
    if with_raw:
        line.raw = redactor.text(excerpt(reply.raw), _MAX_BODY)
    for name, value in reply.fields().items():
        as_json = msgspec.json.encode(value)
        # A long value, or a number too large for the record, is kept as the start of its JSON.
        fits = isinstance(value, str) or (len(as_json) <= _MAX_TEXT and _fits_the_record(value))
        line.heard[name] = redactor.value(value if fits else excerpt(as_json), _MAX_TEXT)
    return line


def _fits_the_record(value: object) -> bool:
    """JSON's integers have no limit, but MessagePack's have 64 bits."""
    try:
        msgspec.msgpack.encode(value)
    except OverflowError:
        return False
    return True


def _slowest_ns(conversation: Conversation) -> int:
    return max((reply.latency_ns for reply in conversation.replies), default=0)
