"""Collects the pieces of a model's answer, and times them apart from its reasoning."""

from bisect import bisect_right
from itertools import accumulate

from loadeval.core.reasoning import split_answer
from loadeval.targets.kinds.chunk_timer import ChunkTimer


class StreamedAnswer:
    """Pieces are timed at the end, since a late `</think>` makes all before it reasoning."""

    def __init__(self, timer: ChunkTimer) -> None:
        self.texts: list[
            str
        ] = []  # The caller appends each piece of text, and then notes the read.
        self._timer = timer
        # Each read has its time, how many texts had come by then, and the values of `note_read`.
        self._reads: list[tuple[int, int, int, bool]] = []

    def note_read(self, now_ns: int, other_pieces: int = 0, reasoning: bool = False) -> None:
        """`other_pieces` are not text. `reasoning` says that some came in a field of its own."""
        self._reads.append((now_ns, len(self.texts), other_pieces, reasoning))

    @property
    def has_begun(self) -> bool:
        return bool(self._reads)

    @property
    def writing_ns(self) -> int:
        """The time from the first output to the last, reasoning included."""
        return self._reads[-1][0] - self._reads[0][0] if self._reads else 0

    def close(self, is_all_reasoning: bool = False) -> str:
        """Times what came and returns the answer. Call it once, however the stream has ended."""
        written = "".join(self.texts)
        answer, start = ("", len(written)) if is_all_reasoning else split_answer(written)
        first_of_answer = start and bisect_right(list(accumulate(map(len, self.texts))), start)
        timer, timed = self._timer, first_of_answer
        for now_ns, texts, other_pieces, reasoning in self._reads:
            if reasoning or (start and texts):
                timer.note_reasoning(now_ns)
            if texts > timed:
                other_pieces, timed = other_pieces + texts - timed, texts
            if other_pieces:
                timer.note_pieces(other_pieces, now_ns)
        return answer
