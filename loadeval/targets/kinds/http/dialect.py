"""One route's `stream` keys, compiled, and what it has learnt of how the server sends its text."""

from collections.abc import Callable, Sequence
from itertools import pairwise

from loadeval.core.errors import TurnError
from loadeval.messages.phrase import phrase
from loadeval.scenario.stream import EventStream
from loadeval.targets.framing.base import StreamFraming
from loadeval.targets.framing.chunks import NdjsonFraming, TextFraming
from loadeval.targets.framing.sse import SseFraming
from loadeval.targets.path import compile_paths, keys_in

# An event that is no JSON object is shown to the paths under this key.
PLAIN_TEXT_KEY = "data"
_FRAMINGS: dict[str, Callable[[], StreamFraming]] = {
    "sse": SseFraming,
    "ndjson": NdjsonFraming,
    "text": TextFraming,
}
_HAS_ERROR_TYPE = "type == 'error' || event == 'error'"
# Tokens such as "1" and "10" begin alike by chance. This many characters, or pieces, do not.
_CLEAR_CHARACTERS = 8
_CLEAR_PIECES = 3
# A server that sends the text so far may end it with a cursor or a closing mark of this length.
_CURSOR_CHARACTERS = 2


class StreamDialect:
    def __init__(self, spec: EventStream, reads_errors: bool) -> None:
        """`reads_errors` says that the `reply` paths read an event's error."""
        self.format = spec.format or "sse"
        self.new_framing = _FRAMINGS[self.format]
        if self.format == "text":  # It has no events, so a named kind's paths cannot apply.
            spec = EventStream(text=PLAIN_TEXT_KEY, cumulative=spec.cumulative)
        self.is_plain_text = spec.text == PLAIN_TEXT_KEY
        error = spec.error
        if error is None:
            error = _HAS_ERROR_TYPE if reads_errors else f"{_HAS_ERROR_TYPE} || error"
        self.values_in = compile_paths(
            *(spec.text, spec.part, spec.ignore_part, spec.replace, spec.whole, spec.reasoning),
            *(spec.unfinished, spec.end, error),
        )
        self.marks_end = bool(spec.end)
        self.adds_tokens = bool(spec.add_tokens)
        # Many servers end each answer with `done`, which then says nothing of the dialogue.
        self.done_ends_stream = self.format == "ndjson" or "done" in keys_in(spec.end or "@")
        self.cumulative = spec.cumulative
        self._has_repeated: bool | None = None  # This is what the last clear stream showed.

    def repeats_text(self, pieces: Sequence[str]) -> bool:
        """Whether the last piece holds the whole text. The pieces are not empty."""
        if self.cumulative is not None:
            return self.cumulative
        if len(pieces) < 2:
            return False
        *earlier, last = pieces
        if all(later.startswith(piece) for piece, later in pairwise(pieces)):
            if last == earlier[0] and (last != last.strip() or len(last) == 1 < len(earlier)):
                return bool(self._has_repeated)  # A model may repeat " very", or the "0" of 1000.
            is_clear = len(set(pieces)) >= _CLEAR_PIECES or len(earlier[-1]) >= _CLEAR_CHARACTERS
        elif last.startswith(earlier[0]) and last.strip() == "".join(earlier).strip():
            is_clear = len(last) >= _CLEAR_CHARACTERS
        elif self._has_repeated is not False and _mostly_repeats(pieces):
            is_clear = False
        else:
            self._has_repeated = False
            return False
        if is_clear:
            self._has_repeated = True
        elif self._has_repeated is None:
            last_two = f"{earlier[-1]!r}, {last!r}"
            raise TurnError("bad_reply", phrase("error.cumulative", reply=last_two))
        return self._has_repeated


def _mostly_repeats(pieces: Sequence[str]) -> bool:
    """The text so far may be revised on the way, or end in a cursor."""
    pairs = [pair for pair in pairwise(pieces) if len(pair[0]) >= _CLEAR_CHARACTERS]
    growing = sum(
        len(later) > len(piece) and later.startswith(piece[:-_CURSOR_CHARACTERS])
        for piece, later in pairs
    )
    return growing > 0 and 2 * growing >= len(pairs)
