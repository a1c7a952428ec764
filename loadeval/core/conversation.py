"""What is said in one conversation."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from msgspec import Struct, to_builtins

from loadeval.core.case import Entity
from loadeval.core.cookies import CookieJar
from loadeval.core.errors import TurnError
from loadeval.core.matching import fold
from loadeval.core.reasoning import without_reasoning
from loadeval.messages.phrase import Phrase, Text, phrase

# This is the name of the simulated users' workload. Each suite goes by its own name.
DIALOGUES = "dialogues"
# A flag that a server writes as text is off when it is one of these.
_OFF = frozenset({"", "false", "no", "n", "0", "0.0", "none", "null", "否"})
# This is longer than any transcript keeps, so that the redactor sees each secret whole.
_EXCERPT_BYTES = 16_000
NOTHING: Mapping[str, Any] = MappingProxyType({})


class Message(Struct, frozen=True, gc=False):
    """One turn's input: a text, a pair of texts or a batch."""

    text: str
    size: int  # The throughput figures count these UTF-8 bytes of all its texts.
    text2: str | None = None
    texts: Sequence[str] | None = None

    @property
    def in_one_text(self) -> str:
        """A chat model is given the second text of a pair on a line of its own."""
        return self.text if self.text2 is None else f"{self.text}\n{self.text2}"


class Unread(Struct, frozen=True, gc=False):
    """A value that the target sent in no spelling that is known for its field."""

    field: str
    problem: Phrase
    # Where this is false, the value matters only to a case or a task that has a label for it.
    is_needed: bool
    slot: str | None = None  # It is set where only this one slot could not be read.

    def is_judged(self, reply: "Reply", case: Mapping[str, Any], task: Mapping[str, Any]) -> bool:
        turns = [case, *(case.get("turns") or ())]
        # Slots stand in for entities in a reply that has none.
        stands_in = self.field == "slots" and reply.entities is None
        types = [one["entity"] for turn in turns if stands_in for one in turn.get("entities") or ()]
        if self.slot is None:
            is_labelled = any(turn.get(self.field) is not None for turn in turns)
            return self.is_needed or is_labelled or bool(types)
        labelled = [*task, *types, *(slot for turn in turns for slot in turn.get("slots") or ())]
        return fold(self.slot) in map(fold, labelled)


class Reply(Struct, gc=False):
    """What was understood of one answer. None means that the answer does not say.

    `targets/reply/reader.py` has the table of fields, which leads to each one's spellings.
    """

    text: str | list[str] | None = None  # A list holds the parts of one message.
    ask: str | list[str] | None = None  # It names the slot or slots that the bot asks for.
    slots: dict[str, Any] | None = None  # Each holds None, a single value or a list of them.
    done: bool | None = None
    intent: str | list[str] | None = None
    ranking: list[str] | None = None
    confidence: float | None = None
    entities: list[Entity] | None = None
    keywords: list[str] | None = None
    triples: list[tuple[str, str, str]] | None = None
    rejected: bool | None = None
    sensitive: bool | float | None = None  # A number is a score.
    results: list[str] | None = None
    score: float | None = None
    buttons: list[dict[str, str]] | None = None  # Each has a `title`, and may have a `payload`.
    session: str | None = None
    error: str | None = None  # A code that means success is None.
    items: "list[Reply] | None" = None  # A batch's reply has one for each text, in order.
    # The fields from here on are not mapped, and `REPLY_FIELDS` leaves them out.
    raw: bytes = b""  # Transcripts and invariants read the answer as it came.
    ended_ns: int = 0  # The target sets this to the stamp at which the last byte came.
    latency_ns: int = 0  # The worker sets this, counting from when the turn was due.
    respelt: dict[str, Any] | None = None  # These fields were sent in another spelling: this one.
    unread: tuple[Unread, ...] = ()
    was_cut: bool = False  # A token limit stopped it, so it cannot be right.
    may_be_empty: bool = False  # Its target may leave out an answer that is false or empty.

    def written(self) -> str:
        """The text, with its parts joined."""
        text = self.text
        return "\n".join(text) if isinstance(text, list) else text or ""

    def said(self) -> str:
        """The text that is judged, for every kind of target. It leaves out any reasoning."""
        text = self.text
        return without_reasoning(text if type(text) is str else self.written())

    def fields(self) -> dict[str, Any]:
        """What was read, as plain data. A value that was not understood is as it was sent."""
        values = {name: getattr(self, name) for name in REPLY_FIELDS}
        values["entities"] = to_builtins(self.entities)
        values["items"] = self.items and [item.fields() for item in self.items]
        values |= {one.field: self.respelt[one.field] for one in self.unread if self.respelt}
        return {name: value for name, value in values.items() if value is not None}

    def as_sent(self) -> dict[str, Any]:
        """For the user's own functions, which know their target's spellings and may need more."""
        return self.fields() | (self.respelt or {})

    def intents(self) -> list[str]:
        """A reply with only a ranking has the first of that."""
        intent = self.intent or (self.ranking or [])[:1]
        return [intent] if isinstance(intent, str) else intent

    def is_empty(self) -> bool:
        """Whether the mapping read nothing that could be an answer."""
        if self.intent or self.ask or self.slots or self.done or self.buttons:
            return False
        if self.text and self.said().strip():
            return False
        # For these, false, 0 and an empty list are answers too.
        answers = (self.entities, self.keywords, self.triples, self.results, self.ranking)
        flags = (self.rejected, self.sensitive, self.score, self.confidence, self.items)
        return all(value is None for value in answers + flags)

    def failure(
        self, case: Mapping[str, Any] = NOTHING, task: Mapping[str, Any] = NOTHING
    ) -> "BadReply | None":
        """Why this answer to a case or a task is a failed turn, if it is."""
        if self.error:
            return BadReply("target_error", self.error, self, "error")
        for unread in self.unread:
            if unread.is_judged(self, case, task):
                return BadReply("bad_reply", unread.problem, self, unread.field)
        if not self.unread and self.is_empty() and not self.may_be_empty:
            return BadReply("empty", phrase("error.nothing_read", reply=excerpt(self.raw)), self)
        return None


