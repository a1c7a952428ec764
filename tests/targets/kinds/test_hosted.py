"""Streamed `kind: http`, and stand-ins for hosted services, driven by the docs' scenarios."""

import re
from pathlib import Path

import pytest
from aiohttp import web

from tests.support.bots import FormBot, serve
from tests.support.cli import TASKS, loadeval
from tests.support.hold import hold, streamed
from tests.targets.kinds.chunks import event

DOCS = Path(__file__).parents[3] / "docs"
STREAM = {"text": "piece", "end": "kind == 'end'", "error": "kind == 'error'"}


def as_documented(folder, host, url):
    """Evaluates the scenario that the docs give for the service at `host`."""
    pages = (DOCS / "reference" / "targets.md").read_text()
    (text,) = (block for block in re.findall(r"```yaml\n(.*?)```", pages, re.S) if host in block)
    if "dialogues:" not in text:
        text += "dialogues: {tasks: tasks.csv}\n"
    (folder / "loadeval.yaml").write_text(text.replace(f"https://{host}", url))
    (folder / "tasks.csv").write_text(TASKS)
    return loadeval(folder, "eval", env={"TOKEN": "t0ken-value"})


def test_dialogflow(tmp_path):
    bot = FormBot()

    async def detect_intent(request):
        session = re.fullmatch(r"/v2/projects/.+/sessions/([\w-]{1,36}):detectIntent", request.path)
        assert request.headers["Authorization"] == "Bearer t0ken-value"
        reply = bot.reply(session[1], (await request.json())["queryInput"]["text"]["text"])
        result = {
            "fulfillmentText": reply["text"],
            "parameters": dict.fromkeys(bot.slots, "") | reply["slots"],
            "allRequiredParamsPresent": reply["done"],
            "intent": {"displayName": "book"},
        }
        return {"queryResult": {key: value for key, value in result.items() if value}}

    with serve(detect_intent) as url:
        result = as_documented(tmp_path, "dialogflow.googleapis.com", url)
    assert result.status == 0, result.output
    assert result.summary["dialogues"]["slot_accuracy"] == {"food": 1, "area": 1}
    assert result.summary["dialogues"]["success_rate"] == 1


def test_dify(tmp_path):
    bot = FormBot()

    async def chat_messages(request):
        body = await request.json()
        assert body["response_mode"] == "streaming" and isinstance(body["user"], str)
        assert not body["conversation_id"] or body["conversation_id"] in bot.said
        issued = {"conversation_id": body["conversation_id"] or f"c-{len(bot.said)}"}
        reply = bot.reply(issued["conversation_id"], body["query"])
        text = reply["text"]
        if reply["done"]:
            text = "Booked: {food} food in the {area}".format(**reply["slots"])
        pieces = [event({"event": "message", "answer": letter} | issued) for letter in text]
        last = {"event": "message_end"}
        if body["query"] == "west":
            last = {"event": "error", "status": 400, "message": "quota exceeded"}
        return await streamed(request, b"event: ping\n\n", *pieces, event(last | issued))

    with serve(chat_messages) as url:
        summary = as_documented(tmp_path, "api.dify.ai", url).summary
    assert summary["turns"]["errors"] == {"target_error": 1}
    assert summary["dialogues"]["success_rate"] == 3 / 4
    assert summary["first_token"]["count"] == 12


def listen(*pieces, stream=STREAM, **keys):
    with serve(lambda request: streamed(request, *pieces)) as url:
        return hold({"kind": "http", "url": url, "stream": stream} | keys, max_turns=1)


@pytest.mark.parametrize("client", ["fast", "aiohttp"])
@pytest.mark.parametrize("reply", [None, {"slots": "{food: slots.food}", "done": "done == `true`"}])
def test_events_make_one_reply_however_they_are_split(client, reply):
    events = [{"slots": {"food": "tie"}}, {"piece": "泰国", "slots": {"food": "thai"}}]
    events += [{"piece": "菜", "done": True}, {"kind": "end"}]
    stream = b"".join(map(event, events))
    pieces = [piece for at in range(len(stream)) for piece in (stream[at : at + 1], 1e-6)]
    held = listen(*pieces, client=client, reply=reply)
    assert held.conversation.replies[0].fields() == {
        "text": "泰国菜",
        "slots": {"food": "thai"},
        "done": True,
    }
    assert (held.times("first_token").count, held.times("chunk_gap").count) == (1, 1)


def test_named_events_and_plain_text():
    stream = b"data: {\n\ndata:  4\ndata: 2\n\nevent: close\ndata:\n\ndata: [DONE]\n\n"
    held = listen(stream, stream={"text": "data", "end": "event == 'close'"})
    assert held.conversation.replies[0].text == "{ 4\n2"


@pytest.mark.parametrize(
    ("rest", "kind"),
    [
        (b"", "bad_reply"),
        (b'data: {"pie\n\n' + event({"kind": "end"}), "bad_reply"),
        (event({"kind": "error"}) + event({"kind": "end"}), "target_error"),
        (5, "timeout"),
    ],
)
def test_a_broken_stream_is_a_failure(rest, kind):
    assert listen(event({"piece": "Hi"}), rest, timeout=0.3).outcomes == [kind]


def test_a_secret_that_comes_in_pieces_is_whole_in_the_transcript():
    held = listen(*(event({"piece": c}) for c in ("hu", "nt", "er2")), event({"kind": "end"}))
    raw = held.conversation.replies[0].raw
    assert b"hunter2" in raw and b'"er2"' not in raw


def test_an_answer_that_was_not_streamed_is_read_too():
    async def whole(_):
        return web.json_response({"piece": "Hi", "ask": "food"})

    with serve(whole) as url:
        held = hold({"kind": "http", "url": url, "stream": STREAM}, max_turns=1)
    assert held.conversation.replies[0].fields() == {"text": "Hi", "ask": "food"}
