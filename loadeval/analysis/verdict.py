"""A verdict, its four parts, and the findings that it rests on."""

from collections.abc import Collection, Iterable
from enum import StrEnum

from msgspec import Struct

from loadeval.core.progress import EventKind
from loadeval.messages.phrase import Phrase, render_values


class Status(StrEnum):
    """These are in order, the worst first: a failure already proved outranks a doubt."""

    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    PASS = "pass"
    NOTE = "note"  # A finding that was noticed and stays under the limits.
    NOT_JUDGED = "not_judged"  # A finding, or a default gate, about what was not looked at.
    NOT_ASKED = "not_asked"  # A part that the user left out.

    @property
    def rank(self) -> int:
        return list(Status).index(self)


class Part(StrEnum):
    UP = "up"
    FAST = "fast"
    RIGHT = "right"
    STEADY = "steady"


EXIT_STATUS = {Status.PASS: 0, Status.FAIL: 1, Status.INCONCLUSIVE: 3}


class Finding(Struct, frozen=True):
    """One thing that a run showed, or could not show. `code` and `values` are for scripts."""

    code: str
    status: Status
    part: Part
    text: Phrase
    values: dict[str, str]
    event: EventKind | None = None  # This is the kind of the events behind it, if there are any.


def finding(part: Part, status: Status, text: Phrase, event: EventKind | None = None) -> Finding:
    code = text.code.removeprefix("finding.")
    return Finding(code, status, part, text, render_values(text, "en"), event)


def verdict_of(findings: Iterable[Finding]) -> Status:
    return min((Status.PASS, *(found.status for found in findings)), key=lambda s: s.rank)


def parts_of(
    findings: Collection[Finding], asked: Collection[Part], proved: bool
) -> dict[Part, Status]:
    """Unless the planned load was `proved` to have been applied in full, no part can pass."""
    parts = {}
    for part in Part:
        status = verdict_of(found for found in findings if found.part is part)
        if status is Status.PASS and part not in asked:
            status = Status.NOT_ASKED
        elif status is Status.PASS and not proved:
            status = Status.INCONCLUSIVE
        parts[part] = status
    return parts


def texts_of(findings: Iterable[Finding], *statuses: Status) -> list[Phrase]:
    return [found.text for found in findings if found.status in statuses]
