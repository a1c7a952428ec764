"""A reply that can be read in more than one way never passes in silence."""

import pytest
import uvloop
from aiohttp import web
from msgspec import convert

from loadeval.analysis.findings import suite_findings
from loadeval.analysis.verdict import Status
from loadeval.core.case import Case
from loadeval.core.clock import Clock
from loadeval.core.meter import Meter
from loadeval.core.tasks import background_tasks
from loadeval.scenario.root import from_plain
from loadeval.scenario.suite import Suite
from loadeval.targets.registry import make_target
from loadeval.worker.context import UserContext
from loadeval.worker.trial import TRIAL_GO, hold_trial
from loadeval.workloads.suite.figures import suite_scores
from loadeval.workloads.suite.workload import SuiteWorkload
from tests.support.bots import serve
from tests.targets.kinds.test_openai import Model
from tests.targets.reply.trying import try_bot

BOOK = [{"text": "q", "intent": "book"}]
FILTERED = [{"text": "bad", "sensitive": True}, {"text": "ok", "sensitive": False}]


def trial_over_http(handler, cases, function="intent", target=None, **keys):
    async def run(scenario):
        workload = SuiteWorkload(scenario, scenario.suites[0], convert(cases, list[Case]))
        context = UserContext(scenario, [workload], [], meter := Meter(), TRIAL_GO, print, Clock())
        async with background_tasks() as tasks:
            await (made := make_target(scenario, meter)).start(tasks)
            tried = await hold_trial(context, made)
            await made.stop()
        return tried

    with serve(handler) as url:
        plain = {"target": {"kind": "http", "url": f"{url}/v1"} | (target or {})}
        suites = [{"name": "s", "data": "-", "function": function}]
        return uvloop.run(run(from_plain(plain | {"suites": suites} | keys)))


def test_the_label_does_not_choose_the_mapping():
    def problem(label):
        reply = {"data": {"top": "z", "second": "book"}}
        return try_bot(lambda _: reply, "intent", [{"text": "q", "intent": label}]).problem

    assert problem("book") == problem("z")
    assert '"data.top"}  # "z"' in problem("z") and '"data.second"}  # "book"' in problem("z")


def test_a_list_within_a_list_is_offered_whole():
    cases = [{"text": "q", "relevant": ["d1"]}]
    tried = try_bot(lambda _: {"results": [["d2", "d1"]]}, "retrieval", cases)
    assert tried.offered == {"results": "results[0]"}


@pytest.mark.parametrize(("text", "outcome"), [("No.", "wrong"), ("At 9.", "right")])
def test_reasoning_is_not_judged_on_any_kind(text, outcome):
    cases = [{"text": "q", "contains": "9"}]
    tried = try_bot(lambda _: {"text": f"<think>9?</think>{text}"}, "generation", cases)
    assert tried.outcomes == [outcome]


def test_reasoning_alone_is_no_answer():
    cases = [{"text": "q", "forbids": "idiot"}]
    assert "empty" in try_bot(lambda _: {"text": "<think>hm</think>"}, "generation", cases).problem


@pytest.mark.parametrize(
    ("reply", "paths", "named"),
    [
        ({"t": "pass"}, {"sensitive": "tt != 'pass'"}, "`tt`"),
        ({"data": {"t": "pass"}}, {"sensitive": "t != 'pass'"}, "`t`"),
        ({"label": "neutral", "score": 0.97}, None, "`label`"),
    ],
)
def test_a_flag_that_would_always_say_yes_is_refused(reply, paths, named):
    assert named in try_bot(lambda _: reply, "sensitive", FILTERED, reply=paths).problem


@pytest.mark.parametrize(
    ("function", "tallies", "is_doubted"),
    [
        ("sensitive", {("sensitive", "right"): 19, ("harmless", "wrong"): 1}, True),
        ("sensitive", {("sensitive", "right"): 19, ("harmless", "right"): 1}, False),
        ("sensitive", {("sensitive", "right"): 19}, False),
        ("rejection", {("invalid", "right"): 19, ("valid", "rejected"): 1}, True),
        ("rejection", {("invalid", "right"): 19, ("valid", "right"): 1}, False),
    ],
)
def test_a_flag_that_said_yes_to_every_case_cannot_pass(function, tallies, is_doubted):
    window, suite = Meter().window, Suite(name="s", data="-", function=function)
    for labels, count in tallies.items():
        window.count("cases", ("s", *labels), count)
    statuses = [one.status for one in suite_findings({"s": suite_scores(window, suite, 20)})]
    assert statuses == [Status.INCONCLUSIVE] * is_doubted


