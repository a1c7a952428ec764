"""Server-sent events, as the HTML standard defines them."""

import re
from codecs import BOM_UTF8

from loadeval.core.conversation import excerpt
from loadeval.targets.framing.base import NamedDocument
from loadeval.targets.incomplete import ERROR_EVENT, BrokenOff

DONE = b"[DONE]"  # OpenAI's API, and many after it, send this as their last event.
# Looking for a byte's number in `bytes` is faster than looking for a `bytes` of length one.
_CR, _LF = ord("\r"), ord("\n")
_DATA_PREFIX = b"data: "
_DATA_PREFIX_LENGTH = len(_DATA_PREFIX)
_match_named_event = re.compile(rb"event: (?!error\n)(.++)\ndata: (.*+)\n\n").match
_IGNORED_FIELDS = (b"", b"id", b"retry")  # A comment is a field with no name.


class SseFraming:
    """A `StreamFraming` whose documents are the data of each event."""

    __slots__ = ("_after_cr", "_data_lines", "_event_name", "_unfinished", "unframed")

    def __init__(self) -> None:
        self.unframed = b""  # This is the first line that is no field.
        self._after_cr = False
        self._unfinished = bytearray()
        self._data_lines: list[bytes] = []
        self._event_name = b""

    def feed(self, data: bytes) -> list[bytes]:
        if self._after_cr and data:  # A CRLF may be split between two reads.
            self._after_cr, data = False, data.removeprefix(b"\n")
        if _CR in data:
            self._after_cr = data[-1] == _CR
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if self._unfinished:
            self._unfinished += data
            if _LF not in data:
                return []
            data = bytes(self._unfinished)
            self._unfinished.clear()
        events: list[bytes] = []
        is_between_events = not (self._data_lines or self._event_name)
        # Nearly every stream's events are a `data:` line, with or without an `event:` line before.
        if is_between_events and data[:_DATA_PREFIX_LENGTH] == _DATA_PREFIX:
            if data.find(_LF) == len(data) - 2 and data[-1] == _LF:
                return [data[_DATA_PREFIX_LENGTH:-2]]  # A model's tokens mostly come one by one.
            whole_events, found, rest = data.rpartition(b"\n\n")
            pieces = whole_events[_DATA_PREFIX_LENGTH:].split(b"\n\ndata: ")
            if found and _LF not in b"".join(pieces):
                if not rest:
                    return pieces
                events, data = pieces, rest
        elif is_between_events:
            at = 0
            while named := _match_named_event(data, at):
                events.append(_named(named[2], named[1]))
                if (at := named.end()) == len(data):
                    return events
            data = data[at:]
        *lines, rest = data.split(b"\n")
        self._unfinished += rest
        for line in lines:
            if line:
                self._read_field(line)
            elif self._data_lines or self._event_name:
                events.append(self._end_event())
        return events

    def finish(self) -> list[bytes]:
        """Some servers leave out the blank line after their last event."""
        return self.feed(b"\r\r")

    def _read_field(self, line: bytes) -> None:
        name, _, value = line.removeprefix(BOM_UTF8).partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            self._data_lines.append(value)
        elif name == b"event":
            self._event_name = value
        elif name == b"error":  # Older versions of llama.cpp report errors in this field.
            raise BrokenOff("target_error", excerpt(value), ERROR_EVENT)
        elif name not in _IGNORED_FIELDS:
            self.unframed = self.unframed or line

    def _end_event(self) -> bytes:
        data, name = b"\n".join(self._data_lines), self._event_name
        self._data_lines, self._event_name = [], b""
        if name == b"error":
            raise BrokenOff("target_error", excerpt(data), ERROR_EVENT)
        return _named(data, name) if name else data


def _named(data: bytes, name: bytes) -> bytes:
    document = NamedDocument(data)
    document.name = excerpt(name)
    return document
