"""The keys for logins, set-up requests and checks at the back end."""

from typing import Annotated, Any, Literal

from msgspec import Meta

from loadeval.scenario.base import Seconds, Section, Share, check_pattern
from loadeval.scenario.target import check_path, check_url


class Step(Section, kw_only=True):
    """An untimed HTTP request. `capture` names values of its reply, by JMESPath."""

    url: str
    method: Annotated[str, Meta(pattern="^[A-Za-z]+$")] = "POST"
    headers: dict[str, str] = {}
    request: Any = None
    body: Literal["json", "form"] = "json"
    capture: dict[str, str] = {}

    def __post_init__(self) -> None:
        if not self.url.startswith("/"):  # or else it is on the target's host
            check_url(self.url, "http", "https")
        for path in self.capture.values():
            check_path(path)


class Verify(Step, kw_only=True):
    """Asks the back end whether the task was done. `slots` reads the values that it holds."""

    method: Annotated[str, Meta(pattern="^[A-Za-z]+$")] = "GET"
    slots: str | None = None
    ok: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.slots or self.ok):
            raise ValueError("verify needs slots or ok")
        for path in filter(None, (self.slots, self.ok)):
            check_path(path)


class OAuth2(Section):
    url: str
    client_id: str
    client_secret: str
    scope: str | None = None
    credentials: Literal["header", "body"] = "header"

    def __post_init__(self) -> None:
        Step(url=self.url)


class Accounts(Section, kw_only=True):
    """Who the users are. What `setup` captures lasts for `lifetime`, or a captured `expires_in`."""

    data: str | None = None
    encoding: str | None = None
    secret: list[str] = []
    setup: list[Step] = []
    teardown: list[Step] = []
    oauth2: OAuth2 | None = None
    token_command: list[str] | None = None
    lifetime: Seconds | None = None

    def __post_init__(self) -> None:
        if self.oauth2 and self.token_command:
            raise ValueError("give oauth2 or token_command, not both")


class Session(Section, kw_only=True):
    setup: list[Step] = []
    teardown: list[Step] = []
    verify: Verify | None = None


class Invariant(Section, kw_only=True):
    """A rule for every reply. `isolated` finds another dialogue's {marker} in it."""

    name: str
    forbid: str | None = None
    require: str | None = None
    isolated: bool = False
    allow: Share = 0

    def __post_init__(self) -> None:
        if (self.forbid is not None) + (self.require is not None) + self.isolated != 1:
            raise ValueError("an invariant needs exactly one of forbid, require and isolated")
        check_pattern(self.forbid or self.require or "")
