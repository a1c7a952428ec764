"""Tells whether a request and its reply are those of a named kind."""

from typing import Any, NamedTuple

from loadeval.targets.path import compile_path


class _Signs(NamedTuple):
    request: str  # This is true of the body, to which the URL's path is added as `path_`.
    reply: str  # This is true of some event of the reply.
    own_keys: tuple[str, ...]  # The kind writes these keys of the body itself.
    can_be_whole: bool = True


_KINDS = {
    "openai": _Signs(
        "model && messages && ends_with(path_, '/chat/completions')",
        "choices",
        ("model", "messages", "stream", "stream_options", "tools"),
    ),
    "anthropic": _Signs(
        "model && messages", "type == 'message_start' || stop_reason", ("model", "stream")
    ),
    "responses": _Signs(
        "model && input",
        "(response || @).object == 'response'",
        ("model", "input", "stream", "previous_response_id", "conversation"),
    ),
    "ollama": _Signs("model && messages", "done && created_at && message", ("model", "stream")),
    "a2a": _Signs(
        "method == 'SendMessage' || method == 'SendStreamingMessage'",
        "jsonrpc",
        ("jsonrpc", "id", "method", "params"),
    ),
    "ag-ui": _Signs(
        "threadId && messages", "type == 'RUN_STARTED'", ("threadId", "runId"), can_be_whole=False
    ),
    "vercel": _Signs(
        "messages[-1].parts", "type == 'text-delta'", ("id", "trigger"), can_be_whole=False
    ),
    "langgraph": _Signs(
        "assistant_id && input.messages && ends_with(path_, '/runs/stream')",
        "run_id",
        ("input", "stream_mode", "checkpoint", "checkpoint_id", "on_disconnect"),
        can_be_whole=False,
    ),
    "dify": _Signs(
        "query && ends_with(path_, '/chat-messages')",
        "conversation_id",
        ("query", "conversation_id", "response_mode", "parent_message_id"),
    ),
}
# These servers refuse an id that they did not issue, and the kinds know how to get one.
_ISSUE_IDS = ("a2a", "langgraph", "dify")


def _fitting(document: Any, path: str) -> list[str]:
    body = document | {"path_": path} if isinstance(document, dict) else None
    return [kind for kind, signs in _KINDS.items() if compile_path(signs.request)(body)]


def is_sent_as_copied(document: Any, path: str) -> bool:
    return any(kind in _ISSUE_IDS for kind in _fitting(document, path))


def named_kind(document: Any, path: str, events: list[Any]) -> str | None:
    fitting = _fitting(document, path)
    return next((k for k in fitting if any(map(compile_path(_KINDS[k].reply), events))), None)


def keys_of_kind(kind: str, keys: dict[str, Any], streams: bool) -> dict[str, Any]:
    """Of a target's `keys`, only what the kind does not know by itself."""
    signs, body = _KINDS[kind], keys["request"]
    named = {"kind": kind, "url": keys["url"], "headers": keys["headers"], "tls": keys["tls"]}
    if "model" in signs.own_keys:
        named["model"] = body["model"]
    if signs.can_be_whole and not streams:
        named["stream"] = False
    if kind == "openai":
        standing = [one for one in body["messages"] if isinstance(one, dict)]
        texts = [one["content"] for one in standing if isinstance(one.get("content"), str)]
        named |= {"system": "\n\n".join(texts), "tools": body.get("tools")}
    added = {key: value for key, value in body.items() if key not in signs.own_keys}
    return named | {"request": {key: value for key, value in added.items() if value != "{history}"}}
