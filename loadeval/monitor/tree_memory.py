"""The memory of a group of Linux processes that the kernel cannot simply drop and read again.

That is anonymous memory, shared memory and swap. Pages of ordinary files are left out, since they
come and go with the host's cache.
"""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from loadeval.monitor.throttle import COUNTING_CORE_SHARE, Throttle
from loadeval.monitor.tree_files import FileId

_KB = 1024
_SIZE = re.compile(rb"^(\w+):\s+(\d+) kB$", re.MULTILINE)
# This is a shared mapping's first line in `smaps`, and the process's share of its pages.
_SHARED_MAPPING = re.compile(
    rb"^\w+-\w+ ...s \w+ (?P<major>\w+):(?P<minor>\w+) (?P<inode>\d+) .*\n"
    rb"(?:.*\n)*?Pss:\s+(?P<kb>\d+)",
    re.MULTILINE,
)
_EXITED = (FileNotFoundError, ProcessLookupError)


class TreeMemory:
    """Each process's own total is cheap to read, and is read at every sample.

    Finding how much those totals count twice means walking page tables, so it is done less often.
    """

    def __init__(self) -> None:
        self._overlap_bytes = 0
        self._overlap_pids: set[int] = set()  # The members for which that was counted.
        self._throttle = Throttle(COUNTING_CORE_SHARE)

    def read(self, pids: Collection[int], files: Mapping[FileId, int], at_s: float) -> int | None:
        """The bytes that these processes take, with the `files` in memory that they hold open.

        None when the members have changed and their shared pages are not yet counted again.
        """
        totals, largest_private, maps_shared_memory = {}, 0, False
        for pid in pids:
            with suppress(*_EXITED):
                status = _sizes(f"/proc/{pid}/status")
                if b"RssAnon" in status:  # A process that is exiting has no sizes.
                    private = status[b"RssAnon"] + status[b"VmSwap"]
                    totals[pid] = private + status[b"RssShmem"]
                    largest_private = max(largest_private, private)
                    maps_shared_memory |= status[b"RssShmem"] > 0
        if not totals:
            return None
        total = sum(totals.values()) + sum(files.values())
        maybe_mapped = files.keys() if maps_shared_memory else ()
        if len(totals) == 1 and not maybe_mapped:
            return total
        overlap = self._throttle.run(at_s, partial(_count_overlap, totals, maybe_mapped))
        if overlap is not None:
            self._overlap_pids, self._overlap_bytes = set(totals), overlap
        if self._overlap_pids != set(totals):
            return None
        # A child that is forked or exits during a count takes part of the shares away with it, but
        # the group cannot be smaller than its largest member.
        return max(total - self._overlap_bytes, largest_private + sum(files.values()))


def _count_overlap(totals: Mapping[int, int], files: Collection[FileId]) -> int:
    """How many bytes of the members' totals are in another member's too, or in one of `files`."""
    shares = in_files = 0
    for pid, total in totals.items():
        try:
            share = _share_of_pages(pid, total)
            in_files += _share_of_files(pid, files) if files else 0
        except PermissionError:  # Another user's sharing can never be known.
            share = total
        except _EXITED:
            continue
        shares += share
    return sum(totals.values()) - shares + in_files


def _share_of_pages(pid: int, total: int) -> int:
    """A process's memory, with each page divided by the number of processes that share it."""
    sizes = _sizes(f"/proc/{pid}/smaps_rollup")
    if b"Pss_Anon" in sizes:
        return sizes[b"Pss_Anon"] + sizes[b"Pss_Shmem"] + sizes[b"SwapPss"]
    # Before Linux 5.3 the share includes file pages, so both figures overstate it.
    return min(total, sizes.get(b"Pss", 0) + sizes.get(b"SwapPss", 0))


def _share_of_files(pid: int, files: Collection[FileId]) -> int:
    """The part of that share that is pages of these files."""
    share = 0
    for mapping in _SHARED_MAPPING.finditer(Path(f"/proc/{pid}/smaps").read_bytes()):
        device = os.makedev(int(mapping["major"], 16), int(mapping["minor"], 16))
        if (device, int(mapping["inode"])) in files:
            share += int(mapping["kb"]) * _KB
    return share


def _sizes(path: str) -> dict[bytes, int]:
    """In bytes, the sizes that a file such as `status` lists."""
    return {name: int(kb) * _KB for name, kb in _SIZE.findall(Path(path).read_bytes())}
