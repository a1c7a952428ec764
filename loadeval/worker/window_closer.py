"""Turns the open window into a report for the supervisor, with no secret in it."""

import msgspec

from loadeval.core import measures
from loadeval.core.redaction import Redactor
from loadeval.core.window import Window
from loadeval.messages.phrase import map_texts
from loadeval.worker.context import UserContext
from loadeval.worker.protocol import Closed, Ending
from loadeval.workloads.judge import figures as judge_figures

# A worker that uses more than this share of a core may itself be what limits the load.
_SATURATED_SHARE = 0.9
# That share is taken of half a window at least, since a short last window proves nothing.
_SHORTEST_SHARE_OF_WINDOW = 0.5
# These labels are loadeval's own. They are not masked, even if a cookie happens to be "right".
_OWN_LABELS = {"right", "wrong", "missed", "extra", "turns", "ns"}
# The labels of these details are loadeval's own, or are phrases whose values are masked already.
_SAFE_DETAILS = (measures.REPLY_LENGTHS, measures.REPLY_ENDINGS, judge_figures.ERRORS)


class WindowCloser:
    def __init__(self, context: UserContext) -> None:
        """Opens the first window."""
        self._context = context
        self._cpu_s = context.clock.cpu_s()
        context.meter.window = Window(context.go.start_s)
        # These count the windows closed so far, and the tokens in them.
        self.windows = 0
        self.tokens = 0.0

    def close(self, end_s: float, now_s: float, ending: Ending | None) -> Closed:
        """Ends the open window at `end_s`, and opens the next."""
        context, meter = self._context, self._context.meter
        window, meter.window = meter.window, Window(end_s)
        window.end_s = max(end_s, window.start_s)
        window.loaded_s = window.end_s - window.start_s
        self._count_own_cpu(window, now_s)
        self.windows += 1
        self.tokens += window.total("tokens")
        if meter.redactor:
            _redact(window, meter.redactor)
        return Closed(
            window,
            context.transcripts.take(),
            results=context.results.take(meter.redactor) if context.results else b"",
            next_number=max(counters.last_number for counters in context.workload_counters) + 1,
            ending=ending or "",
        )

    def _count_own_cpu(self, window: Window, now_s: float) -> None:
        before_s, self._cpu_s = self._cpu_s, self._context.clock.cpu_s()
        # The last window stays open past its end, for the turns that are still in flight.
        open_s = max(now_s - window.start_s, self._context.go.window_s * _SHORTEST_SHARE_OF_WINDOW)
        count_own_cpu(window, self._cpu_s - before_s, open_s)


def count_own_cpu(window: Window, used_s: float, open_s: float) -> None:
    window.count("worker_ns", ("cpu",), min(used_s, window.loaded_s) * 1e9)
    window.count("worker_ns", ("wall",), window.loaded_s * 1e9)
    if used_s > _SATURATED_SHARE * open_s:
        window.count("worker_ns", ("saturated",), window.loaded_s * 1e9)


def _redact(window: Window, redactor: Redactor) -> None:
    """Only details and process events hold text from the data or the target.

    A detail's first label is a workload's name or a number, so it stays as it is.
    """
    details = window.details
    window.details = {name: details.pop(name) for name in _SAFE_DETAILS if name in details}
    texts = {label for counts in details.values() for labels in counts for label in labels[1:]}
    if masked := redactor.changes_to(texts - _OWN_LABELS):
        for name, counts in details.items():
            for (first, *others), amount in counts.items():
                window.detail(name, (first, *(masked.get(one, one) for one in others)), amount)
    else:
        window.details |= details
    window.marks = [
        msgspec.structs.replace(event, detail=map_texts(event.detail, redactor.text))
        for event in window.marks
    ]
