"""The whole scenario."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from loadeval.core.conversation import DIALOGUES
from loadeval.scenario.base import (
    DAY_S,
    LONGEST_NAME,
    Count,
    Name,
    Role,
    Seconds,
    Section,
    Setting,
    Span,
)
from loadeval.scenario.chat import OpenAITarget, RasaTarget, WebSocketTarget
from loadeval.scenario.dialogues import Dialogues
from loadeval.scenario.drill import Drill
from loadeval.scenario.events import Events
from loadeval.scenario.gate import Gate
from loadeval.scenario.grpc import GrpcTarget
from loadeval.scenario.local import ProcessTarget, PythonTarget
from loadeval.scenario.placeholders import placeholders_in
from loadeval.scenario.price import Price
from loadeval.scenario.profile import Curve, Stage, check_stages
from loadeval.scenario.protocols import AnyNamedTarget
from loadeval.scenario.replay import Replay
from loadeval.scenario.report import Report
from loadeval.scenario.sessions import Accounts, Invariant, Session
from loadeval.scenario.socketio import SocketIoTarget
from loadeval.scenario.stability import Stability
from loadeval.scenario.suite import NO_JUDGE, Suite
from loadeval.scenario.target import DemoTarget, HttpTarget, answer_paths
from loadeval.scenario.watch import Watch

AnyTarget = (
    HttpTarget
    | WebSocketTarget
    | SocketIoTarget
    | GrpcTarget
    | RasaTarget
    | OpenAITarget
    | AnyNamedTarget
    | ProcessTarget
    | PythonTarget
    | DemoTarget
)
MAX_USERS = MAX_RATE = 1_000_000
STANDARD_DAYS = {"online": 7, "offline": 3}
# The monitor files its own readings under these names.
_TAKEN_WATCH_NAMES = ("host", "tester", "load")


class Load(Section, kw_only=True):
    users: Annotated[int, Meta(ge=1, le=MAX_USERS)] = 10
    think: Span = field(default_factory=Span)
    rate: Annotated[float, Meta(gt=0, le=MAX_RATE)] | None = None
    arrivals: Literal["even", "poisson"] = "even"
    ramp: Seconds = field(default_factory=Seconds)
    profile: list[Stage] | Curve | None = None
    workers: Annotated[int, Meta(ge=1, le=1024)] | Literal["auto"] = 1
    # These cap the cost of a paid service. The run ends when either is reached.
    max_total_turns: Count | None = None
    max_total_tokens: Count | None = None

    def __post_init__(self) -> None:
        if isinstance(self.profile, list):
            check_stages(self.profile, self.ramp)
        if self.peak_users > MAX_USERS:
            raise ValueError(f"the profile's peak is over the limit of {MAX_USERS:,} users")
        if (self.rate or 0) * self.peak > MAX_RATE:
            raise ValueError(f"the profile's peak is over the limit of {MAX_RATE:,} a second")

    @property
    def peak(self) -> float:
        """The highest level of the profile, as a share of `rate`, or else of `users`."""
        return max(stage.level for stage in self.profile) if isinstance(self.profile, list) else 1

    @property
    def peak_users(self) -> int:
        """The most users that there can be at once."""
        return self.users_at(self.peak)

    def users_at(self, level: float) -> int:
        """The nearest whole number, but only 0% gives none. With a rate, `users` is a fixed cap."""
        if self.rate:
            return self.users
        return max(int(level * self.users + 0.5), 1) if level > 0 else 0


class Scenario(Section, kw_only=True):
    name: Annotated[str, Meta(max_length=LONGEST_NAME)] = ""
    mode: Literal["online", "offline"] = "online"
    seed: int = 1
    target: AnyTarget
    load: Load = field(default_factory=Load)
    price: Price | None = None
    dialogues: Dialogues | None = None
    suites: list[Suite] = []
    replay: Replay | None = None
    synonyms: dict[str, list[str]] = {}
    encoding: Name = "utf-8"
    accounts: Accounts | None = None
    session: Session | None = None
    invariants: list[Invariant] = []
    watch: list[Watch] | None = None
    gates: list[Gate] = []
    bands_ms: Annotated[list[Annotated[float, Meta(gt=0)]], Meta(min_length=1, max_length=20)] = (
        field(default_factory=lambda: [100, 200])
    )
    stability: Stability = field(default_factory=Stability)
    events: Events = field(default_factory=Events)
    drills: Annotated[list[Drill], Meta(max_length=100)] = []
    # The tested system's version, hardware and so on, for the report.
    system: dict[str, Annotated[str, Role.DESCRIPTION]] = {}
    report: Report = field(default_factory=Report)
    # Whether the report has the clause table of GB/T 41813.2. By default, only with suites.
    standard: bool | None = None
    # More values to mask. Loading adds those from the environment.
    secrets: list[str] = []
    # Relative paths start here. Loading sets it to the file's folder.
    folder: Setting = "."

    def __post_init__(self) -> None:
        if self.replay:
            self.suites = self.replay.in_place_of(self.suites, bool(self.dialogues))
        if not self.weights:
            raise ValueError("a scenario needs `dialogues`, `suites` or `replay`")
        if not any(self.weights.values()):
            raise ValueError("the dialogues or a suite must have a weight above 0")
        # A gate names a suite in quotes, and has no way to escape one.
        if any({'"', "'"} <= set(suite.name) or not suite.name for suite in self.suites):
            raise ValueError("suites: a name is empty, or holds both kinds of quote")
        if self.bands_ms != sorted(set(self.bands_ms)):
            raise ValueError("bands_ms must rise")
        _check_unique("suites", [DIALOGUES, *(suite.name for suite in self.suites)])
        _check_unique("watch", [*_TAKEN_WATCH_NAMES, *(watch.name for watch in self.watch or ())])
        _check_unique("invariants", [invariant.name for invariant in self.invariants])
        _check_unique("drills", [drill.name for drill in self.drills])
        if "token" in self.captured:
            self.target.send_login_token()

    @property
    def weights(self) -> dict[str, float]:
        """Each workload's share of the conversations started."""
        weights = {DIALOGUES: self.dialogues.weight} if self.dialogues else {}
        return weights | {suite.name: suite.weight for suite in self.suites}

    @property
    def captured(self) -> list[str]:
        """The placeholders that logins and set-up requests fill."""
        accounts, session = self.accounts or Accounts(), self.session or Session()
        names = [name for step in accounts.setup + session.setup for name in step.capture]
        return [*names, "token"] if accounts.oauth2 or accounts.token_command else names

    @property
    def hooks(self) -> list[str]:
        """Each `module:function` that a worker imports."""
        hooks = [*self.target.hooks, *(s.judge_hook for s in self.suites if s.judge_hook)]
        if self.dialogues and self.dialogues.user_hook:
            hooks.append(self.dialogues.user_hook)
        return hooks

    @property
    def unjudged(self) -> list[str]:
        """The workloads that say `judge: none`."""
        names = [suite.name for suite in self.suites if suite.judge == NO_JUDGE]
        is_off = self.dialogues and self.dialogues.judge == NO_JUDGE
        return [DIALOGUES, *names] if is_off else names

    @property
    def shows_slots(self) -> bool:
        """Whether the scenario says that replies hold slots, so that their absence is a miss."""
        patterns = self.dialogues and self.dialogues.patterns
        return self.target.shows_slots or bool(patterns and patterns.slots)

    @property
    def uses_marker(self) -> bool:
        """A custom user may plant the marker where the scenario cannot show it."""
        has_custom_user = bool(self.dialogues and self.dialogues.user_hook)
        return has_custom_user or "marker" in placeholders_in(self)

    @property
    def is_timed_replay(self) -> bool:
        """Whether a log's times pace the load, in place of the `load` section."""
        return bool(self.replay and self.replay.is_timed)

    @property
    def standard_s(self) -> float:
        """How long the standard's stability test lasts."""
        return STANDARD_DAYS[self.mode] * float(DAY_S)

    def reply_paths(self, suite: Suite | None) -> dict[str, str] | None:
        """The `reply` paths that the scenario gives a suite, or the dialogues for None."""
        if suite and (paths := answer_paths(suite.reply)):
            return paths
        if suite and not self.target.traits.suites_share_reply_paths:
            return None
        return answer_paths(self.target.reply)

    def path(self, relative: str) -> Path:
        return Path(self.folder, os.path.expanduser(relative))


def _check_unique(section: str, names: list[str]) -> None:
    for name in filter(None, names):
        if names.count(name) > 1:
            raise ValueError(f"{section}: the name '{name}' is already taken")


def from_plain(plain: object) -> Scenario:
    """It takes text for a number, because a number may come from the environment."""
    return msgspec.convert(
        plain, Scenario, strict=False, dec_hook=lambda kind, written: kind.parse(written)
    )


def to_plain(scenario: Scenario) -> dict[str, Any]:
    plain: dict[str, Any] = msgspec.to_builtins(
        scenario, enc_hook=lambda value: float(value) if isinstance(value, Seconds) else str(value)
    )
    return plain
