"""The keys of one watched process, host or device."""

import re
import shlex
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, field

from loadeval.scenario.base import Role, Seconds, Section, Setting, Title, count_given
from loadeval.scenario.matchers import QUOTED, Matcher, parse_select
from loadeval.scenario.target import check_url

# A selector names a series and the labels that it must have, as in `name{area="heap"}`.
LABEL = rf"\s*(\w+)\s*=\s*{QUOTED}\s*,?"
SELECTOR = re.compile(rf"([^\s{{}}=]+)\s*(?:\{{((?:{LABEL})*)\s*\}})?")
NonEmpty = Annotated[str, Meta(min_length=1)]
MIN_EVERY_S = 0.1  # Reading more often would itself load the target.
_USUAL_EVERY = Seconds(1)
# Prometheus scrapes every 15 s or so, and each query brings all that it has scraped since the last.
PROMETHEUS_EVERY_S = 5.0
MIN_COLLECT_EVERY_S = 1.0  # A forced collection stops the target while it runs.
Command = Annotated[list[str], Meta(min_length=1)] | NonEmpty


class Collect(Section):
    """A command that makes the target collect its garbage. `heap` is read just after it."""

    command: Command
    every: Seconds = field(default_factory=lambda: Seconds(60))

    def __post_init__(self) -> None:
        self.command = self.argv
        if not self.command:
            raise ValueError("command is empty")
        if self.every < MIN_COLLECT_EVERY_S:
            raise ValueError("every must be 1s or more")

    @property
    def argv(self) -> list[str]:
        return _words_of(self.command)


class Watch(Section, kw_only=True):
    name: Title
    # Exactly one of the next seven says what is watched.
    pid: Annotated[int, Meta(ge=1, lt=2**31)] | None = None
    port: Annotated[int, Meta(ge=1, le=65535)] | None = None
    match: NonEmpty | None = None
    cgroup: NonEmpty | None = None
    prometheus: Annotated[str, Role.URL] | None = None
    url: str | None = None
    command: Command | None = None
    # The rest go with the last three. `gauges` gives a selector for each resource's name.
    select: Setting | None = None
    collect: Collect | None = None
    gauges: Annotated[dict[NonEmpty, str], Meta(max_length=50)] = {}
    headers: dict[str, str] = {}
    every: Seconds = field(default_factory=lambda: _USUAL_EVERY)

    def __post_init__(self) -> None:
        self.command = self.argv or None
        by_process = (self.pid, self.port, self.match, self.cgroup)
        if count_given(*by_process, self.prometheus, self.url, self.command) != 1:
            raise ValueError(
                "give exactly one of pid, port, match, cgroup, prometheus, url and command"
            )
        if self.url is not None:
            check_url(self.url, "http", "https")
        elif self.prometheus is not None:
            self._check_prometheus(self.prometheus)
        elif self.headers:
            raise ValueError("headers go with url or prometheus")
        if self.select is not None:
            self._check_select()
        if not (self.url or self.command or self.prometheus):
            if self.gauges:
                raise ValueError("gauges go with url or command, or with prometheus")
            if self.collect:
                raise ValueError("collect goes with url, command or prometheus")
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
        return _words_of(self.command or [])

    @property
    def matchers(self) -> list[Matcher]:
        return [] if self.select is None else parse_select(self.select)

    def _check_prometheus(self, url: str) -> None:
        check_url(url, "http", "https")
        if urlsplit(url).query:
            raise ValueError(
                "prometheus is the server's address, with no query; send a token under headers"
            )
        if self.select is None:
            raise ValueError(
                'prometheus needs a select, such as \'namespace="cs", container="bot"\''
            )
        if self.every is _USUAL_EVERY:
            self.every = Seconds(PROMETHEUS_EVERY_S)
        if self.collect and self.collect.every <= self.every:
            raise ValueError("collect.every must be longer than every, and than a scrape interval")

    def _check_select(self) -> None:
        if not (self.url or self.command or self.prometheus):
            raise ValueError("select goes with prometheus, or with a page of cAdvisor's")
        for matcher in self.matchers:
            # Prometheus checks a pattern itself, by its own syntax.
            if matcher.is_pattern and not self.prometheus:
                try:
                    re.compile(matcher.value)
                except re.error as error:
                    raise ValueError(f"select has a bad pattern, {matcher}: {error}") from None


def _words_of(command: list[str] | str) -> list[str]:
    return shlex.split(command) if isinstance(command, str) else command
