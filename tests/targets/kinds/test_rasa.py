"""Against a stand-in, for what the real bot of test_real_rasa.py does not do."""

import asyncio
import json
from collections import Counter, defaultdict

import pytest
from aiohttp import web

from loadeval.core.errors import InputError
from loadeval.targets.kinds.rasa.domain import read_domain
from tests.support.bots import serve
from tests.support.cli import loadeval, write_scenario
from tests.support.hold import hold

DOMAIN = {
    "slots": {"food": {}, "area": {}},
    "forms": {"table": {"required_slots": ["area", "food"]}},
    "responses": {
        "utter_ask_area": [{"text": "Welcome.\n\nWhere?"}],
        "utter_ask_table_food": [{"text": "What food in the {area}?"}],
        "utter_default": [{"text": "Sorry?"}],
    },
}


class Rasa:
    """A form that asks for the area first, and clears its slots as it closes."""

    def __init__(self, deaf_once=(), domain=DOMAIN, closing="Booked."):
        self.deaf_once, self.domain, self.closing = set(deaf_once), domain, closing
        self.events, self.slots, self.reads = defaultdict(list), defaultdict(dict), []

    async def __call__(self, request):
        if request.path == "/webhooks/rest/webhook":
            body = await request.json()
            return [{"text": text} for text in self.hear(body["sender"], body["message"])]
        if request.query.get("token") != "a&b":
            return web.Response(status=401)
        if request.path == "/domain":
            return self.domain
        if request.path == "/model/parse":
            return json.loads((await request.json())["text"])
        sender = request.path.split("/")[2]
        self.reads.append(wanted := request.query["include_events"])
        return {
            "slots": (slots := self.slots[sender]),
            "active_loop": {"name": "table"} if slots.get("requested_slot") else {},
            "events": None if wanted == "NONE" else self.events[sender],
        }

    def hear(self, sender, text):
        events, slots = self.events[sender], self.slots[sender]

        def put(name, value):
            slots[name] = value
            events.append({"event": "slot", "name": name, "value": value})

        events.append({"event": "user", "text": text, "parse_data": {"intent": {"name": "x"}}})
        asked = slots.get("requested_slot")
        if text == "yes":
            return ["Done."]
        if text in self.deaf_once:
            self.deaf_once.remove(text)
            events += [{"event": "slot", "name": asked, "value": text}, {"event": "rewind"}]
            return ["Sorry?"]
        if not asked:
            events.append({"event": "active_loop", "name": "table"})
            put("requested_slot", "area")
            return ["Welcome.", "Where?"]
        put(asked, text)
        if asked == "area":
            put("requested_slot", "food")
            return [f"What food in the {text}?"]
        put("requested_slot", None)
        events += [{"event": "active_loop", "name": None}, {"event": "reset_slots"}]
        slots.clear()
        return [self.closing]


def converse_with(bot, keys=None, **options):
    with serve(bot) as url:
        return hold({"kind": "rasa", "url": url, "token": "a&b"} | (keys or {}), **options)


def test_one_tracker_read_scores_every_turn_even_of_a_form_that_clears():
    held = converse_with(bot := Rasa(), count=3)
    assert (held.said, held.outcomes) == (["hello", "north", "thai"], ["success"] * 3)
    assert (held.checks("right"), held.checks("wrong")) == ({"food": 3, "area": 3}, {})
    assert bot.reads == ["ALL"] * 3
    assert held.window.by("untimed_requests", 0) == {"domain": 1, "tracker": 3}


def test_after_a_fallback_the_user_answers_again():
    held = converse_with(bot := Rasa(deaf_once=["north"]))
    assert (held.said, held.outcomes) == (["hello", "north", "north", "thai"], ["success"])
    assert (held.checks("wrong"), bot.reads) == ({"area": 1}, ["ALL"])


def test_a_checking_user_needs_a_read_for_each_turn():
    held = converse_with(bot := Rasa(), user_types={"checking": 1})
    assert (held.outcomes, bot.reads) == (["success"], ["NONE", "NONE", "ALL"])


def test_questions_that_the_domain_lacks_are_read_from_the_tracker():
    held = converse_with(Rasa(domain=DOMAIN | {"responses": {}}))
    assert (held.said, held.outcomes) == (["hello", "north", "thai"], ["success"])


def test_a_confirmation_after_the_form_is_answered():
    held = converse_with(Rasa(closing="Shall I?"), rules=[{"when": "shall i", "confirm": "yes"}])
    assert (held.said[-1], held.conversation.replies[-1].done, held.outcomes) == (
        "yes",
        True,
        ["success"],
    )


def test_a_long_session_stops_fetching_its_whole_history():
    held = converse_with(bot := Rasa(), count=100, dialogues_per_session=100)
    assert set(held.outcomes) == {"success"} and len(bot.slots) == 1
    assert bot.reads.count("ALL") == 34


def test_the_tracker_read_is_no_part_of_the_latency():
    async def slow(request):
        await asyncio.sleep(0.5 * ("tracker" in request.path))
        return await bot(request)

    bot = Rasa()
    assert converse_with(slow).times("latency").max_ns < 0.5e9


