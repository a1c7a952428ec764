"""Gauges from a Prometheus endpoint or a command, each read on a thread of its own."""

import os
import signal
import subprocess
import threading
import urllib.request
from base64 import b64encode
from collections import deque
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path
from time import monotonic
from urllib.error import HTTPError, URLError
from urllib.parse import unquote, urlsplit

from loadeval.core.errors import InputError
from loadeval.core.window import MAX_PROCESS_EVENTS, ProcessEvent, Window
from loadeval.monitor.names import STARTS, UP, Page
from loadeval.scenario.watch import Watch

TIMEOUT_S = 10.0
MAX_BYTES = 16 * 2**20
# Series that change when the process is replaced, and by how much they may move otherwise: a start
# time is worked out from the boot time, which is rounded to a second.
_WOBBLE = {
    "process_start_time_seconds": 1,
    "node_boot_time_seconds": 30,
    STARTS: 0,
    "pid": 0,
    "Pid": 0,
}


class Remote:
    """Takes a first reading at once, and raises InputError if that shows nothing."""

    def __init__(self, watch: Watch, folder: str) -> None:
        self._watch, self._folder = watch, folder
        if watch.command:
            self.how = f"the output of {Path(watch.command[0].partition(' ')[0]).name}"
        else:
            self.how = f"the metrics at {urlsplit(watch.url or '').netloc.rpartition('@')[2]}"
        self._child: subprocess.Popen[bytes] | None = None
        self._closed = threading.Event()
        self._readings: deque[dict[str, float]] = deque(maxlen=10)
        self._marks: deque[tuple[str, str, float]] = deque(maxlen=MAX_PROCESS_EVENTS)
        try:
            page = self._fetch()
        except InputError as error:
            raise InputError(f"cannot read {self.how}: {error}") from None
        for resource, selector in watch.gauges.items():
            if page.value(selector) is None:
                raise InputError(f"gauges.{resource}: {selector} is not in {self.how}")
        levels, self._counters = page.read(watch.gauges)
        if not levels and not self._counters:
            raise InputError(f"found no known series in {self.how}; name yours under `gauges`")
        self._read_at, self._identity = monotonic(), _identity(page)
        self._up = True
        self._readings.append(levels)
        threading.Thread(target=self._keep_reading, name="watch", daemon=True).start()

    def drain(self, window: Window, at_s: float) -> None:
        while self._readings:
            for resource, value in self._readings.popleft().items():
                window.observe(self._watch.name, resource, value)
        while self._marks:
            kind, detail, ago_s = self._marks.popleft()
            window.marks.append(ProcessEvent(max(0, at_s - ago_s), kind, self._watch.name, detail))

    def close(self) -> None:
        self._closed.set()
        self._kill()

    def _keep_reading(self) -> None:
        took_s = 0.0
        while not self._closed.wait(max(self._watch.every - took_s, took_s)):
            began = monotonic()
            with suppress(InputError):
                self.take(self._fetch(), monotonic())
            took_s = monotonic() - began

    def take(self, page: Page, now: float) -> None:
        levels, counters = page.read(self._watch.gauges)
        if not levels and not counters:  # a proxy's error page says nothing of the process
            return
        if self._restarted(page, now - self._read_at):
            self._counters = {}
        for resource, count in counters.items():
            if count >= self._counters.get(resource, float("inf")):
                levels[resource] = (count - self._counters[resource]) / (now - self._read_at)
        self._counters, self._read_at = counters, now
        self._readings.append(levels)

    def _restarted(self, page: Page, unseen_s: float) -> bool:
        before, now = self._identity, _identity(page)
        changed = any(
            abs(now[name] - before[name]) > _WOBBLE[name] for name in now.keys() & before.keys()
        )
        up = page.value(UP) != 0
        if self._up and (changed or not up):
            # Dated from when it was last seen, so that it joins the outage that its users saw.
            detail = "it restarted" if changed else "its process exited"
            self._marks.append(("exit", detail, max(0, unseen_s - 1)))
        if up and (changed or not self._up):
            self._marks.append(("start", "a new process", 0))
        self._identity, self._up = before | now, up
        return changed

    def _fetch(self) -> Page:
        """Raises InputError with a cause that quotes no URL, argument or output."""
        try:
            body = self._run(self._watch.argv) if self._watch.command else self._get()
        except HTTPError as error:
            error.close()
            raise InputError(f"HTTP {error.code}") from None
        except (OSError, HTTPException, ValueError) as error:
            cause = error.reason if isinstance(error, URLError) else error
            raise InputError(getattr(cause, "strerror", "") or type(cause).__name__) from None
        if len(body) > MAX_BYTES:
            raise InputError(f"it is over the limit of {MAX_BYTES >> 20} MB")
        return Page(body.decode("utf-8-sig", "replace"))

    def _get(self) -> bytes:
        parts = urlsplit(self._watch.url or "")
        login, _, address = parts.netloc.rpartition("@")
        request = urllib.request.Request(parts._replace(netloc=address).geturl())
        headers = {"Accept": "text/plain"}
        if login:
            headers["Authorization"] = f"Basic {b64encode(unquote(login).encode()).decode()}"
        for name, value in (headers | self._watch.headers).items():
            request.add_unredirected_header(name, value)  # credentials follow no redirect
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        body, deadline = bytearray(), monotonic() + TIMEOUT_S
        with direct.open(request, timeout=TIMEOUT_S) as response:
            while len(body) <= MAX_BYTES and (chunk := response.read1(2**16)):
                body += chunk
                if monotonic() > deadline:
                    raise TimeoutError
            if response.length and len(body) <= MAX_BYTES:  # a cut number is a wrong number
                raise InputError("the reply was cut short")
        return bytes(body)

    def _run(self, command: list[str]) -> bytes:
        with subprocess.Popen(
            command,
            cwd=self._folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # so that its children can be ended with it
        ) as child:
            assert child.stdout
            self._child = child
            timer = threading.Timer(0 if self._closed.is_set() else TIMEOUT_S, self._kill)
            timer.daemon = True
            timer.start()
            output = child.stdout.read(MAX_BYTES + 1)
            if len(output) > MAX_BYTES:
                self._kill()
            status = child.wait()
            self._child = None
            timer.cancel()
        if status and len(output) <= MAX_BYTES:
            killed = status == -signal.SIGKILL
            raise InputError(f"it took over {TIMEOUT_S:g}s" if killed else f"exit status {status}")
        return output

    def _kill(self) -> None:
        if child := self._child:
            with suppress(OSError):
                os.killpg(child.pid, signal.SIGKILL)


def _identity(page: Page) -> dict[str, float]:
    return {name: value for name in _WOBBLE if (value := page.value(name)) is not None}
