"""One worker's load from start to end: its ticks and its windows."""

import asyncio
import gc
from collections.abc import Callable
from math import inf

import msgspec

from loadeval.core.meter import Meter
from loadeval.core.redaction import Redactor
from loadeval.core.window import TICK_S, Window
from loadeval.messages.phrase import map_texts
from loadeval.targets.base import Target
from loadeval.worker.pool import UserPool
from loadeval.worker.protocol import Closed, Go

PAUSE_S = 3.0  # a tick this late means that the process or its host was suspended
# A cookie may happen to be "100" or "right". These are ours, and stay as they are.
_OUR_KEYS = {"stream", "row", "number", "outcome", "variant", "user_type"}
_OUR_LABELS = {"right", "wrong", "missed", "extra", "turns", "ns"}
SATURATED = 0.9  # of a core


class WindowLoop:
    def __init__(
        self,
        pool: UserPool,
        meter: Meter,
        go: Go,
        send: Callable[[Closed], None],
    ) -> None:
        self._pool, self._meter, self._go, self._send = pool, meter, go, send
        self._clock = pool.clock
        self._zero = self._clock.elapsed_s() - go.start_s
        self._end_s = inf if go.duration_s is None else go.start_s + go.duration_s
        self._ticked_s = go.start_s
        self._windows = 0
        self._cpu_s = self._clock.cpu_s()
        self._tokens = 0.0
        self._ending = "finished"
        self._lags = meter.durations("lag")
        meter.run_time = self.now
        meter.window = Window(go.start_s)

    def now(self) -> float:
        return self._clock.elapsed_s() - self._zero

    def follow(self, run_s: float) -> None:
        """Creep toward the runner's time: over a week, another host's clock drifts by seconds."""
        if abs(ahead := self.now() - run_s) > 0.5:
            self._zero += 0.005 if ahead > 0 else -0.005

    def stop(self, ending: str = "stopped") -> None:
        if self.now() < self._end_s:
            self._end_s, self._ending = self.now(), ending
        self._pool.stop()

    async def run(self, target: Target) -> None:
        self._pool.start(target)
        # Users make little garbage that counting does not free, and a full collection is a stall.
        gc.freeze()
        gc.set_threshold(50_000)
        # With a slow rate the users may all be done before the time is up.
        while not (self._pool.done and (self._pool.stopping or self._end_s == inf)):
            due_s = (self._ticked_s // TICK_S + 1) * TICK_S + 0.001
            due_s = due_s if self._pool.stopping else min(due_s, self._end_s)
            await asyncio.sleep(max(due_s - self.now(), 0.001))
            if self.now() - due_s > PAUSE_S:
                # What has come since cannot be timed. The runner records a gap and starts afresh.
                self._close(min(self._ticked_s, self._end_s), "paused")
                return
            self._tick(due_s)
        self._close(min(self.now(), self._end_s), self._ending)

    def _tick(self, due_s: float) -> None:
        pool, window, now = self._pool, self._meter.window, self.now()
        loading = self._ticked_s < self._end_s
        if loading:
            self._lags.append(int(max(now - due_s, 0) * 1e9))
        active, waiting = pool.sweep()
        answered = pool.drain()
        if loading:
            tick, last = int(now // TICK_S), int(self._ticked_s // TICK_S)
            if waiting:  # a long lag is the tester's own silence, not the target's
                window.waiting.update(range(max(last, tick - 5), tick))
            if answered:
                window.answered.add(tick - 1)
            window.count("user_s", (), active * (min(now, self._end_s) - self._ticked_s))
        else:
            window.count("drain_ns", (), active * (now - self._ticked_s) * 1e9)
        self._ticked_s = now
        tokens_left = self._go.tokens_left
        if tokens_left is not None and self._tokens + window.total("tokens") >= tokens_left:
            pool.capped = True
        if pool.capped or now >= self._end_s:
            self.stop("cap")
        while (edge := self._edge()) <= now and edge < self._end_s - 1e-6:
            self._close(edge)

    def _edge(self) -> float:
        return self._go.start_s + (self._windows + 1) * self._go.window_s

    def _close(self, end_s: float, ending: str = "") -> None:
        pool, meter = self._pool, self._meter
        window, meter.window = meter.window, Window(end_s)
        window.end_s = max(end_s, window.start_s)
        window.loaded_s = window.end_s - window.start_s
        cpu_s, self._cpu_s = self._clock.cpu_s() - self._cpu_s, self._clock.cpu_s()
        window.count("worker_ns", ("cpu",), min(cpu_s, window.loaded_s) * 1e9)
        window.count("worker_ns", ("wall",), window.loaded_s * 1e9)
        if cpu_s > SATURATED * max(self._ticked_s - window.start_s, self._go.window_s / 2):
            window.count("worker_ns", ("saturated",), window.loaded_s * 1e9)
        self._tokens += window.total("tokens")
        self._windows += 1
        results = b""
        if meter.redactor:
            _redact(window, meter.redactor)
        if pool.results:
            lines, mask = pool.results, meter.redactor.value
            if meter.redactor:
                lines = [{k: v if k in _OUR_KEYS else mask(v) for k, v in r.items()} for r in lines]
            results = msgspec.json.Encoder().encode_lines(lines)
            pool.results.clear()
        latest = max(counters.latest for counters in pool.workload_counters)
        self._send(Closed(window, pool.transcripts.take(), results, latest + 1, ending))


def _redact(window: Window, redactor: Redactor) -> None:
    """Only details and marks hold text from the data or the target."""
    details, window.details = window.details, {}
    texts = {label for counts in details.values() for labels in counts for label in labels[1:]}
    clean = {text: text if text in _OUR_LABELS else redactor.text(text) for text in texts}
    for name, counts in details.items():
        for (first, *labels), amount in counts.items():
            window.detail(name, (first, *(clean[label] for label in labels)), amount)
    window.marks = [
        msgspec.structs.replace(mark, detail=map_texts(mark.detail, redactor.text))
        for mark in window.marks
    ]
