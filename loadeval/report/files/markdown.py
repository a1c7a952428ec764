"""`summary.md`: the verdict, for a pull request."""

import re
from collections.abc import Sequence

from loadeval.analysis.gates import GateResult
from loadeval.analysis.summary import Summary
from loadeval.analysis.verdict import Status
from loadeval.core.text import printable
from loadeval.messages.formatting import format_duration, number
from loadeval.messages.phrase import Text
from loadeval.report.terminal.summary import figure_rows, reason_lines


def markdown(summary: Summary) -> str:
    run = summary.run
    load = f"{run.users:,} users for {format_duration(summary.coverage.loaded_s)}"
    lines = [f"## {summary.verdict.upper()}: {run.command} of {_plain(run.name)}, {load}"]
    lines += ["", f"| {' | '.join(summary.parts)} |", "| --- " * len(summary.parts) + "|"]
    lines.append(f"| {' | '.join(map(_stressed, summary.parts.values()))} |")
    if run.demo:
        lines += ["", "**This tested the built-in demo bot, not a real system.**"]
    lines += _bullets(reason_lines(summary))
    lines += ["", "| gate | result | measured | margin |", "| --- | --- | ---: | ---: |"]
    lines += [_gate_row(gate) for gate in summary.gates if gate.status is not Status.NOT_JUDGED]
    lines += ["", "| figure | value |", "| --- | --- |"]
    lines += [f"| {name} | {_plain(text)} |" for name, text in figure_rows(summary)]
    if summary.notes:
        lines += ["", "Notes:", *_bullets(summary.notes)]
    if summary.not_judged:
        lines += ["", "Not judged:", *_bullets(summary.not_judged)]
    return "\n".join(lines) + "\n"


def _gate_row(gate: GateResult) -> str:
    value, margin = ("-" if n is None else number(n) for n in (gate.value, gate.margin))
    if gate.whole_run_value is not None:
        value += f" ({number(gate.whole_run_value)} with the excused periods)"
    return f"| {_plain(gate.gate)} | {_stressed(gate.status)} | {value} | {margin} |"


def _stressed(status: Status) -> str:
    return (
        f"**{status}**"
        if status in (Status.FAIL, Status.INCONCLUSIVE)
        else status.replace("_", " ")
    )


def _bullets(texts: Sequence[Text]) -> list[str]:
    return ["", *(f"- {_plain(str(text))}" for text in texts)] if texts else []


def _plain(text: str) -> str:
    """No markup, no link, and no mention of a person or an issue."""
    text = re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
    return re.sub(r"@|#|www(?=\.)|:(?=//)", "\\g<0>\u200b", " ".join(text.split()))
