"""What Linux's /proc/PID/stat says of a process that psutil does not."""

from pathlib import Path
from typing import NamedTuple

# These count from the first field after the program's name. proc(5) numbers that field 3.
_GROUP, _SESSION, _START_TICKS, _CODE_START, _STACK_START = 2, 3, 19, 23, 25


class ProcessStat(NamedTuple):
    group: int
    session: int
    # This is the time since the boot, so unlike psutil's it does not move when the clock is set.
    start_ticks: int
    # These addresses are drawn at random for each program that is run, and a fork keeps them.
    # It is None where this user may not see them.
    layout: tuple[int, int] | None


def read_stat(pid: int) -> ProcessStat | None:
    """None if the process has gone, or if this is not Linux."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return None
    if len(fields) <= _STACK_START:
        return None
    code, stack = int(fields[_CODE_START]), int(fields[_STACK_START])
    layout = (code, stack) if stack else None
    return ProcessStat(
        int(fields[_GROUP]), int(fields[_SESSION]), int(fields[_START_TICKS]), layout
    )
