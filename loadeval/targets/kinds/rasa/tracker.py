"""Reads what Rasa understood: a parse, and each turn of a conversation from its tracker."""

from collections.abc import Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, field

from loadeval.core.conversation import Reply
from loadeval.core.errors import TurnError
from loadeval.targets.mapping import excerpt
from loadeval.targets.path import compile_path

T = TypeVar("T")
# Rasa keeps these slots for itself. They hold nothing that the user said.
_INTERNAL_SLOTS = ("requested_slot", "session_started_metadata")
_FAQ_LABELS = compile_path("*.response.intent_response_key")


def decode_as(raw: bytes, shape: type[T], what: str) -> T:
    try:
        return msgspec.json.decode(raw, type=shape)
    except (ValueError, RecursionError):
        raise TurnError("bad_reply", f"not Rasa's {what}: {excerpt(raw)}") from None


class _Intent(Struct, gc=False):
    name: str | None = None
    confidence: float | None = None


class Parse(Struct, gc=False):
    intent: _Intent | None = None
    entities: list[Any] | None = None
    intent_ranking: list[_Intent] = []
    response_selector: Any = None

    def fill_in(self, reply: Reply, label: Any = None) -> None:
        """An FAQ goes by its full name, unless the case's own `label` is only the FAQ's group."""
        intent = self.intent or _Intent()
        name = intent.name
        if self.response_selector and name != label:
            full_names = (str(key) for key in _FAQ_LABELS(self.response_selector) or ())
            name = next((key for key in full_names if key.startswith(f"{name}/")), name)
        reply.intent, reply.confidence, reply.entities = name, intent.confidence, self.entities
        ranking = [name if item.name == intent.name else item.name for item in self.intent_ranking]
        reply.ranking = ranking or None


class _Event(Struct, gc=False):
    event: str
    name: Any = None
    value: Any = None
    text: Any = None
    parse_data: Parse | None = None


class State(Struct):
    """The conversation at the end of one turn."""

    text: str = ""
    parse: Parse | None = None
    slots: dict[str, Any] = {}
    in_form: bool = False
    slots_at_form_close: dict[str, Any] | None = None  # It is set if a form closed in this turn.

    @property
    def requested_slot(self) -> Any:
        return self.slots.get("requested_slot") if self.in_form else None

    def fill_in(self, reply: Reply) -> None:
        # The action that submits a form may clear it, in the turn that states its last slot.
        pairs = (*(self.slots_at_form_close or {}).items(), *self.slots.items())
        reply.slots = {
            name: value
            for name, value in pairs
            if value is not None and name not in _INTERNAL_SLOTS
        }
        if self.parse:
            self.parse.fill_in(reply)
            reply.ranking = None


class Tracker(Struct):
    slots: dict[str, Any]
    active_loop: dict[str, Any] | None = None
    latest_message: Parse = field(default_factory=Parse)
    events: list[_Event] | None = None

    def state_now(self) -> State:
        in_form = bool(self.active_loop and self.active_loop.get("name"))
        return State("", self.latest_message, self.slots, in_form)

    def states_after(self, texts: Sequence[str]) -> list[State] | None:
        """The state after each of the latest `texts`; None if the tracker lacks one."""
        # The search goes backwards, past any reminder or other message that the user did not send.
        earlier_turns = reversed(self._replay())
        states = []
        for text in reversed(texts):
            state = next((turn for turn in earlier_turns if turn.text == text.strip()), None)
            if state is None:
                return None
            states.append(state)
        return states[::-1]

    def _replay(self) -> list[State]:
        """The state after each of the user's messages, worked out from the events."""
        state = State()
        turns: list[State] = []
        rewind_points: list[State] = []  # Each is the state before a message that still stands.
        for event in self.events or ():
            kind = event.event
            if kind == "user":
                rewind_points.append(state)
                text = str(event.text).strip()
                state = State(text, event.parse_data, dict(state.slots), state.in_form)
                turns.append(state)
            elif kind == "slot":
                state.slots[str(event.name)] = event.value
            elif kind == "active_loop":
                if state.in_form and not event.name:
                    state.slots_at_form_close = dict(state.slots)
                state.in_form = bool(event.name)
            elif kind == "rewind" and rewind_points:  # The default fallback takes a message back.
                before = rewind_points.pop()
                state.slots, state.in_form = dict(before.slots), before.in_form
            elif kind in ("reset_slots", "restart", "session_started"):
                state.slots = {}
                state.in_form = state.in_form and kind == "reset_slots"
        return turns
