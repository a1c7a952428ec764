"""One workload's WebSocket: its address, its turns' rules, and how their frames make a Reply."""

from typing import Any

from loadeval.core.conversation import Reply
from loadeval.core.template import Body
from loadeval.scenario.chat import WebSocketTarget
from loadeval.scenario.receive import Receive
from loadeval.targets.framing.websocket_turns import Frame, TurnRules
from loadeval.targets.kinds.merging import MergingMapping, condense_for_transcript
from loadeval.targets.kinds.route import MappedRoute, RouteSpec
from loadeval.targets.path import compile_path


class FramedRoute(MappedRoute):
    """The route of any kind whose replies come as frames."""

    def __init__(self, keys: WebSocketTarget | Receive, spec: RouteSpec, max_bytes: int) -> None:
        super().__init__(spec)
        error_path = spec.reply_paths.get("error") if spec.reply_paths else "error"
        error_in = compile_path(error_path or "`null`")
        self.rules = TurnRules(keys, lambda it: spec.reader.flags.error(error_in(it)), max_bytes)
        self.merging = MergingMapping(spec.reply_paths, spec.reader)
        self._texts_are_pieces = keys.pieces

    def reply_from(self, frames: list[Frame]) -> Reply:
        if len(frames) == 1:
            return self.read(frames[0].raw, frames[0].at_ns)
        found: dict[str, Any] = {}
        for frame in frames:
            self.merging.update(found, frame.document)
        texts = [self.merging.text(frame.document) for frame in frames]
        reply = self.reader.read(found | {"text": [text for text in texts if text] or None})
        raw_frames = [frame.raw for frame in frames]
        reply.raw, reply.ended_ns = b"\n".join(raw_frames), frames[-1].at_ns
        if self._texts_are_pieces and reply.text:
            reply.text = "".join(reply.text)
            reply.respelt = (reply.respelt or {}) | {"text": reply.text}
            reply.raw = condense_for_transcript(raw_frames, texts, reply.text)
        return reply


class WebSocketRoute(FramedRoute):
    def __init__(self, target: WebSocketTarget, spec: RouteSpec) -> None:
        super().__init__(target, spec, target.max_reply_bytes)
        url = self.address(spec.url(target.url))
        self.endpoint = spec.endpoint("GET", url, target.headers, None)
        self.hello = None
        if target.hello is not None:
            self.hello = Body(target.hello, spec.placeholders, "target.hello")
        if target.greeting_end:
            self.rules.greeting_end = compile_path(target.greeting_end)

    def address(self, url: str) -> str:
        """Where to connect, given the scenario's URL."""
        return url
