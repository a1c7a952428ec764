"""Reads each turn of a conversation from its tracker: its slots, and its forms or flows."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any

from msgspec import Struct, field

from loadeval.core.conversation import Reply
from loadeval.targets.kinds.rasa.parse import Parse
from loadeval.targets.reply.reader import ReplyReader

# Rasa keeps these slots for itself. They hold nothing that the user said.
_INTERNAL_SLOTS = ("requested_slot", "session_started_metadata", "flow_hashes")
# Rasa Pro's own flows, which ask, repair and apologise, have names that start with this.
_PATTERN = "pattern_"
# An internal error of such a type says that the user's message was empty or too long.
_BAD_INPUT = "rasa_internal_error_user_input"


class FlowEnding(Enum):
    COMPLETED = auto()
    CANCELLED = auto()


class _Event(Struct, gc=False):
    event: str
    name: Any = None
    value: Any = None
    text: Any = None
    parse_data: Parse | None = None
    flow_id: str | None = None
    metadata: dict[str, Any] | None = None


class _Frame(Struct, gc=False):
    """One of the flows that Rasa Pro is in the middle of."""

    flow_id: str | None = None
    collect: str | None = None


class State(Struct):
    """The conversation at the end of one turn."""

    text: str = ""
    parse: Parse | None = None
    slots: dict[str, Any] = {}
    in_form: bool = False
    open_flows: tuple[str, ...] = ()  # These are without the patterns, and the outermost is first.
    collected_slot: str | None = None  # A flow is asking for it. Only the latest state knows this.

    # The fields from here on tell what happened within the turn.
    slots_at_form_close: dict[str, Any] | None = None
    cleared_slots: dict[str, Any] = {}
    flow_ending: FlowEnding | None = None  # This is of the last flow that ended.
    has_failed: bool = False
    was_refused: bool = False

    @property
    def requested_slot(self) -> Any:
        return self.slots.get("requested_slot") if self.in_form else self.collected_slot

    def shown_slots(self) -> dict[str, Any]:
        """A flow resets its slots as it ends, and a form may, in the turn that states the last."""
        at_close = self.cleared_slots if self.flow_ending else self.slots_at_form_close or {}
        return {
            name: value
            for name, value in (*at_close.items(), *self.slots.items())
            if value is not None and name not in _INTERNAL_SLOTS
        }

    def fill_in(self, reply: Reply, reader: ReplyReader, case: Mapping[str, Any]) -> None:
        reader.fill(reply, {"slots": self.shown_slots()})
        if self.was_refused:
            reply.rejected = True
        if self.parse:
            self.parse.fill_in(reply, reader, case)
            reply.ranking = None

    def set_slot(self, name: str, value: Any) -> None:
        if value is None and (held := self.slots.get(name)) is not None:
            self.cleared_slots[name] = held
        self.slots[name] = value

    def follow_flow(self, event: _Event) -> None:
        flow, flows = event.flow_id or "", self.open_flows
        if event.event == "flow_started":
            if flow == "pattern_internal_error":
                is_bad_input = str((event.metadata or {}).get("error_type")).startswith(_BAD_INPUT)
                self.was_refused |= is_bad_input
                self.has_failed |= not is_bad_input
            elif flow == "pattern_cannot_handle":
                self.was_refused = True
            elif not flow.startswith(_PATTERN) and flow not in flows:
                self.open_flows = (*flows, flow)
        # A cancelled flow may be logged as completed too, but by then it is no longer open.
        elif flow in flows and event.event == "flow_completed":
            self.open_flows = tuple(other for other in flows if other != flow)
            self.flow_ending = FlowEnding.COMPLETED
        elif flow in flows and event.event == "flow_cancelled":
            self.open_flows = flows[: flows.index(flow)]  # The flows that it called end with it.
            self.flow_ending = FlowEnding.CANCELLED


class Tracker(Struct):
    slots: dict[str, Any]
    active_loop: dict[str, Any] | None = None
    latest_message: Parse = field(default_factory=Parse)
    events: list[_Event] | None = None
    stack: list[_Frame] | None = None

    @property
    def has_flows(self) -> bool:
        return self.stack is not None or any(event.flow_id for event in self.events or ())

    def state_now(self) -> State:
        in_form = bool(self.active_loop and self.active_loop.get("name"))
        stack = self.stack or []
        names = (frame.flow_id for frame in stack if frame.flow_id)
        flows = tuple(name for name in names if not name.startswith(_PATTERN))
        # With no flow below it, a pattern asks only such things as whether there is anything else.
        collected = stack[-1].collect if flows else None
        return State("", self.latest_message, self.slots, in_form, flows, collected)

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
        if states:
            states[0].collected_slot = self.state_now().collected_slot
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
                state = State(
                    text, event.parse_data, dict(state.slots), state.in_form, state.open_flows
                )
                turns.append(state)
            elif kind == "slot":
                # A flow resets a slot to its initial value, which the user did not say.
                is_reset = event.metadata and event.metadata.get("reset")
                state.set_slot(str(event.name), None if is_reset else event.value)
            elif event.flow_id:
                state.follow_flow(event)
            elif kind == "active_loop":
                if state.in_form and not event.name:
                    state.slots_at_form_close = dict(state.slots)
                state.in_form = bool(event.name)
            elif kind == "rewind" and rewind_points:  # The default fallback takes a message back.
                before = rewind_points.pop()
                state.slots, state.in_form = dict(before.slots), before.in_form
                state.open_flows = before.open_flows
            elif kind in ("reset_slots", "restart", "session_started"):
                for name in list(state.slots):
                    state.set_slot(name, None)
                if kind != "reset_slots":
                    state.in_form, state.open_flows = False, ()
        return turns
