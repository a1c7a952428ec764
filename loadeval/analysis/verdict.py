"""A verdict, and the findings that it rests on."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from loadeval.messages.phrase import Phrase, render_values


class Status(StrEnum):
    """These are in order, the worst first: a failure already proved outranks a doubt."""

    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    PASS = "pass"
    NOT_JUDGED = "not_judged"

    @property
    def rank(self) -> int:
        return list(Status).index(self)


EXIT_STATUS = {Status.PASS: 0, Status.FAIL: 1, Status.INCONCLUSIVE: 3}


class Finding(Struct, frozen=True):
    """One thing that a run showed, or could not show. `code` and `values` are for scripts."""

    code: str
    status: Status
    text: Phrase
    values: dict[str, str]


def finding(status: Status, text: Phrase) -> Finding:
    return Finding(text.code.removeprefix("finding."), status, text, render_values(text, "en"))


def verdict_of(findings: Iterable[Finding]) -> Status:
    return min((Status.PASS, *(found.status for found in findings)), key=lambda s: s.rank)


def reasons_of(findings: Iterable[Finding]) -> list[Phrase]:
    """Why the verdict is not a pass."""
    return [found.text for found in findings if found.status in (Status.FAIL, Status.INCONCLUSIVE)]


def not_judged_of(findings: Iterable[Finding]) -> list[Phrase]:
    return [found.text for found in findings if found.status is Status.NOT_JUDGED]
