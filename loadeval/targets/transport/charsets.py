"""Turns a body into UTF-8, from the charset that it declares. Nothing is guessed."""

import codecs
import re
from collections.abc import Callable
from typing import NamedTuple

from loadeval.core.errors import TurnError
from loadeval.messages.phrase import phrase

UTF_8 = "utf-8"
# Every byte-order mark sorts after this, so one comparison shows that a body has none.
BEFORE_ANY_MARK = b"\xef"
_MARKS = {codecs.BOM_UTF8: UTF_8, codecs.BOM_UTF16_LE: "utf-16le", codecs.BOM_UTF16_BE: "utf-16be"}
# Servers name these charsets while they send the larger one, so browsers read them as that too.
_SUPERSETS = {"ascii": UTF_8, "gb2312": "gb18030", "gbk": "gb18030", "euc_kr": "cp949"}
_CHARSET = re.compile(rb"""(?i);\s*charset\s*=\s*["']?([^\s;,"']{1,40})""")


class Charset(NamedTuple):
    declared: str  # This is empty where the reply declares none.
    codec: str | None  # This is Python's name for it, or None if it is unknown.

    def error(self) -> TurnError:
        if not self.declared:
            return TurnError("bad_reply", phrase("error.not_utf8"))
        if self.codec:
            return TurnError("bad_reply", phrase("error.wrong_charset", charset=self.declared))
        return TurnError("bad_reply", phrase("error.unknown_charset", charset=self.declared))


def charset_of(content_type: bytes, encoding: str | None = None) -> Charset:
    """`encoding` is the scenario's, which overrides what is declared."""
    found = _CHARSET.search(content_type)
    if not (declared := encoding or (found and found[1].decode(errors="replace"))):
        return Charset("", UTF_8)
    try:
        "".encode(declared)  # This refuses the codecs that are no charsets, such as base64.
    except (LookupError, ValueError):
        return Charset(declared, None)
    codec = codecs.lookup(declared).name
    if codec == "iso8859-1" and b"json" in content_type and not encoding:
        # JSON is UTF-8 by RFC 8259. Many servers add this charset to every reply by default.
        codec = UTF_8
    return Charset(declared, _SUPERSETS.get(codec, codec))


def as_utf8(body: bytes, charset: Charset, errors: str = "strict") -> bytes:
    """A byte-order mark is dropped, and overrules the header, as it does in a browser."""
    for mark, codec in _MARKS.items():
        if body.startswith(mark):
            body, charset = body.removeprefix(mark), Charset(codec, codec)
            break
    if not charset.codec:
        raise charset.error()
    try:
        return body.decode(charset.codec, errors).encode()
    except UnicodeError:
        raise charset.error() from None


class StreamDecoder:
    """Passes a stream on as UTF-8. A character may be split between two reads."""

    def __init__(self, charset: Charset, sink: Callable[[bytes, int], None]) -> None:
        if not charset.codec:
            raise charset.error()
        self._charset, self._sink = charset, sink
        self._decode = codecs.getincrementaldecoder(charset.codec)().decode

    def feed(self, data: bytes, now_ns: int, is_last: bool = False) -> None:
        try:
            data = self._decode(data, is_last).encode()
        except UnicodeError:
            raise self._charset.error() from None
        if data:
            self._sink(data, now_ns)
