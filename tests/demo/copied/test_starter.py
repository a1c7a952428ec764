import json
import shlex
import subprocess
from uuid import UUID

import pytest
from aiohttp import web
from ruamel.yaml import YAML

from loadeval.core.errors import InputError
from loadeval.demo.copied.starter import exports, write_from_curl
from tests.support.bots import serve
from tests.support.cli import COMMAND, loadeval
from tests.support.hold import hold, streamed

SAID, ANSWER = "where is my order", "It is on its way."
OLD_ID = "3f2b8c1e-0a4d-4e6f-9b7a-5c1d2e3f4a5b"
TURNS = ['a "quoted" {text}', "second"]


class Bot:
    """`answer` makes a reply from a request's JSON. A list of bytes is streamed."""

    def __init__(self, answer=lambda body: {"reply": ANSWER}):
        self.answer, self.requests, self.bodies = answer, [], []

    async def __call__(self, request):
        text = await request.text()
        is_json = text.startswith("{")
        self.requests.append(request)
        self.bodies.append(json.loads(text) if is_json else dict(await request.post()) or text)
        reply = self.answer(self.bodies[-1])
        return await streamed(request, *reply) if isinstance(reply, tuple) else reply


def copy(folder, url, body, *options):
    data = ["--data-raw", body if isinstance(body, str) else json.dumps(body)] if body else []
    (file := folder / "copied.txt").write_text(shlex.join(["curl", url, *data, *options]))
    return file


def learn(folder, bot, body, *options, path="/chat"):
    """The target that is written, and a conversation of two turns that was held with it."""
    with serve(bot) as url:
        told = write_from_curl(copy(folder, url + path, body, *options), SAID, folder)
        assert f"The bot answered: {ANSWER}\n" in told
        target = YAML(typ="safe").load(folder / "loadeval.yaml")["target"]
        case = {"turns": [{"text": text} for text in TURNS]}
        suite = {"function": "generation", "judge": "none"}
        held = hold({"kind": "http"} | target, cases=[case], suite=suite).conversation
    assert not held.error and [reply.said() for reply in held.replies] == [ANSWER] * 2
    return target


def events(*documents):
    return tuple(
        f"data: {d if isinstance(d, str) else json.dumps(d)}\n\n".encode() for d in documents
    )


def lines(*documents):
    return tuple(f"{json.dumps(document)}\n".encode() for document in documents)


A, B = "It is ", "on its way."
THOUGHT = "The user wants to know where the parcel is, so I should look."
REPLIES = {
    "nested": lambda q: {"id": "a1", "message": "Request was handled", "data": {"answer": ANSWER}},
    "echo": lambda q: {"text": q, "reasoning": THOUGHT, "out": ANSWER, "status": "all is well"},
    "list": lambda q: [{"recipient_id": "u 1", "text": ANSWER}],
    "transcript": lambda q: {"messages": [{"content": q}, {"content": ANSWER}]},
    "parts": lambda q: {
        "content": [{"type": "thinking", "text": THOUGHT}, {"type": "text", "text": ANSWER}]
    },
    "flagged parts": lambda q: {"parts": [{"text": THOUGHT, "thought": True}, {"text": ANSWER}]},
    "settings": lambda q: {"parallel_tool_calls": True, "success": True, "text": ANSWER},
    "lists in lists": lambda q: {
        "output": [{"role": "assistant", "content": [{"type": "text", "text": ANSWER}]}]
    },
    "in a text": lambda q: {"body": json.dumps({"answer": ANSWER})},
    "boilerplate": lambda q: {
        "data": {"bubbles": [{"kind": "text", "body": ANSWER}], "disclaimer": THOUGHT},
        "related_answers": [{"text": THOUGHT}],
    },
    "unnamed boilerplate": lambda q: {"a": ANSWER, "b": "This is an AI, and may make mistakes."},
    "dialogflow": lambda q: {
        "queryResult": {"queryText": q, "fulfillmentText": ANSWER},
        "webhookStatus": {"message": "Webhook execution successful"},
    },
    "status text": lambda q: {"code": 0, "msg": "The request was handled", "data": {"x": ANSWER}},
    "plain": lambda q: web.Response(text=ANSWER),
    "plain chunks": lambda q: (A.encode(), 0.01, B.encode()),
    "plain events": lambda q: events(A, B, "[DONE]"),
    "JSON texts": lambda q: events(*map(json.dumps, ["It is", " ", B]), {"tokens": 3}, "END"),
    "named JSON texts": lambda q: (
        b'event: metadata\r\ndata: {"run_id": "1"}\r\n\r\n',
        *(b"event: data\r\n" + event for event in events(json.dumps(A), json.dumps(B))),
        b"event: end\r\n\r\n",
    ),
    "typed events": lambda q: events(
        {"type": "user", "text": q},
        *[{"type": "thinking", "text": word} for word in THOUGHT.split()],
        *[{"type": "token", "text": piece, "note": "the same"} for piece in (A, B)],
        {"type": "done", "text": ANSWER},
    ),
    "choices": lambda q: events(
        *[{"choices": [{"delta": {"reasoning_content": word}}]} for word in THOUGHT.split()],
        *[{"choices": [{"delta": {"content": piece}}]} for piece in (A, B)],
    ),
    "marked": lambda q: lines(
        {"role": "user", "text": q}, {"text": THOUGHT, "thinking": True}, {"text": A}, {"text": B}
    ),
    "cumulative": lambda q: lines({"text": A}, {"text": ANSWER, "final": True}),
    "repeated": lambda q: lines({"t": A}, {"t": B}, {"t": ANSWER, "done": True}),
}


