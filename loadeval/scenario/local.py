"""The `target` keys of engines that the tester starts itself."""

from typing import Annotated

from msgspec import Meta, field

from loadeval.scenario.base import Seconds, check_hook, check_pattern
from loadeval.scenario.target import MappedTarget, Traits


class LocalTarget(MappedTarget, kw_only=True):
    traits = Traits(started_by_worker=True)

    pool: Annotated[int, Meta(ge=1, le=256)] = 1
    env: dict[str, str] = {}
    ready: str | None = None  # a line of its output; with none, it is ready once it answers
    start_timeout: Seconds = field(default_factory=lambda: Seconds(300))
    restart_after: Seconds | None = None  # on one turn; by default the timeout, and 5s at least

    def __post_init__(self) -> None:
        super().__post_init__()
        check_pattern(self.ready or "")
        if any(
            limit is not None and limit <= 0 for limit in (self.start_timeout, self.restart_after)
        ):
            raise ValueError("start_timeout and restart_after must be above 0")
        if any(not name or "=" in name or "\0" in name + text for name, text in self.env.items()):
            raise ValueError("env has a name or a value that the environment cannot hold")


class ProcessTarget(LocalTarget, tag="process", kw_only=True):
    command: Annotated[list[Annotated[str, Meta(pattern=r"^[^\x00]*$")]], Meta(min_length=1)]
    log: str | None = None  # lines of its output that look like replies, and are not

    def __post_init__(self) -> None:
        super().__post_init__()
        check_pattern(self.log or "")


class PythonTarget(LocalTarget, tag="python", kw_only=True):
    function: str
    python: str | None = None  # the interpreter that has the function's packages

    def __post_init__(self) -> None:
        super().__post_init__()
        check_hook(self.function)
