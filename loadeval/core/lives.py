"""How the lives of watched processes, of their replicas and of their workers are recorded."""

from enum import StrEnum

from loadeval.core.window import Window

_REPLICA_MARK = "/"


class LifeEvent(StrEnum):
    """The kind of a `ProcessEvent`. Each but START ends a life, whose trends are judged alone."""

    START = "start"
    EXIT = "exit"  # It died.
    HUNG = "hung"  # The tester stopped an engine that no longer answered.
    RETIRED = "retired"  # A replica was scaled down or replaced, which is no death.


# A server may recycle a worker every few seconds, so workers' exits are counted and not listed.
# This counter's labels are the owner and a `WorkerExit`.
WORKER_EXITS = "worker_exits"
# `loadeval watch` serves the count under this name, with a `WorkerExit` as the label `how`.
WORKER_EXITS_METRIC = "loadeval_target_worker_exits_total"


class WorkerExit(StrEnum):
    OUT_OF_MEMORY = "out_of_memory"  # The kernel killed it for memory.
    OTHER = "other"  # Only its parent knows whether it was recycled or died.


def exits_by_second(how: WorkerExit) -> str:
    """Names the same count in `Window.seconds`, where it is kept for each owner."""
    return f"{WORKER_EXITS}_{how}"


def count_worker_exits(
    window: Window, owner: str, how: WorkerExit, at_s: float, count: int = 1
) -> None:
    """`at_s` is when the exits were seen, which should be within a second of when they came."""
    if count > 0:
        window.count(WORKER_EXITS, (owner, how.value), count)
        window.per_second(exits_by_second(how), owner).add(int(at_s), count)


def replica_owner(watch: str, replica: str) -> str:
    """The owner of the gauges of one of a watch's replicas, such as `bot/bot-7d9f-x2`."""
    return f"{watch}{_REPLICA_MARK}{replica}"


def belongs_to(owner: str, watch: str) -> bool:
    return owner == watch or owner.startswith(watch + _REPLICA_MARK)
