"""A Prometheus server's query API as a source.

It asks for the samples themselves, with the times that they were scraped at. A plain query would
repeat a series' last value for five minutes, which looks like a steady replica that uses no CPU.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from math import ceil, isfinite
from statistics import median_low
from typing import TypeVar
from urllib.parse import urlsplit

import msgspec

from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.core.resources import KINDS
from loadeval.messages.phrase import phrase
from loadeval.monitor.pages.exporters import EXPORTER_SERIES
from loadeval.monitor.pages.page import USUAL_SERIES, Series, name_in
from loadeval.monitor.pages.poll_result import PollResult
from loadeval.monitor.pages.runtimes import RUNTIME_SERIES
from loadeval.monitor.pages.watch_command import WATCH_COMMAND_SERIES
from loadeval.monitor.pages.workers import START_TIME
from loadeval.monitor.polling.endpoint import Endpoint
from loadeval.monitor.polling.polled_source import PolledSource, within_limit
from loadeval.monitor.replicas.containers import (
    CONTAINER_SERIES,
    KUBERNETES_SERIES,
    POD_DELETION,
    pod_of,
)
from loadeval.monitor.replicas.replica import INTERVALS_TO_GO
from loadeval.monitor.replicas.replica_set import ReplicaSet
from loadeval.monitor.replicas.scrapes import UP
from loadeval.scenario.matchers import Matcher
from loadeval.scenario.watch import Watch

_QUERY_PATH = "/api/v1/query"
DEFAULT_INTERVAL_S = 60.0  # This is Prometheus's own default.
_FIRST_LOOK_BACK_S = 2.5 * DEFAULT_INTERVAL_S  # Two scrapes show how far apart they are.
_STORAGE_DELAY_S = 10.0  # A sample is stored when its scrape ends, which may take this long.
# Restart counts and start times still show what happened in a longer silence.
_MAX_CATCH_UP_S = 120.0
_POD_LABELS = ("cluster", "namespace", "pod")  # A pod's own series have no other of a select's.


class _Range(msgspec.Struct):
    metric: dict[str, str]
    values: list[tuple[float, str]] = []


class _Ranges(msgspec.Struct):
    result: list[_Range]


class _RangesAnswer(msgspec.Struct):
    data: _Ranges


class _Scalar(msgspec.Struct):
    result: tuple[float, str]


class _ScalarAnswer(msgspec.Struct):
    data: _Scalar


_Answer = TypeVar("_Answer", _RangesAnswer, _ScalarAnswer)


class PrometheusSource(PolledSource):
    def __init__(self, watch: Watch, clock: Clock, folder: str = ".") -> None:
        url = urlsplit(watch.prometheus or "")
        path = url.path.rstrip("/").removesuffix(_QUERY_PATH) + _QUERY_PATH
        self._api = Endpoint(url._replace(path=path).geturl(), watch.headers, "application/json")
        self._selector = _selector(_series_pattern(watch), watch.matchers)
        of_pods = [matcher for matcher in watch.matchers if matcher.label in _POD_LABELS]
        self._deletions = _selector(POD_DELETION, of_pods)
        self._intervals_s: dict[tuple[str, str], float] = {}
        self._asked_s = 0.0  # This is by the server's clock, as every time here is.
        server = phrase("scrape.server", address=self._api.address)
        self._replicas = ReplicaSet(watch, server)
        select = ", ".join(map(str, watch.matchers))
        super().__init__(
            watch, phrase("scrape.selected", select=select, server=server), clock, folder
        )

    def look_first(self) -> PollResult:
        try:
            now_s = self._server_time_s()
            ranges = self._ask_for_replicas(now_s, _FIRST_LOOK_BACK_S)
        except InputError as error:
            hint = "; check the patterns in select" if str(error) == "HTTP 400" else ""
            raise InputError(
                f"cannot query Prometheus at {self._api.address}: {error}{hint}"
            ) from None
        return self._read(ranges, now_s, self.forced_s(now_s))

    def look(self) -> PollResult:
        now_s = self._server_time_s()
        forced_s = self.forced_s(now_s)
        unseen_s = min(max(now_s - self._asked_s, 0), max(_MAX_CATCH_UP_S, self._watch.every))
        look_back_s = unseen_s + INTERVALS_TO_GO * self._interval_s + _STORAGE_DELAY_S
        ranges = self._ask_for_replicas(now_s, look_back_s)
        if not ranges:
            raise InputError("select matches no series")
        return self._read(ranges, now_s, forced_s)

    @property
    def _interval_s(self) -> float:
        """The time between two scrapes of the job that is scraped least often."""
        return max(self._intervals_s.values(), default=DEFAULT_INTERVAL_S)

    def _read(self, ranges: list[_Range], now_s: float, forced_s: float | None) -> PollResult:
        self._asked_s = now_s
        self._intervals_s |= _intervals_s(ranges)
        samples = [sample for each in ranges for sample in _samples_of(each)]
        return self._replicas.read(samples, now_s, self._interval_s, forced_s)

    def _ask_for_replicas(self, now_s: float, look_back_s: float) -> list[_Range]:
        ranges = self._ask(self._selector, now_s, look_back_s)
        if any(pod_of(each.metric) for each in ranges):
            ranges += self._ask(self._deletions, now_s, look_back_s)
        return ranges

    def _server_time_s(self) -> float:
        return _decode(self._api.get(query="time()"), _ScalarAnswer).data.result[0]

    def _ask(self, selector: str, now_s: float, look_back_s: float) -> list[_Range]:
        body = self._api.get(query=f"{selector}[{ceil(look_back_s)}s]", time=f"{now_s:.3f}")
        return _decode(body, _RangesAnswer).data.result


def _series_pattern(watch: Watch) -> str:
    """Matches the name of every series that is read."""
    of_processes = [
        name
        for resource, names in USUAL_SERIES.items()
        if not KINDS[resource].whole_host and not KINDS[resource].is_gpu
        for name in names
        if name.startswith(("process_", "jvm_", "go_", "loadeval_target_"))
    ]
    named = map(name_in, watch.gauges.values())
    of_lives = [UP, START_TIME, *WATCH_COMMAND_SERIES, *KUBERNETES_SERIES]
    names = [*of_lives, *of_processes, *CONTAINER_SERIES, *named]
    return "|".join([*map(re.escape, names), RUNTIME_SERIES, EXPORTER_SERIES])


def _selector(name_pattern: str, matchers: Iterable[Matcher]) -> str:
    return "{" + ",".join(map(str, [Matcher("__name__", "=~", name_pattern), *matchers])) + "}"


def _decode(body: bytes, form: type[_Answer]) -> _Answer:
    try:
        return msgspec.json.decode(within_limit(body), type=form)
    except (msgspec.DecodeError, UnicodeError):
        raise InputError("the answer is not from Prometheus's query API") from None


def _samples_of(found: _Range) -> list[Series]:
    labels = dict(found.metric)
    name = labels.pop("__name__", "")
    samples = []
    for at_s, written in found.values:
        with suppress(ValueError):  # It is no number, so there is nothing to record.
            if isfinite(value := float(written)):
                samples.append(Series(name, labels, value, at_s))
    return samples


def _intervals_s(ranges: list[_Range]) -> dict[tuple[str, str], float]:
    """The usual time between two samples, by job and series' name."""
    gaps: dict[tuple[str, str], list[float]] = {}
    for each in ranges:
        key = each.metric.get("job", ""), each.metric.get("__name__", "")
        for (earlier_s, _), (later_s, _) in pairwise(each.values):
            gaps.setdefault(key, []).append(later_s - earlier_s)
    return {key: median_low(its_gaps) for key, its_gaps in gaps.items()}
