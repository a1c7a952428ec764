"""What the sources that ask another program have in common."""

from abc import ABC, abstractmethod
from collections import deque
from math import inf

from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.core.lives import count_worker_exits
from loadeval.core.log import carrying_on
from loadeval.core.window import MAX_PROCESS_EVENTS, ProcessEvent, Window
from loadeval.messages.phrase import Phrase
from loadeval.monitor.command import Command
from loadeval.monitor.pages.poll_result import Exits, LifeChange, PollResult
from loadeval.monitor.polling.poller import Poller
from loadeval.monitor.source import identify, observe_all
from loadeval.scenario.watch import Watch

# A page that is slower or larger than this is a mistake, which must not exhaust the tester.
TIMEOUT_S = 10.0
MAX_BYTES = 16 * 2**20
MAX_WAITING_POLLS = 10  # This is one second's worth, at the shortest `every`.
COLLECT_TIMEOUT_S = 60.0  # A full collection takes about a second for each live gigabyte.


class PolledSource(ABC):
    """Polls on a thread of its own, and hands what it found over at the next sample.

    It makes the first poll at once, and raises InputError if that shows nothing to watch.
    """

    def __init__(self, watch: Watch, description: Phrase, clock: Clock, folder: str) -> None:
        self.description = description
        self._watch, self._clock = watch, clock
        # The thread appends to these and `sample` pops from them, which a deque allows. Events
        # and exits wait apart, so that none is lost with old readings.
        self._found: deque[PollResult] = deque(maxlen=MAX_WAITING_POLLS)
        # Each event is kept with its age in seconds.
        self._events: deque[tuple[LifeChange, float]] = deque(maxlen=MAX_PROCESS_EVENTS)
        self._exits: deque[Exits] = deque()  # Their times are by `Clock.elapsed_s`.
        self._collector = Command(watch.collect.argv, folder) if watch.collect else None
        # These two are by `Clock.elapsed_s`.
        self._collection_due_s = self._collected_s = -inf
        self._found.append(self.look_first())
        if self._collector:  # A command that does not work must stop the run before it starts.
            _run_collector(self._collector)
        self._poller = Poller(f"read watch '{watch.name}'", self.poll, watch.every, clock)

    @abstractmethod
    def look_first(self) -> PollResult:
        """Raises InputError if there is nothing to watch. Its events are before the run."""

    @abstractmethod
    def look(self) -> PollResult:
        """Raises InputError, with a cause that quotes no URL, argument or output."""

    def sample(self, window: Window, at_s: float) -> None:
        while self._found:
            found = self._found.popleft()
            for reading in found.readings:
                observe_all(window, reading.owner, reading.gauges)
            for owner, identity in found.identities.items():
                identify(window, owner, identity)
        while self._events:
            (owner, kind, detail, _), ago_s = self._events.popleft()
            window.marks.append(ProcessEvent(max(0, at_s - ago_s), kind.value, owner, detail))
        while self._exits:
            owner, how, count, seen_s = self._exits.popleft()
            # The wait for this sample must not part the exits from the turns that they failed.
            waited_s = self._clock.elapsed_s() - seen_s
            count_worker_exits(window, owner, how, max(0, at_s - waited_s), count)

    def close(self) -> None:
        if self._collector:
            self._collector.close()
        self._poller.close()

    def poll(self) -> None:
        """Look once, and keep what was found for the next sample."""
        self._collect_if_due()
        found = self.look()
        self._found.append(found)
        self._events.extend((event, max(0, found.now_s - event.at_s)) for event in found.events)
        ahead_s = found.now_s - self._clock.elapsed_s()
        self._exits.extend(each._replace(at_s=each.at_s - ahead_s) for each in found.exits)

    def forced_s(self, now_s: float) -> float | None:
        """When the latest forced collection ended, by the clock that now shows `now_s`."""
        if self._collector is None:
            return None
        return now_s - (self._clock.elapsed_s() - self._collected_s)

    def _collect_if_due(self) -> None:
        collect = self._watch.collect
        if not collect or not self._collector or self._clock.elapsed_s() < self._collection_due_s:
            return
        with carrying_on(f"force a collection for watch '{self._watch.name}'", InputError):
            _run_collector(self._collector)
            self._collected_s = self._clock.elapsed_s()
        self._collection_due_s = self._clock.elapsed_s() + collect.every


def _run_collector(command: Command) -> None:
    try:
        within_limit(command.run(COLLECT_TIMEOUT_S, MAX_BYTES))
    except InputError as error:
        raise InputError(f"collect: cannot run {command.program}: {error}") from None


def within_limit(body: bytes) -> bytes:
    if len(body) > MAX_BYTES:
        raise InputError(f"it is over the limit of {MAX_BYTES >> 20} MB")
    return body
