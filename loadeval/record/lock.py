"""The lock on a run's folder, which its one writer holds for as long as the run is live."""

import fcntl
import os
from pathlib import Path

from loadeval.core.errors import InputError


def lock_for_writing(folder: Path) -> int:
    """Returns a file descriptor. Closing it releases the lock, as does the end of the process."""
    handle = os.open(folder, os.O_RDONLY)
    if not _try_lock(handle, fcntl.LOCK_EX):
        os.close(handle)
        raise InputError(f"{folder}: this run is live; another loadeval is writing to it")
    return handle


def is_live(folder: Path) -> bool:
    handle = os.open(folder, os.O_RDONLY)
    try:
        return not _try_lock(handle, fcntl.LOCK_SH)
    finally:
        os.close(handle)


def _try_lock(handle: int, how: int) -> bool:
    try:
        fcntl.flock(handle, how | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
