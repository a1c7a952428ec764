"""Makes one Reply of several JSON documents: a stream's events, or a turn's WebSocket frames."""

from collections.abc import Mapping, Sequence
from typing import Any

from loadeval.core.conversation import REPLY_FIELDS, Reply
from loadeval.targets.path import compile_path


class PartsMapping:
    def __init__(self, paths: Mapping[str, str] | None) -> None:
        own_names = {name: name for name in REPLY_FIELDS if name != "session"}
        getters = {name: compile_path(path) for name, path in (paths or own_names).items()}
        getters.pop("items", None)
        self.text = getters.pop("text", lambda _: None)
        self._getters = list(getters.items())
        self._own_names = None if paths else frozenset(getters)

    def update(self, reply: Reply, document: Any) -> None:
        """Every field but the text. The last value wins, though a blank never replaces one."""
        if self._own_names and type(document) is dict and self._own_names.isdisjoint(document):
            return
        for name, get in self._getters:
            value = get(document)
            if value is not None and (getattr(reply, name) is None or not _is_blank(value)):
                setattr(reply, name, value)


def _is_blank(value: Any) -> bool:
    """What a test, a filter or a {key: path} gives for a part that is about something else."""
    if type(value) is dict:
        return all(item is None for item in value.values())
    return value is False or value in ("", [])


def condensed(parts: Sequence[bytes], texts: Sequence[Any], text: str) -> bytes:
    """The parts for a transcript. A secret that came in pieces can be masked only when whole."""
    first = next((at for at, piece in enumerate(texts) if piece), -1)
    kept = [part for at, part in enumerate(parts) if at == first or not texts[at]]
    if len(kept) < len(parts):
        kept.append(f"(with {len(parts) - len(kept)} more pieces, the text is) {text}".encode())
    return b"\n".join(kept)
