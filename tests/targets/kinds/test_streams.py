"""`kind: http` with each format of stream, with history and ids, and with token counts."""

import json
from uuid import UUID

import pytest
from aiohttp import web
from msgspec import ValidationError

from loadeval.core.errors import InputError
from loadeval.core.meter import Meter
from loadeval.scenario.root import from_plain
from loadeval.targets.registry import make_target
from tests.support.bots import FormBot, serve
from tests.support.hold import hold, streamed
from tests.targets.kinds.chunks import event

CASE = {"text": "q", "answer": "x"}


def ask(handler, times=1, function="generation", case=CASE, **target):
    with serve(handler) as url:
        target = {"kind": "http", "url": url} | target
        return hold(target, cases=[case] * times, suite={"function": function})


def heard(pieces, **target):
    return ask(lambda request: streamed(request, *pieces), **target)


def text_of(held):
    assert not held.conversation.error, held.conversation.error
    return held.conversation.replies[0].text


def lines(*documents):
    return [json.dumps(one, ensure_ascii=False).encode() + b"\n" for one in documents]


def texts(*pieces):
    return [event({"t": piece}) for piece in pieces]


def byte_by_byte(pieces):
    return [part for byte in b"".join(pieces) for part in (bytes([byte]), 1e-6)]


@pytest.mark.parametrize(
    ("stream", "pieces"),
    [
        ({"format": "ndjson", "text": "t"}, [*lines({"t": "泰国"}), b'\r\n{"t": "{}"}']),
        ({"format": "text"}, ["泰国{}".encode()]),
        ({"text": "[0].t"}, [event([{"t": "泰国"}, 1]), event([{"t": "{}"}]), b"data: [DONE]\n\n"]),
        (
            {"text": "[0]", "cumulative": True, "end": "event == 'complete'"},
            [event(["泰"]), b"event: complete\n" + event(["泰国{}", None])],
        ),
        ({"text": "t"}, texts("<thi", "nk>no</think>", "泰国", "{}")),
        ({"text": "t", "replace": "new"}, [*texts("no"), event({"new": "泰国"}), *texts("{}")]),
    ],
)
def test_a_stream_is_read_however_its_bytes_are_split(stream, pieces):
    held = heard(byte_by_byte(pieces), stream=stream)
    assert (text_of(held), held.times("first_token").count) == ("泰国{}", 1)


def test_lines_that_are_labelled_as_one_json_document_are_read():
    async def answer(_):
        body = b"".join(lines({"t": "a", "done": False}, {"t": "b", "done": True}))
        return web.Response(body=body, content_type="application/json")

    reply = ask(answer, stream={"format": "ndjson", "text": "t"}).conversation.replies[0]
    assert reply.fields() == {"text": "ab"}  # `done` is the stream's, and not the dialogue's.


@pytest.mark.parametrize(
    ("pieces", "text"),
    [
        (["yes", "yes it", "yes it is"], "yes it is"),
        (["是", "是的", "是的", "是的。"], "是的。"),
        (["Which food", "Which food?"], "Which food?"),
        (["Which", " food", "?", "Which food?"], "Which food?"),
        (["1", "0", "0", "0"], "1000"),
        (["0", "0", "0"], "000"),
        ([" word"] * 3, " word word word"),
        (["yes"] * 3, None),
        (["Step number 1\n", "Step number 2\n"], "Step number 1\nStep number 2\n"),
        (["yes", "yes it"], None),
        (["Which food▌", "Which food do▌", "Which food do you like?"], None),
    ],
)
def test_a_stream_that_repeats_its_text_is_never_joined_up_unless_the_scenario_says(pieces, text):
    held = heard(texts(*pieces), stream={"text": "t"})
    if text:
        assert text_of(held) == text
    else:
        assert "stream.cumulative" in str(held.conversation.error.detail)
    for cumulative, expected in (True, pieces[-1]), (False, "".join(pieces)):
        stream = {"text": "t", "cumulative": cumulative}
        assert text_of(heard(texts(*pieces), stream=stream)) == expected


def test_a_doubtful_stream_is_read_as_the_servers_clear_ones_were():
    streams = iter([texts("It", " is"), texts("1", "10")])
    held = ask(lambda request: streamed(request, *next(streams)), times=2, stream={"text": "t"})
    assert held.conversations[1].replies[0].text == "110"


@pytest.mark.parametrize(
    ("stream", "rest", "kind"),
    [
        ({"end": "done"}, [], "bad_reply"),
        ({}, [b'{"t": "cu'], "bad_reply"),
        ({}, [b"Internal Server Error"], "bad_reply"),
        ({}, lines({"error": "out of memory"}), "target_error"),
        ({}, lines({"type": "error"}), "target_error"),
        ({"replace": "new"}, lines({"new": ""}), "empty"),
    ],
)
def test_a_stream_that_breaks_or_is_withdrawn_fails(stream, rest, kind):
    stream = {"format": "ndjson", "text": "t"} | stream
    held = heard([*lines({"t": "x"}), *rest], stream=stream, reply={"intent": "intent"})
    assert held.outcomes == [kind]


