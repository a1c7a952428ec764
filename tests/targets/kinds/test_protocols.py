"""The named kinds, against stand-ins that send each protocol's events."""

import pytest

from tests.support.bots import serve
from tests.support.hold import hold, streamed
from tests.targets.kinds.chunks import event
from tests.targets.kinds.protocol_streams import (
    ARGUMENTS,
    NEED_MODEL,
    STREAMS,
    a2a_event,
    a2a_status,
)
from tests.targets.kinds.test_streams import ask, heard, text_of

PIECES = ["Which", " food", "?"]
ERRORS = {
    "anthropic": event({"type": "error", "error": {"type": "overloaded_error"}}),
    "responses": event({"type": "response.failed", "response": {"status": "failed"}}),
    "ollama": b'{"error": "out of memory"}\n',
    "a2a": a2a_status("FAILED", "The model is down."),
    "ag-ui": event({"type": "RUN_ERROR", "message": "overloaded"}),
    "vercel": event({"type": "error", "errorText": "overloaded"}),
    "langgraph": b"event: error\n" + event({"error": "RuntimeError"}),
    "dify": event({"event": "workflow_finished", "data": {"status": "failed"}}),
}
each_kind = pytest.mark.parametrize("kind", STREAMS)


def target(kind, **keys):
    return {"kind": kind} | ({"model": "m"} if kind in NEED_MODEL else {}) | keys


def whole_stream(kind, *arguments):
    begun, ending = STREAMS[kind](*arguments)
    return begun + ending


def talk(kind, streams, path="", dialogues=None, **keys):
    """Holds a dialogue with one of the streams for each turn, and also gives the requests."""
    requests, turns = [], iter(streams)

    async def answer(request):
        requests.append((request, await request.json()))
        return await streamed(request, *next(turns))

    with serve(answer) as url:
        keys = target(kind, url=url + path, **keys)
        return hold(keys, max_turns=len(streams), **(dialogues or {})), requests


@each_kind
def test_the_answer_is_read_apart_from_reasoning_and_progress(kind):
    held = heard(whole_stream(kind, PIECES), **target(kind))
    assert held.conversation.replies[0].fields().keys() <= {"text", "session"}
    assert text_of(held) == "Which food?"
    assert (held.times("first_token").count, held.times("chunk_gap").count) == (1, 2)
    counted = {} if kind in ("a2a", "vercel") else {"prompt": 100, "completion": 10}
    assert held.window.by("tokens", 0) == counted


@each_kind
def test_an_error_or_an_early_end_fails_the_turn(kind):
    begun, ending = STREAMS[kind](PIECES)
    assert heard(begun, **target(kind)).outcomes == ["bad_reply"]
    assert heard([*begun, ERRORS[kind], *ending], **target(kind)).outcomes == ["target_error"]


@pytest.mark.parametrize("kind", sorted(STREAMS.keys() - {"a2a"}))
def test_a_tool_call_gives_the_slots_and_may_end_the_dialogue(kind):
    held, _ = talk(kind, [whole_stream(kind, PIECES, True)], final_tools=["book"])
    assert held.outcomes == ["success"]
    assert held.conversation.replies[0].slots == ARGUMENTS


def test_the_arguments_of_an_agents_other_tools_are_no_slots():
    call = {"type": "tool-input-available", "toolName": "search", "input": {"food": "cheap"}}
    held, _ = talk("vercel", [[event(call), *whole_stream("vercel", PIECES)]])
    assert held.conversation.replies[0].fields() == {"text": "Which food?", "intent": "search"}


@pytest.mark.parametrize(
    ("kind", "given", "path"),
    [
        ("anthropic", "", "/v1/messages"),
        ("anthropic", "/proxy/v1/", "/proxy/v1/messages"),
        ("anthropic", "/anthropic", "/anthropic/v1/messages"),
        ("anthropic", "/v1/messages?beta=true", "/v1/messages?beta=true"),
        ("responses", "/openai/v1?v=1", "/openai/v1/responses?v=1"),
        ("ollama", "/v1", "/api/chat"),
        ("vercel", "/", "/api/chat"),
        ("a2a", "/agents/returns/", "/agents/returns/"),
        ("dify", "/v1", "/v1/chat-messages"),
    ],
)
def test_the_url_is_the_apis_root_or_the_endpoint(kind, given, path):
    _, [(request, _)] = talk(kind, [whole_stream(kind, PIECES)], given)
    assert request.path_qs == path


