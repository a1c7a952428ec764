"""A run's folder: its name, and the disk space that is held back for its report."""

import atexit
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from loadeval.core.errors import InputError
from loadeval.core.log import carrying_on, log

RESERVE = ".reserve"
MAX_RESERVE_BYTES = 8 * 1024 * 1024  # This is room for the summary and reports of a week.
MAX_RESERVE_SHARE = 0.25  # On a small disk, the rest of the free space is left for the record.
_MAX_RUNS_A_SECOND = 1000


def new_folder(name: str) -> Path:
    """Makes `runs/<name>-<time>`. It is removed at exit if nothing was written there."""
    stem = re.sub(r"[^\w-]+", "-", name).strip("-") + datetime.now().strftime("-%Y%m%d-%H%M%S")
    for number in range(_MAX_RUNS_A_SECOND):
        folder = Path("runs", f"{stem}-{number}" if number else stem)
        try:
            folder.mkdir(parents=True)
        except FileExistsError:  # Another run that started in the same second has taken it.
            continue
        except OSError as error:
            raise InputError(f"{folder}: {error.strerror}; choose another with --out") from None
        atexit.register(_remove_if_empty, folder)
        return folder
    raise InputError("runs: cannot make a folder there; choose another with --out")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):  # It is not empty.
        os.removedirs(folder)


@contextmanager
def reserved_space(folder: Path) -> Iterator[None]:
    """Holds some disk space, so that a run which fills the disk can still be reported."""
    path = folder / RESERVE
    _release(path)  # A run that was killed has left its own.
    try:
        size = min(MAX_RESERVE_BYTES, int(shutil.disk_usage(folder).free * MAX_RESERVE_SHARE))
        path.write_bytes(os.urandom(size))  # A file system could compress zeros away.
    except OSError as error:
        _release(path)  # Under a quota, the part that was written has taken all that is left.
        log.warning("No disk space is held back for the report: %s", error)
    try:
        yield
    finally:
        _release(path)


def _release(path: Path) -> None:
    with carrying_on("free the reserved disk space", OSError):
        path.unlink(missing_ok=True)
