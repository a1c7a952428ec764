"""Reads the `results.jsonl` that an eval wrote."""

from collections.abc import Iterator, Mapping
from itertools import zip_longest
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct, field

from loadeval.core.errors import InputError
from loadeval.messages.phrase import Text
from loadeval.record.store import RESULTS

Fields = Mapping[str, Any]


class ResultTurn(Struct):
    text: str
    output: Fields | None  # It is None for a turn that failed.


class Result(Struct):
    """One line: a case, as in workloads/suite/results.py, or a dialogue."""

    workload: str = field(name="stream")
    outcome: str
    row: int | None = None
    id: str | int = ""
    text: str | list[str] = ""
    text2: str = ""
    label: Fields = {}
    variant: str = ""
    original: str = ""
    output: Fields | list[Fields] | None = None
    error: str = ""
    reason: str = ""
    error_phrase: Text = ""
    reason_phrase: Text = ""
    # A dialogue has these.
    number: int | None = None
    user_type: str = ""
    task: dict[str, str] = {}
    settled: Fields | None = None
    turns: list[ResultTurn] = []

    def why(self) -> Text:
        """Why a case failed or was wrong. A line of an earlier release has only the English."""
        return self.error_phrase or self.error or self.reason_phrase or self.reason

    def exchanges(self) -> list[ResultTurn]:
        """What was said and read in each turn, for a case as for a dialogue."""
        if self.turns:
            return self.turns
        outputs = self.output if isinstance(self.output, list) else [self.output]
        if isinstance(self.text, list):
            return [
                ResultTurn(text or "", output) for text, output in zip_longest(self.text, outputs)
            ]
        return [ResultTurn(" / ".join(filter(None, (self.text, self.text2))), outputs[0])]


def has_results(folder: Path) -> bool:
    return (folder / RESULTS).is_file()


def read_results(folder: Path) -> Iterator[Result]:
    """It leaves out a last line that a killed run did not finish."""
    decode = msgspec.json.Decoder(Result).decode
    try:
        with (folder / RESULTS).open("rb") as lines:
            yield from (decode(line) for line in lines if line.endswith(b"\n"))
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{folder / RESULTS}: cannot be read: {error}") from None
