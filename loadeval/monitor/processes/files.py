"""What a group of processes holds open: sockets, files that live in memory, and deleted files."""

import os
import stat
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
from psutil import Process

_BLOCK_BYTES = 512  # This is the unit of `st_blocks` on every file system.
_MEMORY_FILE_SYSTEMS = ("tmpfs", "ramfs")
_MEMFD_PREFIX = "/memfd:"
_DELETED_SUFFIX = " (deleted)"
_STANDARD_STREAMS = ("0", "1", "2")

FileId = tuple[int, int]  # A file's device and inode.


@dataclass
class OpenFiles:
    """Each socket and file is here once, however many handles and processes share it."""

    sockets: set[str] = field(default_factory=set)
    # These give the bytes that each file really takes, which for a sparse one is not its length.
    in_memory: dict[FileId, int] = field(default_factory=dict)
    deleted_on_disk: dict[FileId, int] = field(default_factory=dict)


def list_open_files(members: Collection[Process]) -> OpenFiles:
    """Raises PermissionError or AccessDenied if a member belongs to another user."""
    files = OpenFiles()
    mounts: dict[int, str] | None = None
    for process in members:
        # A member that has just exited holds nothing open.
        with suppress(psutil.NoSuchProcess, FileNotFoundError, ProcessLookupError):
            if psutil.LINUX:
                mounts = _memory_mounts(process.pid) if mounts is None else mounts
                _add_handles(files, process.pid, mounts)
            else:
                sockets = process.net_connections("all")
                files.sockets.update(f"{process.pid}:{each.fd}" for each in sockets)
    return files


def holds_a_socket(process: Process) -> bool:
    """Its standard streams do not count, since some runtimes make those from sockets."""
    if not psutil.LINUX:
        return bool(process.net_connections("all"))
    return any(
        link.startswith("socket:") and os.path.basename(handle) not in _STANDARD_STREAMS
        for handle, link in handles_of(process.pid)
    )


def _add_handles(files: OpenFiles, pid: int, memory_mounts: dict[int, str]) -> None:
    memory_folders = tuple(memory_mounts.values())
    for handle, link in handles_of(pid):
        if link.startswith("socket:"):
            files.sockets.add(link)
        # Other files are left alone, since asking a network file system about one can hang.
        elif link.endswith(_DELETED_SUFFIX) or link.startswith(memory_folders):
            try:
                file = os.stat(handle)
            except OSError:  # It has been closed since, or its file system is gone.
                continue
            if not stat.S_ISREG(file.st_mode):
                continue
            identity, size = (file.st_dev, file.st_ino), file.st_blocks * _BLOCK_BYTES
            if link.startswith(_MEMFD_PREFIX) or file.st_dev in memory_mounts:
                files.in_memory[identity] = size
            elif file.st_nlink == 0:
                files.deleted_on_disk[identity] = size


def handles_of(pid: int) -> Iterator[tuple[str, str]]:
    """The path of each of a process's handles, and the name of what it refers to."""
    # This is many times cheaper than psutil, which parses the whole host's socket tables.
    folder = f"/proc/{pid}/fd"
    for number in os.listdir(folder):
        try:
            yield f"{folder}/{number}", os.readlink(f"{folder}/{number}")
        except FileNotFoundError:  # It was closed after the folder was listed.
            continue


def _memory_mounts(pid: int) -> dict[int, str]:
    """By device, where the process sees each file system that keeps its files in memory."""
    mounts: dict[int, str] = {}
    try:
        lines = os.fsdecode(Path(f"/proc/{pid}/mountinfo").read_bytes()).splitlines()
    except OSError:  # A process that is exiting has no mounts, and the kernel calls that EINVAL.
        raise ProcessLookupError from None
    for line in lines:
        place, _, file_system = line.partition(" - ")
        if file_system.startswith(_MEMORY_FILE_SYSTEMS):
            _, _, numbers, _, folder, *_ = place.split()
            major, minor = numbers.split(":")
            device = os.makedev(int(major), int(minor))
            # One file system may be mounted in several places, and all of them must be covered.
            mounts[device] = os.path.commonpath([folder, mounts.get(device, folder)])
    return mounts
