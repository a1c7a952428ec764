"""The spellings of texts, names and numbers. Each reader raises ValueError for any other."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec

from loadeval.core.case import LARGEST_NUMBER
from loadeval.core.matching import fold
from loadeval.core.reasoning import is_reasoning
from loadeval.messages.phrase import Phrase, phrase

# Keys are compared as `squeezed` gives them. The first that an object has is the one read.
_TEXT_KEYS = ("text", "content", "message", "value", "speech", "say")
INTENT_KEYS = ("displayname", "intentname", "intent", "topintent", "name", "label", "category")
SLOT_NAME_KEYS = ("slotname", "slottoelicit", "slot", "name", "key", "entity", "type")
_DOCUMENT_KEYS = ("docid", "documentid")
_ID_KEYS = ("id", *_DOCUMENT_KEYS, "itemid", "name")
_KEYWORD_KEYS = ("keyword", "word", "text", "name", "value")
_SCORE_KEYS = ("confidence", "score", "probability", "prob", "similarity")
_TITLE_KEYS = ("title", "label", "text", "name")
# A part of a message that has one of these for a key or a type has only its captions to read.
_MEDIA = frozenset({"image", "audio", "video", "file", "card", "attachment", "buttons"})
_CAPTION_KEYS = ("title", "subtitle", "description")
# A part with one of these for its role or its type is not what the bot says to the user.
_USERS = ("user", "human")
_NOT_SAID = re.compile(
    r"user$|human$|system$|follow_up|verbose|function|source|(\w+_)?tool(?![a-z])"
)
_NOT_IN_KEYS = str.maketrans("", "", "_- ")
_LIST_SEPARATORS = re.compile("[|,;，；、\n]")


class UnreadableValue(ValueError):
    """It says why. A plain ValueError means only that the value is not of the field's form."""

    def __init__(self, why: Phrase) -> None:
        super().__init__(why)
        self.why = why


def squeezed(word: object) -> str:
    """So `displayName` is `display_name`, and `IN_PROGRESS` is `in progress`."""
    return fold(word).translate(_NOT_IN_KEYS)


def keyed(item: Mapping[str, Any]) -> dict[str, Any]:
    return {key.lower().replace("_", ""): value for key, value in item.items()}


