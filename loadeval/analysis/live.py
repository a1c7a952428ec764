"""When to judge a live run again, and which of its events are news.

The judging itself is `summarize`, on the run so far. That takes a second or two late in a week, so
it is done seldom unless the latest windows show an incident.
"""

from collections import deque
from collections.abc import Iterator

from loadeval.analysis.history import rolled_up
from loadeval.analysis.incidents.find import IncidentFinder
from loadeval.analysis.run import Run
from loadeval.analysis.seconds import stretches
from loadeval.analysis.summary import Summary
from loadeval.core import measures
from loadeval.core.progress import Event, EventKind
from loadeval.core.window import Window

# The run is judged again once it has grown by this share, within these bounds.
_GROWTH, _LEAST_PAUSE_S, _MOST_PAUSE_S = 0.25, 5, 3600
# During an incident it is judged this often, so that an outage is announced within a minute.
_LEAST_INCIDENT_PAUSE_S, _MOST_INCIDENT_PAUSE_S = 2, 15
_RECENT_S = 300
_INCIDENTS = (EventKind.CRASH, EventKind.HANG, EventKind.ERRORS)


class LiveVerdict:
    def __init__(self, run: Run) -> None:
        self.summary: Summary | None = None
        self._run = run
        self._resumed_s = run.total.end_s
        self._judged_s = 0.0
        self._recent: deque[Window] = deque()
        self._has_new_signs = False
        self._told: list[Event] = []

    def is_due(self, window: Window) -> bool:
        """Call it with each window, in order."""
        self._recent.append(Window(window.start_s, window.end_s, seconds=window.seconds))
        while self._recent[0].end_s < window.end_s - _RECENT_S:
            self._recent.popleft()
        if window.marks:  # A process has died, or has come back.
            self._judged_s = -_MOST_PAUSE_S
        self._has_new_signs |= any(name in measures.SIGNS_OF_INCIDENT for name, _ in window.seconds)
        since_s, pause_s = window.end_s - self._judged_s, _GROWTH * window.end_s
        if since_s >= min(max(pause_s, _LEAST_PAUSE_S), _MOST_PAUSE_S):
            return True
        is_time = since_s >= min(max(pause_s, _LEAST_INCIDENT_PAUSE_S), _MOST_INCIDENT_PAUSE_S)
        return is_time and self._has_new_signs and self._shows_incident()

    def _shows_incident(self) -> bool:
        self._has_new_signs = False
        if not self.summary:
            return True
        finder = IncidentFinder(self._run, self.summary)
        for stretch in stretches([rolled_up(self._recent)]):
            finder.feed(stretch)
        return any(incident.end_s > self._judged_s - 1 for incident in finder.found())

    def update(self, summary: Summary | None) -> list[Event]:
        """Takes the latest verdict, or None if there is none. Returns the events to announce."""
        self._judged_s = self._run.total.end_s
        if not summary:
            return []
        news = list(self._news(summary.stability.events))
        self.summary = summary
        return news

    def _news(self, events: list[Event]) -> Iterator[Event]:
        seen_before = self.summary.stability.events if self.summary else []
        for event in events:
            told = [one for one in self._told if _is_same(one, event)]
            # Ageing is announced only if it shows twice in a row, since a short run's end wanders.
            is_sure = event.kind in _INCIDENTS or any(_is_same(one, event) for one in seen_before)
            outlasted_excuse = not event.excused and all(one.excused for one in told)
            if event.end_s > self._resumed_s and is_sure and (not told or outlasted_excuse):
                self._told.append(event)
                yield event


def _is_same(one: Event, other: Event) -> bool:
    """An event's ends move as the run goes on, and failed turns may turn out to be a crash."""
    alike = one.kind is other.kind or (one.kind in _INCIDENTS and other.kind in _INCIDENTS)
    return alike and one.start_s <= other.end_s and other.start_s <= one.end_s
