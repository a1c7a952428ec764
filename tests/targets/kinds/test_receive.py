"""Replies by a callback, by polling and by a second stream."""

import asyncio
import json
import socket
from collections import defaultdict

import aiohttp
import pytest
from aiohttp import web

from loadeval.core.errors import InputError
from loadeval.scenario.root import from_plain
from tests.support.bots import FormBot, serve
from tests.support.cli import free_port, loadeval, write_scenario
from tests.support.hold import hold, streamed

WAIT = {"text": "One moment."}
REQUEST = {"session": "{session}", "text": "{text}", "turn": "{turn}"}
ROUTES = {
    "callback": {"request": REQUEST | {"to": "{callback}"}, "receive": {"listen": 0}},
    "poll": {"request": REQUEST, "receive": {"poll": "/queue/{session}", "every": "5ms"}},
    "stream": {"request": REQUEST, "receive": {"stream": "/events/{session}"}},
}
every_route = pytest.mark.parametrize("route", ROUTES)


class Bot(FormBot):
    """`steps` turns a reply into messages to send and seconds to wait. None is the receipt."""

    def __init__(self, steps=lambda reply: [None, 0.01, reply], receipt=None, callback=None):
        super().__init__()
        self.steps, self.receipt, self.callback = steps, receipt, callback
        self.queues, self.logs = defaultdict(asyncio.Queue), defaultdict(list)
        self.statuses, self.addresses, self.tasks, self.polls = [], set(), [], 0

    async def __call__(self, request):
        if request.method == "GET":
            _, how, name = request.path.split("/")
            self.polls += 1
            return await getattr(self, how)(request, name)
        self.turns += 1
        body, may_answer = await request.json(), asyncio.Event()
        job = f"{body['session']}-{body['turn']}"
        reply = self.reply(body["session"], body["text"]) | {"turn": body["turn"]}
        self.tasks.append(asyncio.create_task(self.act(self.steps(reply), body, job, may_answer)))
        await may_answer.wait()
        return self.receipt() if self.receipt else {"job": job}

    async def act(self, steps, body, job, may_answer):
        for step in steps:
            if step is None:
                may_answer.set()
            elif isinstance(step, float):
                await asyncio.sleep(step)
            elif url := body.get("to", self.callback):
                self.addresses.add(url)
                message = {"session": body["session"]} | step
                async with aiohttp.request("POST", f"{url}/v3/x", json=message) as response:
                    self.statuses.append(response.status)
            else:
                for name in (body["session"], job):
                    self.queues[name].put_nowait(step)
                    self.logs[name].append(step | {"id": len(self.logs[name])})

    async def queue(self, _, name):
        return (
            web.Response(status=204) if self.queues[name].empty() else await self.queues[name].get()
        )

    async def latest(self, _, name):
        return (self.logs[name] or [{"status": "pending"}])[-1] | {"now": self.polls}

    async def history(self, _, name):
        return {"all": self.logs[name]}

    async def events(self, request, name):
        response = await streamed(request)
        while True:
            await response.write(event(await self.queues[name].get()))

    async def once(self, request, name):
        return await streamed(request, b": ping\n\n", event(await self.queues[name].get()))


def event(message):
    return b"data: %b\n\n" % json.dumps(message).encode()


def target_for(url, route, receive=None, **keys):
    receive = ROUTES[route]["receive"] | (receive or {})
    return {"kind": "http", "url": url, **ROUTES[route], "receive": receive} | keys


def converse_with(bot, route, receive=None, count=1, think=0, **keys):
    with serve(bot) as url:
        return hold(target_for(url, route, receive, **keys), count=count, think=think)


@every_route
def test_latency_runs_to_the_reply_and_not_to_the_receipt(route):
    held = converse_with(bot := Bot(lambda reply: [None, 0.05, reply]), route, count=2)
    assert held.outcomes == ["success"] * 2 and held.window.total("turns") == bot.turns
    assert all(reply.latency_ns > 48e6 for reply in held.conversation.replies)


