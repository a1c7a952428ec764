"""`kind: rasa`: conversations through the REST channel, and single texts through /model/parse."""

import asyncio
import re
from typing import Any
from urllib.parse import quote

from loadeval.core.conversation import Conversation, Reply
from loadeval.core.errors import InputError, TurnError
from loadeval.core.meter import Meter
from loadeval.core.template import Body, Placeholders, as_text
from loadeval.scenario.chat import RasaTarget
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import Suite
from loadeval.targets.base import Channel, Target
from loadeval.targets.fixed import added_request, below, suites_by_workload
from loadeval.targets.kinds.rasa.domain import NOT_UNDERSTOOD, Domain, Questions, read_domain
from loadeval.targets.kinds.rasa.tracker import Parse, State, Tracker, decoded
from loadeval.targets.mapping import ReplyMapping
from loadeval.targets.transport.agent import Web, WebChannel
from loadeval.targets.transport.request import Endpoint

_WEBHOOK = "/webhooks/rest/webhook"
_PARSED = ("intent", "entities", "rejection", "sensitive")
# The API gives all of a tracker's events or none. Past this many turns of earlier dialogues,
# a read after each turn without events is less work than one with them.
MAX_REPLAYED_TURNS = 100
_NO_API = "; start Rasa with --enable-api, or set `api: false`"


class _Route:
    def __init__(self, spec: RasaTarget, suite: Suite | None, names: Placeholders) -> None:
        place = f"suite '{suite.name}'" if suite else "target"
        token = f"token={quote(spec.token, safe='{}')}" if spec.token else ""

        def endpoint(method: str, path: str, *query: str) -> Endpoint:
            url = below(spec.url, path, suite, _WEBHOOK, "&".join(filter(None, query)))
            return Endpoint(method, url, spec.headers, names, place)

        self.parses = bool(suite and suite.function in _PARSED)
        request: dict[str, Any]
        if suite and self.parses:
            if not spec.api:
                raise InputError(f"{place}: function {suite.function} needs Rasa's API")
            self.turn, paths = endpoint("POST", "/model/parse", token), suite.reply
            request = {"text": "{text}"} | (added_request(spec, suite) if suite.request else {})
        else:
            self.turn, paths = endpoint("POST", _WEBHOOK), (suite and suite.reply) or spec.reply
            request = {"sender": "{session}", "message": "{text}"} | added_request(spec, suite)
            tracker = f"/conversations/{request['sender']}/tracker"
            self.state = endpoint("GET", tracker, "include_events=NONE", token)
            self.events = endpoint("GET", tracker, "include_events=ALL", token)
            self.domain = endpoint("GET", "/domain", token)
        self.body = Body(request, names, f"{place}: request")
        self.mapping = ReplyMapping(paths) if paths else None
        self.mapped = list(paths or ())


class Rasa(Target):
    def __init__(self, scenario: Scenario, meter: Meter) -> None:
        spec = scenario.target
        assert isinstance(spec, RasaTarget)
        names = Placeholders(scenario.captured)
        self.web, self.api = Web(scenario, meter), spec.api
        self.releases_users = spec.api
        self.routes = {s: _Route(spec, x, names) for s, x in suites_by_workload(scenario).items()}
        self.questions: Questions | None = None  # until the first user has fetched the domain
        self.fetching = asyncio.Lock()
        if spec.domain or not spec.api:
            domain = read_domain(scenario.path(spec.domain)) if spec.domain else Domain()
            self.questions = Questions(domain)
        rules = scenario.dialogues.rules if scenario.dialogues else []
        self.rules = [re.compile(rule.when, re.I | re.M) for rule in rules if not rule.end]

    def channel(self) -> Channel:
        return RasaChannel(self)