def test_a_web_page_is_no_stream_of_text():
    assert heard([b"<html>Log in"], stream={"format": "text"}).outcomes == ["bad_reply"]


TOKENS = {"prompt_tokens": "usage.input", "completion_tokens": "usage.output"}


@pytest.mark.parametrize("stream", [None, {"text": "text"}])
def test_tokens_are_counted_and_estimated_where_the_server_gives_none(stream):
    usages = iter([{"input": 7, "output": "3"}, {"input": -1, "output": 1e300}])

    async def answer(request):
        document = {"text": "x", "usage": next(usages)}
        return await streamed(request, event(document)) if stream else document

    held = ask(answer, times=2, stream=stream, reply=TOKENS, request={"q": "{text}"})
    assert held.outcomes == ["right"] * 2
    # The second request is the 9 bytes of {"q":"q"}, and its answer is one byte.
    assert held.window.by("tokens", 0) == {"prompt": 7, "completion": 3, "estimated": 4}


def test_a_cap_on_tokens_needs_a_target_that_counts_them():
    def capped(**keys):
        target = {"kind": "http", "url": "http://127.0.0.1/"} | keys
        plain = {"target": target, "load": {"max_total_tokens": 9}, "dialogues": {"tasks": "-"}}
        return make_target(from_plain(plain), Meter())

    assert capped(reply=TOKENS) and capped(kind="dify")
    with pytest.raises(InputError, match=r"map reply\.prompt_tokens"):
        capped(kind="a2a")


def requests_of(count=1, **target):
    """The bodies that a bot receives, which issues a new ticket with each reply."""
    bot, bodies = FormBot(), []

    async def answer(request):
        bodies.append(body := await request.json())
        return bot.reply(body["s"], body["t"]) | {"ticket": len(bodies)}

    with serve(answer) as url:
        target["request"] |= {"s": "{session}", "t": "{text}"}
        held = hold({"kind": "http", "url": url} | target, count, opening=['hi "{{uuid}}"'])
    assert held.outcomes == ["success"] * count
    return bodies, held.said


def test_the_history_ends_with_this_turns_message_and_begins_anew_in_each_session():
    request = {"all": ["system", "{history}"], "before": "{earlier}"}
    bodies, said = requests_of(2, request=request)
    contents = ['hi "{uuid}"', "Which food?", said[1], "Which area?", said[2]]
    roles = ["user", "assistant"] * 3
    expected = [{"role": r, "content": c} for r, c in zip(roles, contents, strict=False)]
    assert (bodies[2]["all"], bodies[2]["before"]) == (["system", *expected], expected[:-1])
    assert (bodies[3]["all"], bodies[3]["before"]) == (["system", expected[0]], [])


def test_ids_are_new_for_each_message_and_steady_in_the_history_and_the_session():
    history = {"user": ["{uuid}"], "bot": ["{uuid}"]}
    request = {"all": "{history}", "thread": "{session_uuid}", "ticket": "{ticket}"}
    bodies, _ = requests_of(2, request=request, history=history, capture={"ticket": "ticket"})
    assert len({UUID(one) for (one,) in bodies[2]["all"]}) == 5
    assert bodies[2]["all"][:3] == bodies[1]["all"]
    assert [UUID(body["thread"]) == UUID(bodies[0]["thread"]) for body in bodies] == [
        *[True] * 3,
        *[False] * 3,
    ]
    assert [body["ticket"] for body in bodies] == [None, 1, 2, None, 4, 5]


def test_json_in_a_text_and_a_body_of_text_keep_the_messages_quotes():
    async def echo(request):
        return {"text": await request.text()}

    case = {"text": 'a "b"', "answer": "x"}
    assert text_of(ask(echo, case=case, body="text")) == 'a "b"'
    sent = text_of(ask(echo, case=case, request={"p": {"$json": {"q": "{text}"}}}))
    assert json.loads(json.loads(sent)["p"]) == {"q": 'a "b"'}


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"stream": {"format": "ndjson"}}, "needs the key 'text'"),
        ({"stream": {"format": "text", "end": "done"}}, "takes no paths"),
        ({"capture": {"text": "id"}}, "cannot be the name"),
        ({"history": {"bot": {"content": "{text}"}}}, "is {reply}"),
        ({"history": {"user": "{history}"}}, "cannot hold the history"),
        ({"kind": "anthropic"}, "needs the key 'model'"),
        ({"kind": "dify", "system": "Be brief."}, "has no system"),
        ({"kind": "ag-ui", "stream": False}, "always streams"),
        ({"kind": "openai", "model": "m", "reply": TOKENS}, "takes no reply.completion_tokens"),
    ],
)
def test_keys_that_cannot_work_are_refused(keys, cause):
    with pytest.raises((ValidationError, InputError), match=cause):
        ask(None, **keys)
