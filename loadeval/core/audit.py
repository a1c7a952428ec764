"""What the audit found of a run's test data. The record keeps it, since the data may be gone."""

from enum import Enum

from msgspec import Struct, field

from loadeval.messages.phrase import Phrase


class DataStatus(Enum):
    MET = "met"
    SHORT = "short"
    NOT_DECLARED = "not declared"


class Requirement(Struct, kw_only=True):
    """One row of the standard's tables, for one business where the row is for each."""

    table: int
    class_: str = field(name="class")
    business: str | None
    needs: int
    has: int | None  # This is None where the cases do not declare enough to be counted.
    status: DataStatus
    note: Phrase | None = None


class Origin(Struct):
    """How many cases came from each kind of source."""

    people: int
    model: int
    not_declared: int
    status: DataStatus


class DataFindings(Struct):
    """Some suites, taken together, against tables 1 and 2."""

    requirements: list[Requirement]
    origin: Origin
    conflicts: int  # These are the texts whose cases disagree on a label.

    @property
    def status(self) -> DataStatus:
        statuses = {self.origin.status, *(row.status for row in self.requirements)}
        if self.conflicts or DataStatus.SHORT in statuses:
            return DataStatus.SHORT
        return DataStatus.NOT_DECLARED if DataStatus.NOT_DECLARED in statuses else DataStatus.MET


class RecordedAudit(Struct):
    whole: DataFindings
    by_function: dict[str, DataFindings]
    distinct: dict[str, int]  # These are each suite's different cases.
