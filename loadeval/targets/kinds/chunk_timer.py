"""Times a reply that comes in pieces: its first token, its first reasoning, and the gaps."""

from itertools import repeat
from time import perf_counter_ns

from loadeval.core.meter import Meter


class ChunkTimer:
    """One serves all of a channel's turns. Pieces that are read together have no gap."""

    __slots__ = (
        *("_awaits_reasoning", "_first_reasoning", "_first_token", "_gaps"),
        *("_last_piece_ns", "_sent_ns"),
    )

    def __init__(self, meter: Meter) -> None:
        self._first_token = meter.durations("first_token")
        self._first_reasoning = meter.durations("first_reasoning")
        self._gaps = meter.durations("chunk_gap")
        self.start_turn()

    def start_turn(self) -> None:
        self._sent_ns = perf_counter_ns()  # This becomes 0 once the first token has come.
        self._awaits_reasoning = True
        self._last_piece_ns = 0

    def start_request(self) -> None:
        """The wait between two requests of one turn is no gap between chunks."""
        self._last_piece_ns = 0

    def note_pieces(self, count: int, now_ns: int) -> None:
        if self._last_piece_ns:
            self._gaps.append(now_ns - self._last_piece_ns)
        elif self._sent_ns:
            self._first_token.append(now_ns - self._sent_ns)
            self._sent_ns = 0
        if count > 1:
            self._gaps.extend(repeat(0, count - 1))
        self._last_piece_ns = now_ns

    def note_reasoning(self, now_ns: int) -> None:
        if self._awaits_reasoning and self._sent_ns:
            self._first_reasoning.append(now_ns - self._sent_ns)
            self._awaits_reasoning = False

    def note_timeout(self) -> None:
        """A wait that never ended counts at its length, or overload would improve the figures."""
        if self._last_piece_ns or self._sent_ns:
            self.note_pieces(1, perf_counter_ns())
