import asyncio
import socket
import ssl

import pytest
import trustme
from aiohttp import web

from loadeval.targets.framing.websocket_turns import TurnFraming
from tests.support.bots import FormBot, serve
from tests.support.cli import loadeval
from tests.support.hold import hold
from tests.support.raw import RawServer

END = {"end": "type == 'end'"}


class Socket(FormBot):
    """`frames` turns a reply into steps: a frame to send, seconds to wait, or None to close."""

    heartbeat_s = 0.2

    def __init__(self, frames=lambda reply: [reply], greeting=(), slots=("food", "area")):
        super().__init__(slots)
        self.frames, self.greeting, self.heard, self.closed = frames, greeting, [], []

    async def __call__(self, request):
        socket = web.WebSocketResponse(heartbeat=self.heartbeat_s)
        await socket.prepare(request)
        await self.act(socket, self.greeting)
        async for frame in socket:
            self.heard.append(body := frame.json())
            if "text" in body:
                reply = self.reply(body["session"], body["text"]) | {"to": body.get("n")}
                await self.act(socket, self.frames(reply))
        self.closed.append(socket.close_code)
        return socket

    async def act(self, socket, steps):
        for step in steps:
            if step is None:
                await socket.close(code=1011, message=b"going down")
            elif isinstance(step, float):
                await asyncio.sleep(step)
            else:
                await (socket.send_str if isinstance(step, str) else socket.send_json)(step)


def converse_with(bot, keys=None, **options):
    with serve(bot) as url:
        return hold({"kind": "websocket", "url": f"ws{url[4:]}"} | (keys or {}), **options)


@pytest.mark.parametrize(("per_session", "connections"), [(1, 4), (2, 2)])
def test_each_session_has_its_own_connection(per_session, connections):
    held = converse_with(bot := Socket(), count=4, dialogues_per_session=per_session)
    assert held.outcomes == ["success"] * 4
    assert len(bot.said) == held.window.total("untimed_requests", "connect", "ok") == connections
    assert held.window.total("turns") == len(bot.heard)
    assert bot.closed[:1] == [1000]


def test_a_greeting_may_issue_the_session_after_a_first_frame():
    bot = Socket(greeting=[{"text": "Hi"}, {"id": "s-1"}])
    keys = {"greeting_end": "id", "hello": {"auth": "{user}"}}
    held = converse_with(bot, keys | {"reply": {"text": "text", "slots": "slots", "session": "id"}})
    assert (held.outcomes, held.conversation.greeting.text) == (["success"], ["Hi"])
    assert (bot.heard[0], list(bot.said)) == ({"auth": 0}, ["s-1"])


@pytest.mark.parametrize("rule", [END, {"quiet": 0.25}])
def test_several_frames_make_one_reply_timed_to_the_last(rule):
    def frames(reply):
        return [{"type": "typing"}, "ping", {"text": "Well."}, 0.02, reply, {"type": "end"}]

    held = converse_with(Socket(frames), rule | {"ignore": "type == 'typing' || data == 'ping'"})
    assert held.outcomes == ["success"]
    assert held.conversation.replies[1].text == ["Well.", "Which area?"]
    assert 0.019e9 < held.times("latency").min_ns < 0.25e9


def test_pieces_are_joined_and_timed():
    def frames(reply):
        return [*({"text": c} for c in reply.pop("text")), reply | {"type": "end"}]

    held = converse_with(Socket(frames), END | {"pieces": True})
    assert [reply.text for reply in held.conversation.replies] == [
        "Which food?",
        "Which area?",
        "Booked.",
    ]
    assert (held.times("first_token").count, held.times("chunk_gap").count) == (3, 10 + 10 + 6)


@pytest.mark.parametrize("think", [0, 0.05])
@pytest.mark.parametrize(
    "bot",
    [
        lambda: Socket(lambda reply: [reply, {"text": "Anything else?"}]),
        lambda: Socket(lambda reply: [reply, 0.02, {"text": "Anything else?"}]),
        lambda: Socket(greeting=[0.02, {"text": "Welcome"}]),
    ],
)
def test_frames_that_the_rule_does_not_cover_fail_rather_than_spill(bot, think):
    held = converse_with(bot(), think=think)
    assert held.outcomes == ["protocol"] and "greeting, end, quiet" in str(
        held.conversation.error.detail
    )


