"""One workload's WebSocket: its address, its turns' rules, and how their frames make a Reply."""

from typing import Any

from loadeval.core.conversation import Reply
from loadeval.core.template import Body
from loadeval.scenario.chat import WebSocketTarget
from loadeval.targets.framing.websocket_turns import Frame, TurnRules
from loadeval.targets.kinds.merging import MergingMapping, condense_for_transcript
from loadeval.targets.kinds.route import MappedRoute, RouteSpec
from loadeval.targets.path import compile_path


class WebSocketRoute(MappedRoute):
    def __init__(self, target: WebSocketTarget, spec: RouteSpec) -> None:
        super().__init__(spec)
        self.endpoint = spec.endpoint("GET", spec.url(target.url), target.headers, None)
        self.hello = None
        if target.hello is not None:
            self.hello = Body(target.hello, spec.placeholders, "target.hello")
        error_path = spec.reply_paths.get("error") if spec.reply_paths else "error"
        error_in = compile_path(error_path or "`null`")
        self.rules = TurnRules(target, lambda frame: spec.reader.flags.error(error_in(frame)))
        self.merging = MergingMapping(spec.reply_paths, spec.reader)
        self._texts_are_pieces = target.pieces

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
