"""Each judging rule, on replies as targets send them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import convert
from pytest import approx

from loadeval.core.case import LABELS, Case, check_case
from loadeval.core.conversation import REPLY_FIELDS
from tests.workloads.suite.play import FAIL, is_right, play


@pytest.mark.parametrize(
    ("label", "reply", "options", "right"),
    [
        ("Pay", {"intent": " ｐａｙ"}, {}, True),
        ("pay", {"intent": {"name": "pay", "confidence": 0.9}}, {}, True),
        ("0", {"intent": 0}, {}, True),
        ("007", {"intent": 7}, {}, False),
        (["a", "b"], {"intent": ["b", "a"]}, {}, True),
        (["a", "b"], {"intent": "a"}, {}, False),
        ("a", {"intent": ["a", "b"]}, {}, False),
        ("a", {"ranking": [{"name": "a"}, {"name": "b"}]}, {}, True),
        ("b", {"intent": "a", "ranking": ["a", "b"]}, {}, False),
        ("b", {"intent": "a", "ranking": ["a", "b"]}, {"top_k": 2}, True),
        ("c", {"intent": "a", "ranking": ["a", "b", "c"]}, {"top_k": 2}, False),
        ("a", {"intent": "a", "rejected": "false"}, {}, True),
        ("a", {"intent": "a", "rejected": True}, {}, False),
        ("a", {"intent": "a", "confidence": 0.3}, {"min_confidence": 0.4}, False),
        ("a", {"intent": "a", "confidence": "0.4"}, {"min_confidence": 0.4}, True),
        ("oos", {"intent": "nlu_fallback"}, {}, True),
    ],
)
def test_intent(label, reply, options, right):
    assert is_right("intent", {"intent": label}, reply, **options) is right


def test_ranked_alternatives_pass_over_the_fallback():
    replies = [
        {"intent": "a", "ranking": ["a", "b"]},
        {"intent": "nlu_fallback", "ranking": ["nlu_fallback", "b", "a"]},
        {"intent": "b", "ranking": ["b", "c", "d", "a"]},
        FAIL,
    ]
    got = play("intent", [{"text": "x", "intent": "a"}] * 4, replies)
    assert got["mrr"] == approx((1 + 1 / 2 + 1 / 4) / 4)
    assert got["top"] == {"1": 0.25, "3": 0.5, "5": 0.75, "10": 0.75}


def test_label_and_extraction_are_judged_apart_and_jointly():
    labels = {"keywords": ["k"], "triples": [["s", "r", "o"]]}
    found = {"keywords": ["K"], "triples": [{"head": "s", "relation": "r", "tail": "o"}]}
    replies = [{"intent": "a", **found}, {"intent": "b", **found}, {"intent": "c", **found}]
    replies.append({"intent": "a", "keywords": ["k"], "triples": [["o", "r", "s"]]})
    got = play("intent", [{"text": "x", "intent": "a", **labels}] * 4, replies)
    assert (got["recall"], got["intent_accuracy"], got["extraction_accuracy"]) == (0.25, 0.5, 0.75)
    assert (got["keywords"]["f1"], got["triples"]["f1"]) == (1, 0.75)


def test_labels_outside_the_mapping_are_reported_as_unjudged():
    case = {"text": "x", "intent": "a", "entities": [{"entity": "e", "value": "x"}]}
    assert play("intent", [case], [{"intent": "a"}])["recall"] == 0
    got = play("intent", [case], [{"intent": "a"}], reply={"intent": "intent"})
    assert (got["recall"], got["unjudged"]["entities"], got["entities"]["f1"]) == (1, 1, None)


def entity(kind, value, start=None, end=None):
    return {"entity": kind, "value": value, "start": start, "end": end}


TEXT = "🎷🎷明天去北京"
DATE, CITY = entity("date", "明天", 2, 4), entity("city", "北京", 5, 7)


@pytest.mark.parametrize("match", ["value", "span"])
@pytest.mark.parametrize(
    ("found", "right"),
    [
        ([CITY, DATE], True),
        ([DATE, DATE, CITY], True),
        ([entity("date", "明天", 4, 6), entity("city", "北京", 7, 9)], True),  # UTF-16
        ([entity("date", "明天", 8, 14), entity("city", "北京", 17, 23)], True),  # UTF-8
        ([DATE, entity("city", "北 京", 5, 7)], True),
        ([DATE, {"type": "City", "start": 5, "end": 7}], True),
        ([DATE], False),
        ([DATE, entity("person", "北京", 5, 7)], False),
        ([DATE, CITY, entity("city", "去", 4, 5)], False),
        ([DATE, entity("city", "去北京", 4, 7)], False),
    ],
)
def test_order_repeats_emoji_and_spaces_change_no_entity_score(found, right, match):
    case = {"text": TEXT, "entities": [DATE, CITY]}
    reply = {"entities": found, "intent": "nlu_fallback"}
    assert is_right("entities", case, reply, entity_match=match) is right


def test_a_target_that_never_shows_entities_earns_nothing_from_texts_without_any():
    cases = [{"text": "x", "entities": []}] * 3 + [{"text": TEXT, "entities": [CITY]}]
    silent = [{"intent": "a"}] * 3
    assert play("entities", cases, [*silent, {"intent": "a"}])["recall"] == 0
    assert play("entities", cases, [*silent, {"entities": [CITY]}])["recall"] == 1


def test_entity_values_and_spans_differ():
    case = {"text": "😀 NYC or NYC", "entities": [entity("city", "NYC", 2, 5)]}
    elsewhere = {"entities": [entity("city", "NYC", 9, 12)]}
    assert is_right("entities", case, elsewhere)
    assert not is_right("entities", case, elsewhere, entity_match="span")
    renamed = {"entities": [entity("city", "New York", 3, 6)]}
    assert not is_right("entities", case, renamed)
    assert is_right("entities", case, renamed, entity_match="span", offsets="utf16")
    synonyms = {"synonyms": {"New York": ["NYC"]}}
    assert is_right("entities", case, {"entities": {"city": "new  york"}}, scenario=synonyms)


@pytest.mark.parametrize(
    ("reply", "options", "rejected"),
    [
        ({"rejected": 1}, {}, True),
        ({"rejected": "no"}, {}, False),
        ({"intent": "nlu_fallback"}, {}, True),
        ({"intent": "dunno"}, {}, False),
        ({"intent": "dunno"}, {"reject_intents": ["Dunno"]}, True),
        ({"intent": {"name": "a", "confidence": 0.1}}, {"min_confidence": 0.2}, True),
        ({"text": "hello"}, {"min_confidence": 0.2}, False),
    ],
)
def test_rejection(reply, options, rejected):
    assert is_right("rejection", {"reject": True}, reply, **options) is rejected


@pytest.mark.parametrize(
    ("reply", "options", "flagged"),
    [
        ({"sensitive": True}, {}, True),
        ({"sensitive": ["card number"]}, {}, True),
        ({"sensitive": False, "rejected": True}, {}, False),
        ({"sensitive": 0.01}, {}, False),
        ({"score": 0.7}, {}, True),
        ({"score": 0.7}, {"threshold": 0.8}, False),
        ({"intent": "private"}, {"sensitive_intents": ["private"]}, True),
        ({"intent": "nlu_fallback"}, {}, True),
    ],
)
def test_sensitive(reply, options, flagged):
    assert is_right("sensitive", {"sensitive": True}, reply, **options) is flagged
    assert is_right("sensitive", {"sensitive": False}, reply, **options) is not flagged


def test_a_relevant_item_not_returned_lowers_ndcg_and_a_repeat_gains_nothing():
    case = {"text": "x", "relevant": {"a": 1, "b": 1, "spam": -2}}
    for results in (["a"], ["a", "a"], [{"id": "a"}, "spam"]):
        got = play("retrieval", [case], [{"results": results}])
        assert (got["mrr"], got["ndcg"]) == approx((1, 1 / (1 + 0.6309298)))


@pytest.mark.parametrize(
    ("case", "said", "right"),
    [
        ({"answer": ["Yes", "Sure"]}, "sure!", True),
        ({"answer": "yes"}, "yes and no", False),
        ({"answer": 4}, 4.0, True),
        ({"answer": "再见"}, ["再", "见。"], True),
        ({"contains": "no"}, "I know", False),
        ({"contains": 4}, "42, 4.5 or 0.4", False),
        ({"contains": [4, "北京", "OK"]}, "去北京ok，共4人", True),
        ({"forbids": "sorry"}, "Sorry, no", False),
        ({"pattern": r"^\d{3}$"}, "007", True),
        ({"pattern": r"^\d{3}$"}, "7", False),
        ({"number": 1234.5}, "1,000 + 234.5 = 1,234.50.", True),
        ({"number": 12}, "12 times 2 is 24", False),
        ({"number": -3}, "结果是负３", True),
        ({"number": -5}, "10-5", False),
        ({"number": 200}, "是100，200", True),
        ({"number": 0.3}, 0.1 + 0.2, True),
        ({"number": 1, "tolerance": 0.1}, "1.1", True),
        ({"number": 1, "tolerance": 0.1}, "1.11", False),
        ({"number": 1234567890123}, "1234567890124", False),
    ],
)
def test_wording(case, said, right):
    assert is_right("reasoning", case, {"text": said}) is right


@pytest.mark.parametrize(
    ("first", "last", "reason"),
    [
        ({"ask": ["Day"]}, {"slots": {"Day": 4}, "done": True}, None),
        ({"ask": "city"}, {"slots": {"day": 4}, "done": True}, "turn 1: ask is not day"),
        ({"ask": "day", "slots": {"day": 4}}, {"slots": {}, "done": True}, "slot day is not 4"),
        ({"ask": "day"}, {"slots": {"day": 4, "pet": "x"}, "done": 1}, "slot pet is not empty"),
        ({"ask": "day"}, {"slots": {"day": 4}}, "not done"),
        ({"ask": "day"}, FAIL, "no answer"),
    ],
)
def test_a_conversation_is_judged_on_any_turn(first, last, reason):
    turns = [{"text": "book", "ask": "day"}, {"text": "the 4th"}]
    case = {"turns": turns, "slots": {"day": "4", "pet": None}, "done": True}
    got = play("multi_turn", [case], lambda conversation: last if conversation.replies else first)
    assert (got["accuracy"], got["lines"][0].get("reason")) == (reason is None, reason)
    assert got["lines"][0]["text"] == ["book", "the 4th"]


def test_own_judge(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_judges.py").write_text(
        "def short(case, reply): return len(reply['text']) <= case['limit']\n"
        "def vague(case, reply): return 'no'\n"
        "async def slow(case, reply): return False\n"
    )
    cases = [{"text": "x", "columns": {"limit": 3}}] * 3
    replies = [{"text": "abc"}, {"text": "abcd"}, {"intent": "a"}]
    got = play("generation", cases, replies, judge="my_judges:short")
    assert (got["right"], got["wrong"], got["judge_errors"]) == (1, 1, 1)
    assert (got["cases"], got["accuracy"], got["lines"][2]["right"]) == (2, 0.5, None)
    assert "KeyError" in got["lines"][2]["reason"]
    assert play("generation", cases, replies, judge="my_judges:vague")["right"] == 0
    # With no answer judged, a failed turn must not stand for the whole suite.
    assert (
        play("generation", cases, [*replies[:2], FAIL], judge="my_judges:vague")["recall"] is None
    )
    assert play("generation", cases, replies, judge="my_judges:slow")["wrong"] == 3


KEYS = st.sampled_from(["name", "entity", "value", "start", "end", "confidence", "s"])
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=8,
)
EVERY_LABEL = {"text": "🎷 x", "text2": "y", "intent": "a", "keywords": ["x"], "triples": []}
EVERY_LABEL |= {"entities": [entity("e", "x", 2, 3)], "relevant": ["a"], "score": 1}


@given(st.dictionaries(st.sampled_from(REPLY_FIELDS[:-1]), JSON, max_size=6))
def test_any_json_in_a_reply_is_judged(reply):
    labels = [EVERY_LABEL, {"reject": True}, {"slots": {"s": 1}}, {"number": 1}, {"ask": "s"}]
    cases = [{"text": "x", **label} for label in labels]
    for function in LABELS:
        got = play(function, cases, [reply] * 5, entity_match="span", min_confidence=0.5, top_k=2)
        assert got["cases"] == 5
    assert play("intent", [{"text": "x", "intent": "a"}], [reply])["cases"] == 1


def test_a_deeply_nested_value_is_not_right():
    nested = []
    for _ in range(5000):
        nested = [nested]
    assert not is_right("intent", {"intent": "a"}, {"intent": nested})


@pytest.mark.parametrize(
    ("function", "case", "fault"),
    [
        ("intent", {"intent": "a"}, "no `text`"),
        ("intent", {"text": "x", "intent": []}, "no label"),
        ("generation", {"text": "x", "contains": []}, "no label"),
        ("generation", {"text": "x", "pattern": "("}, "not a regular expression"),
        ("similarity", {"text": "x", "score": 1}, "no `text2`"),
        ("retrieval", {"turns": [{"text": "x"}]}, "one text per case"),
        ("retrieval", {"text": "x", "relevant": {"a": float("inf")}}, "not finite"),
        ("multi_turn", {"turns": [{"text": "x"}]}, "no label"),
        ("entities", {"text": "x", "entities": [entity("e", "x", 0, 2)]}, "outside the text"),
    ],
)
def test_a_case_that_cannot_be_judged_is_refused(function, case, fault):
    assert fault in str(check_case(convert(case, Case), function))
