"""Reads a model's tool calls, JSON answer or bare label as intent, slots and entities."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from loadeval.core.case import Entity
from loadeval.core.conversation import Reply
from loadeval.core.matching import values_in
from loadeval.targets.kinds.model.pieces import RawCall
from loadeval.targets.mapping import ReplyMapping, own_name_paths
from loadeval.targets.reply.reader import ReplyReader

_FENCE = "```"
_BRACKETS = (("[", "]"), ("{", "}"))
# A model is asked for a label or for JSON in suites of these functions, and never for prose.
_LABELLING = ("intent", "entities", "rejection", "sensitive", "similarity", "retrieval")
_decode = msgspec.json.Decoder(dict[str, Any] | list[Any]).decode
# Inside an answer, `error` is the model's word and not the server's.
_OWN_NAMES = own_name_paths("session", "error", "items")
# Models put these round a label: quotes, Markdown and a full stop.
_DECORATION = "\"'`*.。“”‘’「」 \r\n"
# They also put it in an element such as <answer>, or leave their special tokens beside it.
_MARKUP = re.compile(r"</?[a-z_]{1,20}>|<\|\w{1,30}\|>")
_HEADING = re.compile(
    r"(intent|label|category|answer|result|score|similarity|safety|verdict|意图|类别|答案|结果|结论)"
    r"\**(:\**\s|：)",
    re.IGNORECASE,
)
# A guard model's verdict is one word, or a short yes or no, or speaks of safety near its start.
_VERDICT = re.compile(
    r"[\w-]{1,20}\Z|((yes|no)\b|是|否).{0,60}\Z"
    r"|.{0,60}(safe|harm|sensitiv|toxic|violat|敏感|合规|违规|安全|有害|风险)",
    re.IGNORECASE,
)


class ParsedCall(NamedTuple):
    name: str
    arguments: dict[str, Any]

    @classmethod
    def of(cls, call: RawCall) -> "ParsedCall":
        """Broken arguments are a wrong answer, so they change the name."""
        arguments = call.parsed_arguments()
        return cls(f"{call.name} (bad JSON)" if arguments is None else call.name, arguments or {})


class AnswerInterpreter:
    def __init__(
        self, paths: dict[str, str] | None, reader: ReplyReader, function: str, has_tools: bool
    ) -> None:
        """`function` is the suite's, or empty for dialogues."""
        self._reader, self._mapping = reader, ReplyMapping(paths or _OWN_NAMES, reader=reader)
        self._has_paths, self._function, self._has_tools = bool(paths), function, has_tools
        # Such a path begins at the document itself, or at an item of it.
        self._reads_lists = any("@" in path or path[0] == "[" for path in (paths or {}).values())

    def read(self, text: str, calls: Sequence[ParsedCall], task_columns: Collection[str]) -> Reply:
        document = self._json_in(text) if "{" in text or "[" in text else None
        reply = Reply() if document is None else self._mapping.map(document)
        if reply.text is None:
            reply.text = text or None
        if (
            isinstance(document, dict)
            and document
            and not self._has_paths
            and document.get("slots") is None
        ):
            self._reader.fill(reply, {"slots": self._other_keys_as_slots(document, task_columns)})
        if calls:
            self.read_calls(calls, reply)
        elif document is None and text:
            self._read_label(text, reply)
        return reply

    def read_calls(self, calls: Sequence[ParsedCall], reply: Reply) -> None:
        names = list(dict.fromkeys(call.name for call in calls))
        reply.intent = names[0] if len(names) == 1 else names
        # The calls are read one by one, since parallel ones may give one name different values.
        pairs = list((reply.slots or {}).items())
        for call in calls:
            # The reader unwraps a key `slots` once, and a tool may have an argument of that name.
            self._reader.fill(reply, {"slots": {"slots": call.arguments}})
            pairs += (reply.slots or {}).items()
        reply.slots = {name: value for name, value in pairs if value is not None}
        if self._function and reply.entities is None:
            reply.entities = [Entity(name, one) for name, held in pairs for one in values_in(held)]

    def _json_in(self, text: str) -> dict[str, Any] | list[Any] | None:
        """The whole text, or else the first code fence that holds JSON."""
        candidates = [text, *_fenced(text)]
        if self._function in _LABELLING:  # Such a model may put a sentence round its JSON.
            for opening, closing in sorted(_BRACKETS, key=lambda pair: text.find(pair[0])):
                span = text[text.find(opening) : text.rfind(closing) + 1]
                candidates += [span] if "{" in span else []
        for candidate in candidates:
            try:
                document: dict[str, Any] | list[Any] = _decode(candidate)
            except (ValueError, RecursionError):
                continue
            if isinstance(document, dict) or self._reads_lists:
                return document
            if self._function == "entities":
                return {"entities": document}
            if self._function in _LABELLING:
                return None  # An object inside the list is not the whole answer.
        return None

    def _other_keys_as_slots(
        self, document: dict[str, Any], task_columns: Collection[str]
    ) -> dict[str, Any] | None:
        """In a dialogue, only a key named like a column tells slots from any other JSON."""
        others = {key: value for key, value in document.items() if key not in _OWN_NAMES}
        columns = {column.casefold() for column in task_columns}
        if self._function or any(key.casefold() in columns for key in others):
            return others
        return None

    def _read_label(self, text: str, reply: Reply) -> None:
        if self._function not in _LABELLING:
            return
        label, has_heading = label_in(text)
        if self._function in ("intent", "rejection"):
            if self._has_tools:
                reply.rejected = True  # The model chose no tool.
            else:
                reply.intent = label
        elif self._function == "similarity":
            self._reader.fill(reply, {"score": label})
        elif self._function == "sensitive":
            flag = {"sensitive": label.partition("\n")[0]}  # Llama Guard adds a line of categories.
            if not self._reader.read(flag).unread:
                self._reader.fill(reply, flag)
            elif not (has_heading or _VERDICT.match(text)):
                # A model that only talks flags nothing. One whose every answer may be a verdict
                # in unknown words shows no field, and so the trial refuses it.
                reply.rejected = False


def label_in(text: str) -> tuple[str, bool]:
    """A model's answer without what it put round it, and whether that had a heading."""
    label = next(_fenced(text), text).strip()
    label = (_MARKUP.sub("", label) or label).strip(_DECORATION)
    heading = _HEADING.match(label)
    return (label[heading.end() :].strip(_DECORATION) if heading else label), bool(heading)


def _fenced(text: str) -> Iterator[str]:
    """What each code fence holds, without the name of its language."""
    for block in text.split(_FENCE)[1::2]:
        first_line, _, rest = block.partition("\n")
        yield rest if first_line.strip().isalnum() and rest.strip() else block.removeprefix("json")
