"""What a kind needs from any way of cutting a stream of bytes into documents."""

from typing import Protocol


class StreamFraming(Protocol):
    """One is made for each stream. Its methods may raise TurnError."""

    # This is something that came in place of documents, to show when there were none.
    unframed: bytes

    def feed(self, data: bytes) -> list[bytes]:
        """Takes the next bytes, split anywhere, and gives each document that they complete."""

    def finish(self) -> list[bytes]:
        """Gives what the end of the stream completes."""


class NamedDocument(bytes):
    """A document to which its framing gives a name, as an SSE `event:` line does."""

    name: str
