"""Reads a Reply out of a target's JSON."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

from loadeval.core.conversation import REPLY_FIELDS, Reply, excerpt
from loadeval.core.errors import TurnError
from loadeval.messages.phrase import phrase
from loadeval.targets.direct import direct_decoder
from loadeval.targets.path import compile_optional_path, compile_path, json_in
from loadeval.targets.reply.reader import ReplyReader
from loadeval.targets.status import reports_failure

_decode = msgspec.json.Decoder().decode
ITEMS_PATH = "items || @"  # A batch's results are here, unless the scenario says where.
_WEB_PAGE = re.compile(r"\s*<(!doctype|html|head|body|title|h1|\?xml)", re.IGNORECASE)
# A bot's text may be marked up, but a whole page is a login's or a gateway's.
_WHOLE_PAGE = re.compile(r"\s*<(!doctype|html)", re.IGNORECASE)


def parse_json(raw: bytes) -> Any:
    try:
        return _decode(raw)
    except (ValueError, RecursionError):
        if not raw.strip():
            raise TurnError("empty", phrase("error.no_body")) from None
        decoded(raw)
        raise TurnError("bad_reply", phrase("error.not_json", reply=excerpt(raw))) from None


def decoded(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        detail = phrase("error.with_reply", cause=phrase("error.not_utf8"), reply=excerpt(raw))
        raise TurnError("bad_reply", detail) from None


def own_name_paths(*except_for: str) -> dict[str, str]:
    """The paths that read each field of a Reply from the key of the same name."""
    return {name: name for name in REPLY_FIELDS if name not in except_for}


class ReplyMapping:
    def __init__(
        self,
        paths: Mapping[str, str] | None,
        batch: bool = False,
        reader: ReplyReader | None = None,
    ) -> None:
        """With no `paths`, each field goes by its own name. In a batch, they apply to each item."""
        self._reader = reader or ReplyReader()
        self._error_is_mapped = bool(paths and "error" in paths)
        paths = dict(paths or own_name_paths("session", "items"))
        items = paths.pop("items", ITEMS_PATH)
        self._items = compile_path(items) if batch else None
        self._getters = [(name, compile_path(path)) for name, path in paths.items()]
        self._error = compile_optional_path(paths.get("error"))
        self._takes_plain_text = list(paths.values()) == ["@"] and not batch
        self._may_be_empty = self._reader.may_be_empty and not self._takes_plain_text
        self._direct = None if batch else direct_decoder(paths, self._reader)

    def read(self, raw: bytes, ended_ns: int) -> Reply:
        if self._direct:
            try:
                reply = self._direct(raw)
                reply.may_be_empty = self._may_be_empty
            except (ValueError, RecursionError):
                # The slower way reads other spellings, and explains what is not JSON.
                reply = self.map(parse_json(raw))
        elif self._takes_plain_text:
            reply = self._read_whole_body(raw)
        else:
            reply = self.map(parse_json(raw))
        if reply.may_be_empty and not self._error_is_mapped and reply.is_empty():
            # An empty answer means no, unless the reply says that the target could not answer.
            reply.error = reply.error or (
                excerpt(raw) if reports_failure(json_in(raw.decode())) else None
            )
        reply.raw = raw
        reply.ended_ns = ended_ns
        return reply

    def map(self, document: Any) -> Reply:
        if not self._items:
            return self._fields(document)
        reply = self._reader.read({"error": self._error and self._error(document)})
        if type(items := self._items(document)) is list:
            reply.items = [self._fields(item) for item in items]
        return reply

    def _fields(self, document: Any) -> Reply:
        found = {name: value for name, get in self._getters if (value := get(document)) is not None}
        reply = self._reader.read(found)
        reply.may_be_empty = self._may_be_empty and type(document) is dict
        return reply

    def _read_whole_body(self, raw: bytes) -> Reply:
        """The body is plain text unless it is a JSON text. Other fields read JSON inside a text."""
        text = decoded(raw).strip()
        if is_web_page(text) and (self._getters[0][0] != "text" or _WHOLE_PAGE.match(text)):
            raise TurnError("bad_reply", phrase("error.not_json", reply=excerpt(raw)))
        inner = json_in(text) if text.startswith(('"', '["')) else None
        return self.map(inner if isinstance(inner, str | list) else text or None)


def is_web_page(text: str) -> bool:
    return bool(_WEB_PAGE.match(text))
