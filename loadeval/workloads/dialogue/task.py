"""A row of the task database, made ready to say and to check."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct

from loadeval.core.template import Placeholders
from loadeval.core.text import Synonyms
from loadeval.scenario.dialogues import Dialogues
from loadeval.workloads.dialogue.wording import Saying, Statement, Template, message_of

_READY_TASKS = 10_000  # bounds the memory that a huge table takes


class Task(Struct, gc=False):
    row: Mapping[str, str]
    pairs: dict[str, str]
    openings: tuple[Saying, ...]
    wordings: dict[str, tuple[Saying, ...]]  # for each pair, its ways to be said


class TaskBook:
    def __init__(
        self,
        spec: Dialogues,
        slots: Sequence[str],
        rows: Sequence[Mapping[str, str]],
        placeholders: Placeholders,
    ) -> None:
        self._rows = rows
        self._openings = [Template(text, placeholders, "opening") for text in spec.opening]
        given = {name.casefold(): texts for name, texts in spec.templates.items()}
        self._templates = {
            slot: [Template(t, placeholders, "templates") for t in given.get(slot.casefold(), ())]
            for slot in slots
        }
        self.task = lru_cache(_READY_TASKS)(self._task)

    def _task(self, index: int) -> Task:
        row = self._rows[index]
        pairs = {slot: row[slot] for slot in self._templates if slot in row}
        wordings = {}
        for slot, value in pairs.items():
            fitting = tuple(
                t.saying(row, pairs, slot) for t in self._templates[slot] if t.fits(row)
            )
            bare = Statement(slot, value, f"{{{slot}}}")
            wordings[slot] = fitting or (Saying(message_of(value), (bare,)),)
        openings = [template for template in self._openings if template.fits(row)]
        return Task(
            row, pairs, tuple(t.saying(row, pairs) for t in openings or self._openings), wordings
        )


class SlotReader:
    """Reads a reply's `slots`, which may be any JSON at all."""

    def __init__(self, synonyms: Synonyms) -> None:
        self._canonical = lru_cache(4096, typed=True)(synonyms.canonical)

    def value(self, slots: Any, slot: str) -> Any:
        """None where the reply does not hold the slot."""
        if type(slots) is not dict:
            return None
        value = slots.get(slot)
        if value is None:
            name = slot.casefold()
            value = next((v for key, v in slots.items() if key.casefold() == name), None)
        if type(value) is list and len(value) <= 1:
            value = value[0] if value else None
        return None if value == "" else value

    def same(self, heard: Any, value: str) -> bool:
        if heard is None or type(heard) in (list, dict):
            return False
        return self._canonical(heard) == self._canonical(value)

    def holds(self, slots: Any, slot: str, value: str) -> bool:
        return self.same(self.value(slots, slot), value)

    def last(self, replies: Sequence[Any], slot: str) -> Any:
        """A slot that is absent from a later reply keeps its last value."""
        values = (self.value(reply.slots, slot) for reply in reversed(replies))
        return next((value for value in values if value is not None), None)
