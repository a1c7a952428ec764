"""A load's profile, drawn for `loadeval check`."""

from collections.abc import Iterator
from itertools import islice, pairwise
from math import ceil

from loadeval.messages.formatting import amount, format_duration
from loadeval.messages.phrase import Phrase
from loadeval.scenario.profile import Curve
from loadeval.scenario.root import Scenario
from loadeval.scenario.timeline import Timeline

# With its scale, the drawing fits a terminal of 80 columns.
_COLUMNS, _ROWS, _SCALE_WIDTH = 64, 8, 11
_MOST_SPANS_LISTED = 20


def plan_lines(scenario: Scenario) -> Iterator[str]:
    """The ramp and the first round. A column is as high as its peak, so that no spike is hidden."""
    load, timeline = scenario.load, Timeline(scenario)
    if not load.profile:
        return
    full, unit = (load.rate, "capacity.arrivals") if load.rate else (load.users, "capacity.users")
    end_s = timeline.ramp_s + timeline.round_s
    lasts = f"repeats every {format_duration(timeline.round_s)}"
    if isinstance(load.profile, Curve) and load.profile.stretch:
        lasts = "is stretched to the run, here a soak of the usual length"
    peak = amount(full * load.peak) if load.rate else f"{load.peak_users:,}"
    yield f"\nThe load peaks at {Phrase(unit, {'load': peak})}, and its profile {lasts}."
    edges_s = [end_s * column / _COLUMNS for column in range(_COLUMNS + 1)]
    shares = [timeline.peak_level(*span) / load.peak for span in pairwise(edges_s)]
    heights = [ceil(round(_ROWS * share, 6)) for share in shares]
    for row in range(_ROWS, 0, -1):
        bars = "".join("#" if height >= row else " " for height in heights)
        yield f"{peak if row == _ROWS else '':>{_SCALE_WIDTH}} |{bars}".rstrip()
    yield f"{0:>{_SCALE_WIDTH}} +{'-' * _COLUMNS}"
    yield f"{'':>{_SCALE_WIDTH}} 0{format_duration(end_s):>{_COLUMNS}}"
    for name, start_s, stop_s in islice(timeline.named_spans(0, end_s), _MOST_SPANS_LISTED):
        level = full * timeline.peak_level(start_s, stop_s)
        held = f"up to {Phrase(unit, {'load': amount(level)})}" if level else "with no load"
        span = f"from {format_duration(start_s)} for {format_duration(stop_s - start_s)}"
        yield f"  {name}: {span}, {held}"
