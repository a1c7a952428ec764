"""The `target` keys that kinds share, and those of `kind: http`."""

from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct, field, structs

from loadeval.core.conversation import REPLY_FIELDS
from loadeval.core.errors import suggest
from loadeval.core.matching import fold
from loadeval.core.template import FIXED_NAMES
from loadeval.scenario.base import HttpMethod, Name, Seconds, Section, Setting, check_hook
from loadeval.scenario.expressions import JmesPath
from loadeval.scenario.placeholders import placeholders_in
from loadeval.scenario.receive import Receive
from loadeval.scenario.stream import EventStream, History
from loadeval.scenario.trace import Trace

_FLAGS = ("done", "rejected", "sensitive", "error")
# These keys of `reply` are about the answer, and are no fields of it. Only HTTP targets have them.
TOKEN_FIELDS = ("prompt_tokens", "completion_tokens", "cached_tokens", "reasoning_tokens")
DETAIL_FIELDS = (*TOKEN_FIELDS, "finish_reason", "tool_calls")


def check_reply_fields(reply: dict[str, str] | None) -> None:
    known = (*REPLY_FIELDS, *DETAIL_FIELDS)
    for name in reply or ():
        if name not in known:
            raise ValueError(f"unknown key 'reply.{name}'; {suggest(name, known)}")


def answer_paths(reply: dict[str, str] | None) -> dict[str, str] | None:
    """The `reply` paths that lead to fields of the answer, or None if there are none."""
    return {name: path for name, path in (reply or {}).items() if name in REPLY_FIELDS} or None


def check_url(url: str, *schemes: str) -> None:
    """The URL stays out of the message, since it may hold a password."""
    try:
        parts = urlsplit(url)
        _ = parts.port  # Reading it raises an error if it is no port number.
    except ValueError:
        raise ValueError("url has a bad host or port") from None
    if parts.scheme not in schemes or not parts.hostname:
        starts = " or ".join(f"{scheme}://" for scheme in schemes)
        raise ValueError(f"url must start with {starts}HOST")
    if "{" in parts.netloc.rpartition("@")[2]:
        raise ValueError("a placeholder cannot stand in the url's host")


def check_url_or_path(url: str) -> None:
    """A bare path is on the target's host."""
    if not url.startswith("/"):
        check_url(url, "http", "https")


def check_added_request(request: object) -> None:
    """For a kind that builds its own requests, so that `request` only adds to them."""
    if not isinstance(request, dict | None):
        raise ValueError("request must be keys and values, which are added to each request")


class Tls(Section):
    verify: bool = True
    ca: Name | None = None
    cert: Name | None = None
    key: Name | None = None


class Traits(Struct, frozen=True, kw_only=True):
    """What other packages may know of a kind of target. They never ask which kind it is."""

    # The tester starts it, and talks to it through pipes that belong to one worker on this host.
    started_by_worker: bool = False
    # It is the built-in bot, so nothing that a run shows of it is evidence about a real system.
    is_demo: bool = False
    connections_per_user: int = 1
    # False where slots come only now and then, so that a reply without them is no mistake.
    slots_in_every_reply: bool = True
    streams_tokens: bool = False
    # False where suites go to another endpoint, whose replies have another shape.
    suites_share_reply_paths: bool = True
    # True where the `reply` paths lead into JSON in the answer's text, and not into the body.
    maps_its_text: bool = False
    # True where a body that is not JSON can be the answer.
    takes_plain_text: bool = False
    # False where a turn has no headers of its own, which a trace needs.
    headers_per_turn: bool = True


class BaseTarget(Section, tag_field="kind", kw_only=True):
    traits: ClassVar[Traits] = Traits()
    # The keys that name a file or folder which a worker reads, and so must reach other hosts.
    file_keys: ClassVar[tuple[str, ...]] = ()

    timeout: Seconds = field(default_factory=lambda: Seconds(10))
    max_reply_bytes: Annotated[int, Meta(ge=1)] = 8 * 1024 * 1024

    def __post_init__(self) -> None:
        if self.timeout <= 0:
            raise ValueError("timeout must be above 0")

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def address(self) -> str | None:
        """The URL that load is sent to, for a kind that has one."""
        return None

    @property
    def command_line(self) -> list[str]:
        """The user's own command, for a kind that runs one. Its arguments may hold secrets."""
        return []

    @property
    def hooks(self) -> list[str]:
        """Each `module:function` that a worker imports for it."""
        return []

    @property
    def counts_tokens(self) -> bool:
        return self.traits.streams_tokens

    @property
    def takes_callbacks(self) -> bool:
        return False

    @property
    def needs_one_worker(self) -> bool:
        return self.traits.started_by_worker

    def send_login_token(self) -> None:
        """Arrange for the {token} that a login captures to be sent, if the kind has a usual way."""


