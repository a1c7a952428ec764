"""Cases from SNIPS JSON: under each intent, texts cut into plain and labelled segments."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from loadeval.core.errors import InputError
from loadeval.datasets.cases.markup import join_segments
from loadeval.datasets.cases.odd_rows import OddRow, PlacedRow


def is_snips(document: Any) -> bool:
    for utterances in _intents(document).values():
        match utterances:
            case [{"data": [dict(), *_]}, *_]:
                return True
    return False


def read_snips(path: Path, document: Any) -> Iterator[PlacedRow]:
    for intent, utterances in _intents(document).items():
        if not isinstance(utterances, list):
            raise InputError(f"{path}, under '{intent}': expected a list of utterances")
        for number, utterance in enumerate(utterances, 1):
            try:
                case = join_segments(utterance.get("data") if isinstance(utterance, dict) else None)
            except ValueError as error:
                yield f"{intent} item", number, OddRow(str(error))
            else:
                case.intent = intent
                yield f"{intent} item", number, case


def _intents(document: Any) -> dict[str, object]:
    """Each intent's utterances, from a Snips NLU data set or from the benchmark's files."""
    match document:
        case {"intents": dict(intents)} if all(isinstance(v, dict) for v in intents.values()):
            return {name: intent.get("utterances") for name, intent in intents.items()}
        case dict():
            return document
    return {}
