"""The list of events, their counts, and what the scenario excuses."""

from datetime import datetime

from msgspec import Struct, structs

from loadeval.core.progress import Event
from loadeval.scenario.events import Events, Maintenance

MAX_EVENTS = 40


class Episode(Struct, array_like=True):
    """The latest event from one source, which more evidence may yet lengthen."""

    event: Event
    stalled_s: float = 0.0
    told: bool = False


class Tally(Struct):
    events: list[Event] = []  # bounded; the counts are exact
    counts: dict[str, int] = {}
    unexcused: dict[str, int] = {}
    allowed: dict[str, int] = {}  # how much of each allowance is used
    stalled_s: float = 0.0
    episodes: dict[str, Episode] = {}  # by kind, or by kind and workload
    window_s: float = 0.0  # how sharply an event can be timed


class EventLog:
    def __init__(self, tally: Tally, rules: Events, started: datetime) -> None:
        self._tally, self._rules = tally, rules
        self.maintenance = Maintenance(rules, started)

    def note(
        self, key: str, seen: Event, *, join_s: float, stalled_s: float = 0.0, down: bool = False
    ) -> None:
        """Start an event, or lengthen the last one if that ended at most `join_s` before.

        `stalled_s` is stalled time newly put down to it; `down` says that the target is not back.
        """
        episode = self._tally.episodes.get(key)
        if episode and seen.start_s <= episode.event.end_s + join_s:
            self._book(episode, -1)
            old = episode.event
            start_s, end_s = min(old.start_s, seen.start_s), max(old.end_s, seen.end_s)
            seen = Event(old.kind, start_s, end_s, seen.evidence or old.evidence)
        else:
            episode = self._tally.episodes[key] = Episode(seen)
            old = None
        seen = structs.replace(seen, start_s=round(seen.start_s, 2), end_s=round(seen.end_s, 2))
        seen.excused = self._excuse(seen, down)
        if old and old.excused and not seen.excused:
            episode.told = False  # it has outlasted its excuse, which is news
        episode.event = seen
        episode.stalled_s += stalled_s
        self._book(episode, 1)
        self._list(old, seen)

    def withdraw(self, key: str, since_s: float) -> None:
        """Take back the latest event if it began after `since_s`: it was an outage's first sign."""
        episode = self._tally.episodes.get(key)
        if episode and episode.event.start_s >= since_s:
            self._book(episode, -1)
            self._tally.events[:] = [e for e in self._tally.events if e != episode.event]
            del self._tally.episodes[key]

    def _excuse(self, event: Event, down: bool) -> str:
        if self.maintenance.covers(event.start_s, event.end_s, self._tally.window_s):
            return "maintenance"
        spare = self._rules.allow.get(event.kind, 0) > self._tally.allowed.get(event.kind, 0)
        brief = event.end_s - event.start_s <= self._rules.allow_up_to
        return "allowance" if spare and brief and not down else ""

    def _book(self, episode: Episode, sign: int) -> None:
        tally, event = self._tally, episode.event
        by_excuse = {"": tally.unexcused, "allowance": tally.allowed}
        for counts in (tally.counts, by_excuse.get(event.excused, {})):
            counts[event.kind] = counts.get(event.kind, 0) + sign
            if not counts[event.kind]:
                del counts[event.kind]
        if event.excused:
            tally.stalled_s = round(tally.stalled_s - sign * episode.stalled_s, 3)

    def _list(self, old: Event | None, new: Event) -> None:
        events = self._tally.events
        if old in events:
            events[events.index(old)] = new
            return
        if len(events) >= MAX_EVENTS:  # keep the first and the last, and the unexcused above all
            excused = (place for place, event in enumerate(events) if event.excused)
            del events[next(excused, MAX_EVENTS // 2)]
        events.append(new)
