"""Sends a copied request, until it has found the keys of a target that gets an answer."""

import asyncio
from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple
from uuid import uuid4

from loadeval.core.conversation import Conversation, Message, excerpt
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.demo.copied import kinds
from loadeval.demo.copied.answer import Answer, find_answer, issued_session
from loadeval.demo.copied.curl import CopiedRequest
from loadeval.demo.copied.request import ISSUED_ID, Ids, RequestTemplate
from loadeval.scenario.environment import expand_from
from loadeval.scenario.placeholders import texts_in, with_texts_changed
from loadeval.scenario.root import from_plain
from loadeval.targets.kinds.http.target import Http
from loadeval.targets.transport.http import UserConnections

# A scenario must have a workload, although no case of this one is read.
_SUITE = {"name": "prompts", "function": "generation", "data": "unread.jsonl", "judge": "none"}
_TIMEOUT_S = 60  # A language model may take this long.
_REFUSED_LOGIN = ("http_401", "http_403")
_MOST_IDS_TRIED = 4  # Each costs the bot one more message.
_USUAL = {"method": "POST", "body": "json"}


class Learnt(NamedTuple):
    target: dict[str, Any]
    answer: Answer
    template: RequestTemplate


def learn_target(copied: CopiedRequest, said: str) -> Learnt:
    """An id stays as it was copied only if the server gives no answer with a new one."""
    unknown = list(RequestTemplate(copied, said, Ids.FRESH).renewed)

    def attempt(kept: Collection[str]) -> Learnt | None:
        try:
            return _learn(copied, said, kept)
        except (TurnError, ValueError) as error:
            if isinstance(error, TurnError) and not error.kind.startswith("http_"):
                raise
            return None

    if unknown and (learnt := attempt(())):
        return learnt
    learnt, kept = _learn(copied, said, unknown), set(unknown)
    for one in unknown[:_MOST_IDS_TRIED]:
        if len(kept) > 1 and (better := attempt(kept - {one})):
            learnt, kept = better, kept - {one}
    return learnt


def _learn(copied: CopiedRequest, said: str, kept: Collection[str]) -> Learnt:
    """Only a request that was refused is tried again."""
    fresh = RequestTemplate(copied, said, Ids.FRESH, kept)
    tries = _ids_to_try(copied, fresh)
    refusals: list[str] = []
    for ids in tries:
        template = RequestTemplate(copied, said, ids, kept)
        try:
            request, body, is_chunked = asyncio.run(_send(template, said))
            break
        except TurnError as error:
            if ids is tries[-1] or not error.kind.startswith("http_4"):
                raise
            refusals.append(error.kind)
    try:
        answer = find_answer(body, [said, *texts_in(copied.document)], is_chunked)
    except ValueError as error:
        raise ValueError(f"{error}: {excerpt(body)}") from None
    if kind := kinds.named_kind(copied.document, copied.url.path, answer.events):
        template = template if refusals and not fresh.names_session else fresh
        keys = kinds.keys_of_kind(kind, template.keys, "stream" in answer.keys)
        return Learnt(_tidied(keys), answer, template)
    if ids is Ids.KEPT and fresh.names_session and refusals and refusals[0] not in _REFUSED_LOGIN:
        raise ValueError(
            "the server takes only conversations that another request has made. Write the "
            "scenario by hand, with that request under `session.setup`"
        )
    template = template if refusals else fresh
    issued = issued_session(answer, request)
    if issued and template.names_session:
        template = RequestTemplate(copied, said, Ids.ISSUED, kept)
    keys = _with_session(template, issued, answer)
    return Learnt(_tidied(keys | {"timeout": f"{_TIMEOUT_S}s"}), answer, template)


def _ids_to_try(copied: CopiedRequest, fresh: RequestTemplate) -> list[Ids]:
    """In the order in which they are tried, which puts the copied id itself last."""
    if kinds.is_sent_as_copied(copied.document, copied.url.path):
        return [Ids.KEPT]
    if not fresh.sessions:
        return [Ids.FRESH]
    if not any(fresh.sessions):
        return [Ids.ISSUED]  # The copied request was itself waiting to be given one.
    return [Ids.FRESH, Ids.ISSUED, Ids.KEPT] if fresh.names_session else [Ids.FRESH, Ids.KEPT]


def _with_session(
    template: RequestTemplate, issued: tuple[str, str] | None, answer: Answer
) -> dict[str, Any]:
    """Where the server issued an id, later turns must send it back."""
    keys = template.keys | answer.keys
    if not issued or (not template.names_session and template.history):
        return keys
    name, path = issued
    if not template.names_session and isinstance(keys["request"], dict):
        keys["request"] = keys["request"] | {name: f"{{{ISSUED_ID}}}"}
    if "" in template.sessions:
        return keys | {"reply": keys.get("reply", {}) | {"session": path}}
    return keys | {"capture": {ISSUED_ID: path}}


def _tidied(keys: dict[str, Any]) -> dict[str, Any]:
    """Without the keys that say nothing. A `request` with no keys still says to send none."""
    return {
        key: value
        for key, value in keys.items()
        if (value and _USUAL.get(key) != value)
        or value is False
        or (key == "request" and "kind" not in keys)
    }


async def _send(template: RequestTemplate, said: str) -> tuple[str, bytes, bool]:
    """Sends a first turn. Gives the request, the reply, and whether that came in chunks."""
    keys = with_texts_changed(template.keys, partial(expand_from, template.variables.values))
    keys |= {"kind": "http", "capture": {ISSUED_ID: "`null`"}}
    if "" in template.sessions:
        keys["reply"] = {"session": "`null`"}  # The first turn then sends an empty id.
    scenario = from_plain({"target": keys, "suites": [_SUITE]})
    target, message = Http(scenario, Meter()), Message(said, len(said.encode()))
    conversation = Conversation("prompts", 0, 0, uuid4().hex, [message], message=message, turn=1)
    route, channel = target.routes[conversation.workload], UserConnections(target.transport)
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            head, body, _ = await channel.fetch(
                conversation, route.request(conversation), route.encode_body(conversation)
            )
        return channel.last_request(), body, b"transfer-encoding" in head.fields
    except TimeoutError:
        raise TurnError("timeout", f"no whole reply within {_TIMEOUT_S} s") from None
    finally:
        channel.reset()
        await target.stop()
