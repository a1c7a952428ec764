"""What a wrong case's transcript says was expected, and what came."""

import pytest

from loadeval.core.case import Case, Entity
from loadeval.core.conversation import Conversation, Message, Reply
from loadeval.core.meter import Meter
from loadeval.messages.phrase import render
from loadeval.scenario.root import from_plain
from loadeval.worker.transcripts import transcript_of
from loadeval.workloads.suite.workload import SuiteWorkload


def marks(function, case, replies):
    suite = {"name": "s", "function": function, "data": "cases.jsonl"}
    scenario = from_plain(
        {"target": {"kind": "http", "url": "http://127.0.0.1:9"}, "suites": [suite]}
    )
    workload = SuiteWorkload(scenario, scenario.suites[0], [case])
    conversation = Conversation("s", 0, 0, "s0", [Message("text", 4)] * len(replies), replies)
    workload.script(conversation)
    assert workload.judge(conversation) is False
    kept = transcript_of("failed", conversation, Meter(), mistake=workload.mistake(conversation))
    return {line.number: line.mistake for line in kept.brief().lines if line.mistake}


@pytest.mark.parametrize(
    ("function", "case", "reply", "english", "chinese"),
    [
        (
            "intent",
            Case("a", intent="pay"),
            Reply(intent="ask"),
            "expected pay, got ask",
            "应为 pay，实为 ask",
        ),
        (
            "entities",
            Case("to Rome", entities=[Entity("city", "Rome")]),
            Reply(entities=[]),
            "expected city = Rome, got nothing",
            "应为 city = Rome，实为空",
        ),
        (
            "retrieval",
            Case("a", relevant=["x"]),
            Reply(results=["y"]),
            "expected one of x in the top 1, got y",
            "应为前 1 项含有 x 之一，实为 y",
        ),
    ],
)
def test_a_wrong_case_is_marked(function, case, reply, english, chinese):
    mark = marks(function, case, [reply])[1]
    assert (render(mark, "en"), render(mark, "zh")) == (english, chinese)


def test_the_first_wrong_turn_is_kept_from_the_middle_of_a_long_case():
    case = Case(turns=[Case("a", slots={"food": "turkish"})] * 60)
    replies = [Reply(slots={"food": "turkish" if n < 29 else "chinese"}) for n in range(60)]
    shown = {number: str(mark) for number, mark in marks("multi_turn", case, replies).items()}
    assert shown == {30: "food: expected turkish, got chinese"}
