"""The Window: the one unit of result, for a slice of run time. Every output derives from these.

docs/reference/record.md lists the counters, histograms and gauges in use.
"""

from collections.abc import Mapping

from msgspec import UNSET, Struct, UnsetType

from loadeval.core.counts import CountArray
from loadeval.core.histogram import Histogram
from loadeval.messages.phrase import Text

Labels = tuple[str, ...]
Counts = dict[Labels, float]

OTHER = "other"
MAX_COUNTER_LABELS = 2_000
MAX_DETAIL_LABELS = 10_000
MAX_PROCESS_EVENTS = 100
TICK_S = 0.05


class Gauge(Struct, array_like=True, gc=False):
    min: float
    max: float
    sum: float
    count: int

    @property
    def mean(self) -> float:
        return self.sum / self.count

    def merged(self, other: "Gauge") -> "Gauge":
        low, high = min(self.min, other.min), max(self.max, other.max)
        return Gauge(low, high, self.sum + other.sum, self.count + other.count)


class ProcessEvent(Struct, frozen=True):
    """Something that happened to a watched process or replica. `kind` is a `LifeEvent`."""

    at_s: float
    kind: str
    owner: str
    detail: Text = ""
    # It is set where missed samples leave the time open, from `at_s` until this.
    found_s: float | UnsetType = UNSET


class Window(Struct, omit_defaults=True):
    # Seconds since the run first started, gaps included. `loaded_s` leaves gaps out.
    start_s: float = 0.0
    end_s: float = 0.0
    loaded_s: float = 0.0
    # From the timeline: the seconds spent in each phase, and the load that was planned, in seconds
    # of full load. They are stamped on after the workers' windows have been merged.
    phases: dict[str, float] = {}
    planned_load_s: float = 0.0
    counters: dict[str, Counts] = {}
    # These two are large, so the record keeps them for a few long eras and not for each window.
    # Details are counters with many labels, and items are counts by case or by user.
    details: dict[str, Counts] = {}
    items: dict[tuple[str, str], CountArray] = {}
    # These are by name and workload, like the items and the histograms. measures.py lists them.
    seconds: dict[tuple[str, str], CountArray] = {}
    histograms: dict[tuple[str, str], Histogram] = {}
    gauges: dict[tuple[str, str], Gauge] = {}  # These are by owner and resource.
    marks: list[ProcessEvent] = []
    # For each named phase of the profile, this has its part of the counters and the histograms.
    during: dict[str, "Window"] = {}

    def count(self, name: str, labels: Labels = (), amount: float = 1) -> None:
        """Past the cap, the last label becomes `other`: put the unbounded one last."""
        counts = self.counters.get(name)
        if counts and labels in counts:  # Some targets count several things for every turn.
            counts[labels] += amount
        else:
            _add(self.counters.setdefault(name, {}), {labels: amount}, MAX_COUNTER_LABELS)

    def detail(self, name: str, labels: Labels, amount: float = 1) -> None:
        _add(self.details.setdefault(name, {}), {labels: amount}, MAX_DETAIL_LABELS)

    def add_details(self, name: str, counts: Mapping[Labels, float]) -> None:
        _add(self.details.setdefault(name, {}), counts, MAX_DETAIL_LABELS)

    def per_second(self, name: str, workload: str = "") -> CountArray:
        return self.seconds.setdefault((name, workload), CountArray())

    def per_item(self, name: str, workload: str) -> CountArray:
        return self.items.setdefault((name, workload), CountArray())

    def observe(self, owner: str, resource: str, value: float) -> None:
        self._add_gauge((owner, resource), Gauge(value, value, value, 1))

    def total(self, name: str, *pattern: str | None) -> float:
        """The sum of a counter over the labels that start with `pattern`; None matches any."""
        return sum(self.by(name, 0, *pattern).values())

    def by(self, name: str, place: int, *pattern: str | None) -> dict[str, float]:
        """As `total`, but grouped by the label at `place`."""
        fixed = [(at, label) for at, label in enumerate(pattern) if label is not None]
        sums: dict[str, float] = {}
        for labels, amount in (self.counters.get(name) or self.details.get(name, {})).items():
            for at, label in fixed:
                if labels[at] != label:
                    break
            else:
                group = labels[place] if labels else ""
                sums[group] = sums.get(group, 0) + amount
        return sums

    def histogram(self, name: str, workload: str | None = None) -> Histogram:
        """A copy of one workload's histogram, or of all workloads' merged."""
        merged = Histogram()
        for (its_name, its_workload), histogram in self.histograms.items():
            if its_name == name and workload in (None, its_workload):
                merged.merge(histogram)
        return merged

    def merge(self, other: "Window") -> None:
        """Add another source's view of the same slice of time."""
        self._add_figures(other)
        self.end_s = max(self.end_s, other.end_s)
        self.loaded_s = max(self.loaded_s, other.loaded_s)
        for name, part in other.during.items():
            self.during.setdefault(name, Window(part.start_s)).merge(part)
        _add_arrays(self.seconds, other.seconds)

    def extend(self, other: "Window") -> None:
        """Add a later slice of time, without its seconds, so that a total does not grow."""
        self._add_figures(other)
        if not self.end_s:
            self.start_s = other.start_s
        self.end_s = other.end_s or self.end_s
        self.loaded_s += other.loaded_s
        self.planned_load_s += other.planned_load_s
        for name, part in other.during.items():
            self.during.setdefault(name, Window()).extend(part)
        for phase, seconds in other.phases.items():
            self.phases[phase] = self.phases.get(phase, 0) + seconds

    def roll_up(self, other: "Window") -> None:
        """Add a later slice of time, with its seconds."""
        self.extend(other)
        _add_arrays(self.seconds, other.seconds)

    def _add_figures(self, other: "Window") -> None:
        for name, counts in other.counters.items():
            _add(self.counters.setdefault(name, {}), counts, MAX_COUNTER_LABELS)
        for name, counts in other.details.items():
            _add(self.details.setdefault(name, {}), counts, MAX_DETAIL_LABELS)
        _add_arrays(self.items, other.items)
        for key, histogram in other.histograms.items():
            self.histograms.setdefault(key, Histogram()).merge(histogram)
        for key, gauge in other.gauges.items():
            self._add_gauge(key, gauge)
        self.marks += other.marks
        if len(self.marks) > MAX_PROCESS_EVENTS:
            # A large deployment retires many replicas at once, and must not crowd out a death.
            self.marks.sort(key=lambda event: event.kind not in ("exit", "hung"))
            self.marks = sorted(self.marks[:MAX_PROCESS_EVENTS], key=lambda event: event.at_s)

    def _add_gauge(self, key: tuple[str, str], gauge: Gauge) -> None:
        held = self.gauges.get(key)
        self.gauges[key] = held.merged(gauge) if held else gauge


def _add(counts: Counts, more: Mapping[Labels, float], cap: int) -> None:
    if not counts and len(more) <= cap:
        counts.update(more)
        return
    for labels, amount in more.items():
        if labels not in counts and len(counts) >= cap:
            labels = (*labels[:-1], OTHER)
        counts[labels] = counts.get(labels, 0) + amount


def _add_arrays(
    arrays: dict[tuple[str, str], CountArray], more: Mapping[tuple[str, str], CountArray]
) -> None:
    for key, counts in more.items():
        arrays.setdefault(key, CountArray()).merge(counts)


def ratio(part: float, whole: float) -> float | None:
    """A figure with no data is None, never 0 or 1."""
    return part / whole if whole else None
