"""Finds out whether what a run watched was restarted while that run lay interrupted.

A source only has to call `identify` when it samples. Saving and comparing are done here.
"""

from collections.abc import Iterator

from loadeval.core.identity import Identity, LocalIdentity, ReportedIdentity
from loadeval.core.lives import LifeEvent
from loadeval.core.window import ProcessEvent
from loadeval.messages.phrase import phrase
from loadeval.monitor.processes.identity import boot_id, still_runs
from loadeval.monitor.source import Sample

# Nobody saw when in the gap it happened. It is dated at the very end, so that it is one incident
# with whatever users then suffer while the new process warms up.
_BEFORE_THE_LOAD_S = 0.01


class Identities:
    """Keeps `saved` up to date, and reports the restarts since it was written.

    `saved` must be stored along with each window. It is empty for a new run.
    """

    def __init__(self, saved: dict[str, Identity]) -> None:
        self._saved, self._unchecked = saved, dict(saved)

    def update(self, sample: Sample, load_began_s: float) -> None:
        """Adds an event to `sample` for each restart that it reveals."""
        # A death that a source has reported must not be counted again after a resume.
        for event in sample.marks:
            if event.kind != LifeEvent.START:
                self._saved.pop(event.owner, None)
        in_gap_s = max(0.0, load_began_s - _BEFORE_THE_LOAD_S)
        sample.marks[:0] = list(self._restarts(sample, in_gap_s))
        self._saved.update(sample.identities)

    def _restarts(self, sample: Sample, at_s: float) -> Iterator[ProcessEvent]:
        for owner, earlier in list(self._unchecked.items()):
            now = sample.identities.get(owner)
            if isinstance(earlier, LocalIdentity):
                # The host is asked, since the watch may now have settled on another process.
                event = _local_restart(owner, earlier, at_s)
            elif now is None:  # Its source has yet to answer, or the replica was scaled down.
                continue
            elif isinstance(now, ReportedIdentity) and now.differs_from(earlier):
                event = ProcessEvent(at_s, LifeEvent.EXIT, owner, phrase("death.in_gap"))
            else:
                event = None
            del self._unchecked[owner]
            if event:
                self._saved.pop(owner, None)
                yield event


def _local_restart(owner: str, earlier: LocalIdentity, at_s: float) -> ProcessEvent | None:
    if earlier.is_testers_child:
        return ProcessEvent(at_s, LifeEvent.RETIRED, owner, phrase("death.with_tester"))
    if earlier.boot_id != boot_id():
        return ProcessEvent(at_s, LifeEvent.EXIT, owner, phrase("death.rebooted"))
    for pid, start in earlier.starts.items():
        if not still_runs(pid, start):
            return ProcessEvent(at_s, LifeEvent.EXIT, owner, phrase("death.pid_in_gap", pid=pid))
    return None
