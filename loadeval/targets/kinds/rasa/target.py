"""The target, and its channel, which reads the tracker as seldom as it can."""

import asyncio
from contextlib import suppress
from enum import Enum, auto
from functools import partial
from typing import Any

from msgspec.json import Decoder

from loadeval.core.conversation import DIALOGUES, Conversation, Reply
from loadeval.core.errors import TurnError
from loadeval.core.matching import slot_value
from loadeval.core.meter import Meter
from loadeval.core.patterns import PatternTimeout, UserPattern
from loadeval.core.template import as_text
from loadeval.messages.phrase import phrase
from loadeval.scenario.chat import RasaTarget
from loadeval.scenario.dialogues import FLOW_CANCELLED
from loadeval.scenario.root import Scenario
from loadeval.targets.base import Channel
from loadeval.targets.kinds.over_http import ChannelOverHttp, TargetOverHttp
from loadeval.targets.kinds.rasa.domain import (
    INTERNAL_ERROR,
    NOT_UNDERSTOOD,
    Domain,
    Questions,
    read_domain,
)
from loadeval.targets.kinds.rasa.parse import Parse, decode_as
from loadeval.targets.kinds.rasa.route import RasaRoute
from loadeval.targets.kinds.rasa.tracker import FlowEnding, State, Tracker
from loadeval.targets.kinds.route import build_routes
from loadeval.targets.transport.request import Endpoint

# The API gives all of a tracker's events or none. Past this many turns of earlier dialogues,
# a read after each turn without events is less work than one with them.
MAX_REPLAYED_TURNS = 100
# These user types choose their next message by the slots of the last reply.
_USERS_WHO_READ_SLOTS = ("checking", "custom")
_INTERNAL_ERROR, _MESSAGE_LIST = phrase("error.rasa_internal"), phrase("error.message_list")
_PARSE, _TRACKER, _MESSAGES = Decoder(Parse), Decoder(Tracker), Decoder(list[dict[str, Any]])


class _TrackerRead(Enum):
    """What to ask the tracker for, after a turn."""

    EVENTS = auto()
    STATE = auto()
    NOTHING_YET = auto()


class Rasa(TargetOverHttp):
    def __init__(self, scenario: Scenario, meter: Meter) -> None:
        spec = scenario.target
        assert isinstance(spec, RasaTarget)
        self.has_api = self.releases_users = spec.api
        self.routes = build_routes(scenario, partial(RasaRoute, spec), takes_batches=False)
        # Where the domain comes from the API, this is None until the first user has fetched it.
        self.questions: Questions | None = None
        self.fetching_domain = asyncio.Lock()
        self.has_flows: bool | None = None  # This is None until a tracker has been read.
        if spec.domain:
            self.questions = Questions(read_domain(scenario.path(spec.domain)))
        elif not spec.api:
            self.questions = Questions(Domain())
        rules = scenario.dialogues.rules if scenario.dialogues else []
        # A reply that matches one of these is one that the user will answer.
        self.answering_rules = [
            UserPattern.for_dialogues(rule.when, "dialogues.rules")
            for rule in rules
            if not rule.end
        ]
        super().__init__(scenario, meter, (route.turn for route in self.routes.values()))

    def channel(self) -> Channel:
        return _RasaChannel(self)

    def user_will_answer(self, reply: Reply) -> bool:
        with suppress(PatternTimeout):  # The workload meets the same timeout, and names it.
            return any(rule.search(reply.said()) for rule in self.answering_rules)
        return False


