import tracemalloc
from random import Random

import pytest

from loadeval.core.matching import fold
from loadeval.datasets.tasks import load_tasks
from loadeval.demo.booking import Booking
from loadeval.demo.sessions import Sessions
from loadeval.demo.vocabulary import Vocabulary, learn
from loadeval.scenario.root import from_plain


def customer(vocabulary=None, confirm=False, mishear=0.0):
    booking = Booking(vocabulary or learn("", ""), confirm, Random(1))
    session = Sessions(1, len(booking.slots)).open("s")
    return lambda text: booking.answer(session, text, mishear)


def test_it_asks_for_what_is_missing_and_then_starts_afresh():
    say = customer()
    texts = ("hello", "ＴＨＡＩ please", "I don’t mind", "cheap", "hello")
    replies = [say(text) for text in texts]
    assert [reply["ask"] for reply in replies] == ["food", "area", "pricerange", None, "food"]
    assert [reply["done"] for reply in replies] == [False, False, False, True, False]
    assert replies[3]["slots"] == {"food": "thai", "area": "any", "pricerange": "cheap"}
    assert replies[4]["slots"] == {}


@pytest.mark.parametrize(
    ("text", "spans"),
    [
        ("North  African food in the north", {"food": "North  African", "area": "north"}),
        ("northern and cheaper", {}),
        ("🙂想在城北吃东北菜", {"area": "城北", "food": "东北菜"}),
        ("my reference is west-1, cheap", {"pricerange": "cheap"}),
    ],
)
def test_entities_point_into_the_text(text, spans):
    entities = customer()(text)["entities"]
    assert {e["entity"]: text[e["start"] : e["end"]] for e in entities} == spans


def test_a_restated_value_replaces_the_old_and_the_language_follows_the_user():
    say = customer()
    assert say("我想吃川菜")["text"] == "好的，川菜。您想在哪个区域用餐？"
    reply = say("make it greek")
    assert reply["text"] == "Got it: greek. Which part of town?"
    assert reply["slots"] == {"food": "greek"}


def test_a_value_of_two_slots_goes_to_the_one_named_or_else_asked_for():
    say = customer(Vocabulary({"people": ["2", "4"], "stars": ["4", "4.5"], "day": ["monday"]}))
    assert say("4 stars")["slots"] == {"stars": "4"}
    assert say("4.5 then, and 4")["slots"] == {"people": "4", "stars": "4.5"}


@pytest.mark.parametrize(("no", "yes"), [("no", "yes please"), ("不对", "是的")])
def test_it_books_only_after_a_yes(no, yes):
    say = customer(confirm=True)
    assert say("cheap thai food, east")["text"].endswith("book a table for thai, east, cheap?")
    assert say("hmm")["ask"] == "confirm"
    assert say(no)["ask"] == ["food", "area", "pricerange"]
    assert not say(f"{yes}, but west")["done"]
    booked = say(yes)
    assert booked["done"] and booked["slots"]["area"] == "west"


@pytest.mark.parametrize(("share", "low", "high"), [(0.25, 440, 560), (1, 2000, 2000)])
def test_it_mishears_the_given_share(share, low, high):
    say = customer(mishear=share)
    assert low <= sum(say("east")["slots"]["area"] != "east" for _ in range(2000)) <= high


@pytest.mark.parametrize(
    ("file", "slots"),
    [
        ("multiwoz-db/restaurant_db.json", "food,area,pricerange"),
        ("crosswoz/restaurant_db.json", "名称,推荐菜,人均消费,评分"),
    ],
)
def test_it_learns_a_public_task_table(public_data, file, slots):
    path = str(public_data / file)
    dialogues = {"tasks": path, "slots": slots.split(",")}
    tasks = load_tasks(from_plain({"target": {"kind": "demo"}, "dialogues": dialogues}))
    vocabulary = learn(path, slots)
    for task in tasks.rows:
        say = customer(vocabulary)
        say("hello")
        *_, last = (say(task.get(slot, "随便")) for slot in tasks.slots)
        assert last["done"]
        for slot in tasks.slots:
            assert fold(last["slots"][slot]) == fold(task.get(slot, "any"))


def test_finished_sessions_never_push_out_open_ones():
    sessions = Sessions(10_001, 3)
    waiting = [sessions.open(f"open{n}") for n in range(10_000)]
    for n in range(30_000):
        sessions.release(sessions.open(f"done{n}"))
    assert all(sessions.open(session.id) is session for session in waiting)


def test_abandoned_sessions_take_no_more_memory():
    tracemalloc.start()
    sessions = Sessions(2000, 3)
    before = tracemalloc.get_traced_memory()[0]
    for n in range(10_000):
        sessions.open(f"{n:036}").reference = f"{n:020}"
    grown = tracemalloc.get_traced_memory()[0] - before
    tracemalloc.stop()
    assert grown < 100_000
