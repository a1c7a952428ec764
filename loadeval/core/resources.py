"""What each kind of resource means. No other module infers that from a gauge's name.

A gauge is known by its owner and its name, such as ("bot", "rss"). An owner is the name of a
watch, or one of the three fixed owners below.
"""

import re
from dataclasses import dataclass, replace

HOST = "host"  # The machine that the tester runs on.
TESTER = "tester"  # The tester's own processes.
LOAD = "load"  # Its gauges, such as the number of users, are not resources.
FIXED_OWNERS = (HOST, TESTER, LOAD)

# A watch may report a whole machine's resources too. Their names then start with this.
HOST_PREFIX = "host_"
MB = 2.0**20

# Allocators and connection pools move by these amounts in a healthy process.
_LEAST_RISE = {
    "bytes": 4 * MB,
    "handles": 16.0,
    "sockets": 16.0,
    "threads": 4.0,
    "processes": 4.0,
    "goroutines": 16.0,
}
_LEAST_HEAP_RISE = MB  # What a collection leaves holds no garbage and no allocator's slack.
_LEAST_COUNT_RISE = 1.0  # A count that gains one has not shown a trend.
_LEAST_BUSY_MS = 20.0  # The kernel counts CPU time in ticks of 10 ms, and either end may be off.
_LEAST_TRAFFIC_BYTES = 1500.0  # This is one packet.


@dataclass(frozen=True, kw_only=True)
class ResourceKind:
    # The unit of its trend. It is empty where that is not known.
    unit: str = ""
    # The least rise that matters. If it is judged per turn, this is for a group of turns together.
    least_rise: float = 0.0
    # A cost, such as CPU time, does not run out. Its end is compared with its start.
    is_cost: bool = False
    is_collected: bool = False  # It is what a collection left, so no garbage can hide a rise in it.
    is_free: bool = False  # It counts what is left, so a leak makes it fall.
    # A healthy target may have none of it. Any other gauge that is always zero has no data.
    may_be_zero: bool = False
    # A rate that follows the load is judged per turn. The gauge, times the seconds that it held
    # for, times this factor, is the amount that those turns used.
    per_turn_factor: float | None = None
    limit: str | None = None  # The same owner's gauge that says where it runs out.
    is_limit: bool = False  # A limit is never judged itself.
    whole_host: bool = False  # Other programs move it too, so it never bears on a run's verdict.
    must_be_decided: bool = False  # A soak cannot pass while its trend is inconclusive.
    only_reserved: bool = False  # It counts addresses, which can grow while no memory is used.
    is_gpu: bool = False
    required_by_standard: bool = False  # GB/T 41813.2 asks for it in the stability test.
    metric: str | None = None  # The name that it is served under. A user's own gauge has none.
    series: tuple[str, ...] = ()  # What other systems call it, best first.
    device: str | None = None  # Which GPU it is about, for a name such as `gpu0_memory`.

    @property
    def per_turn(self) -> bool:
        return self.per_turn_factor is not None


def _counted_in(unit: str) -> ResourceKind:
    return ResourceKind(unit=unit, least_rise=_LEAST_RISE[unit])


_MEMORY = _counted_in("bytes")
_BUSY_TIME = ResourceKind(
    unit="ms per turn",
    least_rise=_LEAST_BUSY_MS,
    is_cost=True,
    may_be_zero=True,
    per_turn_factor=1000,
)
_TRAFFIC = ResourceKind(
    unit="bytes per turn",
    least_rise=_LEAST_TRAFFIC_BYTES,
    is_cost=True,
    may_be_zero=True,
    per_turn_factor=1,
)

