"""What one drill showed."""

from msgspec import Struct

from loadeval.analysis.verdict import Status
from loadeval.messages.phrase import Phrase


class DrillResult(Struct, kw_only=True):
    name: str
    at_s: float  # This is when its command began, or was due if it never did.
    recovery_s: float | None = None  # It is None if no recovery was seen.
    status: Status
    reason: Phrase
    recover_within_s: float
    ran: bool = True
    is_final: bool = True  # While a run is live, a drill's result may still change.
    # It is set where harm that began only this long after the command ended was charged to it.
    harm_after_command_s: float | None = None
    turns_lost: int = 0
    conversations_lost: int = 0
    # These are the part of the lost conversations that were answered to the end, but wrongly.
    dialogues_gone_wrong: int = 0
    sessions_survived: bool | None = None  # It is None where no dialogue could show it.
