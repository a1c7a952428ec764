"""The keys of `replay`. docs/reference/replay.md explains each."""

from typing import Annotated, Literal

from msgspec import Meta

from loadeval.scenario.base import Name, Section, Setting
from loadeval.scenario.expressions import JmesPath
from loadeval.scenario.suite import NO_JUDGE, Suite

REPLAY = "replay"  # This is the workload's name.
LogField = Literal["session", "time", "text", "role", "turn", "turns", "answer"]


class Replay(Section, kw_only=True):
    data: Name
    # By default it is the scenario's.
    encoding: Name | None = None
    sheet: Name | None = None
    # Where the rows are in JSON.
    rows: JmesPath | None = None
    # For each field, its column's name, a JMESPath into the row, or null if none is to fill it.
    # Once the log is read, `time` says which column gives the timing, if any does.
    columns: dict[LogField, Setting | None] = {}
    # These values of the role column are understood, beside the usual ones.
    roles: dict[Literal["user", "bot", "other"], list[Name | int | bool]] = {}
    speed: Annotated[float, Meta(ge=1e-3, le=1e9)] = 1
    # Each worker has room for this many sessions beyond twice its share of the log's peak.
    spare_sessions: Annotated[int, Meta(ge=0, le=1_000_000)] = 2000
    # The bot's recorded replies are the right answers.
    answers: bool = False
    # The run's folder may hold what the users and the bot said.
    keep_text: bool = False

    @property
    def is_timed(self) -> bool:
        """Whether the log's times pace the load, in place of the `load` section."""
        return self.columns.get("time") is not None

    @property
    def is_judged(self) -> bool:
        return self.answers or self.columns.get("answer") is not None

    def in_place_of(self, suites: list[Suite], has_dialogues: bool) -> list[Suite]:
        """A replay is routed, judged and reported as a suite of scripted conversations.

        A scenario that has been loaded before already lists that suite.
        """
        if has_dialogues or any((one.name, one.data) != (REPLAY, self.data) for one in suites):
            raise ValueError("`replay` is the whole load, so remove `dialogues` and `suites`")
        judge = None if self.is_judged else NO_JUDGE
        return [Suite(name=REPLAY, data=self.data, function="generation", judge=judge)]