def test_a_late_frame_is_dropped_where_it_can_be_told():
    bot = Socket(lambda reply: [reply, 0.01, reply | {"text": "late"}])
    request = {"session": "{session}", "text": "{text}", "n": "{turn}"}
    held = converse_with(bot, {"turn": "to", "request": request})
    assert [reply.text for reply in held.conversation.replies] == [
        "Which food?",
        "Which area?",
        "Booked.",
    ]
    assert (held.outcomes, held.window.total("late_frames")) == (["success"], 3)


def test_a_reply_after_the_timeout_does_not_reach_the_next_dialogue():
    waits = iter([0.5])
    bot = Socket(lambda reply: [next(waits, 0.0), reply])
    bot.heartbeat_s = None  # While it waits it reads no pong, and would close before the timeout.
    held = converse_with(bot, {"timeout": 0.3}, count=2)
    assert held.outcomes == ["timeout", "success"]


def test_pings_are_answered_while_the_user_thinks():
    assert converse_with(Socket(slots=("food",)), think=0.5).conversation.error is None


def test_the_server_may_close_after_its_last_reply():
    bot = Socket(lambda reply: [reply, None] if reply["done"] else [reply])
    assert converse_with(bot, count=2).outcomes == ["success"] * 2


@pytest.mark.parametrize(
    ("frames", "keys", "kind"),
    [
        ([None], {}, "closed"),
        ([{"text": "a"}, None], END, "closed"),
        (["<html>"], {}, "bad_reply"),
        ([{}], {}, "empty"),
        ([{"error": "broken"}], END, "target_error"),
        ([{"text": "a" * 200}], {}, "too_large"),
        ([{"text": "a"}] * 20, END, "too_large"),
    ],
)
def test_failures_have_their_kind(frames, keys, kind):
    held = converse_with(Socket(lambda _: frames), keys | {"max_reply_bytes": 100}, count=2)
    assert held.outcomes == [kind] * 2


@pytest.mark.parametrize(
    ("status", "kind"), [(200, "protocol"), (302, "http_302"), (429, "rate_limited")]
)
def test_a_refused_handshake_is_never_followed_elsewhere(status, kind):
    paths = []

    async def refuse(request):
        paths.append(request.path)
        return web.Response(status=status, headers={"Location": "/elsewhere"})

    assert (converse_with(refuse).outcomes, paths) == ([kind], ["/"])


def test_a_bug_in_reading_frames_surfaces(monkeypatch):
    monkeypatch.setattr(TurnFraming, "feed", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        converse_with(Socket())


def test_a_handshake_that_is_cut_off_is_not_sent_again():
    async def hang_up(_, writer):
        writer.close()

    server = RawServer(hang_up)
    with server.serve() as url:
        assert hold({"kind": "websocket", "url": f"ws{url[4:]}"}).outcomes == ["closed"]
    assert len(server.requests) == 1


def test_a_server_that_is_down_refuses():
    target = {"kind": "websocket", "url": "ws://127.0.0.1:%d"}
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert hold(target | {"url": target["url"] % unused.getsockname()[1]}).outcomes == [
            "refused"
        ]


def test_tls(tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(ca := str(tmp_path / "ca.pem"))
    with serve(Socket(), ssl=context) as url:
        target = {"kind": "websocket", "url": f"ws{url[4:]}"}
        assert hold(target).outcomes == ["tls"]
        assert hold(target | {"tls": {"ca": ca}}).outcomes == ["success"]


def test_the_starter_runs(tmp_path):
    bot = Socket(slots=("food", "area", "pricerange"))
    bot.hear = lambda _, text: (
        text.removeprefix("I would like ").removeprefix("in the ").removesuffix(" food")
    )
    loadeval(tmp_path, "init", "websocket")
    path = tmp_path / "loadeval.yaml"
    with serve(bot) as url:
        text = path.read_text().replace("ws://127.0.0.1:8000", f"ws{url[4:]}")
        path.write_text(text.replace("100ms..300ms", "10ms"))
        result = loadeval(tmp_path, "eval")
    assert (result.status, result.summary["turns"]["ok"]) == (0, 24), result.output
