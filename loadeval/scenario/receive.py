"""The keys under `target.receive`, for replies that do not come as the request's own answer."""

import re
from typing import Annotated

from msgspec import field

from loadeval.scenario.base import Name, Role, Seconds, Section, count_given
from loadeval.scenario.expressions import JmesPath

_LOOPBACK = "127.0.0.1"
HIGHEST_PORT = 65535
_ADDRESS = re.compile(r"(?:(?P<host>[\w.-]+):|\[(?P<ipv6>[\da-fA-F:.]+)\]:)?(?P<port>\d{1,5})")
Url = Annotated[str, Role.URL]


class Receive(Section, kw_only=True):
    # The bot posts its replies to this PORT or HOST:PORT.
    listen: int | Name | None = None
    # Where a callback repeats the {session} that it belongs to.
    session: JmesPath | None = None
    poll: Url | None = None
    every: Seconds = field(default_factory=lambda: Seconds(0.1))
    stream: Url | None = None

    # Where a document holds a list of messages, and what tells a message from a repeat of it.
    messages: JmesPath | None = None
    id: JmesPath | None = None
    # These mean what they do for `kind: websocket`.
    end: JmesPath | None = None
    quiet: Seconds | None = None
    ignore: JmesPath | None = None
    turn: JmesPath | None = None
    pieces: bool = False

    def __post_init__(self) -> None:
        if count_given(self.listen, self.poll, self.stream) != 1 or "" in (self.poll, self.stream):
            raise ValueError("give exactly one of listen, poll and stream")
        if self.listen is None and self.session:
            raise ValueError("session is only for listen; put {session} in the URL instead")
        # A stored scenario may hide the address. It was checked when the run began.
        if self.listen is not None and "${" not in str(self.listen):
            self.listening_address()
        if self.every <= 0:
            raise ValueError("every must be above 0")
        if self.end and self.quiet:
            raise ValueError("give end or quiet, not both")
        if self.poll and self.quiet and self.quiet <= self.every:
            raise ValueError("quiet must be longer than every, the pause between polls")

    @property
    def url(self) -> str | None:
        return self.poll or self.stream

    def listening_address(self) -> tuple[str, int]:
        found = _ADDRESS.fullmatch(str(self.listen))
        if not found or int(found["port"]) > HIGHEST_PORT:
            raise ValueError("listen must be a port, or HOST:PORT")
        return found["host"] or found["ipv6"] or _LOOPBACK, int(found["port"])

    def check(self, timeout: float, has_stream: bool) -> None:
        """Checks these keys against the target's own."""
        if max(self.quiet or 0, self.every if self.poll else 0) >= timeout:
            raise ValueError("receive.quiet and receive.every must be shorter than the timeout")
        if has_stream and not self.stream:
            raise ValueError("stream describes receive.stream, and cannot go with listen or poll")
        rules = (self.messages, self.id, self.end, self.quiet, self.ignore, self.turn, self.pieces)
        if has_stream and any(rules):
            raise ValueError("the keys under stream read the reply, so give receive only its URL")
