"""Looks in one reply for a mapping that would read it. Each is tried before it is offered."""

import json
import re
from collections.abc import Hashable, Iterator
from itertools import islice, permutations
from typing import Any

from loadeval.core.conversation import Conversation, Reply
from loadeval.core.matching import comparable
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import Suite
from loadeval.targets.mapping import ITEMS_PATH, ReplyMapping
from loadeval.targets.path import compile_path, json_in
from loadeval.targets.reply.needs import Fields
from loadeval.targets.reply.reader import ReplyReader
from loadeval.targets.reply.values import listed

# Each path is tried on the whole reply, so these keep the search to about a second.
_LARGEST_REPLY_CHARACTERS = 100_000
_MOST_PATHS = 300
_MOST_COLUMNS = 8
# Where no value agrees with the label, a path is offered only if it ends in a name like these.
_LIKELY_NAMES = {
    "text": "text|answer|reply|response|content|output|speech|utterance",
    "intent": "intent|label|category",
    "sensitive": "sensitiv|flag|block|risk|toxic|conclusion|suggestion|verdict",
    "rejected": "reject|refus",
    "done": "done|finish|complete",
    "score": "score|sim",
    "results": "result|hits",
}
_LISTS = ("slots", "entities", "keywords", "triples", "ranking", "results")
# These fields are lists of pairs, whose two parts go by these names.
_PAIRS = {"slots": ("name", "value"), "entities": ("entity", "value")}


class MappingSearch:
    def __init__(
        self, scenario: Scenario, suite: Suite | None, conversation: Conversation, reply: Reply
    ) -> None:
        self._conversation, self._reader = conversation, ReplyReader(scenario, suite)
        self._is_batch = conversation.message.texts is not None
        text = reply.raw.decode(errors="replace")
        text = reply.said() if scenario.target.traits.maps_its_text else text
        self._document = json_in(text) if len(text) < _LARGEST_REPLY_CHARACTERS else None
        # A mapping replaces the default one, so it must name the fields that were read by that.
        first = reply.items[0] if reply.items else reply
        keys = self._first_item(ITEMS_PATH)
        self._paths = scenario.reply_paths(suite) or {
            name: name
            for name in first.fields()
            if isinstance(keys, dict) and name in keys and getattr(first, name) is not None
        }

    def mapping_for(self, fields: Fields) -> str | None:
        """A `reply` key, written as YAML, that reads one of these fields from this reply."""
        kept = {name: path for name, path in self._paths.items() if name not in fields}
        best, best_fit = None, (0.0, False)
        for paths, field in self._candidates(kept, fields):
            reply = ReplyMapping(paths, self._is_batch, self._reader).map(self._document)
            reply = reply.items[0] if reply.items else reply
            if getattr(reply, field) is None or any(one.field == field for one in reply.unread):
                continue
            if not reply.error and (fit := self._fit(field, paths[field], reply)) > best_fit:
                best, best_fit = paths, fit
        if best is None:
            return None
        pairs = (f"{name}: {json.dumps(path, ensure_ascii=False)}" for name, path in best.items())
        return f"reply: {{{', '.join(pairs)}}}"

    def _first_item(self, items_path: str) -> Any:
        if not self._is_batch:
            return self._document
        return compile_path(f"{items_path} | [0]")(self._document)

    def _candidates(
        self, kept: dict[str, str], fields: Fields
    ) -> Iterator[tuple[dict[str, str], str]]:
        if self._is_batch and self._first_item(kept.get("items", ITEMS_PATH)) is None:
            count = len(self._conversation.message.texts or ())
            places = islice(_places(self._document), _MOST_PATHS)
            lists = (path for path, found in places if type(found) is list and len(found) == count)
            kept = kept | {"items": next(lists, ITEMS_PATH)}
        for field in fields:
            paths = _paths_for(field, self._first_item(kept.get("items", ITEMS_PATH)))
            yield from ((kept | {field: path}, field) for path in islice(paths, _MOST_PATHS))

    def _fit(self, field: str, path: str, reply: Reply) -> tuple[float, bool]:
        """How far the value agrees with the label, and whether the path has a likely name."""
        # A key such as `not_flagged` or `no_risk` would turn the flag round.
        name = rf"(?<!no_)(?<!not_)(?<!un)({_LIKELY_NAMES.get(field, field)})\w*$"
        has_likely_name = bool(re.search(name, path, re.IGNORECASE))
        if field in _LISTS and "[0]" in path and "[*]" not in path and not has_likely_name:
            return 0, False  # It would read the first item and lose the rest.
        case, task = self._conversation.case, self._conversation.task
        label = case.get({"results": "relevant", "text": "answer"}.get(field, field))
        label = label or {"slots": task, "ask": list(task)}.get(field)
        found, text = reply.fields()[field], case.get("text", "")
        # Any flag or number could agree with its label by chance.
        if label and not isinstance(found, bool | float):
            wanted, given = _members(field, label, text), _members(field, found, text)
            return len(wanted & given) / len(wanted | given), has_likely_name
        return 0, has_likely_name


def _members(field: str, value: Any, text: str) -> set[Hashable]:
    if field == "slots":
        return {(comparable(slot), comparable(held)) for slot, held in value.items()}
    if field == "entities":
        spans = ((one, text[one.get("start") : one.get("end")]) for one in value)
        return {(comparable(one["entity"]), comparable(one.get("value", at))) for one, at in spans}
    return set(map(comparable, value if isinstance(value, dict) else listed(value)))


def _paths_for(field: str, document: Any) -> Iterator[str]:
    for path, value in _places(document):
        if field != "text" or path != "@":
            yield path
        if not (isinstance(value, list) and value and isinstance(value[0], dict | list)):
            continue
        row = value[0]
        steps = (
            map(quoted_key, row) if isinstance(row, dict) else (f"[{at}]" for at in range(len(row)))
        )
        columns = list(islice(steps, _MOST_COLUMNS))
        if names := _PAIRS.get(field):
            for first, second in permutations(columns, 2):
                yield f"{path}[*].{{{names[0]}: {first}, {names[1]}: {second}}}"
        else:
            yield from (joined(f"{path}[*]", column) for column in columns)


def _places(document: Any) -> Iterator[tuple[str, Any]]:
    """Each path with its value, the shortest first. Of a list, only the first item is entered."""
    places = [("@", document)]
    for path, value in places:
        yield path, value
        if isinstance(value, dict):
            places += [(joined(path, quoted_key(key)), inner) for key, inner in value.items()]
        elif isinstance(value, list) and value:
            places.append((joined(path, "[0]"), value[0]))
        elif isinstance(value, str) and isinstance(inner := json_in(value), dict | list):
            places.append((f"from_json({path})", inner))


def quoted_key(key: str) -> str:
    return key if key.isascii() and key.isidentifier() else json.dumps(key, ensure_ascii=False)


def joined(path: str, step: str) -> str:
    return step if path == "@" else path + step if step.startswith("[") else f"{path}.{step}"
