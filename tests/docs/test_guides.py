"""The tutorial and the guides, followed to the letter against servers like those they describe."""

import json
import re
import shutil
from contextlib import contextmanager

import pytest
from aiohttp import web

from tests.docs.reader import follow
from tests.monitor.pods import running_cluster
from tests.support.bots import FormBot, serve
from tests.support.cli import TASKS, free_port
from tests.support.model import completion, plain_judge

BOT, JUDGE, PROMETHEUS = (f"http://127.0.0.1:{port}" for port in (8000, 8001, 9090))
FAQ = {
    "where is my order": "You can follow it on the tracking page.",
    "how do I pay": "By card.",
    "How long do refunds take?": "About five working days.",
    "Do you ship to Norway?": "Yes, we ship all over Europe.",
    "Can I pay by invoice?": "Sorry, only businesses can.",
}


@contextmanager
def booking_bot(folder):
    """Most guides begin where the reader has a bot and a table of tasks."""
    (folder / "tasks.csv").write_text(TASKS)
    with serve(FormBot()) as url:
        yield {BOT: url}


def test_the_tutorial(tmp_path):
    port = free_port()
    changes = {":8000": f":{port}", "loadeval demo": f"loadeval demo --port {port}"}
    follow("tutorial.md", tmp_path, changes)


def test_connecting_a_bot(tmp_path):
    form = FormBot(("order", "item"))

    async def shop(request):
        if request.headers["Authorization"] != "Bearer 7c1f0e5ab2d94e68":
            return web.Response(status=401)
        body = await request.json()
        if body["message"] in FAQ:
            return {"answer": {"text": FAQ[body["message"]]}, "state": {}}
        reply = form.reply(body["conversation_id"], body["message"])
        state = {"asking": reply["ask"], "slots": reply["slots"], "closed": reply["done"]}
        return {"answer": {"text": reply["text"]}, "state": state}

    with serve(shop) as url:
        follow("guides/connect.md", tmp_path, {BOT: url}, shorten_to="2s")


def test_an_llm_agent(tmp_path):
    async def agent(request):
        body = await request.json()
        said = [one["content"] for one in body["messages"] if one["role"] == "user"]
        delta = {"content": FAQ.get(said[-1], "And what else?")}
        if len(said) == 3:
            heard = " ".join(said)
            held = {"food": re.search(r"(\w+) food", heard)[1]}
            held["area"] = re.search(r"in the (\w+)", heard)[1]
            call = {"name": "book_table", "arguments": json.dumps(held)}
            delta = {"tool_calls": [{"index": 0, "id": "c", "type": "function", "function": call}]}
        events = [
            {"choices": [{"delta": delta, "finish_reason": "stop"}]},
            {"choices": [], "usage": {"prompt_tokens": 20, "completion_tokens": 8}},
        ]
        text = "".join(f"data: {json.dumps(event)}\n\n" for event in events) + "data: [DONE]\n\n"
        return web.Response(text=text, content_type="text/event-stream")

    async def judge(request):
        return completion(plain_judge((await request.json())["messages"][-1]["content"]))

    with serve(agent) as agent_url, serve(judge) as judge_url:
        follow("guides/llm-agent.md", tmp_path, {BOT: agent_url, JUDGE: judge_url}, shorten_to="3s")


@pytest.mark.skipif(not shutil.which("prometheus"), reason="needs Prometheus")
def test_a_bot_in_kubernetes(tmp_path):
    with booking_bot(tmp_path) as changes, running_cluster(tmp_path) as cluster:
        cluster.wait_for_scrapes()
        follow("guides/kubernetes.md", tmp_path, changes | {PROMETHEUS: cluster.url}, "6s")
    summary = json.loads(next(tmp_path.glob("runs/*/summary.json")).read_text())
    assert {"bot/large-1", "bot/large-2"} <= summary["stability"]["resources"].keys()


def test_gating_a_pull_request(tmp_path):
    # The bot shares this test's process, so its own speed is not what is being compared.
    lenient = {"loadeval compare": "loadeval compare --latency-tolerance 100"}
    with booking_bot(tmp_path) as changes:
        follow("guides/pull-request.md", tmp_path, changes | lenient, shorten_to="3s")
    assert "PASS" in (tmp_path / "step-summary.md").read_text()


def test_a_week(tmp_path):
    # This test's own process holds the bot, and its memory is not steady.
    unwatched = {"gates:": "watch: []\ngates:"}
    with booking_bot(tmp_path) as changes:
        follow("guides/week.md", tmp_path, changes | unwatched, shorten_to="4s")
    assert "4.2.0" in (tmp_path / "runs/week/report.html").read_text()


@pytest.mark.parametrize("page", ["run-failed.md", "run-inconclusive.md"])
def test_the_guides_to_a_run_that_did_not_pass(page, tmp_path):
    (tmp_path / "tasks.csv").write_text("food,area,pricerange\nthai,north,cheap\n")
    follow(f"guides/{page}", tmp_path, {})
