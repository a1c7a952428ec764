"""Plays a suite in memory, as the engine would in `eval`."""

import asyncio

import msgspec

from loadeval.core.case import Case
from loadeval.core.conversation import Conversation, Reply
from loadeval.core.errors import TurnError
from loadeval.core.window import Window
from loadeval.messages.plain import as_plain
from loadeval.scenario.root import from_plain
from loadeval.targets.reply.reader import ReplyReader
from loadeval.workloads.suite.figures import suite_scores
from loadeval.workloads.suite.workload import SuiteWorkload

FAIL = object()
# Making a reader defines a struct type, which takes far longer than a conversation does.
read = ReplyReader().read


def converse(workload, number, answer):
    """`answer(conversation)` gives the reply's fields, or FAIL."""
    conversation = Conversation(workload.name, number, 0, f"s{number}")
    script = workload.script(conversation)
    message = next(script)
    while message:
        conversation.message = message
        conversation.messages.append(message)
        fields = answer(conversation)
        if fields is not FAIL:
            items = [read(item) for item in fields.get("items", ())]
            reply = Reply(items=items) if "items" in fields else read(fields)
        if fields is FAIL or reply.failure(conversation.case):
            conversation.error = TurnError("timeout")
            break
        conversation.replies.append(reply)
        message = script.send(reply)
    if workload.ask_judge and not conversation.error:
        asyncio.run(workload.ask_judge(conversation))
    workload.judge(conversation)
    return conversation


def make(function, cases, scenario=None, **options):
    suite = {"name": "s", "function": function, "data": "cases.jsonl", **options}
    made = from_plain({"target": {"kind": "demo"}, "suites": [suite], **(scenario or {})})
    return SuiteWorkload(made, made.suites[0], msgspec.convert(cases, list[Case])), made.suites[0]


def play(function, cases, answer, passes=1, **options):
    """The suite's figures, with its results under `lines`. `answer` may be a list, by row."""
    workload, suite = make(function, cases, **options)
    ask = answer if callable(answer) else lambda conversation: answer[conversation.case.row]
    conversations = [converse(workload, number, ask) for number in range(workload.size * passes)]
    window = Window()
    workload.drain(window)
    lines = sorted(
        (line for conversation in conversations for line in workload.results(conversation)),
        key=lambda x: x["row"],
    )
    return as_plain(suite_scores(window, suite, len(cases))) | {"lines": msgspec.to_builtins(lines)}


def is_right(function, case, reply, **options):
    return play(function, [{"text": "x", **case}], [reply], **options)["right"] == 1
