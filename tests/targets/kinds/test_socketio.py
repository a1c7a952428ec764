"""Against python-socketio's own server."""

import asyncio

import pytest
import socketio
from aiohttp import web

from loadeval.scenario.root import from_plain
from tests.support.bots import FormBot, in_thread
from tests.support.cli import loadeval, write_scenario
from tests.support.hold import hold

OWN = {"event": "say", "request": {"session_id": "{session}", "message": "{text}"}}
READS_SLOTS = {"reply": {"text": "text", "slots": "slots", "ask": "ask", "done": "done"}}


class Server(FormBot):
    """`steps` turns a reply into events to emit, seconds to wait, or None to disconnect."""

    def __init__(self, steps=lambda reply: [("bot_uttered", reply)], acks=False, namespace="/"):
        super().__init__()
        self.steps, self.acks, self.namespace = steps, acks, namespace
        self.joined, self.hellos, self.heard = [], [], 0
        self.io = socketio.AsyncServer(async_mode="aiohttp", ping_interval=0.1, ping_timeout=0.5)
        self.io.on("connect", self.connect, namespace)
        self.io.on("session_request", self.hello, namespace)
        for event in ("user_uttered", "say"):
            self.io.on(event, self.answer, namespace)

    async def connect(self, sid, _, auth=None):
        self.joined.append(auth)
        if auth and auth.get("token") == "wrong":
            raise socketio.exceptions.ConnectionRefusedError("who are you?")

    async def hello(self, sid, data):
        self.hellos.append(data["session_id"])
        await self.io.emit("session_confirm", data["session_id"], sid, namespace=self.namespace)

    async def answer(self, sid, data):
        self.heard += 1
        reply = self.reply(data["session_id"], data["message"])
        for step in self.steps(reply):
            if step is None:
                await self.io.disconnect(sid, self.namespace)
            elif isinstance(step, float):
                await asyncio.sleep(step)
            else:
                await self.io.emit(*step, sid, namespace=self.namespace)
        return (None, reply) if self.acks else None


def serving(server, path=""):
    async def start():
        application = web.Application()
        server.io.attach(application, path or "socket.io")
        runner = web.AppRunner(application, shutdown_timeout=0.01)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        return f"http://127.0.0.1:{runner.addresses[0][1]}/{path}", runner.cleanup

    return in_thread(start)


def converse_with(server, keys=READS_SLOTS, path="", **options):
    with serving(server, path) as url:
        return hold({"kind": "socketio", "url": url} | keys, **options)


def test_a_turn_holds_all_that_rasa_sends_before_it_acknowledges_and_is_timed_to_the_last():
    def steps(reply):
        return [("bot_uttered", {"text": "One moment."}), 0.05, ("bot_uttered", reply), 0.2]

    held = converse_with(server := Server(steps), count=2)
    assert held.outcomes == ["success"] * 2
    assert server.hellos == list(server.said) and held.window.total("turns") == server.heard
    assert all(reply.text[0] == "One moment." for reply in held.conversation.replies)
    assert 45e6 < min(reply.latency_ns for reply in held.conversation.replies) < 200e6


def test_rasas_quick_replies_are_buttons():
    message = {"text": "Which?", "quick_replies": [{"title": "thai", "payload": "/thai"}]}
    held = converse_with(Server(lambda _: [("bot_uttered", message)]), {}, max_turns=1)
    assert held.conversation.replies[0].buttons


def test_another_server_may_have_its_own_event_path_namespace_and_login():
    server = Server(lambda reply: [("blob", b"4\x00"), ("a", reply), ("end", "x")], namespace="/n")
    keys = {"namespace": "/n", "auth": {"token": "t{user}"}, "end": "data == 'x'"}
    held = converse_with(server, OWN | keys, path="ws/io")
    assert (held.outcomes, server.joined, server.hellos) == (["success"], [{"token": "t0"}], [])


def test_the_reply_may_be_the_acknowledgement():
    assert converse_with(Server(lambda _: [], acks=True), OWN).outcomes == ["success"]


def test_pings_are_answered_while_the_user_thinks():
    assert converse_with(Server(), think=0.8, max_turns=1).conversation.error is None


@pytest.mark.parametrize(
    ("steps", "keys", "kind"),
    [
        (lambda _: [], {}, "empty"),
        (lambda _: [None], {}, "closed"),
        (lambda _: [("bot_uttered", {"error": "planted"})], {}, "target_error"),
        (lambda _: [5.0], {"timeout": "200ms"}, "timeout"),
        (lambda _: [("a", {"text": "x" * 2000})], {"max_reply_bytes": 1000}, "too_large"),
        (lambda reply: [("a", reply)] * 2, OWN, "protocol"),
        (lambda reply: [("a", reply)], {"auth": {"token": "wrong"}}, "target_error"),
        (lambda reply: [("a", reply)], {"namespace": "/absent"}, "target_error"),
    ],
)
def test_a_failure_is_a_failed_turn_of_its_own_kind(steps, keys, kind):
    assert converse_with(Server(steps), keys, think=0.02).outcomes == [kind]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"ack": True, "end": "x"}, "only one of ack"), (OWN | {"hello": {}}, "needs hello_event")],
)
def test_keys_that_contradict_each_other_are_refused(keys, cause):
    target = {"kind": "socketio", "url": "http://127.0.0.1:1"} | keys
    with pytest.raises(ValueError, match=cause):
        from_plain({"target": target, "dialogues": {"tasks": "-"}})


@pytest.mark.parametrize(
    ("keys", "outcome"), [({}, "target_error"), ({"ignore": "event == 'error'"}, "success")]
)
def test_an_error_event_fails_the_turn_unless_it_is_ignored(keys, outcome):
    server = Server(lambda reply: [("reply", reply), ("error", {"message": "boom"})])
    assert converse_with(server, OWN | READS_SLOTS | {"ack": True} | keys).outcomes == [outcome]


def test_the_trial_names_ignore_for_an_event_before_the_reply(tmp_path):
    with serving(Server(lambda reply: [("typing", {"on": True}), ("reply", reply)])) as url:
        write_scenario(tmp_path, url, target={"kind": "socketio", "url": url} | OWN)
        result = loadeval(tmp_path, "eval")
    assert result.status == 2 and "skip such frames with `ignore`" in result.output
