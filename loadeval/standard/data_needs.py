"""Which rows of tables 1 and 2 each clause rests on, and what some data lacks of them."""

from collections.abc import Sequence

from loadeval.core.audit import DataFindings, DataStatus, Origin, Requirement
from loadeval.messages.phrase import Phrase, Text, phrase
from loadeval.standard.requirements import CLASSES, PER_DEFINED_BUSINESS, PER_UNDEFINED_BUSINESS

_TO_REJECT = (*PER_UNDEFINED_BUSINESS, "small_talk", "abnormal")
# Any clause that is not listed needs table 2's amount for each business that it tests.
_NEEDS = {
    "intent": (*PER_DEFINED_BUSINESS,),
    "entities": ("named_entity",),
    "sensitive": ("sensitive",),
    "rejection": _TO_REJECT,
    "multi_turn": ("business", "dialogue"),
    "efficiency": (*PER_DEFINED_BUSINESS, *_TO_REJECT),
}
_MOST_ROWS_NAMED = 3
_WORST_FIRST = (DataStatus.SHORT, DataStatus.NOT_DECLARED, DataStatus.MET)


def needed_for(clause: str, found: DataFindings) -> DataFindings:
    """`found` without the rows that the clause of this name does not rest on."""
    classes = _NEEDS.get(clause, ("business",))
    rows = [row for row in found.requirements if row.class_ in classes]
    return DataFindings(rows, found.origin, found.conflicts)


def pooled(runs: Sequence[DataFindings]) -> DataFindings:
    """Runs may have sent the same texts, so each count is that of the run which had the most."""
    rows: dict[tuple[str, str | None], Requirement] = {}
    for row in sorted((row for found in runs for row in found.requirements), key=_amount):
        rows[row.class_, row.business] = row
    for name, business in list(rows):
        if business:
            rows.pop((name, None), None)  # It stood for a run that named no business.
    ordered = sorted(rows.values(), key=lambda row: (CLASSES.index(row.class_), row.business or ""))
    origins = [found.origin for found in runs]
    origin = Origin(
        people=max(origin.people for origin in origins),
        model=max(origin.model for origin in origins),
        not_declared=max(origin.not_declared for origin in origins),
        status=min((origin.status for origin in origins), key=_WORST_FIRST.index),
    )
    return DataFindings(ordered, origin, max(found.conflicts for found in runs))


def _amount(row: Requirement) -> tuple[bool, int, bool]:
    return row.status is DataStatus.MET, row.has or 0, row.has is None


def shortfalls(found: DataFindings) -> list[Phrase]:
    """A sentence for each way in which the data does not meet the standard."""
    short = [row for row in found.requirements if row.status is DataStatus.SHORT]
    undeclared = [row for row in found.requirements if row.status is DataStatus.NOT_DECLARED]
    sentences = []
    if short:
        counts: list[Text] = [
            phrase("audit.count", name=row_name(row), has=row.has or 0, needs=row.needs)
            if row.note is None
            else phrase("audit.noted", name=row_name(row), note=row.note)
            for row in short
        ]
        sentences.append(phrase("audit.short", rows=_some(counts)))
    if undeclared:
        sentences.append(phrase("audit.undeclared", rows=_some([*map(row_name, undeclared)])))
    if found.origin.model:
        sentences.append(phrase("audit.by_model", count=found.origin.model))
    elif found.origin.status is not DataStatus.MET:
        sentences.append(phrase("audit.no_source", count=found.origin.not_declared))
    if found.conflicts:
        sentences.append(phrase("audit.conflicts", count=found.conflicts))
    return sentences


def row_name(row: Requirement) -> Phrase:
    if row.business:
        return phrase("audit.of_business", name=row.class_, business=row.business)
    return phrase("audit.class", name=row.class_)


def _some(names: list[Text]) -> Phrase:
    shown, more = names[:_MOST_ROWS_NAMED], len(names) - _MOST_ROWS_NAMED
    if more > 0:
        return phrase("audit.some", names=shown, more=more)
    return phrase("audit.all", names=shown)
