"""Where a group of processes will run out of memory, and of heap."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from math import inf

import psutil
from psutil import Process

from loadeval.core.resources import MB
from loadeval.monitor.cgroup import memory_limit

# A container's limit can be changed while it runs, and a start script may hand over to the runtime.
READ_EVERY_S = 10.0

_JAVA_HEAP = re.compile(r"(?:-Xmx|-XX:MaxHeapSize=)(?P<size>\d{1,20})(?P<unit>[kmgt]?)", re.I)
_JAVA_UNITS = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}
_NODE_HEAP = re.compile(r"--max[-_]old[-_]space[-_]size=(?P<size>\d{1,20})")
# These are the usual options whose value is the next argument, and so is not the program to run.
_TAKES_A_VALUE = re.compile(
    r"-cp|-classpath|--class-path|-p|--module-path|--add-(opens|exports|reads|modules)"
    r"|-r|--require|--import|--loader|--env-file"
)


class TreeLimits:
    def __init__(self) -> None:
        self._limits: dict[str, float] = {}
        self._read_at_s = -inf

    def read(self, members: Mapping[int, Process], at_s: float) -> dict[str, float]:
        """The first member is a root."""
        if at_s - self._read_at_s >= READ_EVERY_S:
            self._read_at_s = at_s
            self._limits = {"memory_limit": memory_limit(next(iter(members)))}
            heaps = [limit for limit in map(_heap_limit_of, members.values()) if limit]
            # Where several runtimes each have a limit, none of them is a limit on their sum.
            if len(heaps) == 1:
                self._limits["heap_limit"] = heaps[0]
        return self._limits


def _heap_limit_of(process: Process) -> float | None:
    with suppress(psutil.Error):  # It has just exited, or belongs to another user.
        program = os.path.basename(process.exe())
        if program in ("java", "node", "nodejs"):
            return heap_limit(program, process.cmdline()[1:], process.environ())
    return None


def heap_limit(
    program: str, arguments: Sequence[str], variables: Mapping[str, str]
) -> float | None:
    """The limit that a JVM or Node was started with. As they do, it takes the last one given."""

    def options_in(variable: str) -> list[str]:
        return variables.get(variable, "").split()

    limits = []
    if program == "java":
        options = [*options_in("JAVA_TOOL_OPTIONS"), *options_in("JDK_JAVA_OPTIONS")]
        options += [*_runtime_options(arguments), *options_in("_JAVA_OPTIONS")]
        for given in filter(None, map(_JAVA_HEAP.fullmatch, options)):
            limits.append(float(given["size"]) * _JAVA_UNITS[given["unit"].lower()])
    else:
        options = [*options_in("NODE_OPTIONS"), *_runtime_options(arguments)]
        for given in filter(None, map(_NODE_HEAP.fullmatch, options)):
            limits.append(float(given["size"]) * MB)
    return limits[-1] if limits else None


def _runtime_options(arguments: Sequence[str]) -> Iterator[str]:
    """What follows the name of the jar, class or script is the application's, and sets nothing."""
    rest = iter(arguments)
    for argument in rest:
        if not argument.startswith(("-", "@")):
            return
        if _TAKES_A_VALUE.fullmatch(argument):
            next(rest, None)
        yield argument
