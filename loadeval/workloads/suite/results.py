"""A case's line in `results.jsonl`."""

from collections.abc import Mapping, Sequence
from typing import TypedDict

from msgspec import to_builtins

from loadeval.core.case import Case
from loadeval.core.conversation import Reply
from loadeval.core.errors import TurnError
from loadeval.messages.phrase import Phrase, Text
from loadeval.workloads.suite.judgement import Judgement, Outcome


class CaseResult(TypedDict, total=False):
    """A key that does not apply is left out. A case with `turns` has lists of texts and outputs."""

    stream: str  # This is the suite's name.
    row: int  # This counts from 1.
    id: str | int
    text: str | list[str]
    text2: str
    label: Mapping[str, object]
    variant: str  # This names the perturbation, and `original` is the text before it.
    original: str
    output: Mapping[str, object] | Sequence[Mapping[str, object]] | None
    error: str
    latency_ms: float
    right: bool | None  # It is None for a case that was not judged.
    outcome: Outcome
    reason: str
    # These are `error` and `reason` again, for `failed-cases.csv` in any language.
    error_phrase: Phrase
    reason_phrase: Text


def case_part(case: Case) -> CaseResult:
    """What was sent and expected. The other columns are left out, since they may hold secrets."""
    label = to_builtins(case)
    label.pop("columns", None)
    part: CaseResult = {}
    for key in ("id", "text", "text2"):
        if key in label:
            part[key] = label.pop(key)
    if case.turns:
        part["text"] = [turn.pop("text") for turn in label["turns"]]
    part["label"] = label
    return part


def answer_part(case: Case, answer: list[Reply] | TurnError, latency_ns: int) -> CaseResult:
    if isinstance(answer, TurnError):
        return {"output": None, "error": str(answer), "error_phrase": answer.as_phrase()}
    outputs = [reply.fields() for reply in answer]
    return {"output": outputs if case.turns else outputs[0], "latency_ms": latency_ns / 1e6}


def judgement_part(judgement: Judgement) -> CaseResult:
    part: CaseResult = {"right": judgement.right, "outcome": judgement.outcome}
    if judgement.reason:
        part["reason"], part["reason_phrase"] = str(judgement.reason), judgement.reason
    return part
