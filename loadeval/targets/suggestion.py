"""Looks in one reply for the mappings that would read it. Each is tried before it is offered.

They are chosen by shapes and names. The path that agrees with a label could pass a wrong answer.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, permutations
from typing import Any, NamedTuple

from loadeval.core.conversation import Conversation, Reply
from loadeval.core.matching import fold
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import Suite
from loadeval.targets.mapping import ITEMS_PATH, ReplyMapping
from loadeval.targets.path import compared_paths, compile_path, joined, json_in, quoted_key
from loadeval.targets.reply.needs import Fields
from loadeval.targets.reply.reader import ReplyReader
from loadeval.targets.reply.values import listed, score_in

# Each path is tried on the whole reply, so these keep the search to about a second.
_LARGEST_REPLY_CHARACTERS = 100_000
_MOST_PATHS = 300
_MOST_COLUMNS = 8
# A path that ends in a name like these is offered before any other.
_LIKELY_NAMES = {
    "text": "text|answer|reply|response|content|output|speech|utterance",
    "intent": "intent|label|category",
    "ranking": "rank|intent",
    "sensitive": "sensitiv|flag|block|risk|toxic|conclusion|suggestion|verdict|detected",
    "rejected": "reject|refus",
    "done": "done|finish|complete",
    "score": "score|sim",
    "results": "result|hits",
}
# What lies under these keys is an earlier turn's or a source's, whatever it is called.
_ASIDE = re.compile(r"(context|prev|history|request|source|citation|document)\w*[.\[]", re.I)
_LISTS = ("slots", "entities", "keywords", "triples", "ranking", "results")
# These fields are lists of pairs, whose two parts go by these names.
_PAIRS = {"slots": ("name", "value"), "entities": ("entity", "value")}


class Offer(NamedTuple):
    mapping: str  # This is a `reply` key, written as YAML.
    field: str
    path: str
    value: str
    has_likely_name: bool

    def repeats(self, other: "Offer") -> bool:
        """Whether it only goes further into the place that the other reads."""
        place = other.path.replace("[*]", "[0]")
        is_within = place == "@" or f"{self.path}.".startswith((f"{place}.", f"{place}["))
        return (
            is_within
            and self.value == other.value
            and other.has_likely_name >= self.has_likely_name
        )


class MappingSearch:
    def __init__(
        self, scenario: Scenario, suite: Suite | None, conversation: Conversation, reply: Reply
    ) -> None:
        self._conversation, self._reader = conversation, ReplyReader(scenario, suite)
        self._is_batch = conversation.message.texts is not None
        text = reply.raw.decode(errors="replace")
        if scenario.target.traits.maps_its_text:  # A model may put words round its JSON.
            text = reply.said()
            text = text if json_in(text) else text[text.find("{") : text.rfind("}") + 1]
        self._document = json_in(text) if len(text) < _LARGEST_REPLY_CHARACTERS else None
        # A mapping replaces the default one, so it must name the fields that were read by that.
        first = reply.items[0] if reply.items else reply
        keys = self._first_item(ITEMS_PATH)
        self._paths = scenario.reply_paths(suite) or {
            name: name
            for name in first.fields()
            if isinstance(keys, dict) and name in keys and getattr(first, name) is not None
        }

    def mappings_for(self, fields: Fields) -> list[Offer]:
        """Each mapping that reads one of these fields. Likely names leave out all the others."""
        fields = ("intent", "ranking") if fields == ("intent",) else fields
        kept = {name: path for name, path in self._paths.items() if name not in fields}
        offers: list[Offer] = []
        for paths, field in self._candidates(kept, fields):
            reply = ReplyMapping(paths, self._is_batch, self._reader).map(self._document)
            reply = reply.items[0] if reply.items else reply
            path, found = paths[field], reply.fields().get(field)
            if found is None or reply.error or any(one.field == field for one in reply.unread):
                continue
            item = self._first_item(paths.get("items", ITEMS_PATH))
            sent = compile_path(path)(item)
            offer = Offer("", field, path, _as_json(found), _has_likely_name(field, path))
            if self._fits(offer, sent, found) and not any(map(offer.repeats, offers)):
                move = _move(self._paths.get(field, field), path)
                mended = {key: _mended(kept[key], *move, item) for key in kept if key != "items"}
                pairs = ", ".join(
                    f"{name}: {_as_json(at)}" for name, at in (paths | mended).items()
                )
                offers.append(offer._replace(mapping=f"reply: {{{pairs}}}"))
        # The later fields only stand in for the first, as a ranking does for an intent.
        offers = [offer for offer in offers if offer.has_likely_name] or offers
        return [offer for offer in offers if offer.field == offers[0].field]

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

    def _is_one_of_a_ranking(self, path: str) -> bool:
        place, is_in_list, _ = path.rpartition("[0]")
        items = is_in_list and compile_path(place or "@")(self._first_item(ITEMS_PATH))
        return isinstance(items, list) and len(items) > 1 and score_in(items[0]) is not None

    def _fits(self, offer: Offer, sent: Any, found: Any) -> bool:
        """Whether the value has the field's shape. Any flag or number has, so those go by name."""
        field, path, is_named = offer.field, offer.path, offer.has_likely_name
        if field == "ranking" and not isinstance(sent, list | dict):
            return False
        if field in ("intent", "ranking") and self._is_one_of_a_ranking(path):
            return False  # The best need not be the first, so the ranking is offered in its place.
        if field in _LISTS and "[0]" in path and "[*]" not in path:
            # It would read the first item and lose the rest, unless the list lies within that.
            return is_named and (isinstance(sent, list) or not path.endswith("[0]"))
        if is_named or path in self._paths.values():  # The second is another field's.
            return is_named
        conversation = self._conversation
        if field in ("slots", "ask"):
            slots = map(fold, conversation.task or conversation.case.get("slots") or ())
            return not set(slots).isdisjoint(
                map(fold, found if field == "slots" else listed(found))
            )
        if field == "entities":
            said = fold(conversation.message.text)
            # Another field, such as the intent, may also be a word of the text.
            others = (one for one in found if one.get("entity") not in self._paths.values())
            return any(fold(one.get("value", "")) in said for one in others)
        if field in _LISTS:
            return isinstance(sent, list) and bool(found)
        return isinstance(found, str | list) and not isinstance(sent, int | float)


