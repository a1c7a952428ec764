"""What is said in one conversation."""

from collections.abc import Callable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from msgspec import Struct

from loadeval.core.errors import TurnError
from loadeval.core.text import fold

DIALOGUES = "dialogues"  # the name of the simulated users' workload; suites go by their own names
_OFF = frozenset({"", "false", "no", "n", "0", "0.0", "none", "null", "否"})
NOTHING: Mapping[str, Any] = MappingProxyType({})


class Message(Struct, frozen=True, gc=False):
    """One turn's input: a text, a pair of texts or a batch."""

    text: str
    size: int  # UTF-8 bytes of all its texts, for the throughput figures
    text2: str | None = None
    texts: Sequence[str] | None = None


class Reply(Struct, gc=False):
    """What the mapping read from one answer. Values are as the target sent them, of any type."""

    text: Any = None  # a text, or a list of parts
    ask: Any = None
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
    items: Any = None  # for a batch: a list with one Reply per text, in order
    raw: bytes = b""  # the answer as it came, for transcripts
    ended_ns: int = 0  # perf_counter_ns at its last byte; set by the target
    latency_ns: int = 0  # set by the engine

    def said(self) -> str:
        """The text, with its parts joined."""
        text = self.text
        if isinstance(text, list):
            return "\n".join(str(part) for part in text if part is not None)
        return "" if text is None else str(text)

    def fields(self) -> dict[str, Any]:
        """What was read, as plain data."""
        found = {name: v for name in REPLY_FIELDS if (v := getattr(self, name)) is not None}
        if type(self.items) is list:
            found["items"] = [x.fields() if isinstance(x, Reply) else x for x in self.items]
        return found

    def is_empty(self) -> bool:
        if self.intent or self.ask or self.slots or self.done or self.buttons:
            return False
        if self.text and self.said().strip():
            return False
        # For these, false, 0 and an empty list are answers.
        answers = (self.entities, self.keywords, self.triples, self.results, self.ranking)
        flags = (self.rejected, self.sensitive, self.score, self.confidence, self.items)
        return 0 not in (self.intent, self.text) and all(value is None for value in answers + flags)


REPLY_FIELDS = Reply.__struct_fields__[: Reply.__struct_fields__.index("raw")]
NO_MESSAGE = Message("", 0)


def is_set(flag: Any) -> bool:
    """Whether a reply's flag is on. Some servers write theirs as text."""
    return fold(flag) not in _OFF if type(flag) is str else bool(flag)


class Conversation(Struct):
    """One dialogue or case, from its first message to its judgement."""

    workload: str
    number: int  # with the seed, this alone decides what is said
    user: int
    session: str
    messages: list[Message] = []
    replies: list[Reply] = []  # one short of `messages` after a failed turn
    # Set by the engine. `turn` counts from 1 within the session.
    message: Message = NO_MESSAGE
    turn: int = 0
    release_user: Callable[[], None] | None = None  # see `Target.releases_users`
    trial: bool = False  # it is not counted, so a target may take time over extra checks
    begun: bool = False  # its session has been through `Channel.begin`, so it must be ended
    greeting: Reply | None = None
    error: TurnError | None = None
    cut_off: bool = False  # the run ended before the conversation did
    # Set by the workload.
    item: Any = None  # whatever its judge needs
    variant: str = ""  # the user type, or the perturbation
    outcome: str = ""
    needs_slots: bool = False  # the next message depends on each reply's slots
    # Set by the target.
    cookies: dict[tuple[str, str, str], str] | None = None
    confirmed: bool | None = None  # the back end's word on whether the task was done
    booked: Any = None  # and the slot values that it holds
    # Sources of placeholders.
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