class BadReply(TurnError):
    """It keeps the reply and the field at fault, so that the trial can say what would help."""

    def __init__(self, kind: str, detail: Text, reply: Reply, field: str = "") -> None:
        super().__init__(kind, detail)
        self.reply, self.field = reply, field


REPLY_FIELDS = Reply.__struct_fields__[: Reply.__struct_fields__.index("raw")]
NO_MESSAGE = Message("", 0)


def is_set(flag: Any) -> bool:
    """Whether a scenario's test, such as a stream's `end`, holds. It may lead to a text."""
    return fold(flag) not in _OFF if type(flag) is str else bool(flag)


def excerpt(raw: bytes) -> str:
    """The start of a reply, to quote in an error."""
    return raw[:_EXCERPT_BYTES].decode(errors="replace")


class TurnIds(Struct, gc=False):
    """What a turn is known by in the target's own traces and logs."""

    trace_id: str
    request_id: str = ""


class Conversation(Struct):
    """One dialogue or case, from its first message to its judgement."""

    workload: str
    number: int  # With the seed, this alone decides what is said.
    user: int
    session: str
    messages: list[Message] = []
    replies: list[Reply] = []  # After a failed turn it is one shorter than `messages`.

    # The worker sets these.
    message: Message = NO_MESSAGE  # This is the one being sent.
    turn: int = 0  # It counts from 1, and runs on through all the dialogues of a session.
    release_user: Callable[[], None] | None = None  # See `Target.releases_users`.
    trial: bool = False  # The trial is not counted, so a target may take time over extra checks.
    begun: bool = False  # Its session has been through `Channel.begin`, so it must be ended.
    error: TurnError | None = None
    cut_off: bool = False  # The run ended before the conversation did.

    # The workload sets these.
    item: Any = None  # This is whatever the workload's judge needs, and nothing else reads it.
    variant: str = ""  # This is a dialogue's user type, or a case's perturbation.
    outcome: str = ""
    needs_slots: bool = False  # The next message depends on each reply's slots.

    # The target sets these.
    greeting: Reply | None = None  # This is what the bot said before the first message.
    cookies: CookieJar | None = None
    charset: str = ""  # In the trial, a reply was read in this one, which is not UTF-8.
    addresses: dict[str, str] = {}  # The session stays on this address of each host name.
    confirmed: bool | None = None  # The back end says whether the task was done.
    booked: Any = None  # These are the slot values that the back end holds.
    ids: dict[int, TurnIds] | None = None  # They are by place in `messages`, with `trace` on.

    # Placeholders take their values from these.
    task: Mapping[str, Any] = NOTHING
    case: Mapping[str, Any] = NOTHING
    account: Mapping[str, Any] = NOTHING
    captured: Mapping[str, Any] = NOTHING
    marker: str = ""
    callback: str = ""  # The target is to post this turn's reply to this URL.
    issued: Mapping[str, Any] = NOTHING  # The server issued these ids, or the tester made them.
    history: list[bytes] | None = None  # The session's messages, as JSON, up to `history_turn`.
    history_turn: int = 0
    said_before: str = ""  # This ended the dialogue before this one in the session.

    @property
    def last_said(self) -> str:
        """The text of the bot's latest message in the session."""
        if self.replies:
            return self.replies[-1].said()
        return self.greeting.said() if self.greeting else self.said_before

    def continue_from(self, earlier: "Conversation") -> None:
        """Make this the next dialogue of the same session."""
        self.begun, self.addresses = earlier.begun, earlier.addresses
        self.session, self.turn, self.cookies = earlier.session, earlier.turn, earlier.cookies
        self.account, self.captured, self.marker = earlier.account, earlier.captured, earlier.marker
        self.issued, self.said_before = earlier.issued, earlier.last_said
        self.history, self.history_turn = earlier.history, earlier.history_turn
