"""Makes a Reply of the values that a mapping found, by one table of fields."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import NoneType
from typing import Annotated, Any, Literal, NamedTuple, cast

import msgspec
from msgspec import Meta

from loadeval.core.case import Entity, Value
from loadeval.core.conversation import Reply, Unread, excerpt
from loadeval.core.reasoning import without_reasoning
from loadeval.messages.phrase import Phrase, phrase
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import Suite
from loadeval.targets.path import json_in, keys_in
from loadeval.targets.reply import extractions, values
from loadeval.targets.reply.flags import Flags
from loadeval.targets.reply.needs import may_be_left_out, used_fields
from loadeval.targets.reply.values import UnreadableValue

# A cosine or a probability may pass 1 by a little, through rounding.
_TOP_OF_SHARES = 1.001
# A name like this needs no trimming or splitting, and is neither JSON nor a token's tag.
_PLAIN_NAME = re.compile(r"(?![BI]-|O$)[\w./-]{1,200}")
# Names that are known to be so. The limits keep it small beside a target that never repeats one.
_CACHED_NAMES = 4096
_plain_names: set[str] = set()
_Share = Annotated[float, Meta(ge=-1, le=1)]
_Success = Literal[0, 200, "", "0", "0000", "000000", "ok", "success"]
_SlotValue = Value | bool | None
_DEFAULTS = {field.name: field.default for field in msgspec.structs.fields(Reply)}


class _PlainEntity(Entity, frozen=True, gc=False, forbid_unknown_fields=True):
    value: Value


class _PlainReply(Reply):
    def __post_init__(self) -> None:
        """Runs for most turns. A pattern in each type would take twice as long as the decoding."""
        self.error = None  # Only a code for success is plain.
        ask, intent = self.ask, self.intent
        if type(ask) is str and ask not in _plain_names:
            _check_name(ask)
        if type(intent) is str and intent not in _plain_names:
            _check_name(intent)
        if self.entities:
            for entity in self.entities:
                if entity.entity not in _plain_names:
                    _check_name(entity.entity)


def _check_name(name: str) -> None:
    if not _PLAIN_NAME.fullmatch(name):
        raise ValueError
    if len(_plain_names) < _CACHED_NAMES:
        _plain_names.add(name)


class _Field(NamedTuple):
    plain: Any  # msgspec decodes a value of this type straight into the Reply.
    read: Callable[[Any], Any]  # This takes any other, and raises ValueError for what is not known.
    expected: Phrase


class ReplyReader:
    """Reads the replies to one suite, or to the dialogues."""

    def __init__(
        self,
        scenario: Scenario | None = None,
        suite: Suite | None = None,
        in_own_words: bool = True,
    ) -> None:
        paths = (scenario and scenario.reply_paths(suite)) or {}
        words = scenario.target.words if scenario and in_own_words else {}
        self.flags = flags = Flags(words)
        # The user's own function is given each value as it came, and may know any spelling.
        has_hook = suite.judge_hook if suite else False
        self._needed = set(() if has_hook else paths)
        self._needed |= used_fields(scenario, suite) if scenario else set()
        self.may_be_empty = may_be_left_out(suite)
        # Each of these numbers is compared with a key of the suite, and so must be on its scale.
        self._cuts: dict[str, tuple[str, float]] = {}
        if suite and suite.min_confidence is not None:
            self._cuts["confidence"] = ("min_confidence", suite.min_confidence)
        if suite and suite.function in ("sensitive", "similarity") and not suite.judge:
            self._cuts["score"] = self._cuts["sensitive"] = ("threshold", suite.threshold)
        self._rejects_by_error_code = {"error", "rejected"} <= paths.keys() and (
            keys_in(paths["error"]) == keys_in(paths["rejected"])
        )
        flag, names = phrase("expected.flag"), list[Annotated[str, Meta(min_length=1)]]
        self._fields = {
            "text": _Field(str | list[str], values.read_text, phrase("expected.texts")),
            "ask": _Field(str | names, values.read_ask, phrase("expected.slot_names")),
            "slots": _Field(
                dict[str, _SlotValue | list[_SlotValue]],
                extractions.read_slots,
                phrase("expected.slots"),
            ),
            "done": _Field(bool, partial(flags.flag, "done"), flag),
            "intent": _Field(str | names, values.read_intent, phrase("expected.intent")),
            "ranking": _Field(names, values.read_ranking, phrase("expected.intents")),
            "confidence": _Field(
                _Share, partial(self._score, "confidence"), phrase("expected.number")
            ),
            "entities": _Field(
                list[_PlainEntity], extractions.read_entities, phrase("expected.entities")
            ),
            "keywords": _Field(names, values.read_keywords, phrase("expected.words")),
            "triples": _Field(
                list[tuple[str, str, str]],
                extractions.read_triples,
                phrase("expected.triples"),
            ),
            "rejected": _Field(bool, partial(flags.flag, "rejected"), flag),
            "sensitive": _Field(bool, self._sensitive, phrase("expected.findings")),
            "results": _Field(names, values.read_results, phrase("expected.ids")),
            "score": _Field(_Share, partial(self._score, "score"), phrase("expected.number")),
            "buttons": _Field(None, values.read_buttons, phrase("expected.buttons")),
            "session": _Field(str, values.as_name, phrase("expected.id")),
            "error": _Field(_Success, flags.error, phrase("expected.error")),
        }
        for name in words:
            self._fields[name] = self._fields[name]._replace(plain=None)
        self._plain_reply = self.plain_reply({name: name for name in self._fields})

    def plain_reply(self, keys: Mapping[str, str]) -> type[Reply]:
        """A Reply for msgspec to decode from these keys. It takes values that need no reading."""
        types = {name: (self._fields[name].plain or NoneType) | None for name in keys}
        fields = [(name, types.get(name, Any), default) for name, default in _DEFAULTS.items()]
        # A field with no path is given a key that no reply will have.
        names = {name: keys.get(name, f"not mapped: {name}") for name in _DEFAULTS}
        return cast(
            type[Reply], msgspec.defstruct("Reply", fields, bases=(_PlainReply,), rename=names)
        )

    def read(self, sent: Mapping[str, Any]) -> Reply:
        try:
            return msgspec.convert(sent, self._plain_reply)
        except (ValueError, RecursionError):
            reply = Reply()
        self.fill(reply, sent)
        return reply

    def fill(self, reply: Reply, sent: Mapping[str, Any]) -> None:
        """Sets the fields that `sent` names. What is not understood goes into `reply.unread`."""
        for name, value in sent.items():
            if value is None or (name == "text" and type(value) is str):
                setattr(reply, name, value)
            else:
                self._fill_field(reply, name, value, sent)
        beside = sent.get("intent") or sent.get("ranking")
        if sent.get("confidence") is None and (reply.intent or reply.ranking):
            may_hold_score = beside and type(beside) is not str
            if may_hold_score and (confidence := values.best_score(beside)) is not None:
                self._fill_field(reply, "confidence", confidence, sent)
        if type(intent := sent.get("intent")) is dict and intent.get("isFallback") is True:
            reply.rejected = True  # Dialogflow's fallback intents may have any name.
        if reply.rejected and self._rejects_by_error_code:
            reply.error = None

    def _fill_field(self, reply: Reply, name: str, value: Any, sent: Mapping[str, Any]) -> None:
        field = self._fields[name]
        try:
            understood = field.read(_unwrapped(name, value))
        except (ValueError, RecursionError) as error:
            understood = None
            why = error.why if isinstance(error, UnreadableValue) else field.expected
            if isinstance(error, RecursionError):
                why = phrase("unread.nested")
            problem = phrase("unread.field", field=name, why=why, value=_quoted(value))
            reply.unread += (Unread(name, problem, self._is_needed(name, sent)),)
        if name == "slots" and understood:
            reply.unread += tuple(_take_unread_slots(understood))
        setattr(reply, name, understood)
        if understood != value:
            reply.respelt = (reply.respelt or {}) | {name: value}

    def _is_needed(self, name: str, sent: Mapping[str, Any]) -> bool:
        if name == "score" and "sensitive" in self._needed:
            return sent.get("sensitive") is None  # The score stands in for a missing flag.
        if name == "ranking" and "intent" in self._needed and not sent.get("intent"):
            return True
        return name in self._needed

    def _sensitive(self, value: Any) -> bool | float | None:
        found = self.flags.sensitive(value, self._percent_of("sensitive"))
        return found if isinstance(found, bool) else self._score("sensitive", found)

    def _score(self, name: str, value: Any) -> float | None:
        if value == "":
            return None
        score = values.read_number(value, self._percent_of(name))
        key, cut = self._cuts.get(name, ("", 0))
        if 0 < cut < 1 and abs(score) > _TOP_OF_SHARES:
            why = phrase("unread.other_scale", key=key, cut=cut)
            raise UnreadableValue(
                phrase("unread.or_codes", advice=why) if name == "sensitive" else why
            )
        return score

    def _percent_of(self, name: str) -> float:
        return 100 if self._cuts.get(name, ("", 0))[1] > 1 else 1


def _take_unread_slots(slots: dict[str, Any]) -> Iterator[Unread]:
    """Removes each slot that still holds an object."""
    for slot, held in list(slots.items()):
        if type(held) is not str and dict in map(type, values.listed(held)):
            del slots[slot]
            problem = phrase("unread.slot", slot=slot, value=_quoted(held))
            yield Unread("slots", problem, is_needed=False, slot=slot)


def _unwrapped(name: str, value: Any) -> Any:
    """The value itself, where it comes as JSON in a text, or in an object under its own name."""
    if name in ("text", "session", "error"):
        return value
    if isinstance(value, str):
        value = without_reasoning(value)
    if isinstance(value, str) and (value.lstrip().startswith(("{", "[", '"')) or "```" in value):
        if (inner := json_in(value)) is not None:
            value = inner
        elif value.lstrip().startswith(("{", "['", '["', "[{")) or "```" in value:
            raise UnreadableValue(phrase("unread.broken_json"))
    if isinstance(value, dict) and value.get(name) is not None and name != "intent":
        return value[name]
    return value


def _quoted(value: Any) -> str:
    try:
        return excerpt(msgspec.json.encode(value))
    except RecursionError:
        return "..."
