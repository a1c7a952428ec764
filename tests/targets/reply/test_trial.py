"""What the trial refuses, and what it then offers."""

import json

import pytest

from tests.targets.reply.trying import booking, try_bot

INTENTS = [{"text": f"q{n}", "intent": f"i{n}"} for n in range(3)]
RARELY_SENSITIVE = [{"text": f"q{n}", "sensitive": n == 40} for n in range(200)]


def labelled(shape, label="intent"):
    return lambda conversation: shape(conversation.case[label])


@pytest.mark.parametrize(
    ("shape", "offered"),
    [
        (lambda x: {"data": {"cls": x}}, {"intent": "data.cls"}),
        (lambda x: {"text": "hi", "意图": x}, {"text": "text", "intent": '"意图"'}),
        (lambda x: {"out": json.dumps({"top": x})}, {"intent": "from_json(out).top"}),
        (lambda x: {"intent": [[x, 0.6], ["z", 0.4]]}, {"ranking": "intent"}),
        (lambda x: x.encode(), None),
    ],
)
def test_the_mapping_that_is_offered_works(shape, offered):
    tried = try_bot(labelled(shape), "intent", INTENTS)
    assert tried.offered == offered
    assert offered or 'reply: {intent: "@"}' in tried.problem
    again = try_bot(labelled(shape), "intent", INTENTS, reply=offered or {"intent": "@"})
    assert again.outcomes == ["right"] * 3


@pytest.mark.parametrize("key", ["items", "answers"])
def test_a_batch_is_refused_too(key):
    def answer(conversation):
        return {key: [{"intent": {"cls": f"i{text[1]}"}} for text in conversation.message.texts]}

    tried = try_bot(answer, "intent", INTENTS, batch=3)
    assert tried.offered["intent"] == "intent.cls"
    assert try_bot(answer, "intent", INTENTS, batch=3, reply=tried.offered).outcomes == ["right"]


def test_slots_that_cannot_be_read_are_refused_though_the_first_turn_had_none():
    bot = booking(lambda held: {"slots": [{"k": slot, "v": held[slot]} for slot in held]})
    tried = try_bot(bot)
    assert '"k":"city"' in tried.problem
    assert try_bot(bot, target={"reply": tried.offered}).outcomes == ["success"] * 2


def test_mapped_slots_that_never_come_are_refused():
    mapping = {"ask": "ask", "done": "done", "slots": "slot"}
    tried = try_bot(booking(lambda held: {"slots": held}), target={"reply": mapping})
    assert "found no `slots`" in tried.problem and tried.offered == mapping | {"slots": "slots"}


@pytest.mark.parametrize(("wrong", "right"), [("", "out."), ("data.", "out."), ("data.", "")])
def test_one_offer_mends_every_path_with_the_same_wrong_prefix(wrong, right):
    def bot(conversation):
        said = booking(lambda held: {"order": held or None})(conversation)
        return {"out": said, "id": 1} if right else said | {"id": 1}

    keys = {"text": "text", "ask": "ask", "slots": "order", "done": "done"}
    dead = {name: wrong + key for name, key in keys.items()}
    offered = try_bot(bot, target={"reply": dead | {"intent": "nowhere"}}).offered
    assert offered == {name: right + key for name, key in keys.items()} | {"intent": "nowhere"}
    assert try_bot(bot, target={"reply": offered}).outcomes == ["success"] * 2


def test_an_offer_mends_a_test_and_leaves_a_path_that_reads():
    body = {"out": {"text": "Hello there", "state": "open", "error": "x"}, "error": None}
    mapping = {"text": "text", "done": "state == 'closed'", "error": "error"}
    tried = try_bot(lambda _: body, target={"reply": mapping})
    assert tried.offered == mapping | {"text": "out.text", "done": "out | state == 'closed'"}


@pytest.mark.parametrize(
    ("target", "warns"),
    [
        ({"request": {"q": "{text}", "session": "abc"}}, True),
        ({"request": {"q": "{text}", "session": "{uuid}"}}, True),
        ({"request": {"q": "{text}"}, "headers": {"X-Chat": "{session}"}}, False),
        ({"request": {"messages": "{history}"}}, False),
        ({"request": {"q": "{text}", "in": "{thread}"}, "capture": {"thread": "id"}}, False),
        ({}, False),
    ],
)
def test_turns_that_nothing_ties_together_are_noted(target, warns):
    notes = try_bot(booking(lambda held: {"slots": held}), target=target).notes
    assert ["which conversation" in note for note in notes] == [True] * warns


def test_a_filter_whose_flag_is_never_found_is_refused():
    bot = labelled(lambda flag: {"text": "ok", "success": True, "is_blocked": flag}, "sensitive")
    tried = try_bot(bot, "sensitive", RARELY_SENSITIVE)
    assert "found no `sensitive`" in tried.problem and tried.offered["sensitive"] == "is_blocked"


def test_a_filter_that_leaves_out_what_is_false_is_asked_a_sensitive_text():
    bot = labelled(lambda flag: {"text": "ok"} | ({"sensitive": True} if flag else {}), "sensitive")
    tried = try_bot(bot, "sensitive", RARELY_SENSITIVE)
    assert (tried.trial_turns, set(tried.outcomes)) == (2, {"right"})


def test_a_bot_that_rejects_everything_is_scored():
    tried = try_bot(lambda _: {"rejected": True}, "intent", INTENTS)
    assert tried.outcomes == ["rejected"] * 3


def test_after_the_trial_a_reply_that_cannot_be_read_is_a_failed_turn():
    answers = iter(["i0", "i1", "i2", {"cls": "i0"}])
    tried = try_bot(lambda _: {"intent": next(answers)}, "intent", INTENTS)
    assert (tried.trial_turns, tried.outcomes[-1]) == (1, "bad_reply")


@pytest.mark.parametrize(
    ("body", "hint"),
    [
        (b"<!DOCTYPE html><title>Sign in</title>", "That is a web page."),
        (b'data: {"intent": "a"}\n\n', "Those are server-sent events"),
        ({"error": 10000, "intent": "a"}, "If that code means success"),
        (b'{"intent": "a', None),
        ("天气".encode("gbk"), None),
        (b"", None),
        ({"took": 3}, None),
        ({"error": "out of memory"}, None),
    ],
)
def test_a_hint_is_given_only_where_it_can_help(body, hint):
    first, *rest = try_bot(lambda _: body, "intent", INTENTS).problem.strip().splitlines()
    assert first.startswith("the trial of s failed")
    assert rest[-1].startswith(hint) if hint else not rest