@pytest.mark.parametrize("shape", REPLIES)
def test_the_answer_is_found(tmp_path, shape):
    learn(tmp_path, bot := Bot(lambda body: REPLIES[shape](body["q"])), {"q": SAID})
    assert [body["q"] for body in bot.bodies] == [SAID, *TURNS]


def test_a_message_in_json_in_a_text_stays_json(tmp_path):
    learn(tmp_path, bot := Bot(), {"payload": json.dumps({"in": [{"q": SAID}]})})
    assert json.loads(bot.bodies[1]["payload"]) == {"in": [{"q": TURNS[0]}]}


def test_forms_queries_and_plain_text_carry_the_message(tmp_path_factory):
    learn(tmp_path_factory.mktemp("form"), bot := Bot(), "q=where+is+my+order&v=1")
    assert bot.bodies[1] == {"q": TURNS[0], "v": "1"}
    learn(tmp_path_factory.mktemp("get"), bot := Bot(), None, path="/?q=where%20is%20my%20order")
    assert (bot.requests[1].method, dict(bot.requests[1].query)) == ("GET", {"q": TURNS[0]})
    learn(tmp_path_factory.mktemp("text"), bot := Bot(), SAID, "-H", "Content-Type: text/plain")
    assert bot.bodies[1] == TURNS[0]


def test_a_session_keeps_its_own_id_and_a_message_gets_a_new_one(tmp_path):
    learn(tmp_path, bot := Bot(), {"q": SAID, "threadId": OLD_ID, "message_id": "m1"})
    sessions = [UUID(body["threadId"]) for body in bot.bodies]
    assert UUID(OLD_ID) != sessions[0] != sessions[1] == sessions[2]
    assert len({body["message_id"] for body in bot.bodies}) == 3


@pytest.mark.parametrize("copied", [{}, {"chat_id": None}, {"chat_id": ""}, {"chat_id": "c-0"}])
def test_an_id_that_the_server_issues_is_sent_back(tmp_path, copied):
    def answer(body):
        if body.get("chat_id") not in (None, "", "c-0", "c-1"):
            return web.Response(status=404)
        return {"reply": ANSWER, "chat_id": "c-1"}

    learn(tmp_path, bot := Bot(answer), {"q": SAID} | copied)
    assert [body["chat_id"] or None for body in bot.bodies[-2:]] == [None, "c-1"]


@pytest.mark.parametrize("path", ["/sessions/abc:detectIntent", "/chats/c-42/messages"])
def test_an_id_in_the_path_is_a_session(tmp_path, path):
    target = learn(tmp_path, Bot(), {"q": SAID}, path=path)
    assert target["url"].endswith(path.replace("abc", "{session}").replace("c-42", "{session}"))


