"""Streams with no fields: a document on each line, or bare text."""

from codecs import BOM_UTF8, getincrementaldecoder

from loadeval.core.errors import TurnError
from loadeval.messages.phrase import phrase
from loadeval.targets.framing.lines import LineSplitter

_NO_LIMIT = 2**62  # The transport already caps the size of the whole body.


class NdjsonFraming:
    """A `StreamFraming` whose documents are the lines that are not blank."""

    unframed = b""

    def __init__(self) -> None:
        self._lines = LineSplitter(_NO_LIMIT)

    def feed(self, data: bytes) -> list[bytes]:
        lines = (line.removeprefix(BOM_UTF8).strip() for line in self._lines.feed(data))
        return [line for line in lines if line]

    def finish(self) -> list[bytes]:
        return self.feed(b"\n")


class TextFraming:
    """A `StreamFraming` with a document for each read, cut between two characters."""

    unframed = b""

    def __init__(self) -> None:
        self._decoder = getincrementaldecoder("utf-8-sig")()

    def feed(self, data: bytes, is_last: bool = False) -> list[bytes]:
        try:
            text = self._decoder.decode(data, is_last)
        except UnicodeDecodeError:
            raise TurnError("bad_reply", phrase("error.not_utf8")) from None
        return [text.encode()] if text else []

    def finish(self) -> list[bytes]:
        return self.feed(b"", is_last=True)
