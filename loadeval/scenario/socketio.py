"""The `target` keys of `kind: socketio`."""

from typing import Annotated, Any

from msgspec import Meta

from loadeval.scenario.base import Name, Role
from loadeval.scenario.chat import WebSocketTarget


class SocketIoTarget(WebSocketTarget, tag="socketio", kw_only=True):
    # The event that carries each message. With none, the server is taken for Rasa's channel.
    event: Name | None = None
    # An event to send on connecting, whose data is `hello`.
    hello_event: Name | None = None
    # Whether a turn ends when the server acknowledges the message, as Rasa's channel does.
    ack: bool | None = None
    auth: Annotated[dict[str, Any], Role.SENT] = {}
    namespace: Annotated[str, Meta(pattern=r"^/[^,]*$"), Role.NAME] = "/"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.event and self.hello is not None and not self.hello_event:
            raise ValueError("hello needs hello_event, the name of the event that carries it")
        if self.ack and (self.end or self.quiet):
            raise ValueError("give only one of ack, end and quiet")

    @property
    def ack_ends_turn(self) -> bool:
        return not (self.event or self.end or self.quiet) if self.ack is None else self.ack

    def schemes(self) -> tuple[str, ...]:
        return ("http", "https", "ws", "wss")