def _move(old: str, new: str) -> tuple[str, str]:
    """The prefix that a path lost in being mended, and the one that it gained."""
    lost, gained = old.split(".")[:-1], new.split(".")[:-1]
    while lost and lost[-1:] == gained[-1:]:
        del lost[-1], gained[-1]
    return "".join(f"{step}." for step in lost), "".join(f"{step}." for step in gained)


def _mended(path: str, lost: str, gained: str, document: Any) -> str:
    """A path that leads nowhere may have the same wrong prefix as the one that was mended."""
    if not path.startswith(lost) or _leads_somewhere(path, document):
        return path
    rest = path.removeprefix(lost)
    with suppress(ValueError):  # Not every expression can follow a prefix.
        if gained and compared_paths(rest):  # A prefix would reach only the first path of a test.
            inner = compile_path(gained[:-1])(document)
            return f"{gained[:-1]} | {rest}" if _leads_somewhere(rest, inner) else path
        if _leads_somewhere(gained + rest, document):
            return gained + rest
    return path


def _leads_somewhere(path: str, document: Any) -> bool:
    """A key that is there counts even if it is null, as `ask` is when nothing is asked."""
    reads = [read for _, read in compared_paths(path)] or [compile_path(path)]
    known = (place for place, _ in islice(_places(document), _MOST_PATHS))
    return any(read(document) is not None for read in reads) or path in known


def _has_likely_name(field: str, path: str) -> bool:
    # A key such as `not_flagged` would turn the flag round, and `response_type` is no response.
    names = _LIKELY_NAMES.get(field, field)
    pattern = rf"(?<!no_)(?<!not_)(?<!un)({names})\w*(?<!type)(?<!_id)(\[\d+\])?$"
    return bool(re.search(pattern, path, re.IGNORECASE)) and not _ASIDE.search(path)


def _as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _paths_for(field: str, document: Any) -> Iterator[str]:
    for path, value in _places(document):
        if field != "text" or path != "@":
            yield path
        if not (isinstance(value, list) and value and isinstance(value[0], dict | list)):
            continue
        row = value[0]
        if (
            len(value) == 1
            and isinstance(row, list)
            and len(set(map(type, row))) == 1
            and field not in _PAIRS
        ):
            continue  # This is one list within another, and a column would keep only one item.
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
    """Each path with its value, the shortest first.

    Of a list, only the first item is entered. A few numbers are the exception: they are a score for
    each class, and only the user knows which class is meant.
    """
    places = [("@", document)]
    for path, value in places:
        yield path, value
        if isinstance(value, dict):
            places += [(joined(path, quoted_key(key)), inner) for key, inner in value.items()]
        elif isinstance(value, list) and value:
            are_scores = len(value) <= _MOST_COLUMNS and {*map(type, value)} <= {int, float}
            items = value if are_scores else value[:1]
            places += [(joined(path, f"[{at}]"), item) for at, item in enumerate(items)]
        elif isinstance(value, str) and isinstance(inner := json_in(value), dict | list):
            places.append((f"from_json({path})", inner))
