"""The keys of `target.trace`. docs/traces.md explains each."""

import re
from typing import Annotated

from msgspec import Meta

from loadeval.scenario.base import Role, Section, Setting

ID_IN_LINK = re.compile(r"\{(trace_id|request_id)\}")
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
            if link is not None and not _START_OF_LINK.match(link):
                raise ValueError(f"{key} must start with http://HOST/ or https://HOST/")
            if link is not None and not ID_IN_LINK.search(link):
                raise ValueError(f"{key} must hold {{trace_id}} or {{request_id}}")
