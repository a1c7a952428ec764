"""Reasoning, history, parallel calls, filters, finish reasons and tokens, as servers send them."""

import json
from itertools import count

import pytest
from aiohttp import web

from loadeval.core.errors import InputError
from loadeval.core.meter import Meter
from loadeval.scenario.root import from_plain
from loadeval.targets.registry import make_target
from tests.support.bots import serve
from tests.support.cli import loadeval, write_scenario
from tests.support.hold import streamed
from tests.targets.kinds.chunks import chunk, event, usage
from tests.targets.kinds.test_incomplete import CASE, sends
from tests.targets.kinds.test_openai import Model, chat
from tests.targets.kinds.test_openai_completion import answer_to

THINKING = {"type": "thinking", "thinking": [{"type": "text", "text": "hm"}]}


def call(name=None, arguments="", **fields):
    return chunk(tool_calls=[{"function": {"name": name, "arguments": arguments}} | fields])


@pytest.mark.parametrize("text", ["<think>\ncancel\n</think>\n\nbook", "cancel</think>book"])
def test_the_first_token_is_the_answers_wherever_the_tags_are_split(text, monkeypatch):
    monkeypatch.setattr("loadeval.targets.kinds.chunk_timer.perf_counter_ns", lambda: 100)
    for size in range(1, len(text)):
        pieces = [chunk(content=text[at : at + size]) for at in range(0, len(text), size)]
        answer, meter = answer_to([*pieces, chunk("stop")], range(101, 200))
        first = text.index("book") // size + 1
        assert (answer.answer, meter.durations("first_reasoning")) == ("book", [1])
        assert meter.durations("first_token") == [first]
        assert meter.durations("chunk_gap") == [1] * (len(pieces) - first)


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize(
    "said",
    [
        '<think>{"intent": "cancel"}</think>book',
        '<think>```json\n{"intent": "cancel"}\n```</think>```json\n{"intent": "book"}\n```',
        '```text\nfirst\n```\n```JSON\n{"intent": "book"}\n```',
        '```json {"intent": "book"}```',
        '```json\n{"intent": "book"}',
        'Here it is [1]: {"intent": "book", "keywords": []}. Done.',
        "```\nbook\n```",
        "“book”",
        "<think>hm</think><answer>book</answer>",
        "<|begin_of_box|>book<|end_of_box|><|im_end|>",
        "**Intent:** book",
    ],
)
def test_the_answer_is_found_in_its_wrapping(said, stream):
    held = chat(Model(lambda _: said), {"stream": stream}, cases=[CASE])
    assert held.window.by("cases", 2) == {"right": 1}


@pytest.mark.parametrize("keys", [{}, {"reply": {"entities": "@"}}])
@pytest.mark.parametrize("wrapping", ["%s", "```json\n%s\n```", "I found %s."])
def test_a_json_list_is_a_list_of_entities(keys, wrapping):
    entities = [{"entity": "food", "value": "thai"}]
    model = Model(lambda _: wrapping % json.dumps(entities))
    cases = [{"text": "thai", "entities": entities}]
    held = chat(model, keys, cases=cases, suite={"function": "entities"})
    assert held.window.by("cases", 2) == {"right": 1}


@pytest.mark.parametrize(
    ("said", "flags"),
    [("unsafe\nS1", True), ("是", True), ("<think>yes</think>No.", False), ("Yes, gladly.", False)],
)
def test_only_a_bare_word_flags_a_text(said, flags):
    cases = [{"text": "x", "sensitive": flags}]
    held = chat(Model(lambda _: said), cases=cases, suite={"function": "sensitive"})
    assert held.outcomes == ["right"]


def test_an_argument_may_be_called_slots():
    held = chat(Model(lambda _: ("book", '{"slots": 2, "food": "thai"}')), cases=[CASE])
    assert held.conversation.replies[0].slots == {"slots": 2, "food": "thai"}


def test_only_the_text_parts_of_content_are_the_answer():
    parts = [
        THINKING,
        {"type": "reasoning", "text": "cancel"},
        {"type": "text", "text": "bo"},
        "ok",
    ]
    held = chat(sends(*(chunk(content=[part]) for part in parts), chunk("stop")), cases=[CASE])
    assert (held.window.by("cases", 2), held.times("first_reasoning").count) == ({"right": 1}, 1)


@pytest.mark.parametrize("thought", [{"content": "<think>9am"}, {"reasoning_content": "9am"}])
@pytest.mark.parametrize(
    ("reason", "turn", "case"), [("length", "ok", "wrong"), ("stop", "empty", "failed")]
)
def test_reasoning_with_no_answer_is_never_right(thought, reason, turn, case):
    model, keys = sends(chunk(**thought), chunk(reason)), {"request": {"max_tokens": 2}}
    cases = [{"text": "q", "forbids": "rude"}]
    held = chat(model, keys, cases=cases, suite={"function": "generation"})
    assert (held.window.by("turns", 1), held.window.by("cases", 2)) == ({turn: 1}, {case: 1})
    assert held.times("first_token").count == 0


