"""Tells the scenario's webhook of events and of the verdict. A failure never harms the run."""

import json
import re
import urllib.request
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import timedelta
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.parse import urlsplit

from loadeval.analysis.summary import Summary
from loadeval.core.conversation import Conversation
from loadeval.core.log import log
from loadeval.core.progress import Event
from loadeval.core.redaction import Redactor
from loadeval.core.template import Placeholders
from loadeval.messages.plain import as_plain
from loadeval.messages.times import Calendar
from loadeval.report.chat_services import as_one_line, format_for, is_refusal, payload
from loadeval.report.lines import describe_event, parts_line
from loadeval.report.standing import Standing
from loadeval.scenario.events import Events
from loadeval.scenario.secrets import values_in_query
from loadeval.targets.transport.request import Endpoint

TIMEOUT_S = 5
MAX_WAITING = 20
# This much of an answer holds any service's code, and this much of it says why.
_ANSWER_BYTES = 16_000
_SHOWN_CHARACTERS = 200
# A part of the URL that is this long may be its key. Shorter ones are words, such as `webhook`.
_KEY_IN_URL = re.compile(r"[^/?&=:@]{8,}")


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """urllib would follow with a GET, which loses the post and looks like a success."""

    def redirect_request(self, *_: object) -> None:
        return None


class Webhook:
    def __init__(self, events: Events, run: dict[str, str], say: Callable[[str], None]) -> None:
        url = events.webhook or ""
        self._request = url and Endpoint("POST", url, {}, Placeholders(), "events.webhook").request(
            Conversation("", 0, 0, "")
        )
        self._format = events.webhook_format or format_for(url)
        self._redactor = Redactor(
            [url, *_KEY_IN_URL.findall(url), *values_in_query(urlsplit(url).query)]
        )
        self._run, self._say = run, say
        self._pool = ThreadPoolExecutor(1)
        self._waiting: list[Future[None]] = []

    def tell_event(self, event: Event, calendar: Calendar, so_far: Standing) -> None:
        began = calendar.started + timedelta(seconds=event.start_s)
        self._tell(
            "event",
            f"so far {so_far.verdict} ({parts_line(so_far.parts)}). "
            f"Event {describe_event(event, calendar, is_live=True)}",
            parts=so_far.parts,
            event=as_plain(event) | {"began": began.isoformat(timespec="milliseconds")},
        )

    def tell_verdict(self, summary: Summary) -> None:
        reasons = [str(reason) for reason in summary.reasons]
        verdict = f"{summary.verdict} ({parts_line(summary.parts)})."
        self._tell(
            "verdict",
            # A chat service cuts a long text short, so the digest goes before the reasons.
            " ".join([verdict, f"Digest {summary.digest}.", *reasons]),
            verdict=summary.verdict,
            parts=summary.parts,
            digest=summary.digest,
            reasons=reasons,
            notes=[str(note) for note in summary.notes],
        )

    def _tell(self, kind: str, text: str, **facts: object) -> None:
        self._waiting = [future for future in self._waiting if not future.done()]
        if self._request and (len(self._waiting) < MAX_WAITING or kind == "verdict"):
            facts = {"type": kind, "run": self._run, **facts}
            body = payload(self._format, f"loadeval {self._run['name']}: {text}", facts)
            self._waiting.append(self._pool.submit(self._post, json.dumps(body).encode()))

    def close(self) -> None:
        self._pool.shutdown()

    def _post(self, body: bytes) -> None:
        try:
            status, answer = self._send(body)
        except (OSError, HTTPException) as error:
            # The error's own text could hold the URL, which is a secret.
            self._report(f"The webhook failed: {type(getattr(error, 'reason', error)).__name__}.")
            return
        if not 200 <= status < 300 or is_refusal(answer):
            why = as_one_line(self._redactor.text(answer, _SHOWN_CHARACTERS)).strip()
            self._report(
                f"The webhook refused a post in the {self._format} format "
                f"(events.webhook_format): HTTP {status} {why}".rstrip()
            )

    def _send(self, body: bytes) -> tuple[int, str]:
        assert self._request
        request = urllib.request.Request(self._request.url, body, self._request.headers)
        try:
            response = urllib.request.build_opener(_NoRedirects).open(request, timeout=TIMEOUT_S)
        except HTTPError as refusal:
            response = refusal
        with response:
            return response.status, response.read(_ANSWER_BYTES).decode(errors="replace")

    def _report(self, problem: str) -> None:
        log.warning(problem)
        self._say(problem)
