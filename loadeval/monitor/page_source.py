"""What a metrics page and a command have in common: both give a page of numbers when asked."""

from abc import ABC, abstractmethod
from collections import deque
from typing import NamedTuple

from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.core.window import MAX_PROCESS_EVENTS, ProcessEvent, Window
from loadeval.messages.phrase import Phrase, phrase
from loadeval.monitor.names import RESTARTS, UP
from loadeval.monitor.page import Page, Readings
from loadeval.monitor.poller import Poller
from loadeval.monitor.runtimes import HeapReader
from loadeval.monitor.source import observe_all
from loadeval.scenario.watch import Watch

# A page that is slower or larger than this is a mistake, which must not exhaust the tester.
TIMEOUT_S = 10.0
MAX_BYTES = 16 * 2**20
MAX_WAITING_READINGS = 10  # This is one second's worth, at the shortest `every`.
# An exit is dated this long after the process was last seen, and not when it was found out, so
# that it joins the outage that its users saw.
EXIT_AFTER_LAST_SEEN_S = 1.0
# The series that change when the process is replaced, and how far each may move otherwise. A start
# time is worked out from the boot time, which is rounded and follows corrections of the clock.
_IDENTITY_TOLERANCES = {
    "process_start_time_seconds": 1,
    "node_boot_time_seconds": 30,
    RESTARTS: 0,
    "pid": 0,
    "Pid": 0,
}


class _Event(NamedTuple):
    kind: str
    detail: Phrase
    ago_s: float


class PageSource(ABC):
    """Fetches pages on a thread of its own, and hands their readings over at the next sample.

    It fetches the first page at once, and raises InputError if that shows nothing.
    """

    def __init__(self, watch: Watch, description: Phrase, clock: Clock) -> None:
        self.description = description
        self._watch, self._clock = watch, clock
        # The thread appends to these and `sample` pops from them, which a deque allows.
        self._readings: deque[dict[str, float]] = deque(maxlen=MAX_WAITING_READINGS)
        self._events: deque[_Event] = deque(maxlen=MAX_PROCESS_EVENTS)
        self._heap = HeapReader()
        page = self._first_page()
        levels, self._counters = self._read(page)
        self._readings.append(levels)
        self._read_at_s, self._identity, self._is_up = clock.elapsed_s(), _identity(page), True
        self._poller = Poller(f"read watch '{watch.name}'", self.poll, watch.every, clock)

    @abstractmethod
    def fetch(self) -> bytes:
        """The page, or enough of it to pass MAX_BYTES, within TIMEOUT_S.

        Raises InputError, with a cause that quotes no URL, argument or output.
        """

    def sample(self, window: Window, at_s: float) -> None:
        name = self._watch.name
        while self._readings:
            observe_all(window, name, self._readings.popleft())
        while self._events:
            kind, detail, ago_s = self._events.popleft()
            window.marks.append(ProcessEvent(max(0, at_s - ago_s), kind, name, detail))

    def close(self) -> None:
        self._poller.close()

    def poll(self) -> None:
        """Fetch one page, and keep its readings for the next sample."""
        page = self._fetch_page()
        now_s = self._clock.elapsed_s()
        if self._is_empty(page):  # It may be a proxy's error page, which says nothing of the bot.
            raise InputError("the page held no known series")
        since_s = now_s - self._read_at_s
        if self._note_restart(page, since_s):
            self._counters, self._heap = {}, HeapReader()
        readings = self._read(page)
        for resource, count in readings.counters.items():
            before = self._counters.get(resource)
            # A counter that fell was reset, and gives no rate until the next page.
            if before is not None and count >= before and since_s > 0:
                readings.levels[resource] = (count - before) / since_s
        self._counters, self._read_at_s = readings.counters, now_s
        self._readings.append(readings.levels)

    def _read(self, page: Page) -> Readings:
        heap = self._heap.read(page, self._clock.elapsed_s())
        named = page.read(self._watch.gauges)
        return Readings(heap.levels | named.levels, heap.counters | named.counters)

    def _is_empty(self, page: Page) -> bool:
        return page.read(self._watch.gauges).is_empty and HeapReader().read(page, 0).is_empty

    def _first_page(self) -> Page:
        try:
            page = self._fetch_page()
        except InputError as error:
            raise InputError(f"cannot read {self.description}: {error}") from None
        for resource, selector in self._watch.gauges.items():
            if page.value(selector) is None:
                raise InputError(f"gauges.{resource}: {selector} is not in {self.description}")
        if self._is_empty(page):
            raise InputError(
                f"found no known series in {self.description}; name yours under `gauges`"
            )
        return page

    def _fetch_page(self) -> Page:
        body = self.fetch()
        if len(body) > MAX_BYTES:
            raise InputError(f"it is over the limit of {MAX_BYTES >> 20} MB")
        return Page(body.decode("utf-8-sig", "replace"))

    def _note_restart(self, page: Page, unseen_s: float) -> bool:
        """Keeps an event for an exit or a start, and says whether this is another process."""
        before, now = self._identity, _identity(page)
        replaced = any(
            abs(now[name] - before[name]) > _IDENTITY_TOLERANCES[name]
            for name in now.keys() & before.keys()
        )
        is_up = page.value(UP) != 0  # Only `loadeval watch` outlives the process and says so.
        if self._is_up and (replaced or not is_up):
            detail = phrase("process.restarted") if replaced else phrase("process.exited")
            self._events.append(_Event("exit", detail, max(0, unseen_s - EXIT_AFTER_LAST_SEEN_S)))
        if is_up and (replaced or not self._is_up):
            self._events.append(_Event("start", phrase("process.new"), 0))
        self._identity, self._is_up = before | now, is_up
        return replaced


def cause_of(error: object) -> str:
    """The system's words for an error, or else its type. Its own message might quote a secret."""
    return getattr(error, "strerror", "") or type(error).__name__


def _identity(page: Page) -> dict[str, float]:
    values = {name: page.value(name) for name in _IDENTITY_TOLERANCES}
    return {name: value for name, value in values.items() if value is not None}