def test_keys_are_overridden_one_by_one():
    held, [_, (request, body)] = talk(
        "anthropic",
        [whole_stream("anthropic", PIECES)] * 2,
        api_key="k",
        system="User {user}.",
        headers={"Anthropic-Version": "next"},
        request={"max_tokens": None, "top_k": 1},
        history={"bot": {"content": "<{reply}>"}},
        stream={"text": "delta.text == '?' && delta.text"},
    )
    assert request.headers.getall("anthropic-version") == ["next"]
    assert request.headers["x-api-key"] == "k"
    messages = [("user", held.said[0]), ("assistant", "<?>"), ("user", held.said[1])]
    assert body == {
        "model": "m",
        "system": "User 0.",
        "stream": True,
        "top_k": 1,
        "messages": [{"role": role, "content": text} for role, text in messages],
    }


def test_a2a_goes_on_with_a_task_only_while_it_waits_for_input():
    streams = [[a2a_status("INPUT_REQUIRED", "Which?")], *[whole_stream("a2a", PIECES)] * 2]
    _, requests = talk("a2a", streams, request={"params": {"metadata": {"tenant": "x"}}})
    messages = [body["params"]["message"] for _, body in requests]
    ids = [(message["contextId"], message["taskId"]) for message in messages]
    assert ids == [(None, None), ("c1", "t1"), ("c1", None)]
    assert len({message["messageId"] for message in messages}) == 3
    assert requests[0][1]["params"]["metadata"] == {"tenant": "x"}


def test_an_artifact_that_is_sent_again_replaces_only_itself():
    artifacts = [
        a2a_event("artifactUpdate", artifact={"artifactId": name, "parts": [{"text": text}]})
        for name, text in (("a", "Hello."), ("b", "It is booked."), ("b", "It is full."))
    ]
    assert (
        text_of(heard([*artifacts, a2a_status("COMPLETED")], kind="a2a")) == "Hello.\nIt is full."
    )


@pytest.mark.parametrize(
    ("reason", "request_keys", "outcome"),
    [
        ("max_tokens", {}, "wrong"),
        ("max_tokens", {"max_tokens": 10}, "right"),
        ("refusal", {}, "rejected"),
    ],
)
def test_an_answer_that_was_cut_or_blocked_is_not_right(reason, request_keys, outcome):
    stream = [one.replace(b"end_turn", reason.encode()) for one in whole_stream("anthropic", ["x"])]
    held = heard(stream, **target("anthropic", request=request_keys))
    assert held.window.by("cases", 2) == {outcome: 1}
    assert held.window.by("finish_reasons", 0) == {reason: 1}
    assert held.window.total("cached_tokens") == 60


@pytest.mark.parametrize(
    ("kind", "body"),
    [
        ("anthropic", {"content": [{"type": "thinking"}, {"type": "text", "text": "x"}]}),
        ("responses", {"output": [{"type": "message", "content": [{"text": "x"}]}]}),
        ("ollama", {"message": {"content": "x"}, "done": True}),
        ("a2a", {"result": {"message": {"parts": [{"text": "x"}]}}}),
        ("dify", {"event": "message", "answer": "x"}),
    ],
)
def test_an_answer_may_come_whole(kind, body):
    async def answer(request):
        assert "streaming" not in (await request.text()).lower()
        assert not (await request.json()).get("stream")
        return body

    held = ask(answer, **target(kind, stream=False))
    assert (held.outcomes, held.times("first_token").count) == (["right"], 0)


@pytest.mark.parametrize(
    "echo",
    [
        [
            {"type": "TEXT_MESSAGE_START", "messageId": "u", "role": "user"},
            {"type": "TEXT_MESSAGE_CONTENT", "messageId": "u", "delta": "I said this."},
        ],
        [
            {"type": "TEXT_MESSAGE_CHUNK", "messageId": "u", "role": "system", "delta": "Be"},
            {"type": "TEXT_MESSAGE_CHUNK", "delta": " kind."},
        ],
    ],
)
def test_an_ag_ui_message_in_another_role_is_not_the_answer(echo):
    echo = list(map(event, echo))
    assert text_of(heard([*echo, *whole_stream("ag-ui", PIECES)], kind="ag-ui")) == "Which food?"
    assert heard([*echo, event({"type": "RUN_FINISHED"})], kind="ag-ui").outcomes == ["empty"]
