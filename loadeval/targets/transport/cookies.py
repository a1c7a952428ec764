"""Moves cookies between a session's jar and its requests, WebSocket handshakes included."""

from functools import partial

from loadeval.core.clock import Clock
from loadeval.core.conversation import Conversation
from loadeval.core.cookies import CookieJar
from loadeval.core.meter import Meter
from loadeval.targets.transport.request import Request
from loadeval.targets.transport.response import Head


def store_cookies(conversation: Conversation, request: Request, head: Head, meter: Meter) -> None:
    jar = conversation.cookies = conversation.cookies or CookieJar()
    host, path = request.origin.host, request.path.partition("?")[0]
    now_s, seconds_until = meter.clock.elapsed_s(), partial(head.seconds_until, meter.clock)
    for header in head.cookies:
        value = jar.store(header.decode(errors="replace"), host, path, now_s, seconds_until)
        meter.redactor.remember(value.strip('"'), "cookies")


def with_cookies(request: Request, jar: CookieJar, clock: Clock) -> Request:
    origin = request.origin
    pairs = jar.header_for(origin.host, request.path, origin.secure, clock.elapsed_s)
    return request.with_cookies(pairs) if pairs else request
