"""One workload's method, and how its responses make a Reply."""

from typing import Any
from urllib.parse import urlsplit

from google.protobuf.descriptor import MethodDescriptor

from loadeval.core.errors import InputError
from loadeval.core.meter import Meter
from loadeval.scenario.grpc import GrpcTarget
from loadeval.targets.kinds.grpc.codec import Codec
from loadeval.targets.kinds.grpc.schema import choose_method
from loadeval.targets.kinds.merging import MergingMapping
from loadeval.targets.kinds.route import RouteSpec
from loadeval.targets.kinds.websocket.route import WebSocketRoute
from loadeval.targets.path import keys_in


class GrpcRoute(WebSocketRoute):
    merging: "_MergingPastDefaults"

    def __init__(self, target: GrpcTarget, spec: RouteSpec) -> None:
        super().__init__(target, spec)
        self._target, self._paths = target, spec.reply_paths
        self._method = urlsplit(spec.url(target.url)).path.strip("/") or target.method
        self.merging = _MergingPastDefaults(spec.reply_paths, spec.reader)
        # These are set by `describe`, which may have to wait for the server.
        self.codec: Codec | None = None
        self.holds_stream = False

    def describe(self, methods: list[MethodDescriptor], meter: Meter) -> None:
        target, method = self._target, choose_method(methods, self._method)
        is_bidirectional = method.client_streaming and method.server_streaming
        self.holds_stream = is_bidirectional and not target.call_per_turn
        if self.holds_stream and target.pieces and not (target.end or target.quiet):
            raise InputError("target: pieces needs end, quiet or call_per_turn, to tell the last")
        for key in () if self.holds_stream else ("quiet", "turn", "greeting", "hello"):
            if getattr(target, key):
                raise InputError(f"target.{key} needs a bidirectional call that lasts a session")
        tests = (target.end, target.ignore, target.turn, target.greeting_end)
        paths = filter(None, (*tests, *(self._paths or {}).values()))
        self.codec = Codec(method, {key for path in paths for key in keys_in(path)}, meter)
        self.merging.unset_texts = self.codec.unset_texts


class _MergingPastDefaults(MergingMapping):
    """A field that a later response does not set must not undo the value of an earlier one."""

    unset_texts: set[str]

    def _is_blank(self, name: str, value: Any) -> bool:
        if name == "error":
            return super()._is_blank(name, value)
        if type(value) is dict:
            return all(self._is_blank(name, item) for item in value.values())
        return not value or (type(value) is str and value in self.unset_texts)
