import asyncio
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import trustme

from loadeval.core.errors import InputError
from tests.support.bots import FormBot, in_thread
from tests.support.cli import free_port, loadeval, write_scenario
from tests.support.hold import hold

grpc = pytest.importorskip("grpc")
reflection = pytest.importorskip("grpc_reflection.v1alpha.reflection")

PROTO = Path(__file__).with_name("chat.proto")
REPLY = {"text": "reply_text", "slots": "slots", "ask": "ask", "done": "done"}
sys.path.append(str(PROTO.parent))
messages, services = grpc.protos_and_services(PROTO.name)
sys.path.pop()


class Chat(FormBot):
    """`before_end` runs in every call, after any pieces of the answer have been sent."""

    def __init__(self, before_end=None):
        super().__init__()
        self.before_end, self.metadata, self.peers, self.calls = before_end, {}, set(), 0

    async def Say(self, said, context):
        *_, last = [piece async for piece in self.Stream(said, context)]
        whole = self.whole
        return messages.Answer(reply_text=whole.pop("text"), is_last=last.is_last, **whole)

    async def Upload(self, saids, context):
        [said] = [said async for said in saids]
        return await self.Say(said, context)

    async def Stream(self, said, context):
        self.metadata = dict(context.invocation_metadata())
        self.peers.add(context.peer())
        whole = self.reply(said.session, said.text)
        yield messages.Answer(score=0.5, **{k: v for k, v in whole.items() if k != "text"})
        for letter in whole["text"]:
            yield messages.Answer(reply_text=letter)
        if self.before_end:
            await self.before_end(context)
        self.whole = whole
        yield messages.Answer(is_last=True)

    async def Talk(self, saids, context):
        self.calls += 1
        async for said in saids:
            async for piece in self.Stream(said, context):
                yield piece


@contextmanager
def serving(bot, reflects=True, credentials=None, port=0):
    async def start():
        server = grpc.aio.server(options=[("grpc.max_concurrent_streams", 2)])
        services.add_ChatServicer_to_server(bot, server)
        if reflects:
            reflection.enable_server_reflection(["shop.v1.Chat", reflection.SERVICE_NAME], server)
        if credentials:
            url = f"grpcs://127.0.0.1:{server.add_secure_port('127.0.0.1:0', credentials)}"
        else:
            url = f"grpc://127.0.0.1:{server.add_insecure_port(f'127.0.0.1:{port}')}"
        await server.start()
        return url, lambda: server.stop(0)

    with in_thread(start) as url:
        yield url


def converse_with(bot, method="Say", keys=None, reflects=True, **options):
    with serving(bot, reflects) as url:
        target = {"kind": "grpc", "url": url, "method": method, "reply": REPLY}
        return hold(target | (keys or {}), **options)


METHODS = [
    ("shop.v1.Chat/Say", {}),
    ("Chat.Upload", {}),
    ("Stream", {"pieces": True}),
    ("Talk", {"pieces": True, "end": "isLast"}),
    ("Talk", {"pieces": True, "call_per_turn": True}),
]


@pytest.mark.parametrize(("method", "keys"), METHODS)
def test_each_type_of_method_holds_a_dialogue(method, keys):
    held = converse_with(bot := Chat(), method, keys, count=2)
    assert held.outcomes == ["success"] * 2
    texts = [reply.text for reply in held.conversation.replies]
    assert texts == ["Which food?", "Which area?", "Booked."]
    assert held.window.total("turns") == sum(map(len, bot.said.values())) == 6
    assert bot.calls == (0 if method != "Talk" else 6 if "call_per_turn" in keys else 2)
    if keys:
        assert held.times("first_token").count == 6


@pytest.mark.parametrize(("method", "keys"), METHODS)
@pytest.mark.parametrize(
    ("status", "kind"),
    [
        ("INTERNAL", "grpc_internal"),
        ("UNAVAILABLE", "grpc_unavailable"),
        ("RESOURCE_EXHAUSTED", "rate_limited"),
    ],
)
def test_a_status_after_the_whole_text_fails_the_turn(method, keys, status, kind):
    bot = Chat(lambda context: context.abort(grpc.StatusCode[status], "the model is down"))
    held = converse_with(bot, method, keys)
    assert (held.outcomes, held.conversation.error.detail) == ([kind], "the model is down")


def test_a_proto_file_stands_in_for_reflection():
    assert converse_with(Chat(), keys={"proto": str(PROTO)}, reflects=False).outcomes == ["success"]
    assert "target.proto" in str(converse_with(Chat(), reflects=False).conversation.error)