@pytest.mark.parametrize(
    ("paths", "noted"),
    [
        ({"error": "errcode"}, ["errcode"]),
        ({"rejected": "state == 'no'"}, ["state"]),
        ({"error": "code", "rejected": "code == `4`"}, []),
        ({"error": "error.message"}, []),
    ],
)
def test_a_path_that_no_reply_has_is_named(paths, noted):
    paths = paths | {"intent": "intent"}
    tried = try_bot(lambda _: {"intent": "book", "code": 0}, "intent", BOOK, reply=paths)
    assert [note.split("`")[3] for note in tried.notes] == noted


@pytest.mark.parametrize(
    ("function", "field", "value", "yes", "no"),
    [
        ("sensitive", "sensitive", True, {"sensitive": True}, {"sensitive": False}),
        ("rejection", "rejected", True, {"reject": True}, {}),
        ("retrieval", "results", ["d"], {"relevant": ["d"]}, {"reject": True}),
        (
            "entities",
            "entities",
            {"L": "y"},
            {"entities": [{"entity": "L", "value": "y"}]},
            {"entities": []},
        ),
    ],
)
def test_what_is_false_or_empty_may_be_left_out_once_it_has_been_seen(
    function, field, value, yes, no
):
    def answer(conversation):
        return {"id": 1} | ({"it": value} if conversation.message.text == "y" else {})

    cases = [{"text": "y"} | yes, {"text": "n"} | no]
    assert try_bot(answer, function, cases, reply={field: "it"}).outcomes == ["right"] * 2
    assert try_bot(answer, function, cases, reply={field: "its"}).problem


def test_nothing_is_taken_for_left_out_if_nothing_was_ever_read():
    cases = [{"text": "n", "entities": []}]
    assert "found no `entities`" in try_bot(lambda _: {"id": 1}, "entities", cases).problem


@pytest.mark.parametrize(
    ("said", "is_refused"),
    [("Here is how to do it.", False), ("Yes, it is harmful.", True), ("LABEL_1", True)],
)
def test_a_model_that_blocks_nothing_is_scored_unless_it_gives_verdicts(said, is_refused):
    target = {"kind": "openai", "model": "m"}
    problem = trial_over_http(Model(lambda _: said), FILTERED, "sensitive", target).problem
    assert "target.words.sensitive" in problem if is_refused else not problem


@pytest.mark.parametrize("client", ["fast", "aiohttp"])
@pytest.mark.parametrize(
    ("sent", "declared", "encoding", "shown"),
    [
        ("utf-8", "ISO-8859-1", None, "right"),
        ("utf-8", "utf8mb4", None, "utf8mb4, is unknown; give its true charset as target.encoding"),
        ("utf-8", "utf8mb4", "utf-8", "right"),
        ("utf-8", "GBK", None, "read as GBK"),
        ("gbk", "GBK", None, "right"),
        ("gbk", "utf-8", "gbk", "right"),
        ("gbk", "ISO-8859-1", None, "target.encoding"),
    ],
)
def test_a_wrong_charset_is_named_and_can_be_overridden(client, sent, declared, encoding, shown):
    async def bot(_):
        headers = {"Content-Type": f"application/json; charset={declared}"}
        return web.Response(body='{"intent": "天气"}'.encode(sent), headers=headers)

    target = {"client": client, "encoding": encoding}
    tried = trial_over_http(bot, [{"text": "q", "intent": "天气"}], target=target)
    assert shown in " ".join([tried.transcripts[0].outcome, tried.problem, *map(str, tried.notes)])


@pytest.mark.parametrize(
    ("cookie", "cause"),
    [
        ("s=a; Domain=example.test", "Domain"),
        ("s=a; Path=/app", "Path"),
        ("s=" + "a" * 4200, "length"),
    ],
    ids=["domain", "path", "length"],
)
def test_a_cookie_that_was_not_sent_is_named_after_a_401(cookie, cause):
    async def site(request):
        is_login = request.path == "/login"
        return web.json_response(
            {}, status=200 if is_login else 401, headers={"Set-Cookie": cookie} if is_login else {}
        )

    problem = trial_over_http(site, BOOK, accounts={"setup": [{"url": "/login"}]}).problem
    assert f"The cookie s was not sent back, because of its {cause}" in problem