class RasaChannel(WebChannel):
    def __init__(self, target: Rasa) -> None:
        super().__init__(target.web)
        self._target = target
        self._asked: Any = None  # the slot that this dialogue's open question is about
        self._closed = False  # a form has closed in this dialogue
        self._unread = False  # some turn of it has no slots yet
        self._turn_request = ""

    async def open(self, conversation: Conversation) -> None:
        for origin in {route.turn.origin for route in self._target.routes.values()}:
            await self.connect(origin)

    async def begin(self, conversation: Conversation) -> None:
        target, route = self._target, self._target.routes[conversation.workload]
        if target.questions or route.parses:
            return
        async with target.fetching:
            if not target.questions:
                try:
                    raw = await self._ask_api("domain", conversation, route.domain)
                except TurnError as error:
                    if error.kind != "http_404":
                        raise
                    raw = b"{}"  # a gateway may pass on only the tracker, which is then asked
                target.questions = Questions(decoded(raw, Domain, "domain"))

    async def send(self, conversation: Conversation) -> Reply:
        route = self._target.routes[conversation.workload]
        self._turn_request = ""
        _, raw, ended_ns = await self.fetch(
            conversation, route.turn.request(conversation), route.body.json(conversation)
        )
        reply = Reply(raw=raw, ended_ns=ended_ns)
        if not route.parses:
            await self._hear(conversation, route, reply)
        elif not route.mapping:
            decoded(raw, Parse, "parse").fill_in(reply, conversation.case.get("intent"))
        _apply_mapping(route, reply)
        return reply

    async def _hear(self, conversation: Conversation, route: _Route, reply: Reply) -> None:
        target, questions = self._target, self._target.questions
        assert questions
        messages = decoded(reply.raw, list[dict[str, Any]], "list of messages")
        if not messages:
            raise TurnError(
                "empty", "Rasa answered with no message, as it does when handling fails"
            )
        texts = [as_text(message["text"]) for message in messages if message.get("text")]
        reply.text = texts or as_text(messages)  # only an image, say
        reply.buttons = next((m["buttons"] for m in reversed(messages) if m.get("buttons")), None)
        if not conversation.replies:
            self._asked, self._closed, self._unread = None, False, False
        meanings = questions.meanings(texts)
        if meanings == {NOT_UNDERSTOOD}:
            reply.rejected, reply.ask = True, self._asked  # a person would answer again
        elif len(meanings) == 1:
            (reply.ask,) = meanings
        ruled = any(rule.search(reply.said()) for rule in target.rules)

        if target.api:
            # Only the tracker knows whether a form has closed, or has asked in words of its own.
            # A returning user's form may close at once, on the slots of the last dialogue.
            earlier = conversation.turn - len(conversation.messages)
            in_doubt = (
                self._asked or (earlier and not conversation.replies) or not questions.complete
            )
            unclear = len(meanings) > 1 or (in_doubt and not meanings)
            state_only = earlier > MAX_REPLAYED_TURNS or questions.unknown
            state = None
            if (unclear or ruled) and not state_only:
                state = await self._replay(conversation, route, [*conversation.replies, reply])
            elif state_only or (
                conversation.needs_slots and conversation.variant in ("checking", "custom")
            ):
                state = (await self._tracker(conversation, route.state)).now()
                state.fill_in(reply)
            else:
                self._unread = True
            if state and len(meanings) != 1:
                reply.ask = state.asks
                self._closed |= bool(state.closed_with or (self._asked and not state.in_form))
        self._asked = reply.ask
        # A question that follows the form, such as a confirmation, is still to be answered.
        reply.done = (self._closed and not reply.ask and not ruled) or None

    async def review(self, conversation: Conversation) -> None:
        route = self._target.routes[conversation.workload]
        if self._unread and not route.parses:
            await self._replay(conversation, route, conversation.replies)

    async def _replay(
        self, conversation: Conversation, route: _Route, replies: list[Reply]
    ) -> State:
        """Fills in every reply from the tracker's events, and returns the last state."""
        tracker = await self._tracker(conversation, route.events)
        texts = [message.text for message in conversation.messages]
        # A turn that failed may or may not have reached the tracker.
        states = tracker.after(texts) or tracker.after(texts[: len(replies)])
        if not states:
            raise TurnError("bad_reply", "the tracker lacks messages that Rasa has answered")
        for reply, state in zip(replies, states, strict=False):
            state.fill_in(reply)
            _apply_mapping(route, reply)
        self._unread = False
        return states[len(replies) - 1]

    async def _tracker(self, conversation: Conversation, endpoint: Endpoint) -> Tracker:
        self._turn_request = self._turn_request or super().last_request()
        if (
            conversation.release_user and not conversation.error
        ):  # after a failure the user may have to back off
            conversation.release_user()
        return decoded(await self._ask_api("tracker", conversation, endpoint), Tracker, "tracker")

    async def _ask_api(self, purpose: str, conversation: Conversation, endpoint: Endpoint) -> bytes:
        try:
            return await self.untimed(purpose, conversation, endpoint.request(conversation), b"")
        except TurnError as error:
            if error.kind == "http_404":
                raise TurnError(error.kind, f"there is no {purpose} to read{_NO_API}") from None
            raise

    def last_request(self) -> str:
        return self._turn_request or super().last_request()


def _apply_mapping(route: _Route, reply: Reply) -> None:
    """The scenario's own paths replace what was read."""
    if route.mapping:
        own = route.mapping.read(reply.raw, 0)
        for name in route.mapped:
            setattr(reply, name, getattr(own, name))
