"""Deals rows in shuffled full passes. Draw n depends only on the seed and n."""

from zlib import crc32

import numpy as np

DRAW_RANGE = 2**31 - 1
# Small tables are shuffled many passes at a time, since seeding a generator is slow.
_BLOCK = 8192


class ShuffledOrder:
    def __init__(self, size: int, seed: int, name: str) -> None:
        self._size = size
        self._passes = max(1, _BLOCK // size)
        self._length = size * self._passes
        self._seed = crc32(f"{seed}:{name}".encode())
        self._shuffle(0)

    def pick(self, number: int) -> tuple[int, int]:
        """The row for conversation `number`, and a random 1 <= draw < LUCK_RANGE of its own."""
        place = number - self._start
        if not 0 <= place < self._length:
            block, place = divmod(number, self._length)
            self._shuffle(block)
        return self._rows[place], self._draws[place]

    def _shuffle(self, block: int) -> None:
        # RandomState's output is frozen across numpy releases; Generator's is not.
        random = np.random.RandomState([self._seed, *divmod(block, 2**32)])
        if self._passes == 1:
            rows = random.permutation(self._size)
        else:
            rows = random.random_sample((self._passes, self._size)).argsort().ravel()
        self._rows = rows.data
        self._draws = random.randint(1, DRAW_RANGE, self._length).data
        self._start = block * self._length
