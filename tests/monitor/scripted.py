"""Sources that are polled by hand, at times that the test sets."""

import json
import re
from collections import defaultdict

from loadeval.core.clock import Clock
from loadeval.core.window import Window
from loadeval.monitor.polling.page_source import PageSource
from loadeval.monitor.source import Sample
from loadeval.scenario.matchers import parse_select
from loadeval.scenario.watch import Watch

EPOCH_S = 1_800_000_000


class SetClock(Clock):
    now_s = 0.0

    def elapsed_s(self):
        return self.now_s

    def wall_s(self):
        return EPOCH_S + self.now_s


class Watched:
    """Keeps all that a source reports. Times count from EPOCH_S."""

    def __init__(self, source, clock):
        self.source, self.clock = source, clock
        self.gauges, self.events, self.identities = defaultdict(list), [], {}
        self.total = Window()
        source._poller.close()
        self._sample()

    def poll_at(self, times):
        for self.clock.now_s in times:
            self.source.poll()
            self._sample()
        return self

    @property
    def owners(self):
        return {owner for owner, _ in self.gauges}

    @property
    def lives(self):
        return [(event.owner, event.kind) for event in self.events]

    def _sample(self):
        self.source.sample(window := Sample(), self.clock.now_s)
        for key, gauge in window.gauges.items():
            self.gauges[key].append(gauge.mean)
        self.total.merge(window)
        self.events += window.marks
        self.identities |= window.identities


def watch_pages(page_at, at_s=0, folder=".", **keys):
    """`page_at` gives the text for a time."""
    clock = SetClock()
    clock.now_s = at_s

    class Source(PageSource):
        def fetch(self):
            return page_at(clock.now_s).encode()

    watch = Watch(name="bot", url="http://127.0.0.1/", every=3600, **keys)
    return Watched(Source(watch, "the page", clock, folder), clock)


class FakePrometheus:
    """Answers queries for a range from samples that are added beforehand."""

    def __init__(self):
        self.clock, self.address = SetClock(), "127.0.0.1:9090"
        self._samples = defaultdict(list)

    def add(self, at_s, labels, stored_s=None, **values):
        for name, value in values.items():
            key = frozenset({**labels, "__name__": name}.items())
            self._samples[key].append((at_s, stored_s or at_s, value))

    def get(self, query, time=None):
        now_s = self.clock.now_s
        if query == "time()":
            return json.dumps({"data": {"result": [EPOCH_S + now_s, "0"]}}).encode()
        names, select, span_s = re.fullmatch(
            r'\{__name__=~"(.*?)",?(.*)\}\[(\d+)s\]', query
        ).groups()
        result = []
        for key, samples in self._samples.items():
            labels = dict(key)
            values = [
                [EPOCH_S + at_s, str(value)]
                for at_s, stored_s, value in samples
                if now_s - int(span_s) <= at_s and stored_s <= now_s
            ]
            matchers = parse_select(select) if select else []
            if (
                values
                and re.fullmatch(names, labels["__name__"])
                and all(each.accepts(labels.get(each.label, "")) for each in matchers)
            ):
                result.append({"metric": labels, "values": values})
        return json.dumps({"data": {"result": result}}).encode()
