"""Cuts a stream into lines."""


class LineSplitter:
    """An unfinished line is kept only to one byte past `limit`, which shows that it is too long."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._unfinished = bytearray()

    def feed(self, data: bytes) -> list[bytes]:
        *lines, rest = data.split(b"\n")
        if lines and self._unfinished:
            lines[0] = bytes(self._unfinished + lines[0])
            self._unfinished.clear()
        self._unfinished += rest[: self._limit + 1 - len(self._unfinished)]
        return lines
