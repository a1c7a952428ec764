"""Tells the scenario's webhook of events and of the verdict. A failure never harms the run."""

import json
import urllib.request
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime, timedelta
from http.client import HTTPException

from loadeval.analysis.summary import Summary
from loadeval.core.conversation import Conversation
from loadeval.core.progress import Event
from loadeval.core.template import Placeholders
from loadeval.messages.plain import as_plain
from loadeval.report.lines import describe_event, parts_line
from loadeval.report.standing import Standing
from loadeval.targets.transport.request import Endpoint

TIMEOUT_S = 5
MAX_WAITING = 20
# Chat services read these as markup, and a target's words must not page a channel.
_PLAIN = str.maketrans("<>@", "‹›＠")


class Webhook:
    def __init__(self, url: str | None, run: dict[str, str], say: Callable[[str], None]) -> None:
        self._request = url and Endpoint("POST", url, {}, Placeholders(), "events.webhook").request(
            Conversation("", 0, 0, "")
        )
        self._run, self._say = run, say
        self._pool = ThreadPoolExecutor(1)
        self._waiting: list[Future[None]] = []

    def tell_event(self, event: Event, started: datetime, so_far: Standing) -> None:
        began = started + timedelta(seconds=event.start_s)
        self._tell(
            "event",
            f"so far {so_far.verdict} ({parts_line(so_far.parts)}). "
            f"Event {describe_event(event, started, is_live=True)}",
            parts=so_far.parts,
            event=as_plain(event) | {"began": began.isoformat(timespec="milliseconds")},
        )

    def tell_verdict(self, summary: Summary) -> None:
        reasons = [str(reason) for reason in summary.reasons]
        self._tell(
            "verdict",
            " ".join([f"{summary.verdict} ({parts_line(summary.parts)}).", *reasons]),
            verdict=summary.verdict,
            parts=summary.parts,
            reasons=reasons,
            notes=[str(note) for note in summary.notes],
        )

    def _tell(self, kind: str, text: str, **facts: object) -> None:
        self._waiting = [future for future in self._waiting if not future.done()]
        if self._request and (len(self._waiting) < MAX_WAITING or kind == "verdict"):
            words = f"loadeval {self._run['name']}: {text}".translate(_PLAIN)
            body = {"type": kind, "text": words, "run": self._run, **facts}
            self._waiting.append(self._pool.submit(self._post, json.dumps(body).encode()))

    def close(self) -> None:
        self._pool.shutdown()

    def _post(self, body: bytes) -> None:
        assert self._request
        request = urllib.request.Request(self._request.url, body, self._request.headers)
        try:
            urllib.request.urlopen(request, timeout=TIMEOUT_S).close()
        except (OSError, HTTPException) as error:
            # The error's own text could hold the URL, which is a secret.
            self._say(f"The webhook failed: {getattr(error, 'code', type(error).__name__)}.")
