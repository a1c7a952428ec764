"""Goes through a table's rows in shuffled full passes.

What conversation n gets depends only on the seed and n, and so not on the users or workers.
"""

from zlib import crc32

import numpy as np

# This is a prime, so that a workload can use a draw to seed a Lehmer generator.
DRAW_RANGE = 2**31 - 1
# Small tables are shuffled many passes at a time, since seeding a generator is slow.
_BLOCK_ROWS = 8192


class ShuffledOrder:
    def __init__(self, size: int, seed: int, name: str) -> None:
        self._size = size
        self._passes_in_block = max(1, _BLOCK_ROWS // size)
        self._block_length = size * self._passes_in_block
        self._seed = crc32(f"{seed}:{name}".encode())
        self._shuffle(0)

    def pick(self, number: int) -> tuple[int, int]:
        """The row for conversation `number`, and its own random draw, 1 <= draw < DRAW_RANGE."""
        place = number - self._block_start
        if not 0 <= place < self._block_length:
            block, place = divmod(number, self._block_length)
            self._shuffle(block)
        return self._rows[place], self._draws[place]

    def _shuffle(self, block: int) -> None:
        # RandomState's output is frozen across numpy releases; Generator's is not.
        random = np.random.RandomState([self._seed, *divmod(block, 2**32)])
        if self._passes_in_block == 1:
            rows = random.permutation(self._size)
        else:
            rows = random.random_sample((self._passes_in_block, self._size)).argsort().ravel()
        # Indexing a memoryview gives a plain int, faster than indexing the array would.
        self._rows = rows.data
        self._draws = random.randint(1, DRAW_RANGE, self._block_length).data
        self._block_start = block * self._block_length
