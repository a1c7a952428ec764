"""A suite's efficiency as clause 7.2 has it: by text, and without generated twins."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from loadeval.core import measures
from loadeval.core.conversation import Conversation
from loadeval.core.figures import Band, Count, Milliseconds, PerSecond, bands_of
from loadeval.core.window import Window, ratio


class Efficiency(Struct, kw_only=True):
    """It covers the texts of the cases that were answered."""

    texts: Count
    mean_ms: Milliseconds
    text_kb_per_s: PerSecond
    bands: list[Band]


class AnsweredTexts:
    """The answered texts since the last drain. The fast path appends to its lists itself."""

    def __init__(self, suite: str, bands_ms: Sequence[float]) -> None:
        self._suite = suite
        self._bands_ns = np.array([round(bound * 1e6) for bound in bands_ms], np.int64)
        self.rows: list[int] = []
        self.nanos: list[int] = []
        self.bytes = 0

    def add(self, conversation: Conversation, rows: Sequence[int]) -> None:
        """`rows` are the cases that it sent. A batch's time is shared equally among its texts."""
        for message, reply in zip(conversation.messages, conversation.replies, strict=False):
            self.rows += rows
            self.nanos += [reply.latency_ns // len(rows)] * len(rows)
            self.bytes += message.size

    def drain(self, window: Window) -> None:
        if not (count := len(self.rows)):
            return
        rows = np.fromiter(self.rows, np.int64, count)
        nanos = np.fromiter(self.nanos, np.int64, count)
        for term, amount in (("count", count), ("ns", float(nanos.sum())), ("bytes", self.bytes)):
            window.count("texts", (self._suite, term), amount)
        for band, times in enumerate(measures.band_counts(nanos, self._bands_ns)):
            window.count("text_bands", (self._suite, str(band)), times)
        followed = rows < measures.MAX_CASES
        rows, micros = rows[followed], (nanos[followed] + 500) // 1000
        window.per_item(measures.TEXTS, self._suite).add_each(rows)
        window.per_item(measures.TEXT_MICROS, self._suite).add_each(rows, micros)
        self.rows.clear()
        self.nanos.clear()
        self.bytes = 0


def efficiency_of(window: Window, suite: str, bands_ms: Sequence[float]) -> Efficiency:
    sums = window.by("texts", 1, suite)
    count, nanos = sums.get("count", 0), sums.get("ns", 0)
    return Efficiency(
        texts=int(count),
        mean_ms=ratio(nanos / 1e6, count),
        text_kb_per_s=ratio(sums.get("bytes", 0) / 1024, nanos / 1e9),
        bands=bands_of(window.by("text_bands", 1, suite), bands_ms),
    )
