"""The `target` keys of Rasa, OpenAI-compatible and WebSocket services."""

from typing import Any

from msgspec import field

from loadeval.core.errors import suggest
from loadeval.scenario.base import Seconds
from loadeval.scenario.target import NetworkTarget, Traits, check_path


class _AddsRequest(NetworkTarget, kw_only=True):
    """A kind that builds its own requests, so that `request` only adds to them."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.request, dict | None):
            raise ValueError("request must be keys and values, which are added to each request")


class RasaTarget(_AddsRequest, tag="rasa", kw_only=True):
    # A user holds its next conversation on a second connection while the tracker is read.
    traits = Traits(connections_per_user=2, suites_share_reply_paths=False)

    token: str | None = None
    api: bool = True  # whether the server runs with --enable-api
    domain: str | None = None  # a file or a folder, read in place of the API's /domain

    @property
    def shows_slots(self) -> bool:
        return self.api


class OpenAITarget(_AddsRequest, tag="openai", kw_only=True):
    # An agent shows slots only when it calls a tool.
    traits = Traits(slots_in_every_reply=False, streams_tokens=True)

    model: str
    api_key: str | None = None
    timeout: Seconds = field(default_factory=lambda: Seconds(120))
    stream: bool = True
    system: str | None = None
    tools: list[dict[str, Any]] = []
    tool_results: dict[str, Any] = {}  # by tool; the model is given this, and the turn goes on
    final_tools: list[str] = []  # a call to one of these ends the dialogue

    def __post_init__(self) -> None:
        super().__post_init__()
        # A tool may be written bare, without the API's wrapping.
        self.tools = [
            tool if "type" in tool else {"type": "function", "function": tool}
            for tool in self.tools
        ]
        functions = [tool.get("function") for tool in self.tools if tool["type"] == "function"]
        names = [f["name"] for f in functions if isinstance(f, dict) and f.get("name")]
        if len(names) < len(functions):
            raise ValueError("each of the tools needs a name")
        for name in (*self.tool_results, *self.final_tools) if names else ():
            if name not in names:
                raise ValueError(f"no tool is named '{name}'; {suggest(name, map(str, names))}")

    @property
    def shows_slots(self) -> bool:
        return bool(self.tools or self.final_tools or "response_format" in (self.request or ()))


class WebSocketTarget(NetworkTarget, tag="websocket", kw_only=True):
    """A turn ends at the frame that `end` is true of, after `quiet`, or else at its first frame."""

    end: str | None = None
    quiet: Seconds | None = None
    ignore: str | None = None  # true of frames that are no part of any reply
    turn: str | None = None  # where a frame repeats the {turn} that it answers
    pieces: bool = False  # the frames' texts are pieces of one message
    hello: Any = None  # a frame to send on connecting
    greeting: bool = False  # the server speaks first
    greeting_end: str | None = None
    protocols: list[str] = []

    def __post_init__(self) -> None:
        super().__post_init__()
        for path in filter(None, (self.end, self.ignore, self.turn, self.greeting_end)):
            check_path(path)
        if self.end and self.quiet:
            raise ValueError("give end or quiet, not both")
        if self.pieces and not (self.end or self.quiet):
            raise ValueError("pieces needs end or quiet, to tell the last piece")
        if self.quiet and self.quiet >= self.timeout:
            raise ValueError("quiet must be shorter than the timeout")

    def schemes(self) -> tuple[str, ...]:
        return ("ws", "wss")