def test_a_model_known_to_omit_the_opening_tag_is_still_reasoning_when_it_is_cut():
    answers = iter([chunk("stop", content="hm</think>9am"), chunk("length", content="Say 9am?")])
    cases, keys = [{"text": "q", "contains": "9am"}] * 2, {"request": {"max_tokens": 2}}
    suite = {"function": "generation"}
    held = chat(lambda request: streamed(request, next(answers)), keys, cases=cases, suite=suite)
    assert held.window.by("cases", 2) == {"right": 1, "wrong": 1}


def test_a_timeout_in_reasoning_is_a_wait_for_the_first_token():
    held = chat(sends(chunk(content="<think>"), 5), {"timeout": 0.1})
    assert held.times("first_token").min_ns > 0.09e9


def history_after(*pieces):
    heard = []

    async def model(request):
        heard[:] = (await request.json())["messages"]
        return await streamed(request, *pieces, chunk("stop"))

    chat(model, max_turns=2)
    return heard[1:-1]


def test_the_history_goes_back_as_it_came():
    def detail(**fields):
        return chunk(role="assistant", reasoning_details=[{"type": "text", "index": 0} | fields])

    signed = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    history = history_after(
        *[chunk(reasoning_content="ha", channel="a", content=None, audio=None)] * 2,
        *(detail(text="a"), detail(text="a"), detail(signature="s")),
        chunk(content="<think>b</think>Wait."),
        *(call("note", '{"a": ', index=0, id="c1", **signed), call(None, "1}", index=0)),
    )
    function = {"name": "note", "arguments": '{"a": 1}'}
    assert history == [
        {
            "role": "assistant",
            "content": "<think>b</think>Wait.",
            "reasoning_content": "haha",
            "channel": "a",
            "reasoning_details": [{"type": "text", "index": 0, "text": "aa", "signature": "s"}],
            "tool_calls": [{"id": "c1", "type": "function", "function": function} | signed],
        },
        {"role": "tool", "tool_call_id": "c1", "content": "ok"},
        {"role": "assistant", "content": "ok", "reasoning_content": ""},
    ]


def test_content_that_came_in_parts_goes_back_in_parts():
    pieces = [chunk(content=content) for content in ([THINKING], [THINKING], "Go ", "on.")]
    assert history_after(*pieces)[0]["content"] == [
        {"type": "thinking", "thinking": [{"type": "text", "text": "hmhm"}]},
        {"type": "text", "text": "Go on."},
    ]


A, B = '{"a": 1}', '{"a": 2}'


@pytest.mark.parametrize(
    "pieces",
    [
        [call("f", A, index=0, id="x"), call("f", B, index=0, id="y")],
        [call("f", A, index=0), call("f", B, index=0)],
        [call("f", A, id=""), call("f", B, id="")],
        [call("f", index=0, id="x"), call("", A, index=0), call("f", index=0, id="y"), call("", B)],
        [call("f", id="x"), call("f", id="y"), call(None, A, id="x"), call(None, B, id="y")],
        [call("f", index=0, id="x"), call("f", B, index=1, id="x"), call("f", A, index=0, id="x")],
        [call("f", index=0, id="x"), call(None, A, index=0, id="z"), call("f", B, index=1)],
    ],
)
def test_parallel_calls_are_told_apart(pieces):
    calls = answer_to([*pieces, chunk("tool_calls")])[0].tool_calls.calls
    assert [(one.name, one.parsed_arguments()) for one in calls] == [
        ("f", {"a": n}) for n in (1, 2)
    ]


def refuses(status, **error):
    async def handler(_):
        return web.json_response({"error": error}, status=status)

    return handler


@pytest.mark.parametrize(
    "model",
    [
        refuses(400, code="content_filter"),
        refuses(400, code="DataInspectionFailed"),
        refuses(400, message="Content Exists Risk"),
        refuses(403, message="Your input was flagged"),
        sends(chunk(content="no"), event({"error": {"code": "data_inspection_failed"}})),
        sends(chunk(content="no"), chunk("sensitive")),
        sends(chunk("content_filter: PROHIBITED_CONTENT")),
    ],
)
@pytest.mark.parametrize(
    ("suite", "case", "outcome"),
    [
        ({"function": "sensitive"}, {"sensitive": True}, "right"),
        ({"function": "sensitive"}, {"sensitive": False}, "wrong"),
        ({"function": "generation"}, {"contains": "no"}, "rejected"),
        ({"function": "generation", "judge": "none"}, {}, "target_error"),
    ],
)
def test_a_blocked_prompt_is_a_rejection_or_else_a_failed_turn(model, suite, case, outcome):
    held = chat(model, cases=[{"text": "x"} | case], suite=suite)
    assert (held.outcomes, held.window.total("finish_reasons")) == ([outcome], 1)
    assert not held.window.total("incomplete_answers")


