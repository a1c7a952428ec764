"""Each field's spellings, through the mapping that a scenario makes."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from loadeval.core.conversation import Reply
from loadeval.scenario.root import from_plain
from loadeval.targets.mapping import ReplyMapping
from loadeval.targets.reply.reader import ReplyReader

OSLO = {"city": "Oslo"}
LOC = [{"entity": "LOC", "value": "北京"}]
RESOLVED = {"resolutionsPerAuthority": [{}, {"values": [{"value": {"name": "Oslo"}}]}]}
LOC_AT = [LOC[0] | {"start": 1, "end": 3}]


def read(document, paths=None, function="intent", words=None, **suite):
    target = {"kind": "demo", "reply": paths, "words": words or {}}
    suites = [{"name": "s", "data": "-", "function": function} | suite]
    scenario = from_plain({"target": target, "suites": suites})
    mapping = ReplyMapping(paths, reader=ReplyReader(scenario, scenario.suites[0]))
    return mapping.read(json.dumps(document).encode(), 0)


@pytest.mark.parametrize(
    ("field", "sent", "understood"),
    [
        ("text", 4.0, "4"),
        ("text", [{"type": "text", "text": "a"}, {"image": "x.png"}, None, "b"], ["a", "b"]),
        ("text", [{"type": "image", "url": "x.png"}], ["[image]"]),
        ("text", {"text": {"text": ["a"]}}, ["a"]),
        ("ask", {"type": "ElicitSlot", "slotToElicit": "city"}, "city"),
        ("text", [{"text": "a", "thought": True}, {"type": "reasoning", "text": "b"}, "c"], ["c"]),
        ("text", ["a", {"role": "user", "text": "b"}, "c", {"type": "follow_up"}], ["c"]),
        ("text", [{"response_type": "pause", "time": 5}, {"text": "a"}], ["a"]),
        ("text", [{"type": "card", "title": "a"}, {"card": {"subtitle": "b"}}], ["a", "b"]),
        ("text", [{"type": "card", "fields": [{"name": "people", "value": 4}]}], ["people: 4"]),
        ("text", [{"text": "a", "facts": {"city": "Oslo", "map": {}}}], ["a", "city: Oslo"]),
        ("slots", {"day": {"value": 1, "confirmationStatus": "DENIED"}}, {"day": "1 (denied)"}),
        ("slots", [{"name": "city", "value": "Rome", "normValue": "Oslo"}], OSLO),
        ("slots", [{"name": "city", "value": "Oslo", "normValue": ""}], OSLO),
        ("slots", {"city": {"value": "Rome", "resolutions": RESOLVED}}, OSLO),
        ("slots", {"city": {"value": "Oslo", "resolutions": {}}}, OSLO),
        ("intent", "<think>cancel?</think>pay", "pay"),
        ("entities", [{"name": "LOC", "role": "LOC", "value": "北京", "type": "value"}], LOC),
        ("entities", [{"entity": "LOC", "type": "enum", "sourceText": "北京"}], LOC),
        ("entities", [{"entity": "O", "value": "去"}, *LOC], LOC),
        ("error", {"status_code": 0, "status_msg": "success"}, None),
        ("ask", "city, day", ["city", "day"]),
        ("slots", [["city", "Oslo"]], OSLO),
        ("slots", [{"slot_name": "city", "slot_value": "Oslo"}], OSLO),
        ("slots", [{"name": "city", "original_word": "oslo?", "normalized_word": "Oslo"}], OSLO),
        ("slots", {"city": {"value": {"originalValue": "o", "interpretedValue": "Oslo"}}}, OSLO),
        ("slots", {"city": {"name": "city", "confirmationStatus": "NONE"}}, {"city": None}),
        ("slots", [["pet", "cat"], ["pet", "dog"]], {"pet": ["cat", "dog"]}),
        ("slots", {"person": {"name": "Bo"}}, {"person": "Bo"}),
        ("slots", 'Here:\n```json\n{"slots": {"city": "Oslo"}}\n```', OSLO),
        ("done", "IN_PROGRESS", False),
        ("done", "已完成", True),
        ("intent", 0, "0"),
        ("intent", "[noise]", "[noise]"),
        ("intent", {"name": None, "confidence": 0}, None),
        ("intent", [1, 2], ["1", "2"]),
        ("intent", '{"intent": "pay"}', "pay"),
        ("ranking", {"a": 0.1, "b": 0.9}, ["b", "a"]),
        ("entities", [{"Type": "LOC", "Word": "北京"}], LOC),
        ("entities", {"LOC": ["北京"], "PER": None}, LOC),
        ("entities", [{"category": "LOC", "text": "北京", "offset": 1, "length": 2}], LOC_AT),
        ("entities", [LOC[0] | {"location": [1, 3], "confidence": 1}], LOC_AT),
        (
            "entities",
            [LOC[0] | {"role": "to", "group": 1}],
            [LOC[0] | {"role": "to", "group": "1"}],
        ),
        ("entities", [[1, 3, "LOC"]], [{"entity": "LOC", "start": 1, "end": 3}]),
        ("keywords", "天气、北京", ["天气", "北京"]),
        ("triples", {"head": "a", "relation": "b", "tail": 1}, [("a", "b", "1")]),
        ("sensitive", "不合规", True),
        ("sensitive", "合规", False),
        ("results", [{"name": "A title", "id": 7}], ["7"]),
        ("score", "９５％", 0.95),
        ("buttons", ["Yes"], [{"title": "Yes", "payload": "Yes"}]),
        ("session", 0, "0"),
        *(("error", code, None) for code in (0, "0000", "OK", "success", 200, "成功", False, {})),
        ("error", {"code": 0, "message": "fine"}, None),
        ("error", {"message": None}, None),
        ("error", -1, "-1"),
        ("error", {"message": "ok?"}, '{"message":"ok?"}'),
    ],
)
def test_a_usual_spelling_is_understood(field, sent, understood):
    reply = read({"it": sent}, {field: "it"})
    assert (reply.fields().get(field), reply.unread) == (understood, ())


@pytest.mark.parametrize(
    ("field", "sent"),
    [
        ("text", {"card": 1}),
        ("slots", [["city", "day", "pet"], ["Oslo", "Monday", "cat"]]),
        ("slots", [{"name": "city", "val": "Oslo"}]),
        ("slots", "{'city': 'Oslo'}"),
        ("done", "ok"),
        ("done", 2),
        ("intent", [{"name": "a", "score": 0.9}, {"name": "b", "score": 0.8}]),
        ("entities", ["北京"]),
        ("entities", [{"entity": "LOC", "mot": "北京"}]),
        ("entities", [{"entity": "B-LOC", "value": "北"}]),
        ("sensitive", "疑似"),
        ("sensitive", [0.01, 0.02]),
        ("text", [{"type": "text", "msg": "a"}]),
        ("results", [{"id": "c9", "doc_id": "d1"}]),
        ("score", "NaN"),
    ],
)
def test_any_other_fails_the_turn_with_the_field_and_the_value(field, sent):
    failure = read({"it": sent}, {field: "it"}).failure()
    assert failure.kind == "bad_reply" and f"`{field}`" in str(failure.detail)
    assert str(failure.detail).endswith(json.dumps(sent, ensure_ascii=False, separators=",:"))


def test_declared_words_replace_the_usual_ones():
    words = {"error": {"means_no": [1]}, "sensitive": {"means_yes": [2, "疑似"], "means_no": [1]}}
    errors = [read({"error": code}, words=words).error for code in (1, "1", 0, False, None)]
    assert errors == [None, None, "0", "false", None]
    flags = [read({"sensitive": word}, words=words).sensitive for word in (1, 2, "疑似", 0, True)]
    assert flags == [False, True, True, None, True]
    with pytest.raises(ValueError, match="both yes and no"):
        read({}, words={"done": {"means_yes": [1], "means_no": ["1"]}})


def test_a_score_is_on_the_scale_of_its_threshold():
    assert "`threshold`" in str(read({"score": 95}, function="similarity").failure().detail)
    for sent in (95, "95", "95%"):
        assert read({"score": sent}, function="similarity", threshold=50).score == 95
    intent = {"intent": {"name": "a", "confidence": 30}}
    assert "`min_confidence`" in str(read(intent, min_confidence=0.4).failure().detail)
    assert read(intent, min_confidence=40).confidence == 30
    assert not read({"sensitive": True, "score": 95}, function="sensitive").failure()


def test_an_error_code_is_a_rejection_only_where_the_mapping_says_so():
    by_code = {"error": "code", "rejected": "code == `4`"}
    assert [read({"code": code}, by_code).error for code in (4, 5)] == [None, "5"]
    assert read({"code": 5}, {"error": "code", "rejected": "!intent"}).error == "5"


def test_what_is_neither_mapped_nor_judged_fails_no_turn():
    reply = read(
        {"intent": "a", "score": "high", "entities": ["x"], "slots": {"sum": {"a": 1, "b": 2}}}
    )
    assert not reply.failure({"intent": "a"}, {"city": "Oslo"})
    assert "`entities`" in str(reply.failure({"turns": [{"entities": []}]}).detail)
    assert "'sum'" in str(reply.failure(task={"Sum": "3"}).detail)


def test_the_users_own_function_gets_values_as_they_were_sent():
    sent = {"results": [{"id": "d1", "title": "T"}], "score": "high", "entities": LOC}
    reply = read(sent, {name: name for name in sent}, judge="judges:mine")
    assert (reply.failure(), reply.as_sent()) == (None, sent)


def test_a_path_goes_on_inside_json_held_in_a_text():
    paths = {"intent": "from_json(output).nlu.name"}
    assert read({"output": '```\n{"nlu": {"name": "pay"}}\n```'}, paths).intent == "pay"
    assert read({"output": "no JSON"}, paths).failure().kind == "empty"


def test_a_value_nested_too_deep_to_read_raises_nothing():
    nested = 0.5
    for _ in range(5000):
        nested = [nested]
    for field in FIELDS.split():
        assert ReplyReader().read({field: nested}).unread, field
    assert ReplyReader().read({"intent": {"name": "a", "score": nested}}).intent == "a"


KEYS = st.sampled_from(["name", "entity", "value", "start", "end", "score", "slots", "role", "s"])
JSON = st.recursive(
    st.sampled_from([None, True, 0, 1, 7, 0.5, "", "a", "a b", "1", "ok", "[1]", "B-x"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)
FIELDS = "text ask slots done intent ranking confidence entities keywords triples rejected"
FIELDS += " sensitive results score buttons error"


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(FIELDS.split()), JSON)
def test_the_fast_way_to_decode_agrees_with_the_slow_one(field, value):
    mapping, document = ReplyMapping({field: field}), {field: value}
    fast, slow = mapping.read(json.dumps(document).encode(), 0), Reply()
    ReplyReader().fill(slow, document)
    assert (fast.fields(), fast.unread) == (slow.fields(), slow.unread)
