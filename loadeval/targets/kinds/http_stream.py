"""`kind: http` with `stream`: a reply that comes as server-sent events."""

from asyncio import CancelledError
from typing import Any

import msgspec

from loadeval.core.conversation import Conversation, Reply, is_set
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.core.template import as_text
from loadeval.scenario.root import Scenario
from loadeval.scenario.target import HttpTarget
from loadeval.targets.base import Channel
from loadeval.targets.framing.parts import PartsMapping, condensed
from loadeval.targets.framing.sse import DONE, ChunkTimer, EventParser, Named
from loadeval.targets.kinds.http import Http, HttpChannel
from loadeval.targets.mapping import excerpt, parse_json
from loadeval.targets.path import compile_path
from loadeval.targets.route import build_routes

_decode_object = msgspec.json.Decoder(dict).decode


class HttpStream(Http):
    def __init__(self, scenario: Scenario, meter: Meter) -> None:
        super().__init__(scenario, meter)
        target = scenario.target
        assert isinstance(target, HttpTarget) and target.stream
        spec = target.stream
        self.plain_text = spec.text == "data"
        self.text = compile_path(spec.text)
        self.end = compile_path(spec.end) if spec.end else None
        self.error = compile_path(spec.error) if spec.error else None
        self.parts = {name: PartsMapping(r.reply) for name, r in build_routes(scenario).items()}

    def channel(self) -> Channel:
        return HttpStreamChannel(self)


class HttpStreamChannel(HttpChannel):
    def __init__(self, target: HttpStream) -> None:
        super().__init__(target)
        self._target, self._pace = target, ChunkTimer(target.web.meter)

    async def send(self, conversation: Conversation) -> Reply:
        target, route = self._target, self.routes[conversation.workload]
        events = _Events(target, target.parts[conversation.workload], self._pace)
        request = route.constant or route.request(conversation)
        try:
            _, body, ended_ns = await self.fetch(
                conversation, request, route.encode(conversation), events.feed
            )
        except CancelledError:
            self._pace.timed_out()
            raise
        if body:  # it was not streamed after all
            document = parse_json(body)
            if target.error and is_set(target.error(document)):
                raise TurnError("target_error", excerpt(body))
            reply = route.read(body, ended_ns)
            reply.text = reply.text or target.text(document) or None
        else:
            reply = events.finish(ended_ns)
        if reply.session:
            conversation.session = as_text(reply.session)
        return reply


class _Events:
    """One turn's stream."""

    def __init__(self, target: HttpStream, mapping: PartsMapping, pace: ChunkTimer) -> None:
        self._target, self._pace, self._parser = target, pace, EventParser()
        self._reply, self._update = Reply(), mapping.update
        self._end = target.end  # None once it has come
        self._raw: list[bytes] = []
        self._texts: list[str] = []  # for each event, its piece or ""
        pace.start()

    def feed(self, data: bytes, now_ns: int) -> None:
        if events := self._parser.feed(data):
            self._take(events, now_ns)

    def _take(self, events: list[bytes], now_ns: int) -> None:
        text_of, error_of, update = self._target.text, self._target.error, self._update
        reply, say, pieces = self._reply, self._texts.append, 0
        for data in events:
            try:
                document = _decode_object(data)
            except (ValueError, RecursionError):
                document = self._not_an_object(data)
            if type(data) is Named:
                document.setdefault("event", data.event)
            if error_of and (error := error_of(document)) and is_set(error):
                raise TurnError("target_error", excerpt(data))
            if self._end and (end := self._end(document)) and is_set(end):
                self._end = None
            update(reply, document)
            if (text := text_of(document)) and type(text) is str and data != DONE:
                say(text)
                pieces += 1
            else:
                say("")
        self._raw += events
        if pieces:
            self._pace.wrote(pieces, now_ns)

    def _not_an_object(self, data: bytes) -> dict[str, Any]:
        if data.startswith(b"{") and not self._target.plain_text:
            raise TurnError("bad_reply", f"an event is not JSON: {excerpt(data)}")
        return {"data": data.decode(errors="replace")}

    def finish(self, ended_ns: int) -> Reply:
        self._take(self._parser.finish(), ended_ns)
        reply, text = self._reply, "".join(self._texts)
        reply.text, reply.ended_ns = text or None, ended_ns
        reply.raw = condensed(self._raw, self._texts, text) or self._parser.other
        if self._end and not is_set(reply.error):
            raise TurnError("bad_reply", f"the stream ended early: {excerpt(reply.raw)}")
        return reply