class _RasaChannel(ChannelOverHttp):
    def __init__(self, target: Rasa) -> None:
        super().__init__(target)
        self._target = target
        self._turn_request = ""  # This is kept while the tracker's request is the latest.
        # These describe the current dialogue.
        self._asked_slot: Any = None
        self._form_has_closed = False
        self._flow_ending: FlowEnding | None = None  # This is None while any flow is open.
        self._has_turns_without_slots = False

    async def begin(self, conversation: Conversation) -> None:
        target, route = self._target, self._target.routes[conversation.workload]
        if target.questions or route.only_parses:
            return
        async with target.fetching_domain:
            if not target.questions:
                target.questions = Questions(await self._fetch_domain(conversation, route))

    async def send(self, conversation: Conversation) -> Reply:
        route = self._target.routes[conversation.workload]
        self._turn_request = ""
        _, raw, ended_ns = await self.fetch(
            conversation, route.turn.request(conversation), route.body.json(conversation)
        )
        reply = Reply(raw=raw, ended_ns=ended_ns)
        if not route.only_parses:
            await self._read_turn(conversation, route, reply)
        elif not route.mapping:
            decode_as(raw, _PARSE, "parse").fill_in(reply, route.reader, conversation.case)
        route.apply_mapping(reply)
        return reply

    async def review(self, conversation: Conversation) -> None:
        route = self._target.routes[conversation.workload]
        if self._has_turns_without_slots and not route.only_parses:
            await self._fill_in_from_events(conversation, route, conversation.replies)
        was_cancelled = self._flow_ending is FlowEnding.CANCELLED
        is_dialogue = conversation.workload == DIALOGUES
        if was_cancelled and is_dialogue and conversation.outcome in ("finished", "not_done"):
            conversation.outcome = FLOW_CANCELLED

    def last_request(self) -> str:
        return self._turn_request or super().last_request()

    async def _read_turn(self, conversation: Conversation, route: RasaRoute, reply: Reply) -> None:
        target = self._target
        assert target.questions
        texts = _read_messages(route, reply)
        if not conversation.replies:
            self._asked_slot = self._flow_ending = None
            self._form_has_closed = self._has_turns_without_slots = False
        meanings = target.questions.meanings(texts)
        if meanings == {INTERNAL_ERROR}:
            detail = phrase("error.with_reply", cause=_INTERNAL_ERROR, reply=reply.said())
            raise TurnError("target_error", detail)
        if meanings == {NOT_UNDERSTOOD}:
            # A person would answer the open question again.
            reply.rejected, reply.ask = True, self._asked_slot
        elif len(meanings) == 1:
            (reply.ask,) = meanings
        matches_rule = bool(target.answering_rules) and target.user_will_answer(reply)

        if target.has_api:
            state = None
            read = self._choose_tracker_read(conversation, len(texts), meanings, matches_rule)
            if read is _TrackerRead.EVENTS:
                replies = [*conversation.replies, reply]
                state = await self._fill_in_from_events(conversation, route, replies)
            elif read is _TrackerRead.STATE:
                state = (await self._fetch_tracker(conversation, route.tracker_state)).state_now()
                state.fill_in(reply, route.reader, conversation.case)
            else:
                self._has_turns_without_slots = True
            if state:
                self._follow_state(state, reply, is_question_known=len(meanings) == 1)
        self._asked_slot = reply.ask
        # A question that follows the form, such as a confirmation, is still to be answered.
        if (self._form_has_closed or self._flow_ending) and not reply.ask and not matches_rule:
            # A cancelled flow is not done, but it too ends a dialogue. `review` names the outcome.
            was_cancelled = self._flow_ending is FlowEnding.CANCELLED
            reply.done = not was_cancelled or conversation.workload == DIALOGUES

    def _follow_state(self, state: State, reply: Reply, is_question_known: bool) -> None:
        if not is_question_known or state.collected_slot:
            reply.ask = state.requested_slot
        if state.open_flows:
            self._form_has_closed, reply.done = False, False
        elif self._flow_ending and not state.in_form:
            reply.ask = None  # Only a pattern can be asking, and the task is over.
        elif not is_question_known:
            has_stopped_asking = self._asked_slot and not state.in_form
            self._form_has_closed |= bool(state.slots_at_form_close or has_stopped_asking)

    def _follow_flows(self, conversation: Conversation, states: list[State]) -> None:
        self._flow_ending = None
        for state in states:
            if state.open_flows or state.in_form:
                self._flow_ending = None
            elif state.flow_ending is FlowEnding.COMPLETED and conversation.task:
                # A flow that holds nothing of the task, such as a greeting, does not end it.
                slots = state.shown_slots()
                if any(slot_value(slots, column) is not None for column in conversation.task):
                    self._flow_ending = self._flow_ending or state.flow_ending
            else:
                self._flow_ending = state.flow_ending or self._flow_ending

    def _choose_tracker_read(
        self, conversation: Conversation, text_count: int, meanings: set[str], matches_rule: bool
    ) -> _TrackerRead:
        """Only the tracker knows whether a form has closed, or has asked in words of its own."""
        questions, has_flows = self._target.questions, self._target.has_flows
        assert questions
        earlier_turns = conversation.turn - len(conversation.messages)
        if questions.may_have_flows if has_flows is None else has_flows:
            # Only the events tell how a flow ended, and any text but a question may mean it has.
            if text_count != 1 or not meanings - {NOT_UNDERSTOOD}:
                return _TrackerRead.EVENTS
        elif earlier_turns > MAX_REPLAYED_TURNS or not questions.has_domain:
            return _TrackerRead.STATE
        # A returning user's form may close at once, on the slots of the last dialogue.
        has_just_returned = earlier_turns and not conversation.replies
        form_may_be_open = self._asked_slot or has_just_returned or not questions.covers_all_forms
        if matches_rule or len(meanings) > 1 or (form_may_be_open and not meanings):
            return _TrackerRead.EVENTS
        if conversation.needs_slots and conversation.variant in _USERS_WHO_READ_SLOTS:
            return _TrackerRead.STATE
        return _TrackerRead.NOTHING_YET

    async def _fill_in_from_events(
        self, conversation: Conversation, route: RasaRoute, replies: list[Reply]
    ) -> State:
        """Fills in every reply from the tracker's events, and returns the last reply's state."""
        tracker = await self._fetch_tracker(conversation, route.tracker_events)
        texts = [message.text for message in conversation.messages]
        # A turn that failed may or may not have reached the tracker.
        states = tracker.states_after(texts) or tracker.states_after(texts[: len(replies)])
        if not states:
            raise TurnError("bad_reply", phrase("error.tracker_behind"))
        for reply, state in zip(replies, states, strict=False):
            state.fill_in(reply, route.reader, conversation.case)
            route.apply_mapping(reply)
        self._has_turns_without_slots = False
        del states[len(replies) :]
        if any(state.has_failed for state in states):
            raise TurnError("target_error", _INTERNAL_ERROR)
        self._follow_flows(conversation, states)
        return states[-1]

    async def _fetch_tracker(self, conversation: Conversation, endpoint: Endpoint) -> Tracker:
        if conversation.trial:  # Only the trial shows its requests.
            self._turn_request = self.last_request()
        # After a failure the user may have to back off, so it must not start another conversation.
        if conversation.release_user and not conversation.error:
            conversation.release_user()
        request = endpoint.request(conversation)
        try:
            raw = await self.fetch_untimed("tracker", conversation, request, b"")
        except TurnError as error:
            if error.kind != "http_404":
                raise
            raise TurnError(error.kind, phrase("error.no_tracker")) from None
        tracker = decode_as(raw, _TRACKER, "tracker")
        self._target.has_flows = self._target.has_flows or tracker.has_flows
        return tracker

    async def _fetch_domain(self, conversation: Conversation, route: RasaRoute) -> Domain:
        request = route.domain.request(conversation)
        try:
            raw = await self.fetch_untimed("domain", conversation, request, b"")
        except TurnError as error:
            if error.kind != "http_404":
                raise
            return Domain()  # A gateway may pass on only the tracker, which is then asked instead.
        return decode_as(raw, Decoder(Domain), "domain")


def _read_messages(route: RasaRoute, reply: Reply) -> list[str]:
    """Sets the reply's text and buttons from the webhook's messages, and returns their texts."""
    messages = decode_as(reply.raw, _MESSAGES, _MESSAGE_LIST)
    if not messages:
        raise TurnError("empty", phrase("error.rasa_silent"))
    texts = [as_text(message["text"]) for message in messages if message.get("text")]
    reply.text = texts or as_text(messages)  # A reply with only an image is still a reply.
    for message in messages:
        if buttons := message.get("buttons"):
            route.reader.fill(reply, {"buttons": buttons})
    return texts
