"""The `dialogues` keys: tasks, wording, user types and reply rules."""

from typing import Annotated, Literal

from msgspec import Meta, field

from loadeval.scenario.base import (
    Count,
    Name,
    Role,
    Section,
    Setting,
    Weight,
    check_hook,
    count_given,
)
from loadeval.scenario.expressions import JmesPath, Pattern, SlotPattern
from loadeval.scenario.model import ModelJudge, ModelUser
from loadeval.scenario.suite import NO_JUDGE

UserType = Literal["guided", "checking", "random", "custom"]
Message = Annotated[str, Role.MESSAGE]
Messages = Annotated[list[Message], Meta(min_length=1)]
OUTCOMES = ("success", "wrong_value", "missing_value", "not_done", "unconfirmed", "finished")
# A target sets this outcome, on a dialogue or a case, if an answer was cut at a token limit that
# the scenario did not set.
TOKEN_LIMIT = "token_limit"
# A target sets this one on a dialogue if the bot cancelled the task's flow.
FLOW_CANCELLED = "flow_cancelled"
UNFINISHED = ("max_turns", "failed_turn", "cut_off", TOKEN_LIMIT, FLOW_CANCELLED)
NO_BUTTON = "no_such_button"


class Patterns(Section):
    """Regular expressions that read a reply's text, for a bot that returns nothing else."""

    ask: dict[str, Pattern] = {}
    slots: dict[str, SlotPattern] = {}
    done: Pattern | None = None


class Rule(Section):
    """When the reply's text matches, do one thing."""

    when: Pattern
    say: Message | None = None
    pick: Message | None = None
    confirm: Message | None = None
    # This is said before the correction, when `confirm` finds a wrong value.
    deny: Message = ""
    end: Annotated[Setting, Meta(pattern=r"^\w{1,40}$")] | None = None

    def __post_init__(self) -> None:
        if count_given(self.say, self.pick, self.confirm, self.end) != 1:
            raise ValueError("a rule needs exactly one of say, pick, confirm and end")
        if self.end in OUTCOMES + UNFINISHED and self.end != "finished":
            raise ValueError(f"'{self.end}' is a built-in outcome; use finished or your own name")


class Dialogues(Section, kw_only=True):
    tasks: Name
    encoding: Name | None = None
    sheet: Name | None = None
    # This says where the tasks are inside JSON.
    rows: JmesPath | None = None
    # For a table with no header, this gives each column's name and its position from 1.
    columns: dict[str, Count] = {}
    slots: Annotated[list[Name], Meta(min_length=1)] | None = None
    # The values of these columns are masked in every output.
    secret: list[Name] = []
    opening: Messages = field(default_factory=lambda: ["hello"])
    templates: dict[str, Messages] = {}
    dont_care: Messages = field(default_factory=lambda: ["I don't mind"])
    user_types: dict[UserType, Weight] = {}
    # The `module:function` or the model that plays the `custom` user type.
    user: Setting | ModelUser | None = None
    max_turns: Annotated[int, Meta(ge=1, le=10_000)] = 20
    dialogues_per_session: Count = 1
    patterns: Patterns | None = None
    rules: list[Rule] = []
    # This is a model that reads them, or `none` if nothing can tell whether they went right.
    judge: Setting | ModelJudge | None = None
    weight: Weight = 1

    def __post_init__(self) -> None:
        check_hook(self.user_hook)
        if isinstance(self.judge, str) and self.judge != NO_JUDGE:
            raise ValueError("judge must be `none`, or a model like {url: URL, model: NAME}")
        if len(set(self.columns.values())) < len(self.columns):
            raise ValueError("columns: two names have one position")
        if not self.user_types:
            self.user_types = {"custom" if self.user else "guided": 1}
        if not any(self.user_types.values()):
            raise ValueError("user_types needs a weight above 0")
        if self.user_types.get("custom") and not self.user:
            raise ValueError("the custom user type needs `user`: a module:function or a model")

    @property
    def user_hook(self) -> str | None:
        return self.user if isinstance(self.user, str) else None
