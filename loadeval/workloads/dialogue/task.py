"""A row of the task database, made ready to say and to check."""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from msgspec import Struct

from loadeval.core.template import Placeholders
from loadeval.scenario.dialogues import Dialogues
from loadeval.workloads.dialogue.wording import Template, Utterance

# Rows with the same columns filled in share their templates. This many such sets are kept.
_KEPT_LAYOUTS = 1000


class Task(Struct, gc=False):
    row: Mapping[str, str]
    pairs: Mapping[str, str]  # These are the row's slots and values, without its other columns.
    openings: tuple[Template, ...]
    wordings: dict[str, tuple[Template, ...]]  # These are the ways to say each slot's pair.


class Dialogue(Struct, gc=False):
    """What the script leaves in `conversation.item` for the judge."""

    task: Task
    said: list[Utterance]
    settled: dict[str, object] | None = None  # A model judge read these values in its transcript.
    is_judged: bool = True  # It is False if that judge did not sample it, or gave no answer.
    left_a_question: bool = False  # The user went while the bot was asking something.


class TaskDatabase:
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
            self._templates[slot] = [
                Template(text, placeholders, "templates", slot) for text in texts
            ]
        self._bare = {slot: Template.bare(slot, placeholders) for slot in slots}
        self._templates_for = lru_cache(_KEPT_LAYOUTS)(self._fitting_templates)

    def task(self, index: int) -> Task:
        row = self._rows[index]
        openings, wordings, has_only_slots = self._templates_for(*row)
        pairs = row if has_only_slots else {slot: row[slot] for slot in wordings}
        return Task(row, pairs, openings, wordings)

    def _fitting_templates(
        self, *columns: str
    ) -> tuple[tuple[Template, ...], dict[str, tuple[Template, ...]], bool]:
        """Where no template of a slot fits, the user says the bare value."""
        openings = [template for template in self._openings if template.fits(columns)]
        wordings = {
            slot: tuple(one for one in templates if one.fits(columns)) or (self._bare[slot],)
            for slot, templates in self._templates.items()
            if slot in columns
        }
        return tuple(openings or self._openings), wordings, tuple(wordings) == columns
