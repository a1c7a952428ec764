"""`summary.md`: the verdict, for a pull request, in the run's language."""

import re
from collections.abc import Sequence

from loadeval.analysis.gates import GateResult
from loadeval.analysis.summary import Summary
from loadeval.analysis.verdict import Status
from loadeval.core.text import printable
from loadeval.messages.formatting import Language
from loadeval.messages.phrase import Text, name_of, phrase, render
from loadeval.report.figure_lines import figure_rows
from loadeval.report.gate_words import margin, requirement
from loadeval.report.lines import PASS_BY_TURNS_ONLY, gate_value, load_held, reason_lines, run_name
from loadeval.report.standing import gates_failed_by_user


def markdown(summary: Summary) -> str:
    run, lang = summary.run, summary.run.lang

    def say(code: str) -> str:
        return name_of("markdown", code, lang)

    verdict = name_of("status", summary.verdict, lang).upper()
    title = phrase(
        "markdown.title", verdict=verdict, run=run_name(summary), load=load_held(summary)
    )
    lines = [f"## {_plain(render(title, lang))}", ""]
    lines.append(_row(*(name_of("part", part, lang).lower() for part in summary.parts)))
    lines.append(_row(*("---" for _ in summary.parts)))
    lines.append(_row(*(_stressed(status, lang) for status in summary.parts.values())))
    if run.demo:
        lines += ["", f"**{say('demo')}**"]
    lines += _bullets(reason_lines(summary), lang)
    lines += ["", say("gates"), "| --- | --- | ---: | ---: |"]
    by_user = gates_failed_by_user(summary)
    judged = (gate for gate in summary.gates if gate.status is not Status.NOT_JUDGED)
    lines += [_gate_row(gate, gate.gate in by_user, lang) for gate in judged]
    lines += ["", say("figures"), "| --- | --- |"]
    lines += [_row(name, _plain(text)) for name, text in figure_rows(summary, lang)]
    if summary.notes:
        lines += ["", say("notes"), *_bullets(summary.notes, lang)]
    if summary.not_judged:
        lines += ["", say("not_judged"), *_bullets(summary.not_judged, lang)]
    closing = phrase("markdown.closing", id=_plain(run.id), digest=summary.digest)
    return "\n".join([*lines, "", render(closing, lang)]) + "\n"


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def _gate_row(gate: GateResult, failed_by_user: bool, lang: Language) -> str:
    result = _stressed(gate.status, lang)
    if failed_by_user:
        result = f"**{render(PASS_BY_TURNS_ONLY, lang)}**"
    about: list[Text] = [gate.gate, phrase("report.default")] if gate.default else [gate.gate]
    name = phrase("markdown.gate", words=requirement(gate), gate=about)
    value = "-" if gate.value is None else gate_value(gate)
    name_cell, *figures = (_plain(render(text, lang)) for text in (name, value, margin(gate)))
    return _row(name_cell, result, *figures)


def _stressed(status: Status, lang: Language) -> str:
    words = name_of("status", status, lang).lower()
    return f"**{words}**" if status in (Status.FAIL, Status.INCONCLUSIVE) else words


def _bullets(texts: Sequence[Text], lang: Language) -> list[str]:
    return ["", *(f"- {_plain(render(text, lang))}" for text in texts)] if texts else []


def _plain(text: str) -> str:
    """No markup, no link, and no mention of a person or an issue."""
    text = re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))
    return re.sub(r"@|#|www(?=\.)|:(?=//)", "\\g<0>\u200b", " ".join(text.split()))