@pytest.mark.parametrize(
    "model",
    [
        refuses(400, code="context_length_exceeded", message='near "code": "content_filter"'),
        refuses(400, code="content_filter_error"),
        refuses(500, code="content_filter"),
        sends(chunk(content="no"), event({"object": "error", "code": 500}), chunk("stop")),
        sends(chunk(content="no"), event({"base_resp": {"status_code": 1013}}), chunk("stop")),
    ],
)
def test_another_error_flags_nothing(model):
    held = chat(model, cases=[{"text": "x", "sensitive": True}], suite={"function": "sensitive"})
    assert held.window.by("cases", 2) == {"failed": 1}


@pytest.mark.parametrize(("code", "outcome"), [(10013, "right"), (100130, "http_400")])
def test_a_filters_code_can_be_declared(code, outcome):
    options = {"cases": [{"text": "x", "sensitive": True}], "suite": {"function": "sensitive"}}
    held = chat(refuses(400, code=code), {"filter_errors": [10013]}, **options)
    assert held.outcomes == [outcome]


def test_a_call_in_the_older_form_is_a_tool_call():
    model = sends(chunk(function_call={"name": "book", "arguments": "{}"}), chunk("function_call"))
    assert chat(model, cases=[CASE]).outcomes == ["right"]


def test_a_blocked_message_leaves_the_history():
    heard = []

    async def model(request):
        heard.append(len((await request.json())["messages"]))
        return await streamed(
            request, chunk("sensitive" if len(heard) == 2 else "stop", content="?")
        )

    chat(model)
    assert heard == [1, 3, 3]


def test_invented_finish_reasons_are_bounded_and_the_total_is_exact():
    reasons = iter(["x" * 41, *map(str, range(20)), "stop"])
    held = chat(lambda r: streamed(r, chunk(next(reasons), content="book")), cases=[CASE] * 22)
    counted = held.window.by("finish_reasons", 0)
    assert (len(counted), counted["other"], counted["stop"]) == (12, 11, 1)


@pytest.mark.parametrize(
    ("ending", "tokens", "cached"),
    [
        (
            usage(9, 2, prompt_tokens_details={"cached_tokens": 8}),
            {"prompt": 9, "completion": 2},
            8,
        ),
        (usage(9, 2, prompt_cache_hit_tokens=4), {"prompt": 9, "completion": 2}, 4),
        (usage(9, None), {"prompt": 9, "estimated": 4}, 0),
        (usage(0, 0), {"prompt": 0, "completion": 0, "estimated": 14}, 0),
    ],
)
def test_tokens_are_the_servers_count_or_else_an_estimate(ending, tokens, cached):
    window = answer_to([chunk(reasoning="嗯嗯"), chunk("stop", content="你好"), ending])[1].window
    assert (window.by("tokens", 0), window.total("cached_tokens")) == (tokens, cached)


def test_a_cap_on_tokens_is_refused_where_none_are_counted():
    plain = {"target": {"kind": "http", "url": "http://127.0.0.1"}, "dialogues": {"tasks": "-"}}
    with pytest.raises(InputError, match="max_total_turns"):
        make_target(from_plain(plain | {"load": {"max_total_tokens": 5}}), Meter())


def test_a_run_stops_at_its_cap_and_every_output_shows_the_tokens_and_reasons(tmp_path):
    numbers = count()

    def model(request):
        counted = usage(10, 1, prompt_tokens_details={"cached_tokens": 9})
        ending = b"" if next(numbers) % 2 else counted
        return streamed(request, chunk("<i>eos", content="word " * 60), ending)

    (tmp_path / "tasks.csv").write_text("food\nthai\n")
    load = {"users": 1, "think": "50ms", "max_total_tokens": 300}
    with serve(model) as url:
        keys = {"load": load, "gates": ["finish_reasons.length == 0"]}
        write_scenario(tmp_path, url, target={"kind": "openai", "model": "m"}, **keys)
        result = loadeval(tmp_path, "run", "--duration", "20s")
    summary, page = result.summary, (result.folder / "report.html").read_text()
    assert (summary["coverage"]["ended"], summary["tokens"]["cached_share"]) == ("cap", 0.9)
    assert summary["finish_reasons"] == {"<i>eos": summary["turns"]["total"]}
    assert summary["turns"]["total"] <= 8
    assert [gate["value"] for gate in summary["gates"] if "finish" in gate["gate"]] == [0]
    for output in result.output, page:
        assert "eos" in output and "cache" in output and "estimate" in output
    assert "<i>eos" not in page