@pytest.mark.parametrize(
    "status", [{"success": False}, {"code": 500}, {"errcode": 7}, {"meta": {"status": "failed"}}]
)
def test_a_failure_under_http_200_is_no_answer(tmp_path, status):
    with pytest.raises(InputError, match="reports a failure"):
        learn(tmp_path, Bot(lambda _: status | {"message": "Please log in"}), {"q": SAID})


@pytest.mark.parametrize(
    ("good", "bad", "form"),
    [
        ({"code": 0, "error": 0}, {"code": 500, "error": 0}, dict),
        ({"errcode": "0000"}, {"errcode": "0001"}, dict),
        ({"status": "ok"}, {"status": "busy"}, dict),
        ({"success": True}, {"success": False}, dict),
        ({"code": 1, "msg": "success"}, {"code": 0, "msg": "quota"}, dict),
        ({"base_resp": {"status_code": 0}}, {"base_resp": {"status_code": 1002}}, dict),
        ({"code": 0}, {"code": 9}, lambda reply: events(reply, {"type": "done"})),
        ({"status": "success"}, {"status": "failed"}, events),
    ],
)
def test_a_later_reply_with_another_status_fails_its_turn(tmp_path, good, bad, form):
    target = learn(tmp_path, Bot(lambda _: form(good | {"answer": ANSWER})), {"q": SAID})
    with serve(Bot(lambda _: form(bad | {"answer": "Try later."}))) as url:
        assert hold(target | {"kind": "http", "url": url}).outcomes == ["target_error"]


def test_other_candidates_are_named_on_screen_and_in_a_comment(tmp_path):
    with serve(Bot(lambda _: {"answer": ANSWER, "summary": "On the way"})) as url:
        told = write_from_curl(copy(tmp_path, url, {"q": SAID}), SAID, tmp_path)
    assert "\n  summary: On the way\n" in told
    assert "# The answer might instead be at: summary\n" in (tmp_path / "loadeval.yaml").read_text()


def test_an_id_under_an_unknown_name_is_new_in_each_session(tmp_path):
    body = {"q": SAID, "convoRef": OLD_ID, "tabId": "t_8f3a2b1d"}
    target = learn(tmp_path, bot := Bot(), body, path="/c/0123456789abcdef01/say")
    assert target["url"].endswith("/c/{session}/say")
    for key in ("convoRef", "tabId"):
        assert body[key] != bot.bodies[0][key] != bot.bodies[1][key] == bot.bodies[2][key]


@pytest.mark.parametrize("refuse", [lambda: web.Response(status=500), lambda: {"code": 404}])
def test_only_the_ids_that_must_stay_are_shared_and_the_screen_names_them(tmp_path, refuse):
    body = {"q": SAID, "ref1": OLD_ID, "ref2": f"0{OLD_ID[1:]}", "botId": f"1{OLD_ID[1:]}"}
    bot = Bot(lambda sent: {"reply": ANSWER} if sent["ref2"] == body["ref2"] else refuse())
    with serve(bot) as url:
        told = write_from_curl(file := copy(tmp_path, url, body, "-b", "a=b"), SAID, tmp_path)
    assert "its own id for: ref1\n" in told and "copied value of: Cookie, ref2, botId." in told
    request = YAML(typ="safe").load(tmp_path / "loadeval.yaml")["target"]["request"]
    assert request["ref1"] == "{session_uuid}"
    assert f"export {request['ref2'][2:-1]}={body['ref2']}" in exports(file, SAID)


def test_users_are_never_left_to_share_the_copied_conversation(tmp_path):
    bot = Bot(lambda b: {"reply": ANSWER} if b["chat_id"] == "c-0" else web.Response(status=404))
    with pytest.raises(InputError, match=r"session\.setup"):
        learn(tmp_path, bot, {"q": SAID, "chat_id": "c-0"})


def turn(role, text):
    return {"sender": role, "text": text}


