"""Asks a language model that works for the tester, as a judge or as a user."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import TYPE_CHECKING, Literal, TypedDict
from urllib.parse import urlsplit

import msgspec

from loadeval.core.reasoning import without_reasoning
from loadeval.messages.phrase import phrase
from loadeval.scenario.model import Model
from loadeval.workloads.hooks import HookError

if TYPE_CHECKING:
    from aiohttp import ClientSession

_PATH = "/chat/completions"
# This holds the longest reasoning that a model writes before it answers.
MAX_REPLY_BYTES = 1024 * 1024
# A busy service is asked again after each of these pauses, within the model's `timeout`.
_PAUSES_S = (0.25, 1.0, 4.0)
# This is more than is ever shown of an error, so that a secret in it is masked before it is cut.
_ERROR_BYTES = 2000
_CUT_SHORT = ("length", "max_tokens", "model_length", "content_filter", "error", "abort")


class ChatMessage(TypedDict):
    role: Literal["system", "user", "assistant"]
    content: str


class _Part(msgspec.Struct):
    text: str = ""


class _Message(msgspec.Struct):
    content: str | list[_Part] | None = None


class _Choice(msgspec.Struct):
    message: _Message
    finish_reason: str | None = None


class _Completion(msgspec.Struct):
    choices: list[_Choice]


class _BusyError(HookError):
    """A failure that may well be over in a moment."""

    retry_after_s = 0


class ModelClient:
    """Keeps its connections open between questions, until `close`."""

    def __init__(
        self, model: Model, defaults: Mapping[str, object] | None = None, only_whole: bool = False
    ) -> None:
        """`defaults` are keys of each request, which the scenario's `request` may replace."""
        # aiohttp is slow to import, so only a scenario with a model does it, and before the load.
        import aiohttp

        self._aiohttp, self._model, self._only_whole = aiohttp, model, only_whole
        parts = urlsplit(model.url)
        self._url = parts._replace(path=parts.path.rstrip("/").removesuffix(_PATH) + _PATH).geturl()
        self._headers = {"Authorization": f"Bearer {model.api_key}"} if model.api_key else {}
        self._headers |= model.headers
        request = {"model": model.model, **(defaults or {}), **model.request}
        self._request = {key: value for key, value in request.items() if value is not None}
        self._session: ClientSession | None = None

    async def ask(self, messages: Sequence[ChatMessage]) -> str:
        """The model's answer without its reasoning. Any failure raises HookError.

        The error may quote the service, so it must be masked before it is shown.
        """
        cause = phrase("model_error.timeout", seconds=self._model.timeout)
        try:
            async with asyncio.timeout(self._model.timeout):
                for pause_s in _PAUSES_S:
                    try:
                        return await self._ask_once(messages)
                    except _BusyError as busy:
                        cause = phrase(
                            "model_error.tried_for", cause=busy.cause, seconds=self._model.timeout
                        )
                        await asyncio.sleep(max(pause_s, busy.retry_after_s))
                return await self._ask_once(messages)
        except TimeoutError:
            raise HookError(cause) from None

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    async def _ask_once(self, messages: Sequence[ChatMessage]) -> str:
        aiohttp = self._aiohttp
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            headers=self._headers,
            proxy=self._model.proxy,
            timeout=aiohttp.ClientTimeout(),
        )
        request, body = {**self._request, "messages": messages}, bytearray()
        try:
            async with self._session.post(self._url, json=request, allow_redirects=False) as reply:
                async for chunk in reply.content.iter_any():
                    body += chunk
                    if len(body) > MAX_REPLY_BYTES:
                        raise HookError(phrase("model_error.too_large", size=MAX_REPLY_BYTES))
        except (aiohttp.ClientConnectorError, ValueError) as error:
            raise HookError(phrase("model_error.unreachable", detail=str(error))) from None
        except (aiohttp.ClientError, OSError) as error:
            # A server may close an idle connection just as it is used again.
            raise _BusyError(phrase("model_error.broke_off", detail=type(error).__name__)) from None
        if reply.status == HTTPStatus.OK:
            return _answer_in(body, self._only_whole)
        cause = phrase("model_error.status", status=reply.status, reply=_start_of(body))
        if reply.status != HTTPStatus.TOO_MANY_REQUESTS and reply.status < 500:
            raise HookError(cause)
        busy = _BusyError(cause)
        if (retry_after := reply.headers.get("Retry-After", "")).isdecimal():
            busy.retry_after_s = int(retry_after[:9])
        raise busy


def _answer_in(body: bytearray, only_whole: bool) -> str:
    try:
        choice = msgspec.json.decode(body, type=_Completion).choices[0]
    except (ValueError, IndexError, RecursionError):
        raise HookError(phrase("model_error.not_completion", reply=_start_of(body))) from None
    content, reason = choice.message.content or "", (choice.finish_reason or "").lower()
    text = content if isinstance(content, str) else "".join(part.text for part in content)
    answer = without_reasoning(text).strip()
    # A limit of one token is a usual way to get a bare Yes or No.
    if only_whole and reason in _CUT_SHORT and not re.fullmatch(r"[A-Za-z]+|\w", answer):
        raise HookError(phrase("model_error.cut", reason=reason))
    if answer:
        return answer
    raise HookError(phrase("model_error.empty"))


def _start_of(body: bytearray) -> str:
    return body[:_ERROR_BYTES].decode(errors="replace")
