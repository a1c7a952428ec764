"""A suite's labelled cases, from whichever format its files have."""

import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from loadeval.core.case import Case, check_case, takes_turns
from loadeval.core.errors import InputError
from loadeval.core.matching import fold
from loadeval.core.reading import Reading
from loadeval.datasets.cases.files import CaseFiles
from loadeval.datasets.cases.odd_rows import OddRow, OddRows, PlacedRow
from loadeval.messages.phrase import phrase
from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import NO_JUDGE, Suite

MAX_CASES = 5_000_000
# GSM8K and its kin end a worked solution with a line like `#### 1,250`.
_FINAL_ANSWER = re.compile(
    r"#### *(?:(?P<number>-?\d+(?:,\d{3})*(?:\.\d+)?)|(?P<words>[^#\n]+))\s*\Z"
)


class Cases(Struct):
    cases: list[Case]
    files: list[Path]  # These are all that were read.
    readings: list[Reading] = []  # There is one for each file of cases.


def load_cases(scenario: Scenario, suite: Suite) -> Cases:
    files = CaseFiles(scenario, suite)
    cases: list[Case] = []
    readings = []
    for path in files.paths():
        reading, rows = files.read(path)
        readings.append(reading)
        # With qrels, the rows are those of the table of queries.
        rows_path = scenario.path(suite.queries) if suite.queries else path
        _add_cases(cases, rows, suite, rows_path, reading)
    if not cases:
        raise InputError(f"{scenario.path(suite.data)}: no cases")
    function = suite.function
    # A case with no label is one to accept, so a column that went unread would pass unseen.
    needs_labels = suite.judge != NO_JUDGE
    if function == "rejection" and needs_labels and not _has_case_to_reject(cases, suite):
        raise InputError(
            f"{scenario.path(suite.data)}: no case has `reject: true` or one of `reject_intents`; "
            "if a column says which to reject, name it, like `columns: {reject: label}`"
        )
    if files.marked_up and function != "entities":
        _drop_unused_entity_labels(cases)
    if function == "similarity" and suite.label_threshold is None:
        scores = {case.score for case in cases if case.similar is None}
        if needs_labels and scores in ({-1}, {-1, 0}, {-1, 0, 1}):
            raise InputError(
                f"{scenario.path(suite.data)}: the label -1 may be a grade, or mark a pair that "
                "has no label; remove such pairs, or set `label_threshold` if it is a grade"
            )
        _read_binary_scores_as_flags(cases)
    if takes_turns(function) and not suite.judge:
        _read_worked_solutions(cases)
    return Cases(cases, files.read_so_far, readings)


def _add_cases(
    cases: list[Case], rows: Iterable[PlacedRow], suite: Suite, path: Path, reading: Reading
) -> None:
    """Adds one file's cases, and accounts for the rows that give none."""
    function, own_judge = suite.function, suite.judge is not None
    odd_rows, before = OddRows(path, reading), len(cases)
    without_intent = []
    for unit, number, case in rows:
        if isinstance(case, OddRow):
            odd_rows.add(unit, number, case)
        elif not (fault := check_case(case, function, own_judge)):
            cases.append(case)
            if len(cases) > MAX_CASES:
                raise InputError(f"{path}: more than the limit of {MAX_CASES:,} cases")
        elif function == "intent" and fault.code == "case_file.no_label":
            without_intent.append((unit, number, fault))
        else:
            odd_rows.add(unit, number, OddRow(str(fault), fault))
    reading.rows = len(cases) - before
    # Where a text may have several intents, it may also have none, and that is no sign of a
    # misreading. Whether such a text should be rejected is not known, so it cannot be judged.
    is_usual = 0 < len(without_intent) <= reading.rows
    is_usual = is_usual and any(isinstance(case.intent, list) for case in cases)
    for unit, number, fault in without_intent:
        if is_usual:
            reading.leave_out_row(number, phrase("case_file.no_intent"))
        else:
            odd_rows.add(unit, number, OddRow(str(fault), fault))
    odd_rows.refuse_too_many()


def _has_case_to_reject(cases: list[Case], suite: Suite) -> bool:
    reject_intents = set(map(fold, suite.reject_intents))
    return any(case.reject or fold(case.intent) in reject_intents for case in cases)


def _drop_unused_entity_labels(cases: list[Case]) -> None:
    """A set that marks no entity at all does not say that its texts have none."""
    if not any(case.entities for case in cases):
        for case in cases:
            case.entities = None


def _read_binary_scores_as_flags(cases: list[Case]) -> None:
    """Scores that are all 0 or 1 say whether each pair is similar, and are not grades."""
    if all(case.score in (0, 1) for case in cases):
        for case in cases:
            if case.similar is None:
                case.similar, case.score = bool(case.score), None


def _read_worked_solutions(cases: list[Case]) -> None:
    """No reply could repeat the working, so only its result is expected."""
    for case in cases:
        for turn in (case, *(case.turns or ())):
            if isinstance(turn.answer, str) and (final := _FINAL_ANSWER.search(turn.answer)):
                turn.answer = final["words"]
                if final["number"] and turn.number is None:
                    turn.number = float(final["number"].replace(",", ""))
