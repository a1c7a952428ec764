"""Rasa Pro's flows, against a stand-in that logs events in the order of its flow executor."""

from collections import defaultdict

import pytest

from tests.support.bots import serve
from tests.support.hold import hold

QUESTIONS = {"area": "Where?", "food": "What food?", "continue_conversation": "Anything else?"}
RESPONSES = {f"utter_ask_{slot}": [{"text": text}] for slot, text in QUESTIONS.items()}
SORRY = "Sorry, I am having trouble with that. Please try again in a few minutes."


class Talk:
    """Each method is a step of a flow. A bot is a generator of the steps of each turn."""

    def __init__(self, bot, rephrases):
        self.events, self.stack, self.slots, self.texts = [], [], {}, []
        self._turns, self._rephrases = bot(self), rephrases

    def hear(self, text):
        self.heard, self.texts = text, []
        self.events.append(
            {"event": "user", "text": text, "parse_data": {"intent": {"name": None}}}
        )
        next(self._turns, None)
        return [{"text": text} for text in self.texts or ["Goodbye."]]

    def set(self, name, value, **more):
        self.slots[name] = value
        self.events.append({"event": "slot", "name": name, "value": value} | more)

    def start(self, flow, metadata=None, **frame):
        self.stack.append({"flow_id": flow} | frame)
        self.events.append({"event": "flow_started", "flow_id": flow, "metadata": metadata})

    def end(self, *reset):
        for name in reset:
            self.set(name, "initial", metadata={"reset": True})
        self.events.append({"event": "flow_completed", "flow_id": self.stack.pop()["flow_id"]})

    def say(self, text, pattern="pattern_chitchat", **metadata):
        self.start(pattern, metadata)
        self.texts.append(text)
        self.end()

    def ask(self, slot):
        self.texts.append(
            f"Do tell me ({len(self.events)})" if self._rephrases else QUESTIONS[slot]
        )

    def collect(self, slot):
        self.start("pattern_collect_information", collect=slot)
        self.ask(slot)
        yield
        self.set(slot, self.heard)
        self.end()

    def wrap_up(self):
        self.start("pattern_completed")
        yield from self.collect("continue_conversation")
        self.end()


def books(talk, closing=lambda talk: talk.say("Booked.")):
    talk.start("book")
    yield from talk.collect("area")
    yield from talk.collect("food")
    closing(talk)
    talk.end("area", "food")
    yield from talk.wrap_up()


def books_in_silence(talk):
    return books(talk, lambda _: None)


def books_again_and_again(talk):
    while True:
        turns = books(talk)
        for _ in range(3):
            yield next(turns)
        talk.end()
        talk.end()


def calls_a_flow(talk):
    talk.start("book")
    talk.start("find_area")
    yield from talk.collect("area")
    talk.end()
    talk.say("Found.")
    yield from talk.collect("food")
    talk.end("area", "food")
    yield from talk.wrap_up()


def links_to_a_flow(talk):
    for slot in "area", "food":
        talk.start(f"find_{slot}")
        yield from talk.collect(slot)
        talk.say("Found.")
        talk.end(slot)
    yield from talk.wrap_up()


def greets_first(talk):
    talk.start("welcome")
    talk.say("Hello!")
    talk.end()
    yield
    yield from books(talk)


def mishears(talk):
    return books(talk, lambda talk: talk.set("food", "greek"))


def cancels(talk):
    return books(
        talk, lambda talk: talk.events.append({"event": "flow_cancelled", "flow_id": "book"})
    )


def fails_to_book(talk):
    return books(talk, lambda talk: talk.say("Oh dear.", "pattern_internal_error"))


def apologises_and_asks_again(text):
    def bot(talk):
        talk.start("book")
        yield from talk.collect("area")
        talk.say(text, "pattern_internal_error")
        yield from talk.collect("food")

    return bot


def never_ends(talk):
    talk.start("book")
    yield from talk.collect("area")
    yield from talk.collect("food")


def converse_with(bot, rephrases=False, keys=None, **options):
    talks = defaultdict(lambda: Talk(bot, rephrases))

    async def server(request):
        if request.path == "/domain":
            return {"slots": {slot: {} for slot in QUESTIONS}, "responses": RESPONSES}
        if request.method == "POST":
            body = await request.json()
            return talks[body["sender"]].hear(body["message"])
        talk = talks[request.path.split("/")[2]]
        events = talk.events if request.query["include_events"] == "ALL" else None
        return {"slots": talk.slots, "active_loop": {}, "stack": talk.stack, "events": events}

    with serve(server) as url:
        return hold({"kind": "rasa", "url": url} | (keys or {}), **options)


@pytest.mark.parametrize("user", ["guided", "checking"])
@pytest.mark.parametrize("rephrases", [False, True])
@pytest.mark.parametrize(
    ("bot", "outcome"),
    [
        (books, "success"),
        (books_in_silence, "success"),
        (calls_a_flow, "success"),
        (links_to_a_flow, "success"),
        (mishears, "wrong_value"),
        (cancels, "flow_cancelled"),
        (never_ends, "not_done"),
    ],
)
def test_a_dialogue_ends_as_its_flow_does(bot, outcome, rephrases, user):
    held = converse_with(bot, rephrases, user_types={user: 1})
    assert (held.said, held.outcomes) == (["hello", "north", "thai"], [outcome])
    assert held.checks("wrong") == ({"food": 1} if bot is mishears else {})


def test_a_flow_that_only_greets_does_not_end_the_task():
    assert converse_with(greets_first).outcomes == ["success"]


def test_a_long_session_is_still_scored():
    held = converse_with(books_again_and_again, count=40, dialogues_per_session=40)
    assert (held.outcomes, held.checks("right")) == (["success"] * 40, {"food": 40, "area": 40})


@pytest.mark.parametrize(
    ("bot", "keys", "answered"),
    [
        (fails_to_book, {}, 2),
        (apologises_and_asks_again("Oh dear."), {}, 1),
        (apologises_and_asks_again(SORRY), {}, 1),
        (apologises_and_asks_again(SORRY), {"api": False}, 1),
    ],
)
def test_an_internal_error_is_one_failed_turn(bot, keys, answered):
    held = converse_with(bot, keys=keys)
    assert held.window.by("turns", 1) == {"ok": answered, "target_error": 1}
    assert "pattern_internal_error" in str(held.conversation.error.detail)


@pytest.mark.parametrize(
    ("pattern", "error_type"),
    [
        ("pattern_cannot_handle", None),
        ("pattern_internal_error", "rasa_internal_error_user_input_too_long"),
    ],
)
def test_a_message_that_rasa_declines_is_a_rejection(pattern, error_type):
    def bot(talk):
        yield talk.say("Not that.", pattern, error_type=error_type)

    cases = [{"text": "x", "reject": True}]
    assert converse_with(bot, cases=cases, suite={"function": "generation"}).outcomes == ["right"]


@pytest.mark.parametrize(("bot", "outcome"), [(books, "right"), (cancels, "wrong")])
def test_a_scripted_conversation_is_done_only_if_its_flow_completes(bot, outcome):
    turns = [{"text": "hi", "ask": "area"}, {"text": "north"}, {"text": "thai", "done": True}]
    held = converse_with(bot, cases=[{"turns": turns}], suite={"function": "multi_turn"})
    assert held.outcomes == [outcome]