class FlagWords(Section):
    """The words and codes in which a target writes one flag. They replace the usual ones."""

    means_yes: list[Name | int | bool] = []
    means_no: list[Name | int | bool] = []

    def __post_init__(self) -> None:
        if both := set(map(fold, self.means_yes)) & set(map(fold, self.means_no)):
            raise ValueError(f"'{min(both)}' cannot mean both yes and no")


class MappedTarget(BaseTarget, kw_only=True):
    """A target whose JSON the scenario describes. With no `reply`, fields go by their own names."""

    request: Any = None
    reply: dict[str, JmesPath] | None = None
    words: dict[str, FlagWords] = {}
    history: History = field(default_factory=History)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_reply_fields(self.reply)
        for name in self.words:
            if name not in _FLAGS:
                raise ValueError(f"unknown key 'words.{name}'; {suggest(name, _FLAGS)}")

    @property
    def shows_slots(self) -> bool:
        return "slots" in (self.reply or ())


class NetworkTarget(MappedTarget, kw_only=True):
    file_keys: ClassVar[tuple[str, ...]] = ("tls.ca", "tls.cert", "tls.key")

    url: str
    headers: dict[str, str] = {}
    tls: Tls = field(default_factory=Tls)
    proxy: str | None = None
    client: Literal["fast", "aiohttp"] = "fast"
    max_connection_age: Seconds | None = None
    sign: Setting | None = None
    trace: Trace | bool = False
    encoding: Name | None = None  # HTTP replies are read in this, whatever charset they declare.

    def __post_init__(self) -> None:
        super().__post_init__()
        check_url(self.url, *self.schemes())
        try:
            "".encode(self.encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"encoding '{self.encoding}' is unknown; try utf-8 or gbk") from None
        if self.proxy:
            check_url(self.proxy, "http", "https")
        check_hook(self.sign)

    @property
    def address(self) -> str:
        return self.url

    @property
    def hooks(self) -> list[str]:
        return [self.sign] if self.sign else []

    def send_login_token(self) -> None:
        has_header = "authorization" in map(str.lower, self.headers)
        if not has_header and "token" not in placeholders_in(self):
            self.headers["Authorization"] = "Bearer {token}"

    def schemes(self) -> tuple[str, ...]:
        return ("http", "https")


class HttpTarget(NetworkTarget, tag="http", kw_only=True):
    traits = Traits(takes_plain_text=True)

    method: HttpMethod = "POST"
    body: Literal["json", "form", "text"] = "json"
    stream: EventStream | bool | None = None
    receive: Receive | None = None
    # These are ids that the server issues. Each becomes a placeholder for later requests.
    capture: dict[str, JmesPath] = {}
    # A call to one of these ends the dialogue.
    final_tools: list[str] = []

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_stream()
        for name in self.capture:
            if name in FIXED_NAMES or not name.isidentifier():
                raise ValueError(f"capture: '{name}' cannot be the name of a new placeholder")
        if self.receive:
            self.receive.check(self.timeout, has_stream=bool(self.stream))
            if self.receive.url:
                check_url_or_path(self.receive.url)

    def check_stream(self) -> None:
        stream = EventStream() if self.stream is True else self.stream
        if stream and stream.format == "text":
            if stream.end or stream.error or stream.replace or stream.text not in (None, "data"):
                raise ValueError("stream: format text has no events, so it takes no paths")
        elif stream and not (stream.text or stream.replace or stream.whole):
            raise ValueError("stream needs the key 'text', the path to each piece of the answer")
        if self.final_tools and "tool_calls" not in (self.reply or ()):
            raise ValueError("final_tools needs reply.tool_calls")

    def in_full(self, request: Any) -> "HttpTarget":
        """The target of a workload with this `request`, with all that its kind adds."""
        return structs.replace(self, request=request)

    @property
    def counts_tokens(self) -> bool:
        return not set(self.in_full(self.request).reply or ()).isdisjoint(TOKEN_FIELDS)

    @property
    def shows_slots(self) -> bool:
        return super().shows_slots or bool(self.final_tools)

    @property
    def takes_callbacks(self) -> bool:
        return bool(self.receive and self.receive.listen is not None)

    @property
    def needs_one_worker(self) -> bool:
        return self.takes_callbacks and "callback" not in placeholders_in(self)


class DemoTarget(MappedTarget, tag="demo", kw_only=True):
    """The built-in bot. `options` are the switches of `loadeval demo`, without their dashes."""

    traits = Traits(is_demo=True)

    options: dict[str, Name] = {}
    trace: Trace | bool = False
