"""Makes one Reply of several JSON documents: a stream's events, or a turn's WebSocket frames."""

from collections.abc import Mapping, Sequence
from typing import Any

from loadeval.model.talk import REPLY_FIELDS, Reply
from loadeval.targets.path import compile_path

_OWN_NAMES = {name: name for name in REPLY_FIELDS if name != "session"}


class PartsMapping:
    def __init__(self, paths: Mapping[str, str] | None) -> None:
        self._own_names = not paths
        self._getters = {name: compile_path(path) for name, path in (paths or _OWN_NAMES).items()}
        self._getters.pop("items", None)
        self.text = self._getters.pop("text", lambda _: None)

    def merge(self, documents: Sequence[Any]) -> Reply:
        """Every field but the text. The last value wins, though a blank never replaces one."""
        reply, names = Reply(), set(self._getters)
        if self._own_names:
            names &= set().union(*[found for found in documents if type(found) is dict])
        for name in names:
            best = None
            for value in map(self._getters[name], reversed(documents)):
                if value is None:
                    continue
                best = value
                if not _is_blank(value):
                    break
            setattr(reply, name, best)
        return reply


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
