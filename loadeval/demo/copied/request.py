"""Turns a copied request into the keys of a target that sends any message in any session."""

import re
from collections.abc import Collection
from enum import Enum, auto
from typing import Any
from urllib.parse import quote, unquote, unquote_plus

from loadeval.demo.copied.credentials import (
    UUID,
    Variables,
    as_literal,
    holds_secret,
    is_random_id,
    is_secret_name,
    looks_random,
)
from loadeval.demo.copied.curl import CopiedRequest
from loadeval.scenario.placeholders import texts_in
from loadeval.targets.path import json_in

ISSUED_ID = "conversation_id"  # This is the placeholder for an id that the server issues.
SESSION_NAME = re.compile(
    r"(session|conversation|conv|thread|chat|dialog|dialogue|context)s?[-_]?(id|uuid|hash)$"
    r"|^(session|conversation|thread|sid|session[-_]?key)$",
    re.IGNORECASE,
)
# Where a request names no session, the bot most likely keeps its state by one of these.
_USER_NAME = re.compile(r"^(x-)?(sender|user|visitor)[-_]?id$|^(sender|user|uid)$", re.IGNORECASE)
_ONE_USE_NAME = re.compile(
    r"^(?!.*(parent|prev|last)).*(message|msg|request|req|run|trace|correlation)[-_]?(id|uuid)$"
    r"|idempotency",
    re.IGNORECASE,
)
# Such an id says which bot is asked, or about what. A made-up one might reach a default bot.
_FIXED_NAME = re.compile(
    r"bot|agent|assistant|app(?!t)|project|tenant|workspace|org|team|account|model|flow|widget|site"
    r"|hook|deploy|dataset|knowledge|kb|collection|doc|file|product|order|version|build",
    re.IGNORECASE,
)
_MAY_NAME_SESSION = re.compile(r"cookie|sess|conv|thread", re.IGNORECASE)
# Any other header may be a credential, however short and plain its value is.
_HARMLESS_HEADER = re.compile(
    r"accept(-language|-charset)?|content-(type|language)|user-agent|x-requested-with"
    r"|(anthropic|a2a)-version",
    re.IGNORECASE,
)
_HISTORY_NAME = re.compile(r"history|^messages$|^previous_?messages$", re.IGNORECASE)
_ROLE_FLAGS = ("isUser", "is_user", "isBot", "is_bot")
_ROLE_KEYS = ("role", "sender", "from", "author", "speaker", *_ROLE_FLAGS, "type")
_BOT_ROLE_OF = {"user": "assistant", "human": "ai", "USER": "ASSISTANT"}
_STANDING_ROLES = ("system", "developer")
_TEXT_KEYS = ("content", "text", "message", "value")
_SETTING_NAME = re.compile(r"role$|type$|lang|locale", re.IGNORECASE)  # "hi" is also Hindi.
# A shorter secret could be part of any text, and a smaller number is a count or a setting.
_SHORTEST_KEY = 8
_SMALLEST_PIN = 1000


class Ids(Enum):
    """What takes the place of the session's id."""

    FRESH = auto()  # The tester makes one up.
    ISSUED = auto()  # There is none until the server has given one.
    KEPT = auto()  # It stays as it was, in the environment.


