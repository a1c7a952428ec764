"""`failed-cases.csv`: each case or dialogue that went wrong, as text for a spreadsheet."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from loadeval.analysis.run import Run
from loadeval.core.conversation import DIALOGUES
from loadeval.core.field_words import by_turn, fields_in_words, value_in_words
from loadeval.core.matching import Matcher, slot_value
from loadeval.core.spreadsheet import BOM, text_row
from loadeval.core.transcript import Transcript
from loadeval.messages.phrase import Text, name_of, phrase, render
from loadeval.record.results import Fields, Result, ResultTurn, has_results, read_results

FAILED_CASES = "failed-cases.csv"
# These were right, or were never judged.
_NOT_FAILED = ("right", "success", "finished", "judge_error", "not_judged", "cut_off")


class _Row(NamedTuple):
    workload: str
    number: str
    id: str
    time: str
    input: str
    expected: str
    got: str
    outcome: str
    why: str
    variant: str
    source: str


def failed_case_lines(run: Run, folder: Path) -> Iterator[str]:
    """An eval has written every result. Of any other run, the record keeps only a sample."""
    rows = _Rows(run)
    yield BOM + text_row(name_of("failed_column", name, run.manifest.lang) for name in _Row._fields)
    if has_results(folder):
        failed = (result for result in read_results(folder) if result.outcome not in _NOT_FAILED)
        yield from (text_row(rows.of_result(result)) for result in failed)
    else:
        kept = (one for one in run.transcripts if one.kind == "failed")
        yield from (text_row(rows.of_transcript(one)) for one in sorted(kept, key=lambda t: t.at_s))


def has_failed_cases(folder: Path) -> bool:
    """Whether the sheet was written, and has a row under its header."""
    try:
        with (folder / FAILED_CASES).open("rb") as file:
            return bool(file.readline() and file.readline())
    except OSError:
        return False


class _Rows:
    def __init__(self, run: Run) -> None:
        self._lang, self._calendar = run.manifest.lang, run.calendar
        self._matcher = Matcher(run.scenario.synonyms)

    def of_result(self, result: Result) -> _Row:
        turns = result.exchanges()
        why: list[Text] = [result.why()]
        if result.workload == DIALOGUES and turns and turns[-1].output is not None:
            why = self._wrong_slots(result.task, turns, result.settled)
        variant: Text = name_of("user_type", result.user_type, self._lang)
        if result.variant:
            variant = phrase("sheet.changed", change=result.variant, original=result.original)
        return self._row(
            result.workload, result.task or result.label, turns, result.outcome, why
        )._replace(
            number=str(result.row or result.number or 0),
            id=str(result.id),
            variant=render(variant, self._lang),
            source=name_of("sheet", "all_results", self._lang),
        )

    def of_transcript(self, transcript: Transcript) -> _Row:
        lines, is_dialogue = transcript.lines, transcript.workload == DIALOGUES
        turns = [ResultTurn(line.said, None if line.error else line.heard) for line in lines]
        why = [text for line in lines if (text := line.error or line.mistake)]
        # A record from before transcripts marked their mistakes has only the replies.
        if not why and is_dialogue:
            why = self._wrong_slots(transcript.task, turns, None)
        why.append(transcript.note)
        table = "user_type" if is_dialogue else "perturbation"
        return self._row(
            transcript.workload, transcript.task, turns, transcript.outcome, why
        )._replace(
            number=str(transcript.number),
            id=transcript.session,
            time=self._calendar(transcript.at_s),
            variant=name_of(table, transcript.variant, self._lang),
            source=name_of("sheet", "kept_sample", self._lang),
        )

    def _row(
        self,
        workload: str,
        expected: Fields,
        turns: Sequence[ResultTurn],
        outcome: str,
        why: Sequence[Text],
    ) -> _Row:
        lang, no_reply = self._lang, name_of("sheet", "no_reply", self._lang)
        said = [turn.text for turn in turns]
        got = [no_reply if t.output is None else fields_in_words(t.output, lang) for t in turns]
        if len(turns) > 1:
            said, got = by_turn(said, lang), by_turn(got, lang)
        ending = name_of("outcome", "failed_turn" if outcome == "failed" else outcome, lang)
        return _Row._make([""] * len(_Row._fields))._replace(
            workload=name_of("owner", workload, lang),
            input="\n".join(said),
            expected=fields_in_words(
                {"slots": expected} if workload == DIALOGUES else expected, lang
            ),
            got="\n".join(got),
            outcome=ending,
            why="\n".join(render(text, lang) for text in why if text) or ending,
        )

    def _wrong_slots(
        self, task: Fields, turns: Sequence[ResultTurn], settled: Fields | None
    ) -> list[Text]:
        """A slot that a later reply leaves out keeps its last value."""
        shown = (
            [settled] if settled is not None else [t.output.get("slots") for t in turns if t.output]
        )
        wrong: list[Text] = []
        for slot, expected in task.items() if any(shown) else ():
            values = (slot_value(slots, slot) for slots in reversed(shown))
            held = next((value for value in values if value is not None), None)
            if not self._matcher.same(held, expected):
                got = value_in_words(held, self._lang)
                wrong.append(
                    phrase("sheet.slot_differs", slot=slot, expected=str(expected), got=got)
                )
        return wrong
