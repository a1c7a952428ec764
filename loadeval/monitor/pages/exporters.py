"""Tells an exporter's page from a bot's own.

An exporter serves figures about something else, beside the usual series about its own process.
Those are small and steady, so judging them in the bot's name would pass a bot that leaks.
"""

import re
from collections.abc import Iterable

OWN_PREFIXES = ("process_", "go_", "jvm_", "nodejs_")
JMX_BUILD = "jmx_exporter_build_info"
# An exporter describes itself in one of these. Most have the first.
_SELF_DESCRIPTIONS = (
    ".*exporter_build_info|.+_exporter_(last_scrape_error|scrapes_total)"
    "|(kube_state_metrics|kubernetes|pushgateway|prometheus)_build_info|cadvisor_version_info"
    "|namedprocess_scrape_errors|otelcol_process_uptime.*"
)
# These are what the commonest exporters serve, in case the page has been filtered.
_EXPORTED = (
    "node_cpu_seconds_total|node_memory_MemTotal_bytes|DCGM_FI_DEV_(GPU_UTIL|FB_USED)"
    "|container_memory_(rss|working_set_bytes)|kube_pod_.+"
)
# A bot may say in these whether it can reach its own database. The exporters that serve them are
# written in Go, so they mean nothing on a page that has one of the next.
_REACHABLE = (
    "(nginx|nginxplus|redis|mysql|pg|mongodb|haproxy|apache|memcached|phpfpm)_up|probe_success"
)
_NOT_GO = "python_info|nodejs_heap_size_used_bytes|jvm_memory_(used_bytes|bytes_used)"
# A query asks Prometheus for the series that this matches, to know each target for what it is.
EXPORTER_SERIES = f"{_SELF_DESCRIPTIONS}|{_REACHABLE}|{_NOT_GO}"


def exporter_sign(names: list[str], jmx_programs: Iterable[str]) -> str | None:
    """The name, among those of a page's series, that shows it to be an exporter's.

    `jmx_programs` are the `name` labels of JMX_BUILD.
    """
    signs = f"{_SELF_DESCRIPTIONS}|{_EXPORTED}"
    if not any(map(re.compile(_NOT_GO).fullmatch, names)):
        signs += f"|{_REACHABLE}"
    # As an agent, the JMX exporter runs inside the bot, so its process is the bot's.
    if any("javaagent" in program for program in jmx_programs):
        names = [name for name in names if name != JMX_BUILD]
    return next(filter(re.compile(signs).fullmatch, names), None)
