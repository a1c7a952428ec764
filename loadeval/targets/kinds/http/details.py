"""What a reply says beside its answer: ids, token counts, a finish reason and tool calls."""

from collections.abc import Callable, Mapping
from typing import Any

from loadeval.core.conversation import Conversation
from loadeval.core.meter import Meter
from loadeval.core.template import as_text
from loadeval.scenario.secrets import is_credential
from loadeval.scenario.target import TOKEN_FIELDS
from loadeval.targets.kinds.model.pieces import RawCall
from loadeval.targets.kinds.model.usage import TokenDetails, Usage
from loadeval.targets.path import compile_path, compile_paths
from loadeval.targets.reply.values import listed

# No request has more tokens, so a larger count is a fault, which would overflow the totals.
_MOST_TOKENS = 10**9


class Capture:
    """Keeps the ids that a server issues, for the session's later requests."""

    def __init__(self, paths: Mapping[str, str], meter: Meter) -> None:
        self._paths = [(name, compile_path(path)) for name, path in paths.items()]
        self._secret_names = set(filter(is_credential, paths))
        self._meter = meter

    def take(self, conversation: Conversation, document: Any) -> None:
        """False is what a test gives for another event. An empty text drops the id."""
        for name, get in self._paths:
            value = get(document)
            if value is None or value is False or value == conversation.issued.get(name):
                continue
            conversation.issued = {**conversation.issued, name: None if value == "" else value}
            if name in self._secret_names:
                self._meter.redactor.remember(as_text(value), "session tokens")


class DetailPaths:
    def __init__(self, paths: Mapping[str, str]) -> None:
        self.tokens = [name for name in TOKEN_FIELDS if name in paths]
        self.finish_reason, self.tool_calls = paths.get("finish_reason"), paths.get("tool_calls")
        self.are_given = bool(self.tokens or self.finish_reason or self.tool_calls)
        counts = ", ".join(f"({paths[name]})" for name in self.tokens)
        self.values_in = compile_paths(
            self.finish_reason, self.tool_calls, counts and f"[{counts}]"
        )
        self.no_counts = [None] * len(self.tokens)


class Details:
    """One turn's."""

    def __init__(self, paths: DetailPaths, adds_tokens: bool) -> None:
        self._paths, self._adds_tokens = paths, adds_tokens
        self.finish_reason = ""  # It is in lower case.
        self._tokens: dict[str, int] = {}
        self._calls: list[RawCall] = []
        self._call_by_id: dict[str, RawCall] = {}

    @property
    def calls(self) -> list[RawCall]:
        """Pieces with no name belong to something else, such as a search that the server runs."""
        return [call for call in self._calls if call.name]

    @property
    def has_tokens(self) -> bool:
        return bool(self._tokens)

    def usage(self) -> Usage:
        count: Callable[[str], int | None] = self._tokens.get
        return Usage(
            count("prompt_tokens"),
            count("completion_tokens"),
            cached_tokens=count("cached_tokens"),
            completion_tokens_details=TokenDetails(reasoning_tokens=count("reasoning_tokens")),
        )

    def update(self, document: Any) -> bool:
        """Returns whether the document holds a piece of a tool call."""
        paths = self._paths
        reason, pieces, counts = paths.values_in(document)
        if counts and counts != paths.no_counts:
            self._count_tokens(counts)
        if reason:
            self.finish_reason = as_text(reason).lower()
        if not pieces:
            return False
        for piece in listed(pieces):
            if type(piece) is dict:
                self._add_to_call(piece)
        return True

    def _count_tokens(self, counts: list[Any]) -> None:
        for name, value in zip(self._paths.tokens, counts, strict=True):
            if value is not None and (count := _count(value)) is not None:
                so_far = self._tokens.get(name, 0)
                # A running total never falls, though a later event may give only a part of it.
                self._tokens[name] = so_far + count if self._adds_tokens else max(so_far, count)

    def _add_to_call(self, piece: dict[str, Any]) -> None:
        """Arguments in a text are a piece of JSON, and those in an object are whole."""
        call_id, name = as_text(piece.get("id")), as_text(piece.get("name"))
        if call_id:
            call = self._call_by_id.get(call_id)
        else:
            call = self._calls[-1] if self._calls and not name else None
        if call is None:
            self._calls.append(call := RawCall())
            self._call_by_id[call_id] = call
        call.name = call.name or name
        if type(arguments := piece.get("arguments")) is str:
            call.arguments.append(arguments)
        elif arguments:
            call.arguments = [as_text(arguments)]


def _count(value: Any) -> int | None:
    """A list is added up. Protobuf's JSON writes large whole numbers as text."""
    if type(value) is list:
        counts = [n for one in value if type(one) is not list and (n := _count(one)) is not None]
        return sum(counts) if counts else None
    try:
        count = int(value)
    except (TypeError, ValueError):
        return None
    return count if type(value) is not bool and 0 <= count <= _MOST_TOKENS else None
