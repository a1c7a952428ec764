"""`summary.md`: the verdict, for a pull request."""

import re
from collections.abc import Sequence

from loadeval.analysis.gates import GateResult
from loadeval.analysis.summary import Summary
from loadeval.analysis.verdict import Status
from loadeval.core.text import printable
from loadeval.messages.formatting import number
from loadeval.messages.phrase import Text
from loadeval.report.lines import (
    PASS_BY_TURNS_ONLY,
    gate_value,
    load_held,
    reason_lines,
    run_name,
    status_words,
)
from loadeval.report.standing import gates_failed_by_user
from loadeval.report.terminal.summary import figure_rows


def markdown(summary: Summary) -> str:
    run = summary.run
    lines = [f"## {summary.verdict.upper()}: {_plain(run_name(summary))}, {load_held(summary)}"]
    lines += ["", f"| {' | '.join(summary.parts)} |", "| --- " * len(summary.parts) + "|"]
    lines.append(f"| {' | '.join(map(_stressed, summary.parts.values()))} |")
    if run.demo:
        lines += ["", "**This tested the built-in demo bot, not a real system.**"]
    lines += _bullets(reason_lines(summary))
    lines += ["", "| gate | result | measured | margin |", "| --- | --- | ---: | ---: |"]
    by_user = gates_failed_by_user(summary)
    judged = (gate for gate in summary.gates if gate.status is not Status.NOT_JUDGED)
    lines += [_gate_row(gate, gate.gate in by_user) for gate in judged]
    lines += ["", "| figure | value |", "| --- | --- |"]
    lines += [f"| {name} | {_plain(text)} |" for name, text in figure_rows(summary)]
    if summary.notes:
        lines += ["", "Notes:", *_bullets(summary.notes)]
    if summary.not_judged:
        lines += ["", "Not judged:", *_bullets(summary.not_judged)]
    lines += ["", f"Run {_plain(run.id)}, digest `{summary.digest}`"]
    return "\n".join(lines) + "\n"


def _gate_row(gate: GateResult, failed_by_user: bool) -> str:
    result = f"**{PASS_BY_TURNS_ONLY}**" if failed_by_user else _stressed(gate.status)
    value = "-" if gate.value is None else gate_value(gate)
    margin = "-" if gate.margin is None else number(gate.margin)
    return f"| {_plain(gate.gate)} | {result} | {value} | {margin} |"


def _stressed(status: Status) -> str:
    words = status_words(status)
    return f"**{words}**" if status in (Status.FAIL, Status.INCONCLUSIVE) else words


def _bullets(texts: Sequence[Text]) -> list[str]:
    return ["", *(f"- {_plain(str(text))}" for text in texts)] if texts else []


def _plain(text: str) -> str:
    """No markup, no link, and no mention of a person or an issue."""
    text = re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
    return re.sub(r"@|#|www(?=\.)|:(?=//)", "\\g<0>\u200b", " ".join(text.split()))
