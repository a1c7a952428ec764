"""Server-sent events, and the timing of any reply that comes in pieces."""

from codecs import BOM_UTF8
from itertools import repeat
from time import perf_counter_ns

from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.targets.mapping import excerpt

DONE = b"[DONE]"


class Named(bytes):
    """The data of an event that has an `event:` line."""

    event: str


class EventParser:
    """Takes a stream's bytes, split anywhere, and gives the data of each whole event."""

    __slots__ = ("_after_cr", "_data", "_line", "_name", "other")

    def __init__(self) -> None:
        self._after_cr = False
        self._line = bytearray()  # one that has yet to end
        self._data: list[bytes] = []
        self._name = b""
        self.other = b""  # the first line that is no field, to show what came in place of events

    def feed(self, data: bytes) -> list[bytes]:
        if self._after_cr and data:
            self._after_cr, data = False, data.removeprefix(b"\n")
        if 13 in data:
            self._after_cr = data[-1] == 13
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if self._line:
            self._line += data
            if 10 not in data:
                return []
            data = bytes(self._line)
            self._line.clear()
        events: list[bytes] = []
        # Nearly every stream is one `data:` line after another, which can be cut in one step.
        if data[:6] == b"data: " and not (self._data or self._name):
            whole, found, rest = data.rpartition(b"\n\n")
            pieces = whole[6:].split(b"\n\ndata: ")
            if found and 10 not in b"".join(pieces):
                if not rest:
                    return pieces
                events, data = pieces, rest
        *lines, rest = data.split(b"\n")
        self._line += rest
        for line in lines:
            if line:
                self._field(line)
            elif self._data or self._name:
                events.append(self._event())
        return events

    def finish(self) -> list[bytes]:
        """Some servers leave out the blank line after their last event."""
        return self.feed(b"\r\r")

    def _field(self, line: bytes) -> None:
        name, _, value = line.removeprefix(BOM_UTF8).partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            self._data.append(value)
        elif name == b"event":
            self._name = value
        elif name == b"error":  # older llama.cpp
            raise TurnError("target_error", excerpt(value))
        elif name not in (b"", b"id", b"retry"):
            self.other = self.other or line

    def _event(self) -> bytes:
        data, name = b"\n".join(self._data), self._name
        self._data, self._name = [], b""
        if name == b"error":
            raise TurnError("target_error", excerpt(data))
        if name:
            data = Named(data)
            data.event = excerpt(name)
        return data


class ChunkTimer:
    """Times the pieces of one channel's replies. Pieces that are read together have no gap."""

    __slots__ = ("_first_reasoning", "_first_token", "_gaps", "_reasoning_due", "_sent_ns", "at_ns")

    def __init__(self, meter: Meter) -> None:
        self._first_token = meter.durations("first_token")
        self._first_reasoning = meter.durations("first_reasoning")
        self._gaps = meter.durations("chunk_gap")
        self.start()

    def start(self) -> None:
        self._sent_ns = perf_counter_ns()  # 0 once the first token has come
        self._reasoning_due = True
        self.at_ns = 0  # of the latest piece

    def wrote(self, pieces: int, now_ns: int) -> None:
        if self.at_ns:
            self._gaps.append(now_ns - self.at_ns)
        elif self._sent_ns:
            self._first_token.append(now_ns - self._sent_ns)
            self._sent_ns = 0
        if pieces > 1:
            self._gaps.extend(repeat(0, pieces - 1))
        self.at_ns = now_ns

    def reasoned(self, now_ns: int) -> None:
        if self._reasoning_due and self._sent_ns:
            self._first_reasoning.append(now_ns - self._sent_ns)
            self._reasoning_due = False

    def timed_out(self) -> None:
        """A wait that never ended counts at its length, or overload would improve the figures."""
        if self.at_ns or self._sent_ns:
            self.wrote(1, perf_counter_ns())
