"""What Linux's control groups allow a process."""

from contextlib import suppress
from pathlib import Path

import psutil

# By controller. Version 2 has a single hierarchy, whose controller has no name.
_MEMORY_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}


def memory_limit(pid: int) -> float:
    """The tightest of the host's memory and the limits of the control groups above `pid`."""
    limits = [psutil.virtual_memory().total]
    with suppress(OSError):  # This is not Linux, or the process has just exited.
        for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines():
            _, controller, group = line.split(":", 2)
            if file_name := _MEMORY_LIMIT_FILES.get(controller):
                for folder in (Path(group), *Path(group).parents):
                    path = Path(f"/sys/fs/cgroup/{controller}{folder}/{file_name}")
                    # A group with no limit has no such file, or the word "max" in it.
                    with suppress(OSError, ValueError):
                        limits.append(int(path.read_text()))
    return min(limits)
