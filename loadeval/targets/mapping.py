"""Reads a Reply out of a target's JSON."""

from collections.abc import Callable, Mapping
from typing import Any

import jmespath
import msgspec

from loadeval.core.conversation import REPLY_FIELDS, Reply
from loadeval.core.errors import TurnError
from loadeval.targets.path import compile_optional_path, compile_path

_decode = msgspec.json.Decoder().decode
# This is longer than any transcript keeps, so that the redactor sees each secret whole.
_EXCERPT_BYTES = 16_000


def parse_json(raw: bytes) -> Any:
    try:
        return _decode(raw)
    except (ValueError, RecursionError):
        if not raw.strip():
            raise TurnError("empty", "the reply has no body") from None
        raise TurnError("bad_reply", f"not JSON: {excerpt(raw)}") from None


def excerpt(raw: bytes) -> str:
    """The start of a reply, to quote in an error."""
    return raw[:_EXCERPT_BYTES].decode(errors="replace")


def own_name_paths(*except_for: str) -> dict[str, str]:
    """The paths that read each field of a Reply from the key of the same name."""
    return {name: name for name in REPLY_FIELDS if name not in except_for}


class ReplyMapping:
    def __init__(self, paths: Mapping[str, str] | None, batch: bool = False) -> None:
        """With no `paths`, each field goes by its own name. In a batch, they apply to each item."""
        paths = dict(paths or own_name_paths("session", "items"))
        items = paths.pop("items", "items || @")
        self._items = compile_path(items) if batch else None
        self._getters = [(name, compile_path(path)) for name, path in paths.items()]
        self._error = compile_optional_path(paths.get("error"))
        self._text_is_whole_body = paths == {"text": "@"} and not batch
        self._direct = None if batch else _direct_decoder(paths)

    def read(self, raw: bytes, ended_ns: int) -> Reply:
        if self._direct:
            try:
                reply = self._direct(raw)
            except (ValueError, RecursionError):
                # The slower way reads what is not an object, and explains what is not JSON.
                reply = self.map(parse_json(raw))
        elif self._text_is_whole_body and not raw.startswith((b'"', b'["')):
            # A body that is not a JSON text, or a list of them, is taken as plain text.
            reply = Reply(raw.decode(errors="replace").strip())
        else:
            reply = self.map(parse_json(raw))
        reply.raw = raw
        reply.ended_ns = ended_ns
        return reply

    def map(self, document: Any) -> Reply:
        if not self._items:
            return self._fields(document)
        items = self._items(document)
        return Reply(
            items=[self._fields(item) for item in items] if type(items) is list else None,
            error=self._error and self._error(document),
        )

    def _fields(self, document: Any) -> Reply:
        reply = Reply()
        for name, get in self._getters:
            setattr(reply, name, get(document))
        return reply


def _direct_decoder(paths: Mapping[str, str]) -> Callable[[bytes], Reply] | None:
    """Where each path is a different top-level key, msgspec fills the Reply and skips the rest."""
    nodes = {name: jmespath.compile(path).parsed for name, path in paths.items()}
    keys = {name: node["value"] for name, node in nodes.items() if node["type"] == "field"}
    if len(set(keys.values())) != len(paths):
        return None
    fields = [(field.name, Any, field.default) for field in msgspec.structs.fields(Reply)]
    # A field with no path is given a key that no reply will have.
    names = {name: keys.get(name, f"not mapped: {name}") for name, _, _ in fields}
    try:
        mapped = msgspec.defstruct("Reply", fields, bases=(Reply,), rename=names)
    except ValueError:  # msgspec takes no key with a quote or a control character in it.
        return None
    decode: Callable[[bytes], Any] = msgspec.json.Decoder(mapped).decode
    return decode