@pytest.mark.parametrize("holds_message", [True, False])
def test_a_list_of_messages_becomes_the_history(tmp_path, holds_message):
    old = [turn("system", "Be {kind}."), turn("me", "private"), turn("bot", "private too")]
    body = {"history": [*old, turn("me", SAID)]} if holds_message else {"history": old, "q": SAID}
    learn(tmp_path, bot := Bot(), body)
    expected = [old[0], turn("me", TURNS[0]), turn("bot", ANSWER), turn("me", TURNS[1])]
    assert bot.bodies[-1]["history"] == expected[: 3 + holds_message]
    assert "private" not in (tmp_path / "loadeval.yaml").read_text()


def test_a_known_protocol_gets_its_kind(tmp_path):
    bot = Bot(lambda _: {"choices": [{"message": {"content": ANSWER}, "finish_reason": "stop"}]})
    messages = [{"role": "system", "content": "Be kind."}, {"role": "user", "content": SAID}]
    body = {"model": "m", "messages": messages, "temperature": 0}
    target = learn(tmp_path, bot, body, path="/v1/chat/completions")
    assert (target["kind"], target["model"], target["system"]) == ("openai", "m", "Be kind.")
    assert bot.bodies[-1]["temperature"] == 0 and len(bot.bodies[-1]["messages"]) == 4


def test_from_a_copy_to_a_verdict_with_no_credential_in_any_file_or_output(tmp_path):
    literal = "{text} {{text}} ${HOME} $${HOME} $(id) {a.b}"
    body = {"q": SAID, "auth": {"v": "s3cr3t-a"}, "apiKey": "s3cr3t'$(id){b}", "${HOME}": literal}
    body |= {"page": "https://h/?token=s3cr3t-c", "app": "s3cr3t0123456789abcdef"}
    headers = ["Authorization: Bearer s3cr3t-d", "X-CSRF: s3cr3t-e", "Referer: http://h/?s3cr3t"]
    headers += ["x-k: s3cr3t-h", "x-v: 1"]
    options = [*(word for header in headers for word in ("-H", header)), "-b", "sid=s3cr3t-f"]
    (folder := tmp_path / "project").mkdir()
    with serve(bot := Bot(lambda _: {"reply": "Hello s3cr3t-d"})) as url:
        file = copy(tmp_path, f"{url}/chat?key=s3cr3t%2Bg", body, *options)
        told = write_from_curl(file, SAID, folder)
        set_them = told.partition("Set them with: ")[2].splitlines()[0]
        script = f"{set_them} && loadeval eval".replace("loadeval", COMMAND, 1).replace(
            "&& loadeval", f"&& {COMMAND}"
        )
        run = subprocess.run(["sh", "-c", script], cwd=folder, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    assert all(sent == body for sent in bot.bodies) and len(bot.bodies) > 1
    last = bot.requests[-1]
    assert (last.headers["Authorization"], last.query["key"]) == ("Bearer s3cr3t-d", "s3cr3t+g")
    assert (last.cookies, last.headers["X-CSRF"]) == ({"sid": "s3cr3t-f"}, "s3cr3t-e")
    files = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    assert b"s3cr3t" not in files and "s3cr3t" not in told + run.stdout + run.stderr


def test_a_refusal_is_masked_and_nothing_is_written_or_overwritten(tmp_path):
    with serve(bot := Bot(lambda _: web.Response(status=401, text="bad s3cr3t-key"))) as url:
        file = copy(tmp_path, url, {"q": SAID}, "-H", "X-Api-Key: s3cr3t-key")
        with pytest.raises(InputError, match=r"http_401: bad \*\*\*"):
            write_from_curl(file, SAID, tmp_path)
        with pytest.raises(InputError, match="not in this request"):
            write_from_curl(file, "something else", tmp_path)
        assert list(tmp_path.iterdir()) == [file]
        (tmp_path / "prompts.jsonl").write_text("mine")
        result = loadeval(tmp_path, "init", "--curl", file, "--said", SAID)
    assert (result.status, len(bot.bodies)) == (2, 1) and "already here" in result.output
    assert exports(file, SAID) == "export BOT_API_KEY=s3cr3t-key"
