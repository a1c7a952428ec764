"""`summary.md`: the verdict, for a pull request."""

import re

from loadeval.core.text import printable
from loadeval.messages.formatting import format_duration, number
from loadeval.report.terminal.summary import Summary, figure_rows


def markdown(summary: Summary) -> str:
    run = summary["run"]
    load = f"{run['users']:,} users for {format_duration(summary['coverage']['loaded_s'])}"
    lines = [f"## {summary['verdict'].upper()}: {run['command']} of {_plain(run['name'])}, {load}"]
    if run["demo"]:
        lines += ["", "**This tested the built-in demo bot, not a real system.**"]
    lines += _bullets(summary["reasons"])
    lines += ["", "| gate | result | measured | margin |", "| --- | --- | ---: | ---: |"]
    for gate in summary["gates"]:
        if gate["status"] != "not_judged":
            result = gate["status"] if gate["status"] == "pass" else f"**{gate['status']}**"
            figures = (
                "-" if gate[key] is None else number(gate[key]) for key in ("value", "margin")
            )
            lines.append("| {} | {} | {} | {} |".format(_plain(gate["gate"]), result, *figures))
    lines += ["", "| figure | value |", "| --- | --- |"]
    lines += [f"| {name} | {_plain(text)} |" for name, text in figure_rows(summary)]
    if summary["not_judged"]:
        lines += ["", "Not judged:", *_bullets(summary["not_judged"])]
    return "\n".join(lines) + "\n"


def _bullets(texts: list[str]) -> list[str]:
    return ["", *(f"- {_plain(text)}" for text in texts)] if texts else []


def _plain(text: str) -> str:
    """No markup, no link, and no mention of a person or an issue."""
    text = re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
    return re.sub(r"@|#|www(?=\.)|:(?=//)", "\\g<0>\u200b", " ".join(text.split()))
