"""Finds one reply's values in several JSON documents: a stream's events, or a turn's frames."""

from collections.abc import Mapping, Sequence
from typing import Any

from loadeval.targets.mapping import own_name_paths
from loadeval.targets.path import compile_path
from loadeval.targets.reply.reader import ReplyReader


class MergingMapping:
    def __init__(self, paths: Mapping[str, str] | None, reader: ReplyReader) -> None:
        self._error = reader.flags.error
        given = paths or own_name_paths("session")
        getters = {name: compile_path(path) for name, path in given.items() if name != "items"}
        self.text = getters.pop("text", lambda _: None)
        self._getters = list(getters.items())
        self._own_names = None if paths else frozenset(getters)

    def update(self, found: dict[str, Any], document: Any) -> None:
        """Finds every field but the text. The last value wins, but a blank never replaces one."""
        # Most of a stream's documents hold only a piece of text, so the getters can be skipped.
        if self._own_names and type(document) is dict and self._own_names.isdisjoint(document):
            return
        for name, get in self._getters:
            value = get(document)
            if value is not None and (name not in found or not self._is_blank(name, value)):
                found[name] = value

    def _is_blank(self, name: str, value: Any) -> bool:
        """What a test, a filter or a {key: path} gives for a document about something else."""
        if name == "error":
            return not self._error(value)  # A later code for success does not undo an error.
        if type(value) is dict:
            return all(item is None for item in value.values())
        return value is False or value in ("", [])


def condense_for_transcript(documents: Sequence[bytes], pieces: Sequence[Any], text: str) -> bytes:
    """Puts the whole text in place of all documents with a piece of it, except the first.

    A secret that came in pieces can be masked only when it is whole.
    """
    first_piece = next((at for at, piece in enumerate(pieces) if piece), None)
    kept = [raw for at, raw in enumerate(documents) if at == first_piece or not pieces[at]]
    if left_out := len(documents) - len(kept):
        kept.append(f"(with {left_out} more pieces, the text is) {text}".encode())
    return b"\n".join(kept)
