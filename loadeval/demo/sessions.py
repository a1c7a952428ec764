"""What the bot remembers of each customer, in memory that stays flat."""

from collections import OrderedDict

from msgspec import Struct


class Session(Struct, gc=False):
    id: str
    # This is the value of each slot, in the bot's order.
    values: list[str | None]
    reference: str = ""
    asked: str | None = None
    chinese: bool = False
    # This is the functions' `Memory`. As JSON it takes a fraction of a dict's size.
    memory: bytes = b""


class Sessions:
    """A table that is full from the start, where a new session replaces the stalest.

    A table that filled up as customers walked away would look like a leak in a short soak.
    """

    def __init__(self, size: int, slots: int) -> None:
        self.opened = 0
        self._slots = slots
        self._table: OrderedDict[str, Session] = OrderedDict()
        # Each blank takes as much memory as a real session with its id, reference and memory.
        for number in range(size):
            key = f"\0{number:035}"
            self._table[key] = Session(key, [None] * slots, f"{number:020}", memory=bytes(80))

    def open(self, key: str) -> Session:
        if session := self._table.get(key):
            self._table.move_to_end(key)
            return session
        self.opened += 1
        self._table.popitem(last=False)
        session = self._table[key] = Session(key, [None] * self._slots)
        return session

    def release(self, session: Session) -> None:
        """It is the next to be replaced, so finished sessions never push out open ones."""
        self._table.move_to_end(session.id, last=False)
