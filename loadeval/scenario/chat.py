"""The `target` keys of Rasa, OpenAI-compatible and WebSocket services."""

from msgspec import field

from loadeval.scenario.base import Seconds
from loadeval.scenario.target import NetworkTarget


class RasaTarget(NetworkTarget, tag="rasa", kw_only=True):
    token: str | None = None


class OpenAITarget(NetworkTarget, tag="openai", kw_only=True):
    model: str
    timeout: Seconds = field(default_factory=lambda: Seconds(120))


class WebSocketTarget(NetworkTarget, tag="websocket", kw_only=True):
    def schemes(self) -> tuple[str, ...]:
        return ("ws", "wss")
