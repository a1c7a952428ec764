"""Says how an engine ended, and what it last wrote."""

import re
import signal
from collections.abc import Mapping

from loadeval.core.redaction import Redactor
from loadeval.messages.phrase import Phrase, phrase
from loadeval.targets.transport.child_process import Ending
from loadeval.targets.transport.reaper import Status

# This holds a traceback, and is still short enough to stand in a report.
_SHOWN_CHARACTERS = 2000
# Colour codes and control characters could garble the terminal that shows the report.
_UNPRINTABLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def describe_ending(ending: Ending) -> Phrase:
    if ending.status is Status.EXITED:
        return phrase("engine.exited", status=int(ending.detail))
    if ending.status is Status.SIGNALLED:
        number = int(ending.detail)
        return phrase("engine.signalled", number=number, name=str(signal.strsignal(number)))
    if ending.status is Status.NOT_STARTED:
        return phrase("engine.not_started", cause=ending.detail)
    return phrase("engine.killed")


def with_last_output(report: Phrase, tails: Mapping[str, bytes], redactor: Redactor) -> Phrase:
    """`tails` holds the last bytes of each pipe, by the pipe's name."""
    for pipe, tail in tails.items():
        # It is masked before it is cut, so that no half of a secret is left.
        masked = redactor.text(tail.decode(errors="replace"))
        if output := _UNPRINTABLE.sub("", masked).strip()[-_SHOWN_CHARACTERS:]:
            report = phrase("engine.with_output", report=report, pipe=pipe, output=output)
    return report
