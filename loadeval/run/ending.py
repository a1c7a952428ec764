"""How a run ends."""

from dataclasses import dataclass

from loadeval.core.errors import InputError
from loadeval.core.log import log_file, log_unexpected
from loadeval.core.progress import Ended, Progress
from loadeval.messages.phrase import Text, phrase
from loadeval.run.workers import WorkerFailed

# Windows' lengths are summed in floating point, so a finished run may seem to lack this much.
ROUNDING_S = 0.01


@dataclass(frozen=True)
class RunEnding:
    how: Ended
    note: Text = ""


FINISHED = RunEnding(Ended.FINISHED)
INTERRUPTED = RunEnding(Ended.INTERRUPTED, phrase("run.interrupted"))
CAPPED = RunEnding(Ended.CAP, phrase("run.cap"))


def ending_for(error: Exception) -> RunEnding:
    """The ending of a run that this exception cut short. An unexpected one is logged."""
    if isinstance(error, WorkerFailed):
        return RunEnding(Ended.ERROR, error.cause)
    if isinstance(error, InputError):
        return RunEnding(Ended.ERROR, log_file.redactor.text(str(error)))
    return RunEnding(Ended.ERROR, phrase("run.unexpected", error=log_unexpected(error)))


def cause_of_pause(progress: Progress) -> Text:
    """Why a run that is being resumed had stopped. One that was killed could record no ending."""
    if progress.ended == Ended.INTERRUPTED:
        return INTERRUPTED.note
    return progress.note or phrase("run.killed")
