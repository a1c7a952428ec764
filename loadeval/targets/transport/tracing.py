"""Gives each turn a W3C trace context, and keeps the id that the server gave its request."""

from collections.abc import Mapping
from random import Random

from loadeval.core.conversation import Conversation, TurnIds
from loadeval.scenario.root import Scenario
from loadeval.scenario.trace import Trace, trace_of

# The first of these that a response has is taken. Servers' own come before those of gateways.
_USUAL_HEADERS = (
    *(b"x-request-id", b"request-id", b"x-correlation-id", b"x-amzn-requestid"),
    *(b"x-amz-request-id", b"apim-request-id", b"x-ms-request-id", b"x-goog-request-id"),
    *(b"x-kong-request-id", b"x-vercel-id", b"cf-ray"),
)
# This is longer than a transcript keeps, so that the redactor sees a secret in it whole.
_MOST_ID_BYTES = 1000


class Tracer:
    def __init__(self, trace: Trace) -> None:
        named = trace.request_id
        self._headers = (named.lower().encode(),) if named else _USUAL_HEADERS
        # It is not seeded, since no two workers or runs may share a trace.
        self._bits = Random().getrandbits

    def ids_of(self, conversation: Conversation) -> TurnIds | None:
        """Those of the turn in flight, which all its requests share. Between turns it is None."""
        place = len(conversation.replies)
        if len(conversation.messages) == place:
            return None
        if conversation.ids is None:
            conversation.ids = {}
        if place not in conversation.ids:
            conversation.ids[place] = TurnIds(f"{self._bits(128) or 1:032x}")
        return conversation.ids[place]

    def traceparent(self, ids: TurnIds) -> str:
        """It is marked as sampled, or the server might keep no trace to link to."""
        return f"00-{ids.trace_id}-{self._bits(64) or 1:016x}-01"

    def note_response(self, ids: TurnIds, fields: Mapping[bytes, bytes]) -> None:
        """`fields` are by their names in lower case. The turn's first id stands."""
        if not ids.request_id:
            for name in self._headers:
                if value := fields.get(name):
                    ids.request_id = value[:_MOST_ID_BYTES].decode(errors="replace").strip()
                    return


def load_tracer(scenario: Scenario) -> Tracer | None:
    trace = trace_of(scenario.target)
    return Tracer(trace) if trace else None
