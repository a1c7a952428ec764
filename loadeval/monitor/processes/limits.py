"""Where a group of processes will run out of memory, and of heap."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from math import inf
from pathlib import Path
from time import time
from typing import NamedTuple

import psutil
from psutil import Process

from loadeval.core.resources import MB
from loadeval.monitor.processes.cgroup import memory_limit

READ_EVERY_S = 10.0  # A container's limit can be changed while it runs.
START_UP_S = 60.0  # By this age, a start script or a launcher has handed over to its runtime.

_JAVA_HEAP = re.compile(r"(?:-Xmx|-XX:MaxHeapSize=)(?P<size>\d{1,20})(?P<unit>[kmgt]?)", re.I)
_JAVA_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_JAVA_PERCENT = re.compile(r"-XX:MaxRAMPercentage=(?P<percent>\d{1,3}(\.\d+)?)")
# Unless it is told otherwise, HotSpot takes a quarter of the memory, but no less than the smaller
# of 126 MB and half of it.
_JAVA_USUAL_PERCENT, _JAVA_SMALL_HEAP, _JAVA_SMALL_SHARE = 25.0, 126 * MB, 0.5
_NODE_HEAP = re.compile(r"--max[-_]old[-_]space[-_]size=(?P<size>\d{1,20})")
# These are the usual options whose value is the next argument, and so is not the program to run.
_TAKES_A_VALUE = re.compile(
    r"-cp|-classpath|--class-path|-p|--module-path|--add-(opens|exports|reads|modules)"
    r"|-r|--require|--import|--loader|--env-file"
)


class _Heap(NamedTuple):
    is_java: bool
    limit: float


class TreeLimits:
    def __init__(self) -> None:
        self._limits: dict[str, float] = {}
        self._read_at_s = -inf
        self._heaps: dict[Process, _Heap | None] = {}  # A runtime's is fixed when it starts.

    def read(self, members: Mapping[int, Process], at_s: float) -> dict[str, float]:
        """The first member is a root."""
        if at_s - self._read_at_s >= READ_EVERY_S:
            self._read_at_s = at_s
            self._limits = {"memory_limit": memory_limit(next(iter(members)))}
            heaps = self._heaps_of(members)
            # Node limits each of its workers alone, which is no limit on their sum.
            if java := [heap.limit for heap in heaps if heap.is_java]:
                self._limits["heap_limit"] = sum(java)
            elif len(heaps) == 1:
                self._limits["heap_limit"] = heaps[0].limit
        return self._limits

    def _heaps_of(self, members: Mapping[int, Process]) -> list[_Heap]:
        known, self._heaps, heaps = self._heaps, {}, []
        for process in members.values():
            with suppress(psutil.Error, OSError):  # It has just exited, or is another user's.
                heaps.append(known[process] if process in known else _heap_of(process))
                if heaps[-1] or time() - process.create_time() > START_UP_S:
                    self._heaps[process] = heaps[-1]
        return list(filter(None, heaps))


def _heap_of(process: Process) -> _Heap | None:
    seen = process.as_dict(["name", "exe", "cmdline", "environ"])  # What is hidden is None.
    programs = {seen["name"], Path(seen["exe"] or "").name}
    arguments, variables = (seen["cmdline"] or [])[1:], seen["environ"] or {}
    if programs & {"node", "nodejs"}:
        limit = node_heap_limit(arguments, variables)
        return _Heap(False, limit) if limit else None
    # A launcher such as jsvc, or a Python bridge, loads the JVM into a process of another name.
    if "java" in programs or b"/libjvm.so" in Path(f"/proc/{process.pid}/maps").read_bytes():
        arguments = list(_with_argument_files(arguments, process.pid))
        return _Heap(True, java_heap_limit(arguments, variables, memory_limit(process.pid)))
    return None


def java_heap_limit(arguments: Sequence[str], variables: Mapping[str, str], memory: float) -> float:
    """`memory` is the most that the process may use. Of two like options, the last one holds."""
    options = [
        *variables.get("JAVA_TOOL_OPTIONS", "").split(),
        *variables.get("JDK_JAVA_OPTIONS", "").split(),
        *_runtime_options(arguments),
        *variables.get("_JAVA_OPTIONS", "").split(),
    ]
    if given := _last(_JAVA_HEAP, options):
        return float(given["size"]) * _JAVA_UNITS[given["unit"].lower()]
    given = _last(_JAVA_PERCENT, options)
    percent = float(given["percent"]) if given else _JAVA_USUAL_PERCENT
    if memory * _JAVA_SMALL_SHARE < _JAVA_SMALL_HEAP:
        return memory * _JAVA_SMALL_SHARE
    return max(memory * percent / 100, _JAVA_SMALL_HEAP)


def node_heap_limit(arguments: Sequence[str], variables: Mapping[str, str]) -> float | None:
    options = [*variables.get("NODE_OPTIONS", "").split(), *_runtime_options(arguments)]
    given = _last(_NODE_HEAP, options)
    return float(given["size"]) * MB if given else None


def _last(pattern: re.Pattern[str], options: Sequence[str]) -> re.Match[str] | None:
    return next(filter(None, map(pattern.fullmatch, reversed(options))), None)


def _with_argument_files(arguments: Sequence[str], pid: int) -> Iterator[str]:
    """Java reads more options from the file that an argument such as `@jvm.options` names."""
    in_front = set(_runtime_options(arguments))  # The application's own may name any file.
    for argument in arguments:
        folder = "root" if argument.startswith("@/") else "cwd"
        file = Path(f"/proc/{pid}/{folder}/{argument[1:]}")
        if argument.startswith("@") and argument in in_front and os.path.isfile(file):
            yield from re.sub("#.*", "", file.read_text(errors="replace")).split()
        else:
            yield argument


def _runtime_options(arguments: Sequence[str]) -> Iterator[str]:
    """What follows the name of the jar, class or script is the application's, and sets nothing."""
    rest = iter(arguments)
    for argument in rest:
        if not argument.startswith(("-", "@")):
            return
        if _TAKES_A_VALUE.fullmatch(argument):
            next(rest, None)
        yield argument
