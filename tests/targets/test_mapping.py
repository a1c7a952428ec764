import json

import jmespath
from hypothesis import example, given, settings
from hypothesis import strategies as st

from loadeval.targets.mapping import ReplyMapping
from loadeval.targets.path import compile_path, compile_paths

keys = st.sampled_from("abc")
documents = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 1.5, "", "x", "y"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
    max_leaves=15,
)
PATHS = [
    *(
        "a",
        "a.b",
        "a[0]",
        "a[0].b[-1]",
        "[-1].b",
        "@",
        "a[*].b",
        "[*]",
        "a[].b",
        "a.*",
        "a[1:].b",
        "a || b",
        "a && b",
    ),
    *("a[?b=='x'].c | [0]", "[?a!='x']", "[?a].b", "[?a==`1`]", "{x: a, y: b.c}", "a.[b, c]", "!a"),
]


@settings(max_examples=400)
@given(documents)
def test_compiled_paths_agree_with_the_library(document):
    for path in PATHS:
        assert compile_path(path)(document) == jmespath.search(path, document), path


paths = st.recursive(
    keys | st.sampled_from(["@", "[0]", "[-2]", "[*]", "[]", "'x'", "`0`", "*"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            [
                *("({}) || ({})", "({}) && ({})", "({}) | ({})", "({})[?{}].a", "[({}), ({})]"),
                *("{{x: {}, y: {}}}", "({}) == 'x'", "({}) != 'x'", "({})[*].[({})]", "({})[].b"),
            ]
        ),
        inner,
        inner,
    ),
    max_leaves=8,
)


@settings(max_examples=300)
@given(st.lists(paths, min_size=1, max_size=3), documents)
@example(["[*]" * 30, "a || (" * 30 + "b" + ")" * 30], [[[1]]])
@example(['"\'); import os #"', "'\n'"], {"'); import os #": 1})
def test_paths_that_share_their_steps_agree_with_the_library(paths, document):
    assert compile_paths(*paths)(document) == tuple(jmespath.search(p, document) for p in paths)


MAPPINGS = [
    ReplyMapping(paths)
    for paths in (
        {"text": "a", "slots": "b"},
        {"text": "a.b", "ask": "a.c", "done": "b"},
        {"text": "a[1]", "slots": "a[0].b", "intent": "b.c[0][0]"},
        {"done": "a.b"},
        {"text": "a", "ask": "a.b"},
        {"text": "a[0]", "ask": "a.b"},
        {"text": "a[-1]"},
    )
]


@settings(max_examples=300)
@given(documents | st.dictionaries(keys, documents, min_size=2))
@example({"a": ["x", "y"], "b": {"c": [["x", 1], 0]}})
@example({"a": [{"b": {"c": 1}}, "y", 0], "b": {"c": [[]]}})
@example({"a": {"b": "x", "c": "y"}, "b": True})
def test_decoding_straight_into_a_reply_agrees_with_the_general_way(document):
    for mapping in MAPPINGS:
        direct, general = mapping.read(json.dumps(document).encode(), 0), mapping.map(document)
        assert (direct.fields(), direct.unread) == (general.fields(), general.unread)


def test_a_field_that_is_not_mapped_is_not_read():
    reply = ReplyMapping({"text": "a"}).read(b'{"a": "hi", "done": true, "latency_ns": 5}', 7)
    assert (reply.fields(), reply.latency_ns, reply.ended_ns) == ({"text": "hi"}, 0, 7)


def test_a_body_of_plain_text_can_be_the_reply():
    read = ReplyMapping({"text": "@"}).read
    assert [read(raw.encode(), 0).said() for raw in ("好的\n", '"ok"', '["a", "b"]')] == [
        "好的",
        "ok",
        "a\nb",
    ]


def test_from_json_leaves_the_tags_in_a_json_string_for_the_whole_answer():
    read = compile_path("from_json(data)")
    assert [read({"data": piece}) for piece in ('"<think>"', '"</think>No"')] == [
        "<think>",
        "</think>No",
    ]
    assert read({"data": '<think>Hm.</think>{"a": 1}'}) == {"a": 1}
