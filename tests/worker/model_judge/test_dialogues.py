"""A model judge reads what an agent has booked."""

import pytest

from loadeval.core.conversation import Reply
from tests.support.model import plain_judge
from tests.support.virtual_bot import Bot
from tests.worker.model_judge.support import CITIES, right_share


@pytest.fixture
def book(simulate, tmp_path):
    """`replies(task, messages)` gives the text or the whole reply of an agent that books tables."""

    def run(replies, judge=None, **keys):
        class Agent(Bot):
            async def answer(self, conversation, held, at_s):
                reply = replies(conversation.task, [one.text for one in conversation.messages])
                return Reply(text=reply) if isinstance(reply, str) else reply

        rows = (f"{city},{n % 3 + 2}\n" for n, city in enumerate(CITIES[:4]))
        (tmp_path / "tables.csv").write_text("city,people\n" + "".join(rows))
        keys |= {"tasks": "tables.csv", "opening": ["Book {city} for {people} people"]}
        keys["slots"] = ["city", "people"]
        simulation = simulate(judge=judge, workload="dialogues", bot=Agent(), section=keys)
        result = simulation.eval()
        result.prompts = simulation.prompts
        return result

    return run


def booked(task, _=None):
    return "Booked. city: {city}, people: {people}.".format(**task)


@pytest.mark.parametrize("shift", [0, 1])
def test_the_judge_can_tell_one_secret_from_another(book, shift):
    def reply(task, _):
        return booked({**task, "city": CITIES[(CITIES.index(task["city"]) + shift) % 4]})

    result = book(reply, secret=["city"])
    assert (result.verdict, right_share(result)) == [("pass", 1), ("fail", 0)][shift]
    assert not any(city in prompt for city in CITIES[:4] for prompt in result.prompts)
    assert "Oslo" not in (result.folder / "results.jsonl").read_text()


@pytest.mark.parametrize(
    ("script", "keys", "verdict"),
    [
        (["Shall I go ahead?", "{}"], {}, "pass"),
        (["需要我现在预订吗", "{}"], {}, "pass"),
        (["Anything else before I book?", "{}"], {}, "pass"),
        (["city: {city}, people: {people}. Shall I book?", "Sorry, it failed."], {}, "fail"),
        (["{} Is there anything else?", "Sorry, what?"], {}, "pass"),
        (["{} Would you like to change it?", "Sorry, what?"], {}, "pass"),
        (["{} Shall I send a reminder?"], {"max_turns": 1}, "pass"),
        (["{} Shall I send a reminder?", "And a map?", "And a menu?"], {}, "pass"),
        (["city: {city}, people: {people}. On which day?"] * 3, {}, "inconclusive"),
        (["Shall I go ahead?"], {"rules": [{"when": "name", "say": "Al"}]}, "inconclusive"),
    ],
)
def test_a_question_from_the_bot_is_answered_or_named(book, script, keys, verdict):
    result = book(lambda task, said: script[len(said) - 1].format(booked(task), **task), **keys)
    assert result.verdict == verdict
    assert ("judge.left_open" in result.codes) == (verdict == "inconclusive")


def test_slots_that_show_a_wrong_value_outweigh_the_judge(book):
    def reply(task, _):
        return Reply(text=booked(task), slots={"city": task["city"].replace("Oslo", "Atlantis")})

    outcomes = book(reply).summary["dialogues"]["outcomes"]
    assert (outcomes["success"], outcomes["wrong_value"]) == (3, 1)


@pytest.mark.parametrize(
    ("people", "verdict"),
    [("{} people", "pass"), ("{} guests", "inconclusive"), ("9 people", "fail")],
)
def test_the_judges_wording_does_not_fail_the_bot(book, people, verdict):
    result = book(lambda task, _: booked({**task, "people": people.format(task["people"])}))
    assert result.verdict == verdict


def test_a_judge_that_takes_values_from_a_refusal_passes_nothing(book):
    def judge(prompt, _):
        return plain_judge(prompt.replace("Sorry", "Well"))

    result = book(lambda task, _: f"Sorry, not {booked(task)}", judge)
    assert result.verdict == "inconclusive" and "judge.failed_checks" in result.codes
