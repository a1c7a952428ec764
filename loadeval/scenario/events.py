"""The `events` keys: what is excused, and who is told."""

from loadeval.scenario.base import Section


class Events(Section, kw_only=True):
    webhook: str | None = None
