"""Collects the pieces of a model's answer, and times them apart from its reasoning."""

from bisect import bisect_right
from itertools import accumulate

from loadeval.core.reasoning import split_answer
from loadeval.targets.kinds.chunk_timer import ChunkTimer


class StreamedAnswer:
    """Pieces are timed at the end, since a late `</think>` makes all before it reasoning."""

    def __init__(self, timer: ChunkTimer) -> None:
        # The caller appends each piece of text, or calls `add`, and then notes the read.
        self.texts: list[str] = []
        self._replaced_at = 0  # The answer begins again at this text.
        self._part: object = None
        self._places_by_part: dict[str, list[int]] = {}
        self._timer = timer
        # Each read has its time, how many texts had come by then, and the values of `note_read`.
        self._reads: list[tuple[int, int, int, bool]] = []

    def add(self, text: str, part: object) -> None:
        """A text that begins another part, such as a second message, begins a line too."""
        if part is not None:
            places = self._places_by_part.get(str(part))
            if places is None or part != self._part:
                self._part, places = part, self._places_by_part.setdefault(str(part), [])
                has_others = len(self._places_by_part) > 1
                if has_others and not (self.texts[-1][-1:].isspace() or text[:1].isspace()):
                    text = f"\n{text}"
            places.append(len(self.texts))
        self.texts.append(text)

    def replace(self, text: str, part: object) -> None:
        """Withdraws the part's text so far, or all the text where there are no parts."""
        if part is None:
            if len(self.texts) == self._replaced_at + 1 and self.texts[-1] == text:
                return
            self._replaced_at = len(self.texts)
        for at in self._places_by_part.pop(str(part), ()):
            self.texts[at] = ""
        self.add(text, part)

    def keep_only_last(self) -> None:
        """Spreads the last text over the others, so that each stands for what it added."""
        last, start = self.texts[-1] if self.texts else "", 0
        for at, text in enumerate(self.texts):
            end = max(start, len(text))
            self.texts[at], start = last[start:end], end

    def note_read(self, now_ns: int, other_pieces: int = 0, reasoning: bool = False) -> None:
        """`other_pieces` are not text. `reasoning` says that some came in a field of its own."""
        self._reads.append((now_ns, len(self.texts), other_pieces, reasoning))

    @property
    def was_replaced(self) -> bool:
        return self._replaced_at > 0

    @property
    def has_begun(self) -> bool:
        return bool(self._reads)

    @property
    def writing_ns(self) -> int:
        """The time from the first output to the last, reasoning included."""
        return self._reads[-1][0] - self._reads[0][0] if self._reads else 0

    def close(self, is_all_reasoning: bool = False) -> str:
        """Times what came and returns the answer. Call it once, however the stream has ended."""
        written = "".join(self.texts[self._replaced_at :])
        answer, start = ("", len(written)) if is_all_reasoning else split_answer(written)
        most_texts = len(self.texts)
        if self._replaced_at:
            # Where the new text has already been streamed, it is timed as it came then.
            earlier = "".join(self.texts[: self._replaced_at])
            streamed_at = earlier.rfind(written) if written else -1
            start += len(earlier) if streamed_at < 0 else streamed_at
            most_texts = most_texts if streamed_at < 0 else self._replaced_at
        first_of_answer = start and bisect_right(list(accumulate(map(len, self.texts))), start)
        timer, timed = self._timer, first_of_answer
        for now_ns, texts, other_pieces, reasoning in self._reads:
            if reasoning or (start and texts):
                timer.note_reasoning(now_ns)
            if texts > most_texts:
                texts = most_texts
            if texts > timed:
                other_pieces, timed = other_pieces + texts - timed, texts
            if other_pieces:
                timer.note_pieces(other_pieces, now_ns)
        return answer
