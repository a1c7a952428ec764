"""The simulated user and its judge, joined in memory to scripted bots."""

from collections import Counter

import pytest

from loadeval.core.conversation import Conversation, Reply
from loadeval.core.errors import TurnError
from loadeval.core.window import Window
from loadeval.messages.plain import as_plain
from loadeval.scenario.root import from_plain
from loadeval.workloads.dialogue.figures import dialogue_figures
from loadeval.workloads.dialogue.workload import DialogueWorkload
from tests.support.bots import FormBot

TASK = {"food": "thai", "area": "north"}
MAPPED = {"text": "text", "slots": "slots"}


def hold(bot, rows=(TASK,), count=None, reply=MAPPED, top=None, **keys):
    """`bot` is a list of replies, or a function of session and text."""
    target = {"kind": "http", "url": "http://127.0.0.1", "reply": reply}
    scenario = from_plain({"target": target, "dialogues": {"tasks": "", **keys}, **(top or {})})
    workload, window, conversations = DialogueWorkload(scenario, list(TASK), rows), Window(), []
    for number in range(count or len(rows)):
        conversations.append(conversation := Conversation("dialogues", number, 0, str(number)))
        message = next(script := workload.script(conversation))
        while message:
            conversation.messages.append(message)
            answer = (
                bot(conversation.session, message.text)
                if callable(bot)
                else bot[len(conversation.replies)]
            )
            if answer is None:
                conversation.error = TurnError("timeout")
                break
            conversation.replies.append(Reply(**answer))
            message = script.send(conversation.replies[-1])
        workload.judge(conversation)
    workload.drain(window)
    return conversations, as_plain(dialogue_figures(window, scenario.dialogues, list(TASK)))


def said(conversation):
    return [message.text for message in conversation.messages]


class Faulty(FormBot):
    def hear(self, slot, text):
        return {"french": "dutch", "east": None}.get(text, text)


def test_figures_equal_a_hand_calculation():
    rows = [TASK, {"food": "french", "area": "south"}, {"food": "indian", "area": "east"}]
    _, figures = hold(Faulty().reply, rows, max_turns=6)
    # thai: 3 turns, right. french: 3 turns, food wrong. indian: 6 turns, area missed 4 times.
    assert figures["mean_length"] == 2 * (3 + 3 + 6) / 3
    assert (figures["completion_rate"], figures["success_rate"]) == (1, 1 / 3)
    assert figures["slot_accuracy"] == {"food": 2 / 3, "area": 2 / 6}
    assert figures["first_try_accuracy"] == {"food": 2 / 3, "area": 2 / 3}
    assert (figures["system_accuracy"], figures["mean_slot_accuracy"]) == (1, 0.5)
    assert +Counter(figures["outcomes"]) == {"success": 1, "wrong_value": 1, "max_turns": 1}
    assert {row["value"] for row in figures["causes"]["values"]} == {"french", "east"}


def test_a_checking_user_repeats_what_was_misheard_and_a_guided_one_does_not():
    wrong = {"ask": "area", "slots": {"food": "tie"}}
    bot = [{"ask": "food"}, wrong, {"ask": "area", "slots": {"food": "THAI "}}, {"slots": TASK}]
    assert said(hold(bot, user_types={"checking": 1})[0][0]) == ["hello", "thai", "thai", "north"]
    assert said(hold(bot)[0][0]) == ["hello", "thai", "north", "north"]


def test_a_random_user_ignores_the_question_and_states_new_pairs_first():
    conversations, _ = hold(
        lambda *_: {"ask": "food"}, count=200, max_turns=4, user_types={"random": 1}
    )
    assert all(
        sorted(said(conversation)[1:3]) == ["north", "thai"] for conversation in conversations
    )
    assert 70 < sum(said(conversation)[1] == "north" for conversation in conversations) < 130
    assert 70 < sum(said(conversation)[3] == "north" for conversation in conversations) < 130


def test_user_types_and_templates_are_drawn_by_weight():
    keys = {
        "user_types": {"guided": 3, "checking": 1},
        "templates": {"food": ["a {food}", "b {food}"]},
    }
    conversations, figures = hold(FormBot().reply, count=4000, **keys)
    assert figures["by_user_type"]["checking"]["ended"] == pytest.approx(1000, abs=100)
    assert sum(
        said(conversation)[1] == "a thai" for conversation in conversations
    ) == pytest.approx(2000, abs=120)


def test_the_user_volunteers_does_not_mind_and_answers_several_slots_at_once():
    misheard = {"ask": ["price", "Area"], "slots": {"food": "greek"}}
    conversations, figures = hold([{"text": "hi"}, misheard, {"slots": TASK}])
    assert said(conversations[0]) == ["hello", "thai", "I don't mind, north"]
    assert figures["slot_accuracy"] == {"food": 0, "area": 1}


def test_an_unknown_slot_asked_for_ever_ends_with_a_named_outcome():
    conversations, figures = hold(lambda *_: {"ask": "colour", "slots": {}})
    assert (conversations[0].outcome, len(conversations[0].messages)) == ("max_turns", 20)
    assert (figures["completion_rate"], figures["success_rate"]) == (0, 0)


def test_a_failed_turn_is_a_miss_in_every_figure():
    _, figures = hold([{"ask": "food", "slots": {}}, None])
    assert figures["slot_accuracy"] == {"food": 0, "area": None}
    assert (figures["success_rate"], figures["mean_length"]) == (0, 3)


