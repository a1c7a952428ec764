import asyncio

import pytest
from aiohttp import web

from loadeval.scenario.base import Seconds
from loadeval.scenario.model import Model
from loadeval.workloads import model as module
from loadeval.workloads.hooks import HookError
from loadeval.workloads.model import MAX_REPLY_BYTES, ModelClient
from tests.support.model import model_server

HELLO = [{"role": "user", "content": "hello"}]


def ask(answer, path="", **keys):
    async def run():
        async with model_server(answer) as url:
            model = Model(url=url + path, model="m", **keys)
            client = ModelClient(model, {"temperature": 0, "seed": 1}, only_whole=True)
            try:
                return await client.ask(HELLO)
            finally:
                await client.close()

    return asyncio.run(run())


def cut(content):
    choice = {"message": {"content": content}, "finish_reason": "length"}
    return web.json_response({"choices": [choice]})


def answers(*replies):
    left = list(replies)

    async def answer(_):
        return left.pop(0)

    return answer


@pytest.mark.parametrize("path", ["", "/", "/chat/completions"])
def test_the_request_has_the_key_and_the_scenarios_own_keys(path):
    async def answer(request):
        assert request.headers["Authorization"] == "Bearer sk-1"
        assert await request.json() == {"model": "m", "seed": 1, "top_k": 2, "messages": HELLO}
        return "hi"

    assert ask(answer, path, api_key="sk-1", request={"temperature": None, "top_k": 2}) == "hi"


@pytest.mark.parametrize("content", ["<think>No.</think> Yes", [{"type": "text", "text": "Yes"}]])
def test_only_the_answer_is_returned(content):
    assert ask(answers(content)) == "Yes"


def test_a_busy_service_is_asked_again(monkeypatch):
    monkeypatch.setattr(module, "_PAUSES_S", (0, 0))
    assert ask(answers(web.Response(status=429), web.Response(status=503), "Yes")) == "Yes"


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (web.Response(status=401, text="bad key"), "HTTP 401: bad key"),
        (web.Response(status=307, headers={"Location": "/v2"}), "HTTP 307"),
        (web.json_response({"error": "no"}), "no chat completion"),
        (web.json_response({"choices": []}), "no chat completion"),
        (web.Response(body=b"x" * (MAX_REPLY_BYTES + 1)), "is over"),
        ("<think>It never stops", "empty"),
        (None, "empty"),
        (cut("Yes, it names a city, but"), "cut short"),
    ],
)
def test_a_failure_names_its_cause(reply, cause):
    with pytest.raises(HookError, match=cause):
        ask(answers(reply))


def test_a_model_that_hangs_is_given_up():
    with pytest.raises(HookError, match=r"did not answer in 0\.05s"):
        ask(lambda _: asyncio.sleep(9), timeout=Seconds(0.05))


def test_a_verdict_of_one_token_is_whole():
    assert ask(answers(cut("Yes"))) == "Yes"


def test_a_service_that_is_busy_until_the_timeout_is_named_as_busy():
    with pytest.raises(HookError, match="HTTP 503"):
        ask(answers(web.Response(status=503, headers={"Retry-After": "9"})), timeout=Seconds(0.5))