@pytest.mark.parametrize("route", ["callback", "stream"])
def test_all_messages_that_come_before_the_receipt_are_the_reply(route):
    held = converse_with(Bot(lambda reply: [WAIT, {"typing": True}, reply, 0.2, None]), route)
    assert held.outcomes == ["success"]
    assert all(len(reply.text) == 2 for reply in held.conversation.replies)
    assert min(reply.latency_ns for reply in held.conversation.replies) < 190e6


@every_route
@pytest.mark.parametrize("rule", [{"end": "turn"}, {"quiet": "150ms"}, {"ignore": "!turn"}])
def test_several_messages_stay_in_their_turn(route, rule):
    held = converse_with(Bot(lambda reply: [None, WAIT, 0.02, reply]), route, rule)
    assert held.outcomes == ["success"]
    assert ("One moment." in held.conversation.replies[-1].said()) == ("ignore" not in rule)


@every_route
def test_a_late_message_is_dropped_if_it_names_its_turn(route):
    bot = Bot(lambda reply: [None, 0.05, reply, 0.02, WAIT | {"turn": reply["turn"]}])
    held = converse_with(bot, route, {"turn": "turn"})
    assert held.outcomes == ["success"] and held.window.total("late_frames") >= 2


@pytest.mark.parametrize("route", ["callback", "stream"])
def test_a_message_between_turns_fails_the_dialogue(route):
    bot = Bot(lambda reply: [None, 0.02, reply, 0.02, WAIT])
    assert converse_with(bot, route, think=0.2).outcomes == ["protocol"]


@every_route
def test_a_reply_after_the_timeout_reaches_no_other_dialogue(route):
    bot = Bot(lambda reply: [None, 0.35, WAIT] if bot.turns == 1 else [None, 0.05, reply])
    held = converse_with(bot, route, count=3, timeout="250ms")
    assert held.outcomes == ["timeout", "success", "success"]
    assert bot.statuses.count(404) == (route == "callback")


@every_route
@pytest.mark.parametrize(
    ("steps", "receipt", "kind"),
    [
        (lambda _: [None, {"error": "planted"}], None, "target_error"),
        (lambda _: [None], lambda: {"error": "planted"}, "target_error"),
        (lambda reply: [reply, None], lambda: web.Response(status=500), "http_500"),
        (lambda _: [None, {"text": "x" * 2000}], None, "too_large"),
    ],
)
def test_a_failure_is_a_failed_turn_of_its_own_kind(route, steps, receipt, kind):
    assert converse_with(Bot(steps, receipt), route, max_reply_bytes=1000).outcomes == [kind]


def test_a_bot_with_a_fixed_address_names_the_session_in_its_callbacks():
    port = free_port()
    bot = Bot(
        lambda reply: [None, WAIT | {"session": "stranger"}, reply, 0.0],
        callback=f"http://127.0.0.1:{port}",
    )
    held = converse_with(bot, "callback", {"listen": port, "session": "session"}, request=REQUEST)
    assert held.outcomes == ["success"] and bot.statuses[:2] == [404, 200]
    assert held.window.total("refused_callbacks") == bot.turns


def test_a_fixed_port_that_is_taken_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="listen"):
        receive = {"listen": taken.getsockname()[1], "session": "session"}
        converse_with(Bot(), "callback", receive, request=REQUEST)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"request": REQUEST}, "put {callback} in the request"),
        ({"receive": {"listen": "0.0.0.0:0"}}, "cannot stand in {callback}"),
        ({"receive": {"session": "s"}, "reply": {"session": "s"}}, "cannot go with reply.session"),
        ({"reply": {"text": "text", "prompt_tokens": "n"}}, "read only from a stream"),
    ],
)
def test_a_callback_that_cannot_work_is_refused(keys, cause):
    with pytest.raises(InputError, match=cause):
        converse_with(Bot(), "callback", **keys)


