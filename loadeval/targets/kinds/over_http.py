"""The bases of every kind that sends its turns over HTTP."""

from collections.abc import Iterable

from loadeval.core.conversation import Conversation
from loadeval.core.meter import Meter
from loadeval.scenario.root import Scenario
from loadeval.targets.base import Channel, Target
from loadeval.targets.transport.http import HttpTransport, UserConnections
from loadeval.targets.transport.request import Endpoint
from loadeval.targets.transport.signing import load_signer


class TargetOverHttp(Target):
    def __init__(self, scenario: Scenario, meter: Meter, endpoints: Iterable[Endpoint]) -> None:
        """Each user connects to the `endpoints` before its first turn is timed."""
        self.meter = meter
        self.transport = HttpTransport(scenario, meter, load_signer(scenario, meter))
        self.origins = {endpoint.origin for endpoint in endpoints}

    async def stop(self) -> None:
        await self.transport.close()


class ChannelOverHttp(UserConnections, Channel):
    """A subclass writes `send`, which calls `fetch`."""

    def __init__(self, target: TargetOverHttp) -> None:
        super().__init__(target.transport)
        self._origins = target.origins

    async def open(self, conversation: Conversation) -> None:
        for origin in self._origins:
            await self.connect(conversation, origin)
