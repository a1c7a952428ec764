import json

import pytest
from aiohttp import web

from loadeval.scenario.root import from_plain
from tests.support.bots import serve
from tests.support.cli import loadeval
from tests.support.hold import hold, streamed
from tests.targets.kinds.chunks import chunk, usage

BOOK = {"tools": [{"name": "book"}], "final_tools": ["book"]}


class Model:
    """`think` is given the messages, and returns a text or (tool, arguments)."""

    def __init__(self, think):
        self.think, self.requests = think, []

    async def __call__(self, request):
        self.requests.append(body := await request.json())
        self.headers = request.headers
        assert request.path == "/v1/chat/completions"
        said = self.think(body["messages"])
        if isinstance(said, str):
            message = {"content": said}
        else:
            function = {"name": said[0], "arguments": said[1]}
            message = {"tool_calls": [{"index": 0, "id": "c1", "function": function}]}
        if not body["stream"]:
            counts = {"prompt_tokens": 5, "completion_tokens": 2}
            return {"choices": [{"message": message, "finish_reason": "stop"}], "usage": counts}
        pieces = [chunk(content=c) for c in said] if isinstance(said, str) else [chunk(**message)]
        return await streamed(request, chunk(role="assistant"), *pieces, chunk("stop"), usage(5, 2))


def agent(messages, tool="book", slots=("food", "area")):
    told = [m["content"].split()[-1] for m in messages if m["role"] == "user"][1:]
    if messages[-1]["role"] == "tool":
        return "Booked."
    if len(told) < len(slots):
        return f"Which {slots[len(told)]}?"
    return tool, json.dumps(dict(zip(slots, told, strict=False)))


def chat(handler, keys=None, **options):
    with serve(handler) as url:
        return hold({"kind": "openai", "url": f"{url}/v1", "model": "m"} | (keys or {}), **options)


@pytest.mark.parametrize("client", ["fast", "aiohttp"])
@pytest.mark.parametrize("stream", [True, False])
def test_an_agent_gets_a_form_bots_figures(client, stream):
    keys = BOOK | {"system": "Serve {task.area}", "stream": stream, "client": client}
    keys |= {"tool_results": {"book": {"table": "{task.food}"}}, "request": {"seed": 3}}
    held = chat(model := Model(agent), keys, count=2, user_types={"checking": 1})
    assert held.outcomes == ["success"] * 2
    assert (held.checks("right"), held.checks("wrong")) == ({"food": 2, "area": 2}, {})
    assert (held.conversation.replies[-1].intent, held.conversation.replies[-1].text) == (
        "book",
        "Booked.",
    )
    last = model.requests[-1]
    assert [(m["role"], m["content"]) for m in last["messages"]] == [
        ("system", "Serve north"),
        *(("user", "hello"), ("assistant", "Which food?")),
        *(("user", "thai"), ("assistant", "Which area?")),
        *(("user", "north"), ("assistant", ""), ("tool", '{"table":"thai"}')),
    ]
    assert (last["seed"], last["tools"]) == (
        3,
        [{"type": "function", "function": {"name": "book"}}],
    )
    assert held.window.by("tokens", 0) == {"prompt": 5 * 8, "completion": 2 * 8}
    assert held.times("first_token").count == 6 * stream


@pytest.mark.parametrize(
    ("last", "outcome"),
    [
        (("book", '{"food": "thai", "area": "south"}'), "wrong_value"),
        (("book", '{"food": "th'), "missing_value"),
        ("Booked, honestly.", "missing_value"),
    ],
)
def test_a_bad_booking_is_a_wrong_answer_and_no_failed_turn(last, outcome):
    model = Model(lambda messages: last if len(messages) == 5 else "Go on.")
    assert chat(model, BOOK).outcomes == [outcome]


def test_a_model_that_only_talks_shows_no_success():
    held = chat(Model(lambda _: '```json\n{"weather": "fine"}\n```'))
    assert (held.outcomes, held.window.total("slots_shown")) == (["finished"], 0)


