"""How a run stands: its verdict and four parts, while it lasts or once it has ended."""

from dataclasses import dataclass

from loadeval.analysis.summary import Summary
from loadeval.analysis.verdict import Part, Status, verdict_of

_STILL_GOING = "live"  # This is the code of the finding that says so.


@dataclass(frozen=True)
class Standing:
    verdict: Status
    parts: dict[Part, Status]


def standing_of(summary: Summary) -> Standing:
    """The summary's own verdict and parts, less the doubt that the run has not ended yet.

    That doubt keeps a report on a live run from being signed. In a live view it would hide whether
    anything is wrong so far.
    """
    others = [found for found in summary.findings if found.code != _STILL_GOING]
    parts = dict(summary.parts)
    for part in {found.part for found in summary.findings if found.code == _STILL_GOING}:
        parts[part] = verdict_of(found for found in others if found.part is part)
    return Standing(verdict_of(others), parts)


def gates_failed_by_user(summary: Summary) -> set[str]:
    """The gates that hold by turns, and yet fail the run with each user weighted equally."""
    return {found.values["gate"] for found in summary.findings if found.code == "gate_by_user"}
