"""Cases from SNIPS JSON: under each intent, texts cut into plain and labelled segments."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from loadeval.core.case import Case, Entity
from loadeval.core.errors import InputError
from loadeval.datasets.files import PlacedCase


class _Segment(msgspec.Struct):
    text: str
    entity: str | None = None
    # A Snips NLU data set names the slot here, and has only the slot's type in `entity`.
    slot_name: str | None = None


class _Utterance(msgspec.Struct):
    data: list[_Segment]


def is_snips(document: Any) -> bool:
    for utterances in _intents(document).values():
        match utterances:
            case [{"data": [dict(), *_]}, *_]:
                return True
    return False


def read_snips(path: Path, document: Any) -> Iterator[PlacedCase]:
    for intent, utterances in _intents(document).items():
        try:
            parsed = msgspec.convert(utterances, list[_Utterance])
        except msgspec.ValidationError as error:
            raise InputError(f"{path}, under '{intent}': {error}") from None
        for number, utterance in enumerate(parsed, 1):
            text = ""
            entities = []
            for segment in utterance.data:
                name, value = segment.slot_name or segment.entity, segment.text.strip()
                if name and value:
                    start = len(text) + segment.text.index(value)
                    entities.append(Entity(name, value, start, start + len(value)))
                text += segment.text
            yield f"{intent} item", number, Case(text, intent=intent, entities=entities)


def _intents(document: Any) -> dict[str, object]:
    """Each intent's utterances, from a Snips NLU data set or from the benchmark's files."""
    match document:
        case {"intents": dict(intents)} if all(isinstance(v, dict) for v in intents.values()):
            return {name: intent.get("utterances") for name, intent in intents.items()}
        case dict():
            return document
    return {}
