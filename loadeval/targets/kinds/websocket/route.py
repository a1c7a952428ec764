"""One workload's WebSocket: its address, its turns' rules, and how their frames make a Reply."""

from typing import Any

from loadeval.core.conversation import Reply
from loadeval.core.template import Body, as_text
from loadeval.scenario.chat import WebSocketTarget
from loadeval.targets.framing.websocket_turns import Frame, TurnRules
from loadeval.targets.kinds.merging import MergingMapping, condense_for_transcript
from loadeval.targets.kinds.route import MappedRoute, RouteSpec


class WebSocketRoute(MappedRoute):
    def __init__(self, target: WebSocketTarget, spec: RouteSpec) -> None:
        super().__init__(spec)
        self.endpoint = spec.endpoint("GET", spec.url(target.url), target.headers, None)
        self.hello = None
        if target.hello is not None:
            self.hello = Body(target.hello, spec.placeholders, "target.hello")
        error_path = spec.reply_paths.get("error") if spec.reply_paths else "error"
        self.rules = TurnRules(target, error_path)
        self.merging = MergingMapping(spec.reply_paths)
        self._texts_are_pieces = target.pieces

    def reply_from(self, frames: list[Frame]) -> Reply:
        if len(frames) == 1:
            return self.read(frames[0].raw, frames[0].at_ns)
        reply = Reply(ended_ns=frames[-1].at_ns)
        for frame in frames:
            self.merging.update(reply, frame.document)
        raw_frames = [frame.raw for frame in frames]
        texts = [self.merging.text(frame.document) for frame in frames]
        parts = _flattened(texts)
        if self._texts_are_pieces and parts:
            reply.text = "".join(map(as_text, parts))
            reply.raw = condense_for_transcript(raw_frames, texts, reply.text)
        else:
            reply.text, reply.raw = parts or None, b"\n".join(raw_frames)
        return reply


def _flattened(texts: list[Any]) -> list[Any]:
    """A frame's text may itself be a list of parts. Empty parts are left out."""
    parts = []
    for text in texts:
        parts += text if type(text) is list else [text]
    return [part for part in parts if part]
