"""The keys of one watched process, host or device."""

import re
import shlex
from typing import Annotated

from msgspec import Meta, field

from loadeval.scenario.base import Seconds, Section
from loadeval.scenario.target import check_url

# A selector names a series and the labels that it must have, as in `name{area="heap"}`.
LABEL = r'\s*(\w+)\s*=\s*"((?:[^"\\]|\\.)*)"\s*,?'
SELECTOR = re.compile(rf"([^\s{{}}=]+)\s*(?:\{{((?:{LABEL})*)\s*\}})?")
NonEmpty = Annotated[str, Meta(min_length=1)]
MIN_EVERY_S = 0.1  # Reading more often would itself load the target.


class Watch(Section, kw_only=True):
    name: Annotated[str, Meta(min_length=1, max_length=100)]
    # Exactly one of the next seven says what is watched.
    pid: Annotated[int, Meta(ge=1, lt=2**31)] | None = None
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    match: NonEmpty | None = None
    cgroup: NonEmpty | None = None
    prometheus: str | None = None
    url: str | None = None
    command: Annotated[list[str], Meta(min_length=1)] | NonEmpty | None = None
    # The rest go with `url` or `command`. `gauges` gives a selector for each resource's name.
    gauges: Annotated[dict[NonEmpty, str], Meta(max_length=50)] = {}
    headers: dict[str, str] = {}
    every: Seconds = field(default_factory=lambda: Seconds(1))

    def __post_init__(self) -> None:
        self.command = self.argv or None
        ways = (
            self.pid,
            self.port,
            self.match,
            self.cgroup,
            self.prometheus,
            self.url,
            self.command,
        )
        if sum(way is not None for way in ways) != 1:
            raise ValueError(
                "give exactly one of pid, port, match, cgroup, prometheus, url and command"
            )
        if self.url is not None:
            check_url(self.url, "http", "https")
        elif self.headers:
            raise ValueError("headers go with url")
        if self.gauges and not (self.url or self.command):
            raise ValueError("gauges go with url or command")
        if self.every < MIN_EVERY_S:
            raise ValueError("every must be 100ms or more")
        for selector in self.gauges.values():
            if not SELECTOR.fullmatch(selector):
                raise ValueError(
                    f"'{selector}' is not a series; write it like queue_depth or "
                    'jvm_memory_used_bytes{area="heap"}'
                )

    @property
    def argv(self) -> list[str]:
        return shlex.split(self.command) if isinstance(self.command, str) else self.command or []