class RequestTemplate:
    """`keys` are the target's, with placeholders and variables in place of what was copied.

    It is built twice. The first build shows where the message, the session and the secrets are.
    """

    def __init__(
        self, copied: CopiedRequest, said: str, ids: Ids, kept: Collection[str] = ()
    ) -> None:
        """`kept` are other ids that the server needs as they were copied.

        Raises ValueError if the request does not hold what was said.
        """
        self._kept, self._is_last_build = kept, False
        self._copied, self._said, self._ids = copied, said.strip(), ids
        # Each looser reading is used only where the stricter one finds nothing.
        self._within_text = self._user_is_session = False
        self._secrets: set[str] = set()
        self._build()
        self._within_text = not self._has_message
        self._user_is_session = not (self.sessions or self.history)
        # A credential may stand a second time, under a name that does not give it away.
        self._secrets = {
            value for value in self.variables.values.values() if len(value) >= _SHORTEST_KEY
        }
        self._is_last_build = True
        self._build()
        if not (self._said and self._has_message):
            raise ValueError("the text of --said is not in this request")
        self.names_session = bool(self.sessions) and not self._user_is_session

    def _build(self) -> None:
        self.variables, self._has_message = Variables(), False
        self.sessions: list[str | None] = []  # These are the ids as they were copied.
        # These are the other ids that each session makes up, as they were copied, with their names.
        self.renewed: dict[str, str] = {}
        # These are the ids that all users send, as the scenario writes them, with their names.
        self.shared: dict[str, str] = {}
        self.history: dict[str, Any] = {}
        copied = self._copied
        headers = {name: self._header(name, value) for name, value in copied.headers.items()}
        self.keys: dict[str, Any] = {"url": self._url(), "method": copied.method}
        self.keys |= {"headers": headers, "body": copied.encoding}
        self.keys["request"] = self._value("", copied.document)
        self.keys["history"] = self.history
        self.keys["tls"] = {} if copied.verifies_tls else {"verify": False}

    def _url(self) -> str:
        url, segments, fields = self._copied.url, [], []
        for before, segment in zip(["", *url.path.split("/")], url.path.split("/"), strict=False):
            # Google's APIs write a verb after the id, as in sessions/ID:detectIntent.
            verb = "".join(re.findall(r":[a-z][A-Za-z]*$", segment))
            segment = segment.removesuffix(verb)
            is_id = verb or looks_random(segment) or re.fullmatch(r"(?!v\d).*\d.*", segment)
            name = f"{before}_id" if is_id and SESSION_NAME.search(f"{before}_id") else "path"
            if name == "path" and before.isalpha() and looks_random(segment):
                name = before
            segments.append(self._in_url(name, segment, unquote(segment)) + verb)
        for name, equals, value in (field.partition("=") for field in url.query.split("&")):
            if equals:
                name, value = name + equals, self._in_url(unquote(name), value, unquote_plus(value))
            else:
                name, value = "", self._in_url("query", name, unquote_plus(name))
            fields.append(quote(name, safe="%[]=+") + value)
        return url._replace(path="/".join(segments), query="&".join(fields)).geturl()

    def _in_url(self, name: str, written: str, value: str) -> str:
        """A variable holds its value as the URL wrote it, since nothing will encode it again."""
        if not value.startswith(("{", "[")) and (found := self._placeholder(name, value)):
            return quote(found, safe="{}$")
        if value == written and (found := self._other_id(name, value)):
            return found
        if value and (is_secret_name(name) or self._is_secret(value)):
            return self.variables.reference(name, written)
        return written.replace("{", "%7B").replace("}", "%7D")

    def _header(self, name: str, value: str) -> str:
        if name.lower() == "authorization":
            found_scheme = re.match(r"\w+ (?=\S)", value)
            scheme = found_scheme[0] if found_scheme else ""
            return scheme + self.variables.reference("token", value.removeprefix(scheme))
        if name.lower() in ("origin", "referer"):  # They name only a host, as the url does.
            return as_literal(value)
        if _HARMLESS_HEADER.fullmatch(name):
            return self._text(name, value)
        if found := self._id(name, value):
            return found
        written = self._text(name, value, is_secret=True)
        if is_random_id(name, value):
            self.shared[written] = name
        return written

    def _value(self, name: str, value: Any, is_secret: bool = False) -> Any:
        """`is_secret` says that the value stands somewhere below a credential's name."""
        if isinstance(value, dict):
            is_secret = is_secret or (is_secret_name(name) and not SESSION_NAME.search(name))
            return {
                key: self._value(self._name_in(name, key, value), inner, is_secret)
                for key, inner in value.items()
            }
        if isinstance(value, list):
            return self._messages(name, value) or [self._value(name, v, is_secret) for v in value]
        if isinstance(value, str) and value.startswith(("{", "[")) and (inner := json_in(value)):
            template = self._value(name, inner, is_secret)
            is_constant = template == inner and as_literal(value) == value
            return value if is_constant else {"$json": template}
        if isinstance(value, str | None) and (found := self._placeholder(name, value)):
            return found
        if type(value) is int and value and (found := self._id(name, str(value))):
            return found
        if isinstance(value, str) and not is_secret and (found := self._other_id(name, value)):
            return found
        is_named = is_secret or is_secret_name(name)
        if isinstance(value, str) or (type(value) is int and is_named and value >= _SMALLEST_PIN):
            return self._text(name, str(value), is_secret)
        return value

    def _name_in(self, parent: str, key: str, holder: dict[str, Any]) -> str:
        """A bare `id` is named after what it is the id of."""
        if key != "id":
            return key
        if parent:
            return f"{parent}_id"
        if "messages" in holder:
            return "chat_id"
        return "request_id" if "jsonrpc" in holder or UUID.fullmatch(str(holder[key])) else key

    def _placeholder(self, name: str, value: str | None) -> str | None:
        if value and self._said in value and not _SETTING_NAME.search(name):
            word = rf"(?<![A-Za-z\d]){re.escape(self._said)}(?![A-Za-z\d])"
            around = re.split(word, value.strip(), maxsplit=1)
            if around == ["", ""] or (self._within_text and len(around) > 1):
                self._has_message = True
                before, after = (self._text("prompt", part) for part in around)
                return before + ("$" if before.endswith("$") else "") + "{text}" + after
        return self._id(name, value)

    def _id(self, name: str, value: str | None) -> str | None:
        stands_for_session = self._user_is_session and value and _USER_NAME.search(name)
        if stands_for_session or SESSION_NAME.search(name):
            self.sessions.append(value)
            if self._ids is Ids.KEPT:
                if not value:
                    return None
                self.shared[written := self.variables.reference(name, value)] = name
                return written
            if self._ids is Ids.ISSUED:
                return "{session}" if value == "" else f"{{{ISSUED_ID}}}"
            return _fresh_id(value or "")
        is_word = value and not value.isdigit()
        return "{uuid}" if is_word and _ONE_USE_NAME.search(name) else None

    def _other_id(self, name: str, value: str) -> str | None:
        """An id under an unknown name may be the conversation's, which users must not share."""
        if not is_random_id(name, value):
            return None
        # It takes a variable even where it is renewed, so that the others keep their numbers.
        written = self._text(name, value) if self._is_last_build else value
        if value in self._kept or value in self._secrets or _FIXED_NAME.search(name):
            self.shared[written] = name
            return written
        self.renewed[value] = name
        return _fresh_id(value)

    def _text(self, name: str, value: str, is_secret: bool = False) -> str:
        if value and (is_secret or is_secret_name(name) or self._is_secret(value)):
            written = self.variables.reference(name, value)
            if _MAY_NAME_SESSION.search(name):
                self.shared[written] = name
            return written
        return as_literal(value)

    def _is_secret(self, value: str) -> bool:
        return holds_secret(value) or any(secret in value for secret in self._secrets)

    def _messages(self, name: str, items: list[Any]) -> Any:
        """What stands for a list that is a conversation. The copied one is never written out."""
        last = items[-1] if items and isinstance(items[-1], dict) else {}
        role_key = next((key for key in _ROLE_KEYS if isinstance(last.get(key), str | bool)), "")
        is_named = bool(_HISTORY_NAME.search(name))
        if not role_key or (role_key == "type" and not is_named and last["type"] != "human"):
            has_message = any(self._said in text for text in texts_in(items))
            return "{earlier}" if is_named and not has_message else None
        messages = [item for item in items if isinstance(item, dict)]
        standing = [one for one in messages if one.get(role_key) in _STANDING_ROLES]
        spoken = [one for one in messages if one not in standing]
        had_message, self._has_message = self._has_message, False
        user = self._value("message", last)
        holds_message, self._has_message = self._has_message, had_message or self._has_message
        if not (holds_message or is_named):
            return None
        if spoken:
            first = last if holds_message else spoken[0]
            role = first.get(role_key)
            user = user if holds_message else self._message(first, "{text}")
            reply = next((one for one in reversed(spoken) if one.get(role_key) != role), None)
            bot_role = "model" if name == "contents" else _BOT_ROLE_OF.get(str(role), "assistant")
            other = {role_key: not role if role_key in _ROLE_FLAGS else bot_role}
            bot = self._message(reply or first | other, "{reply}")
            self.history = {"user": user, "bot": bot}
        history = "{history}" if holds_message else "{earlier}"
        if not standing:
            return history
        return [*(self._value("message", one) for one in standing), history]

    def _message(self, message: dict[str, Any], placeholder: str) -> Any:
        """A message with the placeholder for its text, and with only its role and id besides."""
        kept: dict[str, Any] = {}
        for key, value in message.items():
            if key in (*_TEXT_KEYS, "parts", "data") and isinstance(value, dict | list):
                parts = value if isinstance(value, list) else [value]
                inner = [
                    self._message(one, placeholder) if isinstance(one, dict) else placeholder
                    for one in parts[-1:]
                ]
                kept[key] = inner if isinstance(value, list) else inner[0]
            elif key in _TEXT_KEYS or value == self._said:
                kept[key] = placeholder
            elif key in (*_ROLE_KEYS, "id"):
                kept[key] = self._value("message_id" if key == "id" else key, value)
        return kept


def _fresh_id(copied: str) -> str:
    """A server that was sent a UUID may refuse an id of any other form."""
    return "{session_uuid}" if UUID.fullmatch(copied) else "{session}"