def test_imports_are_found_from_any_folder_above(tmp_path):
    (folder := tmp_path / "shop" / "v1").mkdir(parents=True)
    head, _, rest = PROTO.read_text().partition("service")
    service, _, types = rest.partition("message")
    (folder / "types.proto").write_text(f"{head}message{types}")
    (folder / "api.proto").write_text(f'{head}import "shop/v1/types.proto";\nservice{service}')
    assert converse_with(Chat(), keys={"proto": str(folder / "api.proto")}).outcomes == ["success"]


def test_defaults_are_answers_but_undo_nothing_in_a_stream():
    reply = {"text": "replyText", "rejected": "rejected", "score": "score"}
    [whole, *_] = converse_with(Chat(), keys={"reply": reply}).conversation.replies
    assert (whole.text, whole.rejected, whole.score) == ("Which food?", False, 0)
    [streamed, *_] = converse_with(Chat(), "Stream", {"reply": reply}).conversation.replies
    assert (streamed.rejected, streamed.score) == (False, 0.5)


def test_headers_are_metadata():
    headers = {"Authorization": "Bearer t", "X-Turn": "{turn}", "trace-bin": "AAE"}
    converse_with(bot := Chat(), keys={"headers": headers})
    assert [bot.metadata[name.lower()] for name in headers] == ["Bearer t", "3", b"\0\1"]


@pytest.mark.parametrize(
    ("method", "keys", "kind", "words"),
    [
        ("Stream", {"end": "done"}, "bad_reply", "ended early"),
        ("Say", {"max_reply_bytes": 9, "proto": str(PROTO)}, "too_large", ""),
        ("Stream", {"max_reply_bytes": 200, "proto": str(PROTO)}, "too_large", ""),
        ("Say", {"request": {"txet": "{text}"}}, "setup", '"txet"'),
        ("shop.v1.Chat/Sya", {}, "setup", "did you mean 'shop.v1.Chat/Say'"),
        ("", {}, "setup", "shop.v1.Chat/Talk"),
        ("Talk", {"pieces": True}, "setup", "pieces needs end"),
    ],
)
def test_mistakes_are_named(method, keys, kind, words):
    error = converse_with(Chat(), method, keys).conversation.error
    assert error.kind == kind and words in str(error.detail)


@pytest.mark.parametrize(("name", "words"), [("a.proto", "a.proto:1"), ("a.pb", "descriptor set")])
def test_a_broken_file_is_refused(tmp_path, name, words):
    (tmp_path / name).write_text("nonsense")
    with pytest.raises(InputError, match=words):
        hold({"kind": "grpc", "url": "grpc://127.0.0.1:1", "proto": str(tmp_path / name)})


@pytest.mark.parametrize(("method", "keys"), METHODS)
def test_a_slow_answer_times_out(method, keys):
    keys = keys | {"timeout": 0.2}
    assert converse_with(Chat(lambda _: asyncio.sleep(5)), method, keys).outcomes == ["timeout"]


def test_a_server_that_is_down_refuses():
    target = {"kind": "grpc", "url": f"grpc://127.0.0.1:{free_port()}", "method": "Say"}
    assert hold(target).outcomes == hold(target | {"proto": str(PROTO)}).outcomes == ["refused"]


def test_tls_is_verified(tmp_path):
    issuer = trustme.CA()
    issuer.cert_pem.write_to_path(ca := str(tmp_path / "ca.pem"))
    own = issuer.issue_cert("127.0.0.1")
    own.private_key_and_cert_chain_pem.write_to_path(cert := str(tmp_path / "own.pem"))
    pair = (own.private_key_pem.bytes(), own.cert_chain_pems[0].bytes())
    credentials = grpc.ssl_server_credentials([pair], issuer.cert_pem.bytes(), True)
    with serving(Chat(), credentials=credentials) as url:
        target = {"kind": "grpc", "url": f"{url}/shop.v1.Chat/Say", "reply": REPLY}
        assert hold(target | {"tls": {"ca": ca, "cert": cert}}).outcomes == ["success"]
        assert hold(target).outcomes == ["tls"]


def test_every_user_is_in_flight_whatever_the_servers_limit_on_streams(tmp_path):
    users, waiting, peak = 150, set(), []

    async def linger(context):
        waiting.add(context)
        peak.append(len(waiting))
        await asyncio.sleep(1 if len(bot.peers) > 1 else 0)
        waiting.discard(context)

    with serving(bot := Chat(linger)) as url:
        target = {"kind": "grpc", "method": "Say", "reply": REPLY}
        write_scenario(tmp_path, url, target=target, gates=["turns.errors.grpc_internal == 0"])
        result = loadeval(tmp_path, "run", "--users", users, "--duration", "3s")
    assert max(peak) == users and result.summary["turns"]["failed"] == 0
