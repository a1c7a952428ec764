"""The `target` keys of Rasa, OpenAI-compatible and WebSocket services."""

from typing import Annotated, Any

from msgspec import field

from loadeval.core.errors import suggest
from loadeval.core.redaction import MASK
from loadeval.scenario.base import Credential, Name, Role, Seconds
from loadeval.scenario.expressions import JmesPath
from loadeval.scenario.target import NetworkTarget, Traits, check_added_request


class RasaTarget(NetworkTarget, tag="rasa", kw_only=True):
    # A user holds its next conversation on a second connection while the tracker is read.
    traits = Traits(connections_per_user=2, suites_share_reply_paths=False)
    file_keys = (*NetworkTarget.file_keys, "domain")

    token: Credential | None = None
    # Whether the server runs with --enable-api.
    api: bool = True
    # A file or a folder, which is read in place of the API's /domain.
    domain: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_added_request(self.request)

    @property
    def shows_slots(self) -> bool:
        return self.api


class OpenAITarget(NetworkTarget, tag="openai", kw_only=True):
    # An agent shows slots only when it calls a tool.
    traits = Traits(slots_in_every_reply=False, streams_tokens=True, maps_its_text=True)

    model: Name
    api_key: Credential | None = None
    timeout: Seconds = field(default_factory=lambda: Seconds(120))
    stream: bool = True
    system: str | None = None
    tools: Annotated[list[dict[str, Any]], Role.SENT] = []
    # What the model is told that each tool returned, so that the turn can go on.
    tool_results: Annotated[dict[str, Any], Role.SENT] = {}
    # A call to one of these ends the dialogue.
    final_tools: list[str] = []
    # An error that holds one of these codes or texts comes from a content filter.
    filter_errors: list[Name | int] = []

    def __post_init__(self) -> None:
        super().__post_init__()
        check_added_request(self.request)
        # A tool may be written bare, without the API's wrapping.
        self.tools = [
            tool if "type" in tool else {"type": "function", "function": tool}
            for tool in self.tools
        ]
        self._check_tool_names()

    def _check_tool_names(self) -> None:
        defined = []
        for tool in self.tools:
            if tool["type"] == "function":
                function = tool.get("function")
                if not isinstance(function, dict) or not function.get("name"):
                    raise ValueError("each of the tools needs a name")
                defined.append(str(function["name"]))
        # A stored scenario may hide a name. It was checked in full when the run began.
        is_hidden = any("${" in name or MASK in name for name in defined + self.final_tools)
        # With no tools defined, the server has its own, whose names cannot be checked.
        if is_hidden or not defined:
            return
        for name in (*self.tool_results, *self.final_tools):
            if name not in defined:
                raise ValueError(f"no tool is named '{name}'; {suggest(name, defined)}")

    @property
    def shows_slots(self) -> bool:
        return bool(self.tools or self.final_tools or "response_format" in (self.request or ()))


class WebSocketTarget(NetworkTarget, tag="websocket", kw_only=True):
    """A turn ends at the frame that `end` is true of, after `quiet`, or else at its first frame."""

    traits = Traits(headers_per_turn=False)

    end: JmesPath | None = None
    quiet: Seconds | None = None
    # This is true of frames that are no part of any reply.
    ignore: JmesPath | None = None
    # Where a frame repeats the {turn} that it answers.
    turn: JmesPath | None = None
    # Whether the frames' texts are pieces of one message.
    pieces: bool = False
    # A frame to send on connecting.
    hello: Annotated[Any, Role.SENT] = None
    # Whether the server speaks first.
    greeting: bool = False
    greeting_end: JmesPath | None = None
    protocols: list[str] = []

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.end and self.quiet:
            raise ValueError("give end or quiet, not both")
        self.check_pieces()
        if self.quiet and self.quiet >= self.timeout:
            raise ValueError("quiet must be shorter than the timeout")

    def check_pieces(self) -> None:
        if self.pieces and not (self.end or self.quiet):
            raise ValueError("pieces needs end or quiet, to tell the last piece")

    def schemes(self) -> tuple[str, ...]:
        return ("ws", "wss")