KINDS: dict[str, ResourceKind] = {
    "rss": replace(
        _MEMORY,
        limit="memory_limit",
        must_be_decided=True,
        required_by_standard=True,
        metric="loadeval_target_resident_memory_bytes",
        series=("process_resident_memory_bytes", "VmRSS"),
    ),
    # This is anonymous and shared memory and swap. It leaves out file pages, which come and go.
    "memory": replace(
        _MEMORY, limit="memory_limit", must_be_decided=True, metric="loadeval_target_memory_bytes"
    ),
    # This is what a runtime's latest collection left, or a figure that is in proportion to that.
    "heap": replace(
        _MEMORY,
        least_rise=_LEAST_HEAP_RISE,
        is_collected=True,
        limit="heap_limit",
        metric="loadeval_target_live_heap_bytes",
    ),
    # These are a JVM's direct buffers and classes, which a page with no resident memory shows.
    "off_heap": replace(_MEMORY, may_be_zero=True, metric="loadeval_target_off_heap_bytes"),
    "heap_limit": replace(_MEMORY, is_limit=True, metric="loadeval_target_heap_limit_bytes"),
    # This is the collections a second that renew `heap`. Like a limit, it is never judged itself.
    "collections": ResourceKind(is_limit=True, metric="loadeval_target_collections_per_second"),
    "goroutines": replace(_counted_in("goroutines"), metric="loadeval_target_goroutines"),
    "processes": replace(_counted_in("processes"), metric="loadeval_target_processes"),
    "zombies": replace(
        _counted_in("processes"), may_be_zero=True, metric="loadeval_target_zombies"
    ),
    # This is the size of the files that are deleted but still open.
    "disk_held": replace(_MEMORY, may_be_zero=True, metric="loadeval_target_disk_held_bytes"),
    "vms": replace(
        _MEMORY,
        only_reserved=True,
        required_by_standard=True,
        metric="loadeval_target_virtual_memory_bytes",
        series=("process_virtual_memory_bytes", "VmSize"),
    ),
    "cpu": replace(
        _BUSY_TIME,
        required_by_standard=True,
        metric="loadeval_target_cpu_cores",
        series=("process_cpu_seconds_total",),
    ),
    "handles": replace(
        _counted_in("handles"),
        limit="handles_limit",
        must_be_decided=True,
        required_by_standard=True,
        metric="loadeval_target_open_handles",
        series=("process_open_fds", "process_files_open_files"),
    ),
    "threads": replace(
        _counted_in("threads"),
        metric="loadeval_target_threads",
        series=(
            "process_threads",
            "jvm_threads_live_threads",
            "jvm_threads_current",
            "go_threads",
            "Threads",
        ),
    ),
    "sockets": replace(
        _counted_in("sockets"),
        limit="handles_limit",
        may_be_zero=True,
        metric="loadeval_target_sockets",
    ),
    "network": replace(
        _TRAFFIC, required_by_standard=True, metric="loadeval_target_network_bytes_per_second"
    ),
    "gpu": replace(
        _BUSY_TIME,
        is_gpu=True,
        metric="loadeval_target_gpu_devices",
        series=("DCGM_FI_DEV_GPU_UTIL",),
    ),
    "gpu_memory": replace(
        _MEMORY,
        is_gpu=True,
        must_be_decided=True,
        may_be_zero=True,
        metric="loadeval_target_gpu_memory_bytes",
        series=("DCGM_FI_DEV_FB_USED",),
    ),
    "memory_limit": replace(_MEMORY, is_limit=True, metric="loadeval_target_memory_limit_bytes"),
    "handles_limit": replace(
        _counted_in("handles"),
        is_limit=True,
        metric="loadeval_target_max_handles",
        series=("process_max_fds", "process_files_max_files"),
    ),
    # A watch has these two only if the scenario names them under `gauges`.
    "memory_used": replace(_MEMORY, limit="memory_total"),
    "memory_total": replace(_MEMORY, is_limit=True),
    "host_cpu": replace(_BUSY_TIME, whole_host=True, metric="loadeval_host_cpu_ratio"),
    "host_memory_used": replace(
        _MEMORY,
        whole_host=True,
        limit="host_memory_total",
        metric="loadeval_host_memory_used_bytes",
    ),
    "host_memory_total": replace(
        _MEMORY,
        whole_host=True,
        is_limit=True,
        metric="loadeval_host_memory_size_bytes",
        series=("node_memory_MemTotal_bytes",),
    ),
    "host_network": replace(
        _TRAFFIC, whole_host=True, metric="loadeval_host_network_bytes_per_second"
    ),
    "host_gpu": replace(
        _BUSY_TIME, whole_host=True, is_gpu=True, metric="loadeval_host_gpu_devices"
    ),
    "host_gpu_memory": replace(
        _MEMORY,
        whole_host=True,
        is_gpu=True,
        may_be_zero=True,
        metric="loadeval_host_gpu_memory_bytes",
    ),
}

