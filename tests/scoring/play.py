"""Plays a suite in memory, as the engine would in `eval`."""

import msgspec

from loadeval.model.case import Case
from loadeval.model.errors import TurnError
from loadeval.model.talk import Conversation, Reply
from loadeval.model.window import Window
from loadeval.scenario.root import from_plain
from loadeval.scoring.figures import suite_figures
from loadeval.scoring.stream import SuiteStream

FAIL = object()


def converse(stream, number, answer):
    """`answer(talk)` gives the reply's fields, or FAIL."""
    talk = Conversation(stream.name, number, 0, f"s{number}")
    script = stream.script(talk)
    message = next(script)
    while message:
        talk.message = message
        talk.messages.append(message)
        fields = answer(talk)
        if fields is not FAIL and "items" in fields:
            fields = {"items": [Reply(**item) for item in fields["items"]]}
        if fields is FAIL or (reply := Reply(**fields)).is_empty():
            talk.error = TurnError("timeout")
            break
        talk.replies.append(reply)
        message = script.send(reply)
    stream.judge(talk)
    return talk


def make(function, cases, scenario=None, **options):
    suite = {"name": "s", "function": function, "data": "cases.jsonl", **options}
    made = from_plain({"target": {"kind": "demo"}, "suites": [suite], **(scenario or {})})
    return SuiteStream(made, made.suites[0], msgspec.convert(cases, list[Case])), made.suites[0]


def play(function, cases, answer, passes=1, **options):
    """The suite's figures, with its results under `lines`. `answer` may be a list, by row."""
    stream, suite = make(function, cases, **options)
    ask = answer if callable(answer) else lambda talk: answer[talk.case.row]
    talks = [converse(stream, number, ask) for number in range(stream.size * passes)]
    window = Window()
    stream.drain(window)
    lines = sorted(
        (line for talk in talks for line in stream.results(talk)), key=lambda x: x["row"]
    )
    return suite_figures(window, suite, len(cases)) | {"lines": lines}


def is_right(function, case, reply, **options):
    return play(function, [{"text": "x", **case}], [reply], **options)["right"] == 1
