"""What the series of cAdvisor and of kube-state-metrics say about one container."""

import re
from collections.abc import Mapping

from loadeval.monitor.pages.page import Page, Readings
from loadeval.monitor.replicas.lives import Status

WORKING_SET = "container_memory_working_set_bytes"
CONTAINER_START = "container_start_time_seconds"
_ANONYMOUS = "container_memory_rss"
_SWAP = "container_memory_swap"
_LIMIT = "container_spec_memory_limit_bytes"
_CPU = "container_cpu_usage_seconds_total"
_OOM_KILLS = "container_oom_events_total"
_ULIMITS = "container_ulimits_soft"
_TRAFFIC = ("container_network_receive_bytes_total", "container_network_transmit_bytes_total")
_COUNTS = {
    "handles": "container_file_descriptors",
    "threads": "container_threads",
    "sockets": "container_sockets",
    "processes": "container_processes",
}
CONTAINER_SERIES = (
    *(WORKING_SET, CONTAINER_START, _ANONYMOUS, _SWAP, _LIMIT, _CPU, _OOM_KILLS, _ULIMITS),
    *_TRAFFIC,
    *_COUNTS.values(),
    "container_last_seen",
)

RESTART_COUNT = "kube_pod_container_status_restarts_total"
_RUNNING = "kube_pod_container_status_running"
_STARTED = "kube_pod_container_state_started"
_ENDED = "kube_pod_container_status_terminated_reason"
_LAST_ENDED = "kube_pod_container_status_last_terminated_reason"
KUBERNETES_SERIES = (RESTART_COUNT, _RUNNING, _STARTED, _ENDED, _LAST_ENDED)
POD_DELETION = "kube_pod_deletion_timestamp"  # It is there only while a pod is being deleted.

_NO_LIMIT = 2.0**62  # A container with no limit shows zero, or nearly the largest number.
_POD_IN_CGROUP = re.compile(r"pod[0-9a-f]{8}[-_][-_0-9a-f]{27}")
_PAUSE_IMAGE = re.compile(r"(^|[/-])pause(-\w+)?$")


def has_containers(page: Page) -> bool:
    return bool(page.series(WORKING_SET) or page.series(_ANONYMOUS))


def has_measurements(page: Page) -> bool:
    """cAdvisor gives these the time that it took them, and a container's settings no time."""
    return has_containers(page) or bool(page.series(_CPU))


def container_readings(page: Page) -> Readings:
    readings = Readings({}, {})
    levels = {
        "rss": page.value(WORKING_SET),
        "memory": (anonymous := page.value(_ANONYMOUS)) and anonymous + (page.value(_SWAP) or 0),
        "memory_limit": page.value(_LIMIT),
        "handles_limit": page.value(f'{_ULIMITS}{{ulimit="max_open_files"}}'),
        **{resource: page.value(name) for resource, name in _COUNTS.items()},
    }
    for resource, value in levels.items():
        # cAdvisor shows zero for what it is not allowed to measure, and for a container that ended.
        if value and 0 < value < _NO_LIMIT:
            readings.levels[resource] = value
    if (cpu_s := page.value(_CPU)) is not None:
        readings.counters["cpu"] = cpu_s
    traffic = [each for name in _TRAFFIC for each in page.series(name)]
    if moved := [each.value for each in traffic if each.labels.get("interface") != "lo"]:
        readings.counters["network"] = sum(moved)
    return readings


def container_status(page: Page, labels: Mapping[str, str]) -> Status:
    cgroup = labels.get("id", "")
    # Kubernetes restarts a container in a new cgroup within its pod's, and Docker in the same one.
    if in_pod := _POD_IN_CGROUP.search(cgroup):
        placement = in_pod[0]
    else:
        placement = "" if pod_of(labels) else cgroup
    return Status(
        placement=placement,
        start_s=page.value(CONTAINER_START),
        cpu_s=page.value(_CPU) or None,  # One that is being removed shows zero.
        keeps_start=not pod_of(labels),
        oom_kills=page.value(_OOM_KILLS),
    )


def kubernetes_status(page: Page, labels: Mapping[str, str]) -> Status:
    running = page.value(_RUNNING)
    return Status(
        placement=labels.get("uid", ""),
        start_s=page.value(_STARTED),
        restarts=page.value(RESTART_COUNT),
        is_up=None if running is None else running > 0,
        is_oom_killed=bool(page.value(f'{_ENDED}{{reason="OOMKilled"}}')),
        was_oom_killed=bool(page.value(f'{_LAST_ENDED}{{reason="OOMKilled"}}')),
    )


def pod_of(labels: Mapping[str, str]) -> str:
    return _first_of(labels, "pod", "pod_name", "kubernetes_pod_name")


def namespace_of(labels: Mapping[str, str]) -> str:
    return _first_of(labels, "namespace", "kubernetes_namespace")


def container_of(labels: Mapping[str, str]) -> str:
    return _first_of(labels, "container", "container_name")


def image_of(labels: Mapping[str, str]) -> str:
    """It has no tag or digest, so that it stays the same through a deployment."""
    return re.sub(r":[^/]*$", "", labels.get("image", "").partition("@")[0])


def is_pod_itself(labels: Mapping[str, str]) -> bool:
    """cAdvisor also shows each pod's total, and the pause container that holds its network."""
    is_pause = _PAUSE_IMAGE.search(image_of(labels)) is not None
    return bool(pod_of(labels)) and (container_of(labels) in ("", "POD") or is_pause)


def _first_of(labels: Mapping[str, str], usual: str, *older: str) -> str:
    # Prometheus renames a series' label where the target, which is then an exporter, has it too.
    # Outside the kubelet, cAdvisor gives the labels that Kubernetes put on the container.
    from_runtime = "pod_namespace" if usual == "namespace" else f"{usual}_name"
    names = (f"exported_{usual}", f"container_label_io_kubernetes_{from_runtime}", usual, *older)
    return next((labels[name] for name in names if labels.get(name)), "")