_ONE_GPU = re.compile(r"gpu(?P<device>\d+)(?P<rest>(_memory)?)")
# The words in a name that suggest each unit. Where several units fit, the first is taken.
_UNIT_WORDS = {
    "bytes": r"bytes|rss|vms|mem|memory|heap|内存",
    "threads": r"threads?|goroutines|线程数?",
    "sockets": r"sockets?|connections|连接数?",
    "handles": r"handles?|fds?|descriptors|files|句柄数?",
}
_NAMES_A_RATE = re.compile(r"(?<![a-z])(per|rate)(?![a-z])|/s\b")
_FREE_WORDS = re.compile(
    r"(kb|mem)?(free|avail|available)(mem|memory)?|remaining|headroom|idle|.*(可用|剩余|空闲).*"
)
_USED_WORDS = {"rss", "resident", "used", "usage"}  # Beside these, "free" is part of a name.
_ZERO_WORDS = {"zombies", "swap", "errors", "failed"}  # It is healthy to have none of these.
# A new word begins at a capital, as in `MemAvailable`.
_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![a-z])")


def kind_of(owner: str, gauge: str) -> ResourceKind:
    """The kind of any gauge. A user's own has no `metric`, and as a rule no `unit` either."""
    if owner != HOST and gauge in KINDS:
        return KINDS[gauge]
    name, device = gauge.removeprefix(HOST_PREFIX), None
    if one_gpu := _ONE_GPU.fullmatch(name):
        name, device = "gpu" + one_gpu["rest"], one_gpu["device"]
    if owner == HOST and (kind := KINDS.get(HOST_PREFIX + name)):
        # The names of this owner's gauges leave out the prefix, and so must that of its limit.
        limit = kind.limit and kind.limit.removeprefix(HOST_PREFIX)
        return replace(kind, limit=limit, device=device)
    # A user's own name, such as `gpu1_memory` or `host_rss`, is measured like the one it extends.
    alike = KINDS[name] if name in KINDS and not KINDS[name].is_limit else ResourceKind()
    return ResourceKind(
        unit=alike.unit,
        least_rise=alike.least_rise,
        is_cost=alike.is_cost,
        may_be_zero=alike.may_be_zero,
        per_turn_factor=alike.per_turn_factor,
        whole_host=owner == HOST or gauge.startswith(HOST_PREFIX),
    )


def guess_kind(name: str, unit: str, *, largest: float, whole_numbers: bool) -> ResourceKind:
    """What the name and values of a user's own gauge, or of a table's column, suggest.

    `unit` is the one that was written with the values, or empty.
    """
    # A series' labels, such as {job="cpu-free"}, say whose it is and not what it is.
    name = name.partition("{")[0]
    words = [word.casefold() for word in _WORD.findall(name)]
    unit = unit or _unit_suggested(words, largest)
    if unit == "bytes" and _NAMES_A_RATE.search(name.casefold()):
        return ResourceKind(unit=unit)  # The least rise in bytes is meant for memory, not traffic.
    is_free = any(map(_FREE_WORDS.fullmatch, words)) and _USED_WORDS.isdisjoint(words)
    is_count = not unit and whole_numbers
    return ResourceKind(
        unit=unit,
        least_rise=_LEAST_COUNT_RISE if is_count else _LEAST_RISE.get(unit, 0.0),
        is_cost="cpu" in words and unit != "bytes" and not is_free,
        is_free=is_free,
        may_be_zero=not _ZERO_WORDS.isdisjoint(words),
    )


def _unit_suggested(words: list[str], largest: float) -> str:
    for unit, pattern in _UNIT_WORDS.items():
        if unit == "bytes" and "bytes" not in words and largest < _LEAST_RISE["bytes"]:
            continue  # Such small numbers are memory in some unit that the name does not give.
        if any(re.fullmatch(pattern, word) for word in words):
            return unit
    return ""
