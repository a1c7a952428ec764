"""Against `transformers serve`."""

import json
from collections import Counter

import aiohttp
import pytest
from aiohttp import web

from tests.support.bots import serve
from tests.support.cli import free_port, loadeval, write_scenario
from tests.targets.kinds.real import program, running

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def llm(tmp_path_factory):
    url = f"http://127.0.0.1:{(port := free_port())}"
    command = [program("LOADEVAL_TRANSFORMERS"), "serve", MODEL, "--host", "127.0.0.1"]
    with running([*command, "--port", str(port)], tmp_path_factory.mktemp("llm"), f"{url}/health"):
        yield url


def evaluate(folder, url, **keys):
    target = {"kind": "openai", "model": MODEL, "system": "You book tables. Be brief."}
    write_scenario(
        folder,
        f"{url}/v1",
        target=target | {"request": {"max_tokens": 24}} | keys,
        load={"users": 2},
        dialogues={"templates": {"food": ["I would like {food} food, 谢谢"]}},
    )
    return loadeval(folder, "eval", timeout=600).summary


def test_no_turn_fails(llm, tmp_path):
    summary = evaluate(tmp_path, llm)
    print(summary["turns"], summary["first_token"], summary["chunk_gap"], summary["tokens"])
    assert (summary["turns"]["ok"], summary["turns"]["failed"]) == (12, 0)
    assert summary["first_token"]["count"] == 12
    assert summary["first_token"]["mean_ms"] < summary["latency"]["mean_ms"]
    assert summary["dialogues"]["success_rate"] is None  # it shows no slots


@pytest.mark.parametrize("stream", [True, False])
def test_token_counts_are_the_servers(llm, tmp_path, stream):
    usages = []

    async def relay(request):
        async with (
            aiohttp.ClientSession() as session,
            session.post(llm + request.path, json=await request.json()) as answer,
        ):
            body = await answer.read()
        lines = (line.removeprefix(b"data: ") for line in body.split(b"\n"))
        usages.append([json.loads(line)["usage"] for line in lines if b"_tokens" in line][-1])
        return web.Response(body=body, content_type=answer.content_type)

    with serve(relay) as url:
        summary = evaluate(tmp_path, url, stream=stream)
    counted = Counter()
    for usage in usages[-summary["turns"]["total"] :]:  # the trial is not counted
        counted.update(prompt=usage["prompt_tokens"], completion=usage["completion_tokens"])
    print(summary["tokens"], counted)
    assert summary["turns"]["failed"] == 0
    assert {kind: summary["tokens"][kind] for kind in ("prompt", "completion")} == counted
