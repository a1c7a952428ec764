"""What is said in one conversation."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from msgspec import Struct

from loadeval.core.errors import TurnError
from loadeval.core.matching import fold

# This is the name of the simulated users' workload. Each suite goes by its own name.
DIALOGUES = "dialogues"
# A flag that a server writes as text is off when it is one of these.
_OFF = frozenset({"", "false", "no", "n", "0", "0.0", "none", "null", "否"})
NOTHING: Mapping[str, Any] = MappingProxyType({})


class Message(Struct, frozen=True, gc=False):
    """One turn's input: a text, a pair of texts or a batch."""

    text: str
    size: int  # The throughput figures count these UTF-8 bytes of all its texts.
    text2: str | None = None
    texts: Sequence[str] | None = None


class Reply(Struct, gc=False):
    """What the mapping read from one answer. Values are as the target sent them, of any type."""

    text: Any = None  # It is a text, or a list of parts.
    ask: Any = None  # It names the slot or slots that the bot asks for.
    slots: Any = None
    done: Any = None
    intent: Any = None
    ranking: Any = None
    confidence: Any = None
    entities: Any = None
    keywords: Any = None
    triples: Any = None
    rejected: Any = None
    sensitive: Any = None
    results: Any = None
    score: Any = None
    buttons: Any = None
    session: Any = None
    error: Any = None
    items: Any = None  # A batch's reply holds a list with one Reply for each text, in order.
    # The fields from here on are not mapped, and `REPLY_FIELDS` leaves them out.
    raw: bytes = b""  # Transcripts and invariants read the answer as it came.
    ended_ns: int = 0  # The target sets this to the stamp at which the last byte came.
    latency_ns: int = 0  # The worker sets this, counting from when the turn was due.

    def said(self) -> str:
        """The text, with its parts joined."""
        text = self.text
        if isinstance(text, list):
            return "\n".join(str(part) for part in text if part is not None)
        return "" if text is None else str(text)

    def fields(self) -> dict[str, Any]:
        """What was read, as plain data."""
        values = {name: getattr(self, name) for name in REPLY_FIELDS}
        found = {name: value for name, value in values.items() if value is not None}
        if type(self.items) is list:
            found["items"] = [
                item.fields() if isinstance(item, Reply) else item for item in self.items
            ]
        return found

    def is_empty(self) -> bool:
        """Whether the mapping read nothing that could be an answer."""
        if self.intent or self.ask or self.slots or self.done or self.buttons:
            return False
        if self.text and self.said().strip():
            return False
        if 0 in (self.intent, self.text):
            return False  # A classifier may number its labels from 0.
        # For these, false, 0 and an empty list are answers too.
        answers = (self.entities, self.keywords, self.triples, self.results, self.ranking)
        flags = (self.rejected, self.sensitive, self.score, self.confidence, self.items)
        return all(value is None for value in answers + flags)


REPLY_FIELDS = Reply.__struct_fields__[: Reply.__struct_fields__.index("raw")]
NO_MESSAGE = Message("", 0)


def is_set(flag: Any) -> bool:
    """Whether a reply's flag is on. Some servers write theirs as text."""
    return fold(flag) not in _OFF if type(flag) is str else bool(flag)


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
    cookies: dict[tuple[str, str, str], str] | None = None
    confirmed: bool | None = None  # The back end says whether the task was done.
    booked: Any = None  # These are the slot values that the back end holds.

    # Placeholders take their values from these.
    task: Mapping[str, Any] = NOTHING
    case: Mapping[str, Any] = NOTHING
    account: Mapping[str, Any] = NOTHING
    captured: Mapping[str, Any] = NOTHING
    marker: str = ""

    def continue_from(self, earlier: "Conversation") -> None:
        """Make this the next dialogue of the same session."""
        self.begun = earlier.begun
        self.session, self.turn, self.cookies = earlier.session, earlier.turn, earlier.cookies
        self.account, self.captured, self.marker = earlier.account, earlier.captured, earlier.marker
