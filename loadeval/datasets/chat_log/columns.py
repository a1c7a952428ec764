"""Which of a log's columns holds which part of a message, and who wrote the message."""

import re
from collections.abc import Mapping, Sequence
from enum import Enum
from functools import lru_cache
from typing import Any

from jmespath.exceptions import JMESPathError

from loadeval.core.matching import fold
from loadeval.datasets.cases.column_names import ALIASES
from loadeval.datasets.cases.row_paths import column_path
from loadeval.datasets.cases.turns import BOT_WORDS, OTHER_WORDS, USER_WORDS
from loadeval.datasets.tables.table import TableRow, as_text
from loadeval.scenario.replay import LogField, Replay

# For each field, the first of these names that a log has is taken.
_NAMES: dict[LogField, str] = {
    "session": " ".join(ALIASES["dialogue"])
    + " conversation_uuid thread_id thread chat_id ticket_id conversation conv sid 会话"
    + " user_id sender_id customer_id visitor_id 用户id",
    "time": "timestamp ts time datetime sent_at created_at created create_time event_time"
    " started_at start_time timestamp_ms ts_ms time_ms time_s offset offset_s offset_ms date at t"
    " 时间 发送时间 消息时间 创建时间",
    "turns": "turns messages conversations conversation dialogue dialog transcript",
    "text": "text user_message user_text user_input "
    + " ".join(ALIASES["text"])
    + " body content msg message_text value parts 内容 消息 消息内容",
    "turn": "turn seq sequence " + " ".join(ALIASES["turn"]),
    "answer": " ".join(ALIASES["answer"])
    + " answer reply response bot_reply bot_response bot_message bot assistant 回复",
}
# A column of one of these names says who wrote a row, so it must be understood.
_ROLE_NAMES = (
    "role speaker direction sender_type sender_role author_type author_role actor from sender "
    "author who 角色 说话人 发送方"
)
# In these columns, "yes" means the one or the other.
_FLAGS_OF_USER = "is_user from_user is_from_user is_customer is_human inbound is_inbound incoming"
_FLAGS_OF_BOT = "is_bot from_bot is_from_bot is_agent outbound is_outbound outgoing"
_YES, _NO = "true 1 yes y t 是", "false 0 no n f 否"
# A log has few values in its role column, and each is looked up once.
_KNOWN_ROLES = 1024


class Writer(Enum):
    USER = "user"
    BOT = "bot"
    OTHER = "other"  # This is a system prompt or a tool's result, which is no answer.


def _writers(words: str, writer: Writer) -> dict[str, Writer]:
    return dict.fromkeys(words.split(), writer)


_USUAL_WRITERS = (
    _writers(f"{USER_WORDS} visitor client end_user enduser in inbound incoming 访客", Writer.USER)
    | _writers(f"{BOT_WORDS} chatbot operator out outbound outgoing", Writer.BOT)
    | _writers(OTHER_WORDS, Writer.OTHER)
)


class UnclearLog(ValueError):
    """The reader adds the place."""


def plain_name(name: str) -> str:
    """What `sessionId`, `Session ID` and `session_id` have in common."""
    return re.sub(r"[\W_]", "", name.casefold())


def _is_among(column: str, names: str) -> bool:
    return plain_name(column) in map(plain_name, names.split())


