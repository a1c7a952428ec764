"""The keys for logins, set-up requests and checks at the back end."""

from typing import Annotated, Any, Literal
from urllib.parse import parse_qs

from loadeval.scenario.base import (
    Credential,
    HttpMethod,
    Name,
    Role,
    Seconds,
    Section,
    Share,
    count_given,
)
from loadeval.scenario.expressions import JmesPath, Pattern
from loadeval.scenario.target import check_url_or_path


def _form_fields(text: str) -> dict[str, str | list[str]]:
    """As keys and values, a form's placeholders are escaped and its password is masked."""
    try:
        fields = parse_qs(
            text.strip(), keep_blank_values=True, strict_parsing=True, errors="strict"
        )
    except ValueError:  # Its own text would quote a field, which may be a password.
        raise ValueError(
            "a form's request must be keys and values, or a text like a=1&b=2"
        ) from None
    return as_form(fields)


def as_form(fields: dict[str, list[str]]) -> dict[str, str | list[str]]:
    """A form as a scenario writes it, in which only a field that repeats is a list."""
    return {name: values if len(values) > 1 else values[0] for name, values in fields.items()}


class Step(Section, kw_only=True):
    """An untimed HTTP request. `capture` names values of its reply, by JMESPath."""

    url: str
    method: HttpMethod = "POST"
    headers: dict[str, str] = {}
    request: Any = None
    body: Literal["json", "form"] = "json"
    capture: dict[str, JmesPath] = {}

    def __post_init__(self) -> None:
        check_url_or_path(self.url)
        if self.body == "form" and isinstance(self.request, str):
            self.request = _form_fields(self.request)


class Verify(Step, kw_only=True):
    """Asks the back end whether the task was done. `slots` reads the values that it holds."""

    method: HttpMethod = "GET"
    slots: JmesPath | None = None
    ok: JmesPath | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.slots or self.ok):
            raise ValueError("verify needs slots or ok")


class OAuth2(Section):
    url: str
    client_id: str
    client_secret: Credential
    scope: str | None = None
    credentials: Literal["header", "body"] = "header"

    def __post_init__(self) -> None:
        check_url_or_path(self.url)


class Accounts(Section, kw_only=True):
    """Who the users are. What `setup` captures lasts for `lifetime`, or a captured `expires_in`."""

    data: Name | None = None
    encoding: str | None = None
    sheet: Name | None = None
    secret: list[str] = []
    setup: list[Step] = []
    teardown: list[Step] = []
    oauth2: OAuth2 | None = None
    token_command: Annotated[list[str], Role.COMMAND] | None = None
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
    forbid: Pattern | None = None
    require: Pattern | None = None
    isolated: bool = False
    allow: Share = 0

    def __post_init__(self) -> None:
        if count_given(self.forbid, self.require) + self.isolated != 1:
            raise ValueError("an invariant needs exactly one of forbid, require and isolated")