def first_of(item: Mapping[str, Any], keys: Iterable[str]) -> Any:
    """The value under the first of several usual spellings of a key."""
    return next((item[key] for key in keys if item.get(key) is not None), None)


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def as_name(value: Any) -> str:
    """A classifier may number its labels, or answer true and false."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, int | float):
        return fold(value)
    raise ValueError


def read_text(value: Any) -> str | list[str]:
    if not isinstance(value, list):
        text = first_of(keyed(value), _TEXT_KEYS) if isinstance(value, dict) else value
        if isinstance(text, list | dict):
            return read_text(text)
        return text if isinstance(text, str) else as_name(text)
    texts: list[str] = []
    media: list[str] = []
    for part in value:
        fields = keyed(part) if isinstance(part, dict) else {"text": part}
        kind = first_of(fields, ("type", "responsetype"))
        if fields.get("role") in _USERS or kind in _USERS:
            texts, media = [], []  # This is the whole conversation, and the answer comes later.
        is_aside = _NOT_SAID.match(str(fields.get("role"))) or _NOT_SAID.match(str(kind))
        if part is None or is_aside or is_reasoning(fields):
            continue
        if (text := first_of(fields, _TEXT_KEYS)) is not None:
            texts += [*listed(read_text(text)), *_rows_of(fields)]
        elif medium := min(_MEDIA.intersection([*fields, str(kind)]), default=""):
            media.append(f"[{medium}]")
            card = inner if isinstance(inner := fields.get(medium), dict) else fields
            texts += [card[key] for key in _CAPTION_KEYS if isinstance(card.get(key), str)]
            texts += _rows_of(card)
        elif not kind or any(
            isinstance(one, str | list | dict) and one != kind for one in fields.values()
        ):
            raise ValueError  # Only a part with no words at all, such as a pause, is passed over.
    return texts or media  # A reply with only a picture is still a reply.


def _rows_of(card: Mapping[str, Any]) -> list[str]:
    """A card may set out what was booked as a small table."""
    rows = card.get("fields") or card.get("facts") or []
    if isinstance(rows, dict):
        pairs = list(rows.items())
    else:
        objects = [keyed(row) for row in listed(rows) if isinstance(row, dict)]
        pairs = [(first_of(row, (*_TITLE_KEYS, "key")), row.get("value")) for row in objects]
    return [
        f"{name}: {value}" if name else str(value)
        for name, value in pairs
        if isinstance(value, str | int | float)
    ]


def _name(item: Any, keys: Iterable[str]) -> str:
    """A name alone, in an object, or paired with its score. An empty one is ""."""
    if isinstance(item, dict):
        item = keyed(item)
        if item and item.keys().isdisjoint(keys):
            raise ValueError
        return _name(first_of(item, keys), keys)
    if _is_scored_pair(item):
        return as_name(item[0])
    return "" if item is None else as_name(item)


def _is_scored_pair(item: Any) -> bool:
    if not isinstance(item, list) or len(item) != 2:
        return False
    return type(item[1]) is float or (isinstance(item[0], str) and type(item[1]) is int)


def score_in(item: Any) -> Any:
    """The score that stands beside a name, if one does."""
    if _is_scored_pair(item):
        return item[1]
    return first_of(keyed(item), _SCORE_KEYS) if isinstance(item, dict) else None


def best_score(value: Any) -> float | None:
    """The confidence that comes with an intent, or with the first of a ranking."""
    scores = []
    for item in (value, *listed(_pairs_if_scores(value))):
        with suppress(ValueError, RecursionError):
            scores.append(read_number(score_in(item)))
    return max(scores, default=None)


def _names(value: Any, keys: Iterable[str]) -> list[str]:
    items = _LIST_SEPARATORS.split(value) if isinstance(value, str) else listed(value)
    return [name for item in items if (name := _name(item, keys))]


def read_ask(value: Any) -> str | list[str]:
    if value is True:
        raise ValueError
    names = [] if value is False else _names(value, SLOT_NAME_KEYS)
    return names[0] if len(names) == 1 and not isinstance(value, list) else names


def read_intent(value: Any) -> str | list[str] | None:
    if not isinstance(value, list) or _is_scored_pair(value):
        return _name(value, INTENT_KEYS) or None
    if len(value) > 1 and any(score_in(item) is not None for item in value):
        raise UnreadableValue(phrase("unread.intents_or_ranking"))
    return _names(value, INTENT_KEYS)


def read_ranking(value: Any) -> list[str]:
    """Some classifiers list their labels in a fixed order, so scores decide where all have one."""
    items = _pairs_if_scores(value)
    if isinstance(items, list) and all(score_in(item) is not None for item in items):
        items = sorted(items, key=lambda item: -read_number(score_in(item)))
    return _names(items, INTENT_KEYS)


def read_results(value: Any) -> list[str]:
    """They stay in their order, since a result's score may be a distance."""
    items = _pairs_if_scores(value)
    if items is not value and list(value.values()) != sorted(value.values(), reverse=True):
        raise UnreadableValue(phrase("unread.order_and_scores"))
    for item in (keyed(one) for one in listed(items) if isinstance(one, dict)):
        if "id" in item and first_of(item, _DOCUMENT_KEYS) not in (None, item["id"]):
            raise UnreadableValue(phrase("unread.which_id"))
    return _names(items, _ID_KEYS)


def read_keywords(value: Any) -> list[str]:
    return _names(_pairs_if_scores(value), _KEYWORD_KEYS)


def _pairs_if_scores(value: Any) -> Any:
    """An object of numbers, such as {"pay": 0.9, "greet": 0.1}, gives each name its score."""
    if not isinstance(value, dict) or not keyed(value).keys().isdisjoint(_SCORE_KEYS + _ID_KEYS):
        return value
    are_scores = all(type(score) in (int, float) for score in value.values())
    return [list(pair) for pair in value.items()] if are_scores else value


def read_number(value: Any, percent_of: float = 1) -> float:
    """`percent_of` is the number that "100%" stands for."""
    if isinstance(value, list) and len(value) == 1:
        return read_number(value[0], percent_of)
    if isinstance(value, dict):
        return read_number(score_in(value), percent_of)
    is_percent = isinstance(value, str) and fold(value).endswith("%")
    try:
        number = float(fold(value).removesuffix("%") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        raise ValueError from None
    if not abs(number) < LARGEST_NUMBER:
        raise ValueError
    return number * percent_of / 100 if is_percent else number


def read_buttons(value: Any) -> list[dict[str, str]]:
    buttons = []
    for button in listed(value):
        title = _name(button, _TITLE_KEYS)
        payload = first_of(keyed(button), ("payload", "value")) if type(button) is dict else None
        if isinstance(payload, dict | list):
            payload = msgspec.json.encode(payload).decode()
        buttons.append({"title": title, "payload": title if payload is None else as_name(payload)})
    return buttons