class LogColumns:
    """The fields of a table's rows, or of the messages inside its rows."""

    def __init__(self, replay: Replay, sample: Sequence[TableRow], names: Sequence[str]) -> None:
        self._replay, self._sample = replay, sample
        self.of: dict[LogField, str] = {}  # This is each field's column, or its path.
        self._paths = {}
        free = {plain_name(name): name for name in names}
        for field, name in replay.columns.items():
            if name is None:
                continue
            if column := name if name in names else free.get(plain_name(name)):
                self.of[field] = column
                free.pop(plain_name(column), None)
            elif path := column_path(name):
                self._paths[field] = path
                if any(self.cell(row, field) is not None for row in sample):
                    self.of[field] = name
        # A column called `conversation` may hold an id or all the messages.
        lists = {name for name in free.values() if self._holds_messages(name)}
        for field, usual in _NAMES.items():
            if field in replay.columns or (field == "answer" and not replay.answers):
                continue
            for key in map(plain_name, usual.split()):
                if key in free and (free[key] in lists) == (field == "turns"):
                    self.of[field] = free.pop(key)
                    break
        if self._holds_messages(self.of.get("text", "")) and "turns" not in replay.columns:
            self.of["turns"] = self.of.pop("text")
        # Some exports give the day and the time of day a column each.
        self.date = (
            free.pop("date", None) if plain_name(self.of.get("time", "")) == "time" else None
        )
        if "role" not in replay.columns and "turns" not in self.of:
            self._find_role(list(free.values()))
        self._writers = self._words_of(self.of.get("role", ""))
        self.writer = lru_cache(_KNOWN_ROLES)(self._writer)

    def cell(self, row: TableRow, field: LogField) -> Any:
        if field not in self._paths:
            return row.get(self.of.get(field, ""))
        try:
            return self._paths[field].search(row)
        except (JMESPathError, TypeError):
            raise UnclearLog(f"the path of `columns.{field}` does not fit this row") from None

    def _holds_messages(self, column: str) -> bool:
        """A list of parts, each with its `type`, is one message."""
        match next((row[column] for row in self._sample if row.get(column)), None):
            case [{"type": _} as first, *_]:
                has_role = any(_is_among(key, _ROLE_NAMES) for key in first)
                return has_role or fold(first["type"]) in _USUAL_WRITERS
            case [*_]:
                return not _is_among(column, "parts content")
            case str(cell):
                return bool(re.match(r'\[\s*(\{\s*)?"', cell))
        return False

    def _find_role(self, columns: Sequence[str]) -> None:
        named_so = f"{_ROLE_NAMES} {_FLAGS_OF_USER} {_FLAGS_OF_BOT}"
        named = [column for column in columns if _is_among(column, named_so)]
        found = {column: self._writers_in(column) for column in columns}
        both_sides = [name for name, its in found.items() if {Writer.USER, Writer.BOT} <= its]
        understood = [name for name in named if found[name] and None not in found[name]]
        # The bot's rows may all come after the sample.
        only_users = [name for name, its in found.items() if its == {Writer.USER}]
        if choices := understood or both_sides or named or only_users:
            if len(choices) > 1 and choices is both_sides:
                raise UnclearLog(
                    f"either '{choices[0]}' or '{choices[1]}' may say who wrote a message; "
                    f"say which, like `columns: {{role: {choices[0]}}}`"
                )
            self.of["role"] = next((name for name in choices if name in both_sides), choices[0])

    def _writers_in(self, column: str) -> set[Writer | None]:
        words = self._words_of(column)
        return {words.get(fold(as_text(row[column]))) for row in self._sample if column in row}

    def _words_of(self, column: str) -> Mapping[str, Writer]:
        words = dict(_USUAL_WRITERS)
        if _is_among(column, _FLAGS_OF_USER):
            words |= _writers(_YES, Writer.USER) | _writers(_NO, Writer.BOT)
        elif _is_among(column, _FLAGS_OF_BOT):
            words |= _writers(_YES, Writer.BOT) | _writers(_NO, Writer.USER)
        for writer, values in self._replay.roles.items():
            words |= {fold(as_text(value)): Writer(writer) for value in values}
        return words

    def _writer(self, role: str) -> Writer:
        if "role" not in self.of:
            return Writer.USER
        if writer := self._writers.get(fold(role)):
            return writer
        roles = self._replay.roles
        if role and "bot" in roles and "user" not in roles:
            return Writer.USER  # Each user may go by a name of its own.
        raise UnclearLog(
            f"column '{self.of['role']}' holds '{role[:40]}', which names neither a user nor the "
            "bot; list its values, like `roles: {user: [A], bot: [B], other: [C]}`, or say "
            "`columns: {role: null}` to send every row"
        )