def test_a_fixed_address_works_with_several_workers_and_a_wrong_session_is_explained(tmp_path):
    port = free_port()
    with serve(Bot(callback=f"http://127.0.0.1:{port}")) as url:
        target = target_for(
            url, "callback", {"listen": port, "session": "session"}, request=REQUEST
        )
        write_scenario(tmp_path, target=target, load={"users": 4, "workers": 2})
        assert loadeval(tmp_path, "eval").summary["dialogues"]["success_rate"] == 1
        target["receive"]["session"] = "sender"
        write_scenario(tmp_path, target=target | {"timeout": "300ms"})
        assert "`session` found none that is waiting" in loadeval(tmp_path, "check").output


def test_each_worker_gets_its_own_callbacks(tmp_path):
    with serve(bot := Bot()) as url:
        target = target_for(url, "callback", {"listen": free_port(), "session": "session"})
        write_scenario(tmp_path, target=target, load={"users": 4, "workers": 2})
        summary = loadeval(tmp_path, "run", "--duration", "1s").summary
    assert len(bot.addresses) == 2 and set(bot.statuses) == {200}
    assert (summary["dialogues"]["success_rate"], summary["turns"]["failed"]) == (1, 0)


@pytest.mark.parametrize(
    "receive",
    [
        {"poll": "/latest/{job}"},
        {"poll": "/latest/{session}"},
        {"poll": "/latest/{session}", "id": "id"},
        {"poll": "/history/{session}", "messages": "all"},
        {"poll": "/history/{session}", "messages": "all", "id": "id"},
    ],
)
def test_a_page_that_keeps_old_replies_gives_each_one_once(receive):
    held = converse_with(bot := Bot(), "poll", receive, count=2, capture={"job": "job"})
    assert held.outcomes == ["success"] * 2
    assert [json.loads(reply.raw)["turn"] for reply in held.conversation.replies] == [1, 2, 3]
    assert held.window.total("untimed_requests", "poll", "ok") == bot.polls


def test_a_queue_may_give_the_same_reply_in_every_turn():
    held = converse_with(Bot(lambda _: [WAIT, None]), "poll", timeout="1s")
    assert held.conversation.error is None and len(held.conversation.replies) > 2


@pytest.mark.parametrize("url", ["/once/{job}", "/once/{session}"])
def test_a_stream_that_ends_with_each_reply_is_opened_again(url):
    held = converse_with(Bot(), "stream", {"stream": url}, count=2, capture={"job": "job"})
    assert held.outcomes == ["success"] * 2


def test_a_stream_that_ends_before_the_reply_fails_the_turn():
    receive = {"stream": "/once/{job}", "end": "turn"}
    held = converse_with(Bot(lambda _: [None, WAIT]), "stream", receive, capture={"job": "job"})
    assert held.outcomes == ["closed"]


def test_the_targets_stream_keys_read_a_stream_for_each_turn():
    keys = {"capture": {"job": "job"}, "stream": {"text": "text"}}
    bot = Bot(lambda reply: [0.05, None, reply])
    held = converse_with(bot, "stream", {"stream": "/once/{job}"}, **keys)
    assert held.outcomes == ["success"] and held.times("first_token").count == 3
    assert held.times("first_token").percentiles_ms(1)[0] > 48


@pytest.mark.parametrize(
    ("receive", "cause"),
    [
        ({}, "exactly one of"),
        ({"listen": 1, "poll": "/x"}, "exactly one of"),
        ({"listen": 70000}, "must be a port"),
        ({"listen": "http://x:1"}, "must be a port"),
        ({"poll": "ftp://x"}, "must start with"),
        ({"poll": "/x", "session": "s"}, "only for listen"),
        ({"poll": "/x", "quiet": "50ms"}, "longer than every"),
        ({"poll": "/x", "every": "1m"}, "shorter than the timeout"),
    ],
)
def test_keys_that_cannot_work_are_refused(receive, cause):
    target = {"kind": "http", "url": "http://127.0.0.1:1", "receive": receive}
    with pytest.raises(ValueError, match=cause):
        from_plain({"target": target, "dialogues": {"tasks": "-"}})
