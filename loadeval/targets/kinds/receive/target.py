"""The target, which picks the channel for the scenario's route."""

import asyncio
from functools import partial

from loadeval.core.errors import InputError
from loadeval.core.meter import Meter
from loadeval.scenario.placeholders import placeholders_in
from loadeval.scenario.root import Scenario
from loadeval.scenario.target import HttpTarget
from loadeval.targets.base import Channel
from loadeval.targets.kinds.http.target import Http
from loadeval.targets.kinds.receive.callback import CallbackChannel
from loadeval.targets.kinds.receive.channel import ChannelSetup
from loadeval.targets.kinds.receive.listener import Listener
from loadeval.targets.kinds.receive.polling import PollingChannel
from loadeval.targets.kinds.receive.route import ReceiveRoute
from loadeval.targets.kinds.receive.second_stream import MessageStreamChannel, ReplyStreamChannel
from loadeval.targets.kinds.route import build_routes


class Receiving(Http):
    _shared: ChannelSetup

    def __init__(self, scenario: Scenario, meter: Meter) -> None:
        super().__init__(scenario, meter)
        spec = scenario.target
        assert isinstance(spec, HttpTarget) and spec.receive
        self._spec, self._keys = spec, spec.receive
        self._readings = build_routes(scenario, partial(ReceiveRoute, spec))
        if self._keys.session and any(it.server_issues_session for it in self._readings.values()):
            raise InputError(
                "target.receive.session cannot go with reply.session, since a callback may come"
                " before the id does; leave it out, and put {callback} in the request"
            )
        # These would never be read, and a cap on tokens or a cost would then be wrong.
        details = (route.detail_paths for route in self.routes.values())
        if not spec.stream and any(
            it.tokens or it.finish_reason or it.tool_calls for it in details
        ):
            raise InputError(
                "target.receive: tokens, tool calls and finish reasons are read only from a"
                " stream that target.stream describes"
            )
        self._listener = None
        if spec.takes_callbacks:
            tells_url = "callback" in placeholders_in([spec, scenario.suites])
            self._listener = Listener(self._keys, spec.max_reply_bytes, meter, tells_url)

    async def start(self, tasks: asyncio.TaskGroup) -> None:
        await super().start(tasks)
        self._shared = ChannelSetup(self, self._keys, self._readings, self._spec.timeout, tasks)
        if self._listener:
            await self._listener.start()

    def channel(self) -> Channel:
        if self._listener:
            return CallbackChannel(self._shared, self._listener)
        if self._keys.poll:
            return PollingChannel(self._shared)
        return (ReplyStreamChannel if self._spec.stream else MessageStreamChannel)(self._shared)

    async def stop(self) -> None:
        if self._listener:
            await self._listener.stop()
        await super().stop()
