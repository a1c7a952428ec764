"""The gauges `rss` and `memory` of a group of processes, with each shared page counted once.

`memory` is what the kernel cannot simply drop and read again: anonymous memory, shared memory and
swap. It leaves out pages of ordinary files, since they come and go with the host's cache.
"""

import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import psutil
from psutil import Process

from loadeval.monitor.processes.files import FileId
from loadeval.monitor.processes.throttle import COUNTING_CORE_SHARE, Throttle

_KB = 1024
_SIZE = re.compile(rb"^(\w+):\s+(\d+) kB$", re.MULTILINE)
# This is a shared mapping's first line in `smaps`, and the process's share of its pages.
_SHARED_MAPPING = re.compile(
    rb"^\w+-\w+ ...s \w+ (?P<major>\w+):(?P<minor>\w+) (?P<inode>\d+) .*\n"
    rb"(?:.*\n)*?Pss:\s+(?P<kb>\d+)",
    re.MULTILINE,
)
_EXITED = (FileNotFoundError, ProcessLookupError)
_HAS_ROLLUP = os.path.exists("/proc/self/smaps_rollup")  # It came with Linux 4.14.


class _Sizes(NamedTuple):
    rss: float
    memory: float


class _Shares(NamedTuple):
    """One process's pages, by how they are shared."""

    rss: int
    private_rss: int
    # In these two, each page is divided by the number of processes that share it.
    rss_share: int
    memory_share: int


class TreeMemory:
    """Each process's own totals are cheap to read, and are read at every sample.

    Finding how much those totals count twice means walking page tables, so it is done less often.
    """

    def __init__(self) -> None:
        self._overlap = _Sizes(0, 0)
        self._overlap_pids: set[int] = set()  # The members for which that was counted.
        self._latest: dict[str, float] = {}
        self._throttle = Throttle(COUNTING_CORE_SHARE)

    def read(
        self, members: Mapping[int, Process], rss: float, files: Mapping[FileId, int], at_s: float
    ) -> dict[str, float]:
        """`rss` is the sum of the members' own, and `files` those in memory that they hold open."""
        totals, largest_private, maps_shared_memory = dict.fromkeys(members, 0), 0, False
        for pid in members:
            with suppress(*_EXITED):
                status = _sizes(f"/proc/{pid}/status")
                if b"RssAnon" in status:  # A process that is exiting has no sizes.
                    private = status[b"RssAnon"] + status[b"VmSwap"]
                    totals[pid] = private + status[b"RssShmem"]
                    largest_private = max(largest_private, private)
                    maps_shared_memory |= status[b"RssShmem"] > 0
        maybe_mapped = files.keys() if maps_shared_memory else ()
        count = partial(_count_overlap, members, rss, totals, maybe_mapped)
        if len(members) == 1 and not maybe_mapped:
            self._overlap_pids, self._overlap = set(members), _Sizes(0, 0)
        elif overlap := self._throttle.run(at_s, count):
            self._overlap_pids, self._overlap = set(members), overlap
        # When the members change, the last sizes stand until their pages are counted again.
        # Otherwise a server that recycles its workers would often have no memory to judge.
        if self._overlap_pids == members.keys():
            self._latest["rss"] = max(0, rss - self._overlap.rss)
            if largest_private:  # Only Linux gives these sizes.
                # A child that is forked or exits during a count takes part of the shares away with
                # it, but the group cannot be smaller than its largest member.
                held = sum(files.values())
                counted_once = sum(totals.values()) + held - self._overlap.memory
                self._latest["memory"] = max(counted_once, largest_private + held)
        return self._latest


def _count_overlap(
    members: Mapping[int, Process], rss: float, totals: Mapping[int, int], files: Collection[FileId]
) -> _Sizes | None:
    """How many bytes of the members' sizes are in another member's too, or in one of `files`."""
    shares, in_files = [], 0
    for pid, process in members.items():
        try:
            shares.append(_shares_of(process, totals[pid]))
            in_files += _share_of_files(pid, files) if files else 0
        except (psutil.AccessDenied, PermissionError):  # Another user's sharing can never be known.
            return _Sizes(0, 0)
        except (psutil.NoSuchProcess, *_EXITED):
            continue  # Where children are short-lived, one exits during nearly every count.
    if not shares:
        return None
    # Both estimates understate what is resident. The first takes all shared pages to be the same
    # pages, and the second gives part of each library to processes outside the tree.
    shared = [max(0, each.rss - each.private_rss) for each in shares]
    as_the_same_pages = sum(each.rss for each in shares) - sum(shared) + max(shared)
    rss_once = max(as_the_same_pages, sum(each.rss_share for each in shares))
    memory_once = sum(each.memory_share for each in shares) - in_files
    return _Sizes(rss - rss_once, sum(totals.values()) - memory_once)


def _shares_of(process: Process, total: int) -> _Shares:
    if not _HAS_ROLLUP:
        info = process.memory_full_info()
        rss_share = getattr(info, "pss", info.uss)
        return _Shares(info.rss, info.uss, rss_share, min(total, rss_share))
    sizes = _sizes(f"/proc/{process.pid}/smaps_rollup")
    if b"Pss" not in sizes:  # A process that is exiting has no sizes.
        raise ProcessLookupError
    if b"Pss_Anon" in sizes:
        memory_share = sizes[b"Pss_Anon"] + sizes[b"Pss_Shmem"] + sizes[b"SwapPss"]
    else:  # Before Linux 5.3 the share includes file pages, so both figures overstate it.
        memory_share = min(total, sizes[b"Pss"] + sizes[b"SwapPss"])
    private_rss = sizes[b"Private_Clean"] + sizes[b"Private_Dirty"]
    return _Shares(sizes[b"Rss"], private_rss, sizes[b"Pss"], memory_share)


def _share_of_files(pid: int, files: Collection[FileId]) -> int:
    """The part of a process's share of memory that is pages of these files."""
    share = 0
    for mapping in _SHARED_MAPPING.finditer(Path(f"/proc/{pid}/smaps").read_bytes()):
        device = os.makedev(int(mapping["major"], 16), int(mapping["minor"], 16))
        if (device, int(mapping["inode"])) in files:
            share += int(mapping["kb"]) * _KB
    return share


def _sizes(path: str) -> dict[bytes, int]:
    """In bytes, the sizes that a file such as `status` lists."""
    return {name: int(kb) * _KB for name, kb in _SIZE.findall(Path(path).read_bytes())}
