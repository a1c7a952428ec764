"""A dialogue's line in `results.jsonl`."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import NotRequired, TypedDict

from loadeval.core.conversation import DIALOGUES, Conversation
from loadeval.workloads.dialogue.task import Dialogue


class TurnResult(TypedDict):
    text: str
    output: Mapping[str, object] | None  # This is the reply's fields, or None for a failed turn.


class DialogueResult(TypedDict):
    stream: str  # This is the workload's name.
    number: int
    user_type: str
    task: dict[str, str]
    outcome: str
    settled: NotRequired[dict[str, object]]  # A model judge read these values in the transcript.
    turns: list[TurnResult]


def dialogue_result(conversation: Conversation) -> DialogueResult:
    dialogue: Dialogue = conversation.item
    outputs = [reply.fields() for reply in conversation.replies]
    result: DialogueResult = {
        "stream": DIALOGUES,
        "number": conversation.number,
        "user_type": conversation.variant,
        "task": dict(dialogue.task.pairs),
        "outcome": conversation.outcome,
        "turns": [
            {"text": message.text, "output": output}
            for message, output in zip_longest(conversation.messages, outputs)
        ],
    }
    if dialogue.settled is not None:
        result["settled"] = dialogue.settled
    return result
