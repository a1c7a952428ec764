"""The `events` keys: what is excused, and who is told."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from msgspec import Meta, field

from loadeval.core.errors import suggest
from loadeval.core.progress import EventKind
from loadeval.scenario.base import Seconds, Section, Setting
from loadeval.scenario.maintenance import Maintenance
from loadeval.scenario.target import check_url

WebhookFormat = Literal["generic", "slack", "teams", "feishu", "dingtalk", "wecom", "mattermost"]


class Events(Section, kw_only=True):
    maintenance: Annotated[list[Setting], Meta(max_length=100)] = []
    # How many events of each kind may pass, and how long each may last.
    allow: dict[str, Annotated[int, Meta(ge=0)]] = {}
    allow_up_to: Seconds = field(default_factory=lambda: Seconds(300))
    webhook: str | None = None
    webhook_format: WebhookFormat | None = None  # With none, the URL decides.

    def __post_init__(self) -> None:
        for kind in self.allow:
            if kind not in list(EventKind):
                raise ValueError(f"unknown key 'allow.{kind}'; {suggest(kind, list(EventKind))}")
        # Only its errors matter here, and those do not depend on when the run starts.
        Maintenance(self.maintenance, datetime.fromtimestamp(0, UTC))
        if self.webhook is not None:
            check_url(self.webhook, "http", "https")