def test_a_json_answer_leads_the_user():
    def think(messages):
        told = dict(zip(("area", "food"), (m["content"] for m in messages[2::2]), strict=False))
        ask = next((slot for slot in ("area", "food") if slot not in told), None)
        return json.dumps({"text": "Well?", "ask": ask, "slots": told})

    held = chat(Model(think))
    assert (held.said, held.outcomes) == (["hello", "north", "thai"], ["success"])


@pytest.mark.parametrize(
    ("keys", "said", "right"),
    [
        (BOOK, ("book", '{"food": "thai"}'), True),
        (BOOK, ("book", '{"food": "greek"}'), False),
        (BOOK, "book", False),
        ({}, 'Sure:\n```json\n{"intent": "book", "food": "thai"}\n```', True),
        ({"reply": {"intent": "a.b"}}, '{"a": {"b": "book"}}', True),
        ({}, "book.", False),  # the label alone, without the entity
    ],
)
def test_suites_judge_the_intent_and_its_entities(keys, said, right):
    case = {"text": "thai", "intent": "book", "entities": [{"entity": "food", "value": "thai"}]}
    held = chat(Model(lambda _: said), keys, cases=[case])
    assert held.window.by("judged", 1) == {"right" if right else "wrong": 1}


def test_a_bare_label_is_an_intent_and_choosing_no_tool_is_a_rejection():
    for keys, case in ({}, {"intent": "book"}), (BOOK, {"reject": True}):
        held = chat(Model(lambda _: '"Book".'), keys, cases=[{"text": "x"} | case])
        assert held.window.by("judged", 1) == {"right": 1}


def test_a_model_that_never_stops_calling_tools_fails_the_turn():
    model = Model(lambda _: ("book", "{}"))
    assert chat(model, {"tool_results": {"book": "no"}}).outcomes == ["bad_reply"]
    assert len(model.requests) == 10


def test_a_first_token_that_never_comes_stays_in_the_tail():
    held = chat(lambda request: streamed(request, chunk(role="assistant"), 5), {"timeout": 0.1})
    assert held.outcomes == ["timeout"]
    assert held.times("first_token").min_ns > 0.09e9


@pytest.mark.parametrize(
    ("answer", "kind"),
    [
        (lambda: web.json_response({"error": {"message": "no"}}), "target_error"),
        (lambda: web.json_response({"status": "up"}), "bad_reply"),
        (lambda: web.Response(text="<html>", content_type="text/html"), "bad_reply"),
        (lambda: web.Response(status=429), "rate_limited"),
        (lambda: web.Response(body=chunk("stop")), "empty"),
        (lambda: web.Response(body=chunk(content="x") * 99), "too_large"),
    ],
)
def test_failures_have_their_kind(answer, kind):
    async def handler(_):
        return answer()

    assert chat(handler, {"max_reply_bytes": 1000}).outcomes == [kind]


def test_a_misspelt_tool_is_refused():
    target = {"kind": "openai", "url": "http://127.0.0.1/v1", "model": "m"} | BOOK
    with pytest.raises(Exception, match="did you mean 'book'"):
        from_plain({"target": target | {"final_tools": ["bok"]}, "dialogues": {"tasks": "-"}})


def test_the_starter_passes_and_an_echoed_key_is_masked(tmp_path):
    key = "sk-abcdefghijkl"

    def think(messages):
        said = agent(messages, "book_table", ("food", "area", "pricerange"))
        if not isinstance(said, str):
            food = messages[3]["content"].removeprefix("I would like ").removesuffix(" food")
            return said[0], json.dumps(json.loads(said[1]) | {"food": food})
        return f"{said} {key}"

    loadeval(tmp_path, "init", "openai")
    path = tmp_path / "loadeval.yaml"
    with serve(model := Model(think)) as url:
        text = path.read_text().replace("http://127.0.0.1:8000", url).replace("1s..3s", "0s")
        path.write_text(text.replace("# api_key: ${OPENAI_API_KEY}", f"api_key: {key}"))
        result = loadeval(tmp_path, "eval")
    assert result.status == 0, result.output
    assert model.headers["Authorization"] == f"Bearer {key}"
    assert result.summary["tokens"]["completion"] == 6 * 5 * 2
    assert result.summary["first_token"]["count"] == 6 * 4
    assert not [file for file in result.folder.iterdir() if key.encode() in file.read_bytes()]
