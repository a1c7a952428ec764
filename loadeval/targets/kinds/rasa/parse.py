"""Reads what Rasa understood of one text: its intent and its entities."""

from collections.abc import Mapping
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.json import Decoder

from loadeval.core.conversation import Reply, excerpt
from loadeval.core.errors import TurnError
from loadeval.core.matching import comparable
from loadeval.messages.phrase import Text, phrase
from loadeval.targets.path import compile_path
from loadeval.targets.reply.reader import ReplyReader

T = TypeVar("T")
_FAQ_LABELS = compile_path("*.response.intent_response_key")
# These find dates, numbers and names that training data does not mark.
_PRETRAINED_EXTRACTORS = (
    "DucklingEntityExtractor",
    "DucklingHTTPExtractor",
    "SpacyEntityExtractor",
)


def decode_as(raw: bytes, decoder: Decoder[T], what: Text) -> T:
    try:
        return decoder.decode(raw)
    except (ValueError, RecursionError):
        raise TurnError(
            "bad_reply", phrase("error.not_rasas", what=what, reply=excerpt(raw))
        ) from None


class _Intent(Struct, gc=False):
    name: str | None = None
    confidence: float | None = None


class Parse(Struct, gc=False):
    intent: _Intent | None = None
    entities: list[dict[str, Any]] | None = None
    intent_ranking: list[_Intent] = []
    response_selector: Any = None

    def fill_in(self, reply: Reply, reader: ReplyReader, case: Mapping[str, Any]) -> None:
        """An FAQ goes by its full name, unless the case's own label is only the FAQ's group."""
        intent = self.intent or _Intent()
        name = intent.name
        if self.response_selector and name != case.get("intent"):
            full_names = (str(key) for key in _FAQ_LABELS(self.response_selector) or ())
            name = next((key for key in full_names if key.startswith(f"{name}/")), name)
        reply.intent, reply.confidence = name, intent.confidence
        reader.fill(reply, {"entities": self.entities and _to_be_judged(self.entities, case)})
        ranking = [name if item.name == intent.name else item.name for item in self.intent_ranking]
        reply.ranking = list(filter(None, ranking)) or None


def _to_be_judged(entities: list[dict[str, Any]], case: Mapping[str, Any]) -> list[dict[str, Any]]:
    """A pretrained extractor answers only for a type that the case marks and no other has found."""
    trained = [one for one in entities if one.get("extractor") not in _PRETRAINED_EXTRACTORS]
    if len(trained) == len(entities) or not case:
        return entities
    labels = [one for turn in (case, *case.get("turns", ())) for one in turn.get("entities", ())]
    wanted = {comparable(label["entity"]) for label in labels}
    wanted -= {comparable(entity.get("entity")) for entity in trained}
    values = {comparable(label.get("value")) for label in labels}
    # Duckling turns "tomorrow" into a date, and a label may give either.
    return trained + [
        entity | {"value": words}
        if (words := entity.get("text")) and comparable(words) in values
        else entity
        for entity in entities
        if comparable(entity.get("entity")) in wanted
    ]
