"""The keys of one watched process, host or device."""

from loadeval.scenario.base import Section


class Watch(Section, kw_only=True):
    name: str
    pid: int | None = None
    port: int | None = None
    match: str | None = None
    url: str | None = None
    command: list[str] | None = None
