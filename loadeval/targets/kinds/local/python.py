"""`kind: python`: a function or a client class, run as an engine by `python_child.py`."""

import asyncio
import sys
from dataclasses import replace
from functools import partial
from itertools import count

import msgspec

from loadeval.core.conversation import Conversation, Reply, excerpt
from loadeval.core.errors import TurnError
from loadeval.core.log import carrying_on
from loadeval.core.meter import Meter
from loadeval.messages.phrase import phrase
from loadeval.scenario.local import PythonTarget
from loadeval.scenario.root import Scenario
from loadeval.targets.base import Channel
from loadeval.targets.kinds.local import python_child
from loadeval.targets.kinds.local.engine import Engine, LineReader, Turn
from loadeval.targets.kinds.local.pool import EnginePool
from loadeval.targets.kinds.local.target import EngineChannel, EngineTarget, LineRoute
from loadeval.targets.kinds.route import RouteSpec, build_routes
from loadeval.targets.transport.errors import too_large

# Run this way, the scenario's folder heads the import path, and this package's is not on it.
_RUN_SCRIPT = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"
_PROBE_NUMBER = b"0"
_call_numbers = count(1)


def _call(method: str, session: str, request: bytes = b"null") -> bytes:
    return b'["%b",%b,%b]\n' % (method.encode(), msgspec.json.encode(session), request)


class Python(EngineTarget):
    def __init__(self, scenario: Scenario, meter: Meter) -> None:
        spec = scenario.target
        assert isinstance(spec, PythonTarget)
        self._client = spec.client
        served = [spec.client, "client"] if spec.client else [str(spec.function), "function"]
        command = [spec.python or sys.executable, "-c", _RUN_SCRIPT, python_child.__file__, *served]
        routes = build_routes(scenario, partial(_PythonRoute, spec))
        super().__init__(scenario, meter, command, routes)
        # Closing a session that was never opened does nothing, so no message reaches the bot.
        probe = _call("close", "") if spec.client else self.setup.probe
        self.setup = replace(self.setup, probe=b"%b %b" % (_PROBE_NUMBER, probe))

    def new_pool(self, tasks: asyncio.TaskGroup) -> EnginePool:
        return EnginePool(self.setup, self.meter, tasks, _PythonEngine, self._client)

    def channel(self) -> Channel:
        return _ClientChannel(self) if self._client else _FunctionChannel(self)


class _PythonEngine(Engine):
    """Its calls are numbered, so it takes many at once if the child says that it can."""

    def write(self, turn: Turn) -> bytes:
        number = b"%d" % next(_call_numbers)
        self.child.write(b"%b %b" % (number, turn.request))
        turn.answer.add_done_callback(partial(self._cancel_if_given_up, number))
        return number

    def read_line(self, line: bytes, now_ns: int) -> None:
        number, _, content = line.partition(b" ")
        if number == python_child.CONCURRENT:
            self.is_concurrent = True
            self.on_free(self)
        elif number == python_child.LATE_NS and content.isdigit():
            # A client is a part of the tester, so its delays must not count against the target.
            self.meter.durations("lag").append(int(content))
        elif number in self.turns:
            self.check_for_answer(number, content, now_ns)
        else:
            super().read_line(content if number == _PROBE_NUMBER else line, now_ns)

    def _cancel_if_given_up(self, number: bytes, answer: asyncio.Future[Reply]) -> None:
        if answer.cancelled() and self.is_concurrent:
            self.child.write(number + b"\n")


class _PythonRoute(LineRoute):
    def __init__(self, target: PythonTarget, spec: RouteSpec) -> None:
        super().__init__(spec)
        self._max_bytes = target.max_reply_bytes
        self._is_client = bool(target.client)

    def request_line(self, conversation: Conversation) -> bytes:
        return _call("send", conversation.session, self.body.json(conversation))

    def read_line(self, line: bytes, ended_ns: int) -> Reply | None:
        prefix = line[:1]
        if prefix not in (python_child.RESULT, python_child.ERROR):
            return None  # It was printed before the child took the pipe for itself.
        if len(line) > self._max_bytes:
            raise too_large(self._max_bytes)
        if prefix == python_child.ERROR:
            raised = excerpt(line[1:])
            detail = phrase("error.client_raised", detail=raised) if self._is_client else raised
            raise TurnError("target_error", detail)
        return self.read(line[1:], ended_ns)


class _FunctionChannel(EngineChannel):
    def last_request(self) -> str:
        """The user's code is given only the last part of the call."""
        call = super().last_request()
        return call and msgspec.json.encode(msgspec.json.decode(call)[-1]).decode()


class _ClientChannel(_FunctionChannel):
    async def begin(self, conversation: Conversation) -> None:
        await self._call_untimed("open", conversation)

    async def end(self, conversation: Conversation) -> None:
        with carrying_on("close the client", TurnError):
            await self._call_untimed("close", conversation)

    async def _call_untimed(self, method: str, conversation: Conversation) -> None:
        result = "failed"
        try:
            await self.call(conversation, _call(method, conversation.session), _reader_of(method))
            result = "ok"
        finally:
            self.target.meter.window.count("untimed_requests", (method, result))


def _reader_of(method: str) -> LineReader:
    def read(line: bytes, _: int) -> Reply:
        if line.startswith(python_child.ERROR):
            detail = phrase("error.method_raised", method=method, detail=excerpt(line[1:]))
            raise TurnError("target_error", detail)
        return Reply()

    return read
