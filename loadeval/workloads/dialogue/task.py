"""A row of the task database, made ready to say and to check."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from msgspec import Struct

from loadeval.core.template import Placeholders
from loadeval.scenario.dialogues import Dialogues
from loadeval.workloads.dialogue.wording import Statement, Template, Utterance, message_of

# Only this many tasks are kept worded, which bounds the memory that a huge table takes.
_CACHED_TASKS = 10_000


class Task(Struct, gc=False):
    row: Mapping[str, str]
    pairs: dict[str, str]  # These are the row's slots and values, without its other columns.
    openings: tuple[Utterance, ...]
    wordings: dict[str, tuple[Utterance, ...]]  # These are the ways to say each slot's pair.


class Dialogue(Struct, gc=False):
    """What the script leaves in `conversation.item` for the judge."""

    task: Task
    said: list[Utterance]
    settled: dict[str, object] | None = None  # A model judge read these values in its transcript.
    is_judged: bool = True  # It is False if that judge did not sample it, or gave no answer.


class TaskDatabase:
    """`task(index)` gives the task of that row, worded with the scenario's templates."""

    def __init__(
        self,
        section: Dialogues,
        slots: Sequence[str],
        rows: Sequence[Mapping[str, str]],
        placeholders: Placeholders,
    ) -> None:
        self._rows = rows
        self._openings = [Template(text, placeholders, "opening") for text in section.opening]
        given = {name.casefold(): texts for name, texts in section.templates.items()}
        self._templates: dict[str, list[Template]] = {}
        for slot in slots:
            texts = given.get(slot.casefold(), ())
            self._templates[slot] = [Template(text, placeholders, "templates") for text in texts]
        self.task = lru_cache(_CACHED_TASKS)(self._task)

    def _task(self, index: int) -> Task:
        row = self._rows[index]
        pairs = {slot: row[slot] for slot in self._templates if slot in row}
        fitting = [template for template in self._openings if template.fits(row)]
        openings = tuple(template.utterance(row, pairs) for template in fitting or self._openings)
        wordings = {slot: self._wordings(row, pairs, slot) for slot in pairs}
        return Task(row, pairs, openings, wordings)

    def _wordings(
        self, row: Mapping[str, str], pairs: Mapping[str, str], slot: str
    ) -> tuple[Utterance, ...]:
        """Where no template fits the task, the user says the bare value."""
        if fitting := [template for template in self._templates[slot] if template.fits(row)]:
            return tuple(template.utterance(row, pairs, slot) for template in fitting)
        bare = Statement(slot, pairs[slot], f"{{{slot}}}")
        return (Utterance(message_of(bare.value), (bare,)),)
