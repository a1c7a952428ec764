"""One sample of every source: what is watched, the host and the tester."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

from loadeval.core.clock import Clock
from loadeval.core.errors import InputError
from loadeval.core.log import carrying_on
from loadeval.core.window import Window
from loadeval.messages.phrase import Text, phrase
from loadeval.monitor.discovery.default_watch import DefaultWatch
from loadeval.monitor.discovery.survey import listener_at
from loadeval.monitor.gpu import GpuSource
from loadeval.monitor.host import HostSource
from loadeval.monitor.processes import find
from loadeval.monitor.processes.process_source import ProcessSource, TesterSource
from loadeval.monitor.processes.table import ProcessTable
from loadeval.monitor.source import Source, WatchedSource
from loadeval.monitor.watches import open_watch
from loadeval.scenario.root import Scenario
from loadeval.scenario.watch import Watch

DEFAULT_NAME = "bot"  # The owner of the gauges of a target that the user has not named.


class Watcher:
    """Owns the sources of the given watches, and those of the host and the tester.

    Raises InputError for a watch that cannot or must not be watched.
    """

    def __init__(
        self, watches: Iterable[Watch], folder: str = ".", clock: Clock | None = None
    ) -> None:
        self._gpus, self._host, self._clock = GpuSource(), HostSource(), clock or Clock()
        self._table = ProcessTable(self._gpus)
        self._tester = TesterSource(self._table)
        self._watches: list[tuple[str, WatchedSource]] = []
        self._descriptions: dict[str, Text] = {}
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            for watch in watches:
                try:
                    source = open_watch(watch, self._table, self._clock, folder)
                except InputError as error:
                    raise InputError(f"watch '{watch.name}': {error}") from None
                self._watches.append((watch.name, source))
                self._descriptions[watch.name] = source.description
            on_failure.pop_all()

    @property
    def watched(self) -> dict[str, Text]:
        """By name, what each watch is and how it was found."""
        return self._descriptions

    def sample(self, window: Window, at_s: float) -> None:
        """Add one reading of each gauge to `window`. Blocks for a few milliseconds."""
        for label, source in self._sources():
            # One source's failure must not end the sampling of a run that may last a week.
            with carrying_on(f"sample {label}", Exception):
                source.sample(window, at_s)

    def close(self) -> None:
        for label, source in self._sources():
            with carrying_on(f"stop sampling {label}", Exception):
                source.close()

    def _sources(self) -> Iterator[tuple[str, Source]]:
        """Each source, with what the log calls it.

        The GPUs come first, because processes take their share from that reading. The tester comes
        last, because it leaves out the processes that the watches have claimed.
        """
        yield "the GPUs", self._gpus
        yield "the host", self._host
        yield from self._watch_sources()
        yield "the tester", self._tester

    def _watch_sources(self) -> Iterator[tuple[str, Source]]:
        for name, source in self._watches:
            yield f"watch '{name}'", source


class Sampler(Watcher):
    """A run's watches: the scenario's, or else whatever does the target's work on this host."""

    def __init__(
        self, scenario: Scenario, *, target_pid: int | None = None, clock: Clock | None = None
    ) -> None:
        self._watches_nothing = scenario.watch == []
        self._default: DefaultWatch | None = None
        self._why_not_found = ""
        watches = scenario.watch
        if watches is None and target_pid:
            watches = [Watch(name=DEFAULT_NAME, pid=target_pid)]
        super().__init__(watches or [], scenario.folder, clock)
        if watches is None:
            self._default = DefaultWatch(DEFAULT_NAME, self._table, self._clock)
            address = scenario.target.address or ""
            try:
                if urlsplit(address).hostname:
                    self._default.start_at(listener_at(address))
            except InputError as error:
                self._why_not_found = str(error)

    @property
    def watched(self) -> dict[str, Text]:
        """The default watch may find more under load, so this can change during a run."""
        return self._default.watched if self._default else super().watched

    @property
    def unseen(self) -> list[Text]:
        """Why the work is done out of sight, for each relay whose far side cannot be watched."""
        return self._default.unseen if self._default else []

    @property
    def notes(self) -> list[str]:
        """For the terminal: why the target is not watched."""
        reasons = [f"{self._why_not_found}."] if self._why_not_found else self.unseen
        return [f"The target's resources are not watched: {reason}" for reason in reasons]

    def catch_up(self) -> None:
        """Follow the target's connections as they are now, without waiting for the next look."""
        if self._default:
            self._default.look()

    def note_turns(self, window: Window) -> None:
        if self._default:
            answered = window.total("turns", None, "ok")
            self._default.note_turns(int(answered), int(window.total("text_bytes")))

    def adopt(self, name: str, pids: Iterable[int]) -> None:
        """Watch processes that the target started, in place of those last given this name."""
        if self._watches_nothing:
            return
        roots = []
        for pid in pids:
            with suppress(InputError):  # It has just exited, which the target reports itself.
                roots += find.by_pid(pid)
        current = self.processes_of(name)
        if current is None or current.roots != roots:
            source = ProcessSource(name, self._table, roots, phrase("watched.adopted"))
            # The list is replaced and never changed, since another thread may be sampling from it.
            kept = [(its_name, each) for its_name, each in self._watches if each is not current]
            self._watches = [*kept, (name, source)]
            self._descriptions.setdefault(name, source.description)
            if self._default:
                self._default.start_at_engines(name, list(roots))

    def processes_of(self, name: str) -> ProcessSource | None:
        """The watch of this name, if it is of processes on this host."""
        discovered = self._default.sources.items() if self._default else ()
        for its_name, source in (*discovered, *self._watches):
            if its_name == name and isinstance(source, ProcessSource):
                return source
        return None

    def _watch_sources(self) -> Iterator[tuple[str, Source]]:
        for name, source in self._watches:
            if not (self._default and self._default.is_relay(name)):
                yield f"watch '{name}'", source
        if self._default:
            yield f"watch '{DEFAULT_NAME}'", self._default
