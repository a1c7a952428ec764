"""The keys of `target.trace`. docs/reference/traces.md explains each."""

import re
from typing import Annotated
from urllib.parse import quote

from msgspec import Meta

from loadeval.core.errors import InputError
from loadeval.scenario.base import Role, Section, Setting

_ID_IN_LINK = re.compile(r"\{(trace_id|request_id)\}")
# The host is fixed, so that no server's id can choose where a link leads.
_START_OF_LINK = re.compile(r"https?://[^/?#{}\s\\]+[/?#]", re.IGNORECASE)


class Trace(Section, kw_only=True):
    link: Annotated[str, Role.URL] | None = None
    # The request id has a link of its own where it is looked up in another system.
    request_link: Annotated[str, Role.URL] | None = None
    # This header of the response holds the request id. By default the usual ones are tried.
    request_id: Annotated[Setting, Meta(pattern=r"^[A-Za-z0-9_.-]+$")] | None = None

    def check_links(self) -> None:
        """It is left to the run, since the record may hold a link with parts of it masked."""
        for key, link in (("link", self.link), ("request_link", self.request_link)):
            if link is not None and not (_START_OF_LINK.match(link) and _ID_IN_LINK.search(link)):
                raise InputError(
                    f"target.trace.{key} must start with http://HOST/ or https://HOST/, and then "
                    "hold {trace_id} or {request_id}"
                )

    def links(self, trace_id: str, request_id: str) -> tuple[str, str]:
        """Where a turn's trace id and its request id lead. Each is empty if it leads nowhere."""
        ids = {"trace_id": trace_id, "request_id": request_id}
        link = self.link or ""
        of_trace = link if "{trace_id}" in link else ""
        of_request = self.request_link or (link if "{request_id}" in link else "")
        return _filled(of_trace, ids), _filled(of_request, ids)


def trace_of(target: Section) -> Trace | None:
    """Only some kinds have the key, and `trace: true` takes the defaults."""
    trace: Trace | bool = getattr(target, "trace", False)
    return Trace() if trace is True else trace or None


def _filled(link: str, ids: dict[str, str]) -> str:
    # A browser would take an id such as `..` for a step up the path, however it is escaped.
    has_ids = all(ids[name].strip(".") for name in _ID_IN_LINK.findall(link))
    if not (has_ids and _START_OF_LINK.match(link)):
        return ""
    return _ID_IN_LINK.sub(lambda found: quote(ids[found[1]], safe=""), link)