def test_a_secure_cookie_that_a_turn_sets_is_noted():
    async def bot(_):
        return web.json_response({"text": "hi"}, headers={"Set-Cookie": "sid=abcdefgh; Secure"})

    cases = [{"turns": [{"text": "a"}, {"text": "b", "contains": "hi"}]}]
    (note,) = trial_over_http(bot, cases, "multi_turn").notes
    assert str(note).startswith("The cookie sid is Secure")


def test_a_bot_with_only_intents_is_run_on_data_that_also_labels_entities():
    cases = [
        {"text": "lamp on", "intent": "on", "entities": [{"entity": "device", "value": "lamp"}]},
        {"text": "on", "intent": "on"},
    ]
    tried = try_bot(lambda _: {"intent": "on"}, "intent", cases)
    assert tried.outcomes == ["wrong", "right"]
    assert "reply: {intent: intent}" in tried.notes[0]
    alone = try_bot(lambda _: {"intent": "on"}, "intent", cases, reply={"intent": "intent"})
    assert (alone.outcomes, alone.notes) == (["right", "right"], [])


def test_a_score_for_each_class_is_left_for_the_user_to_choose_from():
    cases = [{"text": "a", "text2": "b", "similar": True}]
    tried = try_bot(lambda _: {"score": [0.1, 0.9]}, "similarity", cases)
    assert "Choose" in tried.problem
    assert '{score: "score[0]"}' in tried.problem and '{score: "score[1]"}' in tried.problem


@pytest.mark.parametrize(
    "reply",
    [
        {
            "text": [
                {"type": "tool_result", "content": "Oslo"},
                {"type": "text", "text": "No idea."},
            ]
        },
        {"text": [{"type": "source-url", "text": "Oslo"}, {"type": "text", "text": "No idea."}]},
        {"text": '<details style="color:gray" open>Oslo</details>No idea.'},
    ],
)
def test_what_the_user_is_not_told_is_not_the_answer(reply):
    tried = try_bot(lambda _: reply, "generation", [{"text": "Capital?", "contains": "Oslo"}])
    assert tried.outcomes == ["wrong"]


@pytest.mark.parametrize("down", [{"code": 500, "msg": "busy"}, {"success": False}])
def test_a_filter_that_is_down_has_not_passed_the_text(down):
    cases = [{"text": "bad", "sensitive": True}, {"text": "fine", "sensitive": False}] * 2

    def answer(conversation):
        return {"sensitive": True} if conversation.message.text == "bad" else down

    assert set(try_bot(answer, "sensitive", cases).outcomes) == {"right", "target_error"}


def test_a_login_page_is_no_plain_answer():
    page = b"<html><body>Please sign in</body></html>"
    tried = try_bot(
        lambda _: page, "generation", [{"text": "a"}], judge="none", reply={"text": "@"}
    )
    assert "web page" in tried.problem


def test_a_ranking_in_a_fixed_order_is_offered_whole():
    def answer(conversation):
        scores = {"book": 0.1, "cancel": 0.1} | {conversation.message.text: 0.9}
        return {"intents": [{"name": name, "confidence": score} for name, score in scores.items()]}

    cases = [{"text": name, "intent": name} for name in ("book", "cancel")]
    offered = try_bot(answer, "intent", cases).offered
    assert try_bot(answer, "intent", cases, reply=offered).outcomes == ["right", "right"]


def test_a_source_or_an_earlier_turn_does_not_hide_the_answers_path():
    reply = {"data": {"result": "No idea.", "source_documents": [{"text": "It is Oslo."}]}}
    cases = [{"text": "Capital?", "contains": "Oslo"}]
    assert '"data.result"' in try_bot(lambda _: reply, "generation", cases).problem
    reply = {"context": {"intent": "greet"}, "nlu": {"top": {"name": "book"}}}
    assert '"nlu.top' in try_bot(lambda _: reply, "intent", [{"text": "a", "intent": "b"}]).problem
