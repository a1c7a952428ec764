import pytest

from loadeval.core.resources import HOST, KINDS, MB, guess_kind, kind_of


def test_every_limit_is_a_known_kind_and_no_metric_is_shared():
    for kind in KINDS.values():
        if kind.limit:
            assert KINDS[kind.limit].is_limit
    metrics = [kind.metric for kind in KINDS.values() if kind.metric]
    assert len(metrics) == len(set(metrics))


@pytest.mark.parametrize(
    ("owner", "gauge", "unit", "metric", "whole_host", "device"),
    [
        ("bot", "rss", "bytes", "loadeval_target_resident_memory_bytes", False, None),
        ("bot", "host_cpu", "ms per turn", "loadeval_host_cpu_ratio", True, None),
        (HOST, "cpu", "ms per turn", "loadeval_host_cpu_ratio", True, None),
        (HOST, "gpu12_memory", "bytes", "loadeval_host_gpu_memory_bytes", True, "12"),
        ("bot", "gpu0_memory", "bytes", None, False, None),
        ("bot", "host_rss", "bytes", None, True, None),
        ("bot", "queue", "", None, False, None),
    ],
)
def test_the_kind_of_a_gauge(owner, gauge, unit, metric, whole_host, device):
    kind = kind_of(owner, gauge)
    assert (kind.unit, kind.metric) == (unit, metric)
    assert (kind.whole_host, kind.device) == (whole_host, device)


def test_a_limit_is_named_as_its_owner_names_it():
    assert kind_of(HOST, "memory_used").limit == "memory_total"
    assert kind_of("node", "host_memory_used").limit == "host_memory_total"


@pytest.mark.parametrize(
    ("name", "largest", "unit", "least_rise"),
    [
        ("JVM heap", 1e9, "bytes", 4 * MB),
        ("JVM heap", 900, "", 1),
        ("rx_bytes_per_s", 1e9, "bytes", 0),
        ("open_fds", 900, "handles", 16),
    ],
)
def test_a_users_own_name_suggests_a_unit(name, largest, unit, least_rise):
    kind = guess_kind(name, "", largest=largest, whole_numbers=True)
    assert (kind.unit, kind.least_rise) == (unit, least_rise)