def test_an_absent_slot_keeps_its_value_and_a_cleared_form_hides_only_the_last_statement():
    start = [{"ask": "food"}, {"ask": "area", "slots": {"food": "thai"}}]
    _, kept = hold([*start, {"slots": {"area": "north"}, "done": True}])
    _, cleared = hold([*start, {"slots": {"food": None, "area": None}, "done": True}])
    assert (kept["success_rate"], kept["slot_accuracy"]) == (1, {"food": 1, "area": 1})
    assert (cleared["success_rate"], cleared["slot_accuracy"]) == (1, {"food": 1, "area": None})


def test_a_bot_that_never_holds_anything_has_not_cleared_its_form():
    _, figures = hold(lambda *_: {"text": "ok", "slots": {}})
    assert (figures["success_rate"], figures["slot_accuracy"]) == (0, {"food": 0, "area": 0})


@pytest.mark.parametrize("lucky", ["0", "3"])
@pytest.mark.parametrize("opening", ["hello", "{food} in the {area}"])
def test_an_empty_closing_reply_is_a_loss_where_others_keep_their_slots(lucky, opening):
    def bot(session, text):
        if "north" not in text:
            return {"ask": "area", "slots": {"food": "thai"}} if text == "thai" else {"ask": "food"}
        return {"text": "ok", "done": True} | ({"slots": TASK} if session == lucky else {})

    assert hold(bot, count=4, reply=None, opening=[opening])[1]["success_rate"] == 0.25


def test_a_reply_that_is_not_done_has_not_cleared_its_form():
    sorry = {"text": "Sorry?", "slots": {}, "done": False}
    _, figures = hold([{"ask": "food"}, {"ask": "area", "slots": {"food": "thai"}}, sorry])
    assert (figures["success_rate"], figures["slot_accuracy"]["area"]) == (0, 0)


def test_a_bot_that_shows_no_slots_gets_null_not_zero():
    _, figures = hold(lambda *_: {"text": "ok"}, reply={"text": "text"}, user_types={"checking": 1})
    assert (figures["completion_rate"], figures["mean_length"]) == (1, 6)
    assert figures["success_rate"] is figures["system_accuracy"] is None
    assert figures["slot_accuracy"] == {"food": None, "area": None}


def test_values_match_as_text_or_by_synonym():
    bot = [{"slots": {"food": 4, "area": ["Downtown"]}, "done": True}]
    top = {"synonyms": {"centre": ["downtown"]}}
    rows = [{"food": "4", "area": "centre"}, {"food": "004", "area": "centre"}]
    conversations, _ = hold(bot, rows, top=top, opening=["{food} in the {area}"])
    assert {t.task["food"]: t.outcome for t in conversations} == {
        "4": "success",
        "004": "wrong_value",
    }


def test_patterns_read_a_bot_that_returns_only_text():
    texts = ["What FOOD?", ["Thai it is.", "Where?"], "Booked in the south."]
    patterns = {
        "ask": {"food": "what food", "area": "where"},
        "slots": {"food": r"(\w+) it is", "area": r"in the (\w+)"},
        "done": "booked",
    }
    conversations, figures = hold(
        [{"text": t} for t in texts], reply={"text": "text"}, patterns=patterns
    )
    assert (conversations[0].outcome, figures["slot_accuracy"]) == (
        "wrong_value",
        {"food": 1, "area": 0},
    )


@pytest.mark.parametrize("when", ["shall I book", r"book (?P<food>\w+) in the (?P<area>\w+)"])
def test_a_user_confirms_only_what_matches_its_task(when):
    texts = ["Shall I book thai in the northern?", "Shall I book thai in the north?"]
    bot = [*({"text": text} for text in texts), {"text": "Done", "done": True, "slots": TASK}]
    conversations, _ = hold(bot, rules=[{"when": when, "confirm": "yes", "deny": "no"}])
    assert (said(conversations[0]), conversations[0].outcome) == (
        ["hello", "no, north", "yes"],
        "success",
    )


def test_rules_say_pick_and_end():
    rules = [
        {"when": "your name", "say": "{name}"},
        {"when": "choose", "pick": "{food}"},
        {"when": "a person", "end": "handed_over"},
    ]
    buttons = [{"title": "Thai curry", "payload": "/a"}, {"title": "Thai", "payload": "/b"}]
    bot = [{"text": "your name?"}, {"text": "choose", "buttons": buttons}, {"text": "a person"}]
    conversations, figures = hold(
        bot, [TASK | {"name": "N", "opener": "hey"}], rules=rules, opening=["{task.opener}"]
    )
    assert (said(conversations[0]), figures["outcomes"]["handed_over"]) == (["hey", "N", "/b"], 1)
    conversations, _ = hold(
        [{"text": "choose", "buttons": [{"title": "greek"}]}], [TASK | {"name": "N"}], rules=rules
    )
    assert conversations[0].outcome == "no_such_button"


def test_each_message_has_its_own_task_and_session_however_many_tasks_share_a_value():
    rows = [{"food": f"dish{number}", "area": "north"} for number in range(1200)]
    templates = {"food": ["{food} in the {area}"], "area": ["{area}, for {session}"]}
    bot = [{"ask": "food"}, {"ask": "area"}, {"done": True}]
    conversations, _ = hold(bot, rows, count=2400, templates=templates)
    for talk in conversations:
        assert said(talk)[1:] == [f"{talk.task['food']} in the north", f"north, for {talk.session}"]


@pytest.mark.parametrize(("area", "success_rate"), [("north", 1), ("south", 0)])
def test_a_slot_that_the_task_lacks_does_not_change_the_outcome(area, success_rate):
    closing = {"done": True, "slots": {"food": "thai", "area": area, "tags": ["web"]}}
    _, figures = hold([{"ask": "food"}, {"ask": "area", "slots": {"food": "thai"}}, closing])
    assert figures["success_rate"] == success_rate
