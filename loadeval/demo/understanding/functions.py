"""Hands a request to the function that it names. Each is a toy, made of rules."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from loadeval.demo.messages import Answer, Memory
from loadeval.demo.understanding.assistant import converse
from loadeval.demo.understanding.correction import correct
from loadeval.demo.understanding.editing import edit
from loadeval.demo.understanding.parser import MAX_TEXT, find_entities, parse
from loadeval.demo.understanding.reasoning import reason
from loadeval.demo.understanding.texts import find_songs, holds_personal_data, similarity

# The bot answers nobody else while it works through a batch.
_MAX_BATCH = 10_000


class _Turn(NamedTuple):
    text: str
    memory: Memory
    # Only similarity reads it, so it is checked there.
    text2: object = None


_FUNCTIONS: dict[str, Callable[[_Turn], Answer]] = {
    "intent": lambda turn: parse(turn.text),
    "entities": lambda turn: {"entities": find_entities(turn.text)},
    "sensitive": lambda turn: {"sensitive": holds_personal_data(turn.text)},
    "rejection": lambda turn: parse(turn.text),
    "retrieval": lambda turn: {"results": find_songs(turn.text)},
    "similarity": lambda turn: {"score": similarity(turn.text, _checked(turn.text2))},
    "editing": lambda turn: edit(turn.text, turn.memory),
    "correction": lambda turn: {"text": correct(turn.text, turn.memory)},
    "generation": lambda turn: converse(turn.text, Memory()),
    "reasoning": lambda turn: reason(turn.text),
    "guidance": lambda turn: converse(turn.text, turn.memory),
    "multi_turn": lambda turn: converse(turn.text, turn.memory),
}


def understand(request: Mapping[str, object], memory: Memory) -> Answer:
    """`function` says what to do with `text`, or with each of `texts`. It updates `memory`."""
    function = _FUNCTIONS.get(str(request["function"]))
    if function is None:
        raise ValueError("function must be one of " + ", ".join(_FUNCTIONS))
    batch = request.get("texts")
    if isinstance(batch, list):
        if len(batch) > _MAX_BATCH:
            raise ValueError(f"a batch holds at most {_MAX_BATCH} texts")
        return {"items": [function(_Turn(_checked(text), Memory())) for text in batch]}
    return function(_Turn(_checked(request.get("text")), memory, request.get("text2")))


def _checked(text: object) -> str:
    if not isinstance(text, str):
        raise ValueError("send a text, or for similarity text and text2")
    return text[:MAX_TEXT]
