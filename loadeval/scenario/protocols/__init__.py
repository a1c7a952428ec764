"""The named kinds. Each is `kind: http` with the keys in its data file, beside this one."""

import re
from functools import cache
from importlib.resources import files
from typing import Any, ClassVar
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct, field, structs

from loadeval.scenario.base import Credential, Name, Seconds
from loadeval.scenario.placeholders import with_texts_changed
from loadeval.scenario.stream import EventStream, History
from loadeval.scenario.target import HttpTarget, Traits, check_added_request

Keys = dict[str, Any]  # These are keys of a `target`, as a scenario would write them.
_VALUE = "$value"


class Protocol(Struct, forbid_unknown_fields=True):
    """One data file."""

    # Where this pattern is found in the URL's path, the URL is the API's root, and `path` takes
    # the pattern's place. Any other URL is the endpoint itself.
    root: str
    path: str
    target: Keys
    needs_model: bool = False
    # Each of these is added when the scenario has the key of that name, which stands for $value.
    model: Keys | None = None
    system: Keys | None = None
    api_key: Keys | None = None
    # This is added for `stream: false`.
    unstreamed: Keys | None = None


@cache
def protocol_of(kind: str) -> Protocol:
    # Importing the YAML parser costs each worker time, so it waits until it is needed.
    from ruamel.yaml import YAML

    written = files(__name__).joinpath(f"{kind}.yaml").read_text("utf-8")
    return msgspec.convert(YAML(typ="safe", pure=True).load(written), Protocol)


class NamedTarget(HttpTarget, kw_only=True):
    """It holds only the scenario's own keys, so that the record shows what the user wrote."""

    traits: ClassVar[Traits] = Traits(slots_in_every_reply=False, streams_tokens=True)

    model: Name | None = None
    system: str | None = None
    api_key: Credential | None = None
    timeout: Seconds = field(default_factory=lambda: Seconds(120))
    # An error that holds one of these codes or texts comes from a content filter.
    filter_errors: list[Name | int] = []

    def __post_init__(self) -> None:
        super().__post_init__()
        protocol = protocol_of(self.kind)
        if protocol.needs_model and not self.model:
            raise ValueError(f"kind {self.kind} needs the key 'model'")
        for key in ("model", "system"):
            if getattr(self, key) and not getattr(protocol, key):
                raise ValueError(
                    f"kind {self.kind} has no {key}; if this server reads one, put it under request"
                )
        if self.stream is False and protocol.unstreamed is None:
            raise ValueError(f"kind {self.kind} always streams")
        check_added_request(self.request)

    @property
    def shows_slots(self) -> bool:
        return super().shows_slots or bool(self.request and self.request.get("tools"))

    def check_stream(self) -> None:
        """The data file gives every key that a stream needs."""

    def in_full(self, request: Any) -> HttpTarget:
        protocol = protocol_of(self.kind)
        keys = protocol.target
        for key in ("model", "system", "api_key"):
            if value := getattr(self, key):
                keys = merged(keys, _with_value(getattr(protocol, key), value))
        if self.stream is False:
            keys = merged(keys, protocol.unstreamed)
        own_headers = set(map(str.lower, self.headers))
        headers = {k: v for k, v in keys.get("headers", {}).items() if k.lower() not in own_headers}
        stream = self.stream if isinstance(self.stream, EventStream) else EventStream()
        url = urlsplit(self.url)
        path, is_root = re.subn(protocol.root, protocol.path, url.path.rstrip("/"), count=1)
        return structs.replace(
            self,
            url=url._replace(path=path).geturl() if is_root else self.url,
            headers=headers | self.headers,
            request=merged(keys["request"], request or {}),
            history=History(**merged(keys.get("history", {}), _given(self.history))),
            capture=keys.get("capture", {}) | self.capture,
            stream=EventStream(**keys["stream"] | _given(stream)),
            reply=keys.get("reply", {}) | (self.reply or {}),
        )


def merged(base: Any, over: Any) -> Any:
    """Mappings merge key by key, and null removes a key. Any other value replaces the one below."""
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    both = base | {key: merged(base.get(key), value) for key, value in over.items()}
    return {key: value for key, value in both.items() if value is not None}


def _given(section: Struct) -> Keys:
    return {key: value for key, value in structs.asdict(section).items() if value is not None}


def _with_value(part: Any, value: str) -> Any:
    return with_texts_changed(part, lambda text: text.replace(_VALUE, value))


class AnthropicTarget(NamedTarget, tag="anthropic"):
    """Anthropic's Messages API."""


class ResponsesTarget(NamedTarget, tag="responses"):
    """OpenAI's Responses API."""


class OllamaTarget(NamedTarget, tag="ollama"):
    """Ollama's own chat API."""


class A2aTarget(NamedTarget, tag="a2a"):
    """The Agent2Agent protocol, over JSON-RPC."""


class AgUiTarget(NamedTarget, tag="ag-ui"):
    """The Agent User Interaction protocol."""


class VercelTarget(NamedTarget, tag="vercel"):
    """The route behind the Vercel AI SDK's useChat."""


class LangGraphTarget(NamedTarget, tag="langgraph"):
    """LangGraph's agent server."""


class DifyTarget(NamedTarget, tag="dify"):
    """A chat, agent or chatflow app of Dify."""


AnyNamedTarget = (
    AnthropicTarget
    | ResponsesTarget
    | OllamaTarget
    | A2aTarget
    | AgUiTarget
    | VercelTarget
    | LangGraphTarget
    | DifyTarget
)