def test_without_the_api_the_domain_comes_from_files(tmp_path):
    for name, part in DOMAIN.items():
        (tmp_path / f"{name}.yml").write_text("\ufeff" + json.dumps({name: part}))
    held = converse_with(Rasa(), {"api": False, "domain": str(tmp_path), "token": None})
    assert (held.said, held.outcomes) == (["hello", "north", "thai"], ["finished"])
    assert not held.window.total("untimed_requests")


@pytest.mark.parametrize("text", [None, "", "- a", "a: [", "responses: 3", "\0"])
def test_a_bad_domain_file_is_refused_by_name(tmp_path, text):
    if text is not None:
        (tmp_path / "domain.yml").write_text(text)
    with pytest.raises(InputError, match=r"domain\.yml"):
        read_domain(tmp_path / "domain.yml")


@pytest.mark.parametrize(
    ("path", "answer", "kind", "hint"),
    [
        ("webhook", list, "empty", "no message"),
        ("webhook", lambda: {"a": 1}, "bad_reply", "list of messages"),
        ("tracker", lambda: web.Response(status=404), "http_404", "--enable-api"),
        ("tracker", lambda: {"slots": {}, "events": []}, "bad_reply", "lacks messages"),
    ],
)
def test_failures_name_their_cause(path, answer, kind, hint):
    async def broken(request):
        return answer() if request.path.endswith(path) else await bot(request)

    bot = Rasa()
    error = converse_with(broken).conversation.error
    assert error.kind == kind and hint in str(error.detail)


def test_without_a_domain_the_tracker_is_asked_each_turn():
    async def gateway(request):
        return web.Response(status=404) if request.path == "/domain" else await bot(request)

    bot = Rasa()
    conversation = converse_with(gateway).conversation
    assert ([reply.ask for reply in conversation.replies], conversation.outcome) == (
        ["area", "food", None],
        "success",
    )
    assert bot.reads == ["NONE"] * 3


def test_a_slow_tracker_takes_no_user_off_the_load_and_adds_none(tmp_path):
    bot, busy, peaks = Rasa(), Counter(), Counter()

    async def slow(request):
        kind = request.path.split("/")[1]
        busy[kind] += 1
        peaks[kind], peaks["all"] = max(peaks[kind], busy[kind]), max(peaks["all"], busy.total())
        await asyncio.sleep(0.05)
        busy[kind] -= 1
        return await bot(request)

    (tmp_path / "tasks.csv").write_text("food,area\n" + "thai,north\n" * 30)
    with serve(slow) as url:
        write_scenario(tmp_path, url, target={"kind": "rasa", "token": "a&b"})
        figures = loadeval(tmp_path, "eval", "--users", 3).summary["dialogues"]
    assert (figures["ended"], figures["success_rate"]) == (30, 1)
    assert (peaks["webhooks"], peaks["all"] > 3) == (3, True)


FAQ = {"response_selector": {"all": ["faq"], "faq": {"response": {"intent_response_key": "faq/a"}}}}


@pytest.mark.parametrize(
    ("intent", "rest", "label", "right"),
    [
        ("faq", FAQ, {"intent": "faq/a"}, True),
        ("faq", FAQ, {"intent": "faq/b"}, False),
        ("faq", FAQ, {"intent": "faq"}, True),
        ("greet", FAQ, {"intent": "faq/a"}, False),
        ("nlu_fallback", {}, {"reject": True}, True),
        ("x", {"entities": [{"entity": "a", "value": 1}]}, {"intent": "x", "entities": []}, False),
    ],
)
def test_parses_are_judged(intent, rest, label, right):
    case = {"text": json.dumps({"intent": {"name": intent}} | rest)} | label
    held = converse_with(Rasa(), {"reply": {"done": "[0].custom.done"}}, cases=[case])
    assert held.window.by("judged", 1) == {"right" if right else "wrong": 1}


def test_a_scripted_conversation_goes_through_the_webhook():
    turns = [{"text": "hi", "ask": "area"}, {"text": "north", "slots": {"area": "north"}}]
    held = converse_with(Rasa(), cases=[{"turns": turns}], suite={"function": "multi_turn"})
    assert held.window.by("judged", 1) == {"right": 1}


CARD = {"entity": "card", "value": "gold", "extractor": "DIETClassifier"}
DATE = {
    "entity": "time",
    "value": "2030-01-02",
    "text": "soon",
    "extractor": "DucklingEntityExtractor",
}


@pytest.mark.parametrize(
    ("found", "labels", "right"),
    [
        ([CARD, DATE], {"card": "gold"}, True),
        ([DATE | {"value": {"from": 1}}], {}, True),
        ([DATE], {"time": "soon"}, True),
        ([DATE], {"time": "2030-01-02"}, True),
        ([DATE], {"time": "today"}, False),
        ([CARD | {"entity": "time", "value": "now"}, DATE], {"time": "now"}, True),
        ([CARD, DATE], {}, False),
    ],
)
def test_a_pretrained_extractor_is_judged_only_on_types_that_the_case_marks(found, labels, right):
    entities = [{"entity": kind, "value": value} for kind, value in labels.items()]
    case = {"text": json.dumps({"entities": found}), "entities": entities}
    held = converse_with(Rasa(), cases=[case], suite={"function": "entities"})
    assert held.outcomes == ["right" if right else "wrong"]
