"""The `target` keys of engines that the tester starts itself."""

from typing import Annotated

from msgspec import Meta, field

from loadeval.scenario.base import Role, Seconds, Setting, check_hook, count_given
from loadeval.scenario.expressions import Pattern
from loadeval.scenario.target import MappedTarget, Traits

# The system cannot pass a NUL character to a program.
Argument = Annotated[str, Meta(pattern=r"^[^\x00]*$")]


class LocalTarget(MappedTarget, kw_only=True):
    traits = Traits(started_by_worker=True)

    pool: Annotated[int, Meta(ge=1, le=256)] = 1
    env: Annotated[dict[str, str], Role.SENT] = {}
    # A line of its output that shows it is ready. With none, it is ready once it answers.
    ready: Pattern | None = None
    start_timeout: Seconds = field(default_factory=lambda: Seconds(300))
    # It is restarted when one turn takes this long: by default the timeout, and 5s at least.
    restart_after: Seconds | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.start_timeout <= 0 or (self.restart_after is not None and self.restart_after <= 0):
            raise ValueError("start_timeout and restart_after must be above 0")
        for name, value in self.env.items():
            if not name or "=" in name or "\0" in name + value:
                raise ValueError("env has a name or a value that the environment cannot hold")


class ProcessTarget(LocalTarget, tag="process", kw_only=True):
    command: Annotated[list[Argument], Meta(min_length=1)]
    # Lines of its output that look like replies, and are not.
    log: Pattern | None = None
    # It takes a line of plain text and answers with one, in place of JSON.
    plain: bool = False

    @property
    def command_line(self) -> list[str]:
        return self.command


class PythonTarget(LocalTarget, tag="python", kw_only=True):
    function: Setting | None = None
    # A class that talks to the target, with `open`, `send` and `close` for each session.
    client: Setting | None = None
    # The interpreter that has the function's packages.
    python: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if count_given(self.function, self.client) != 1:
            raise ValueError("give exactly one of function and client")
        check_hook(self.function or self.client)
        if self.client and self.restart_after and self.restart_after < self.timeout:
            raise ValueError("for a client, restart_after cannot be shorter than the timeout")
