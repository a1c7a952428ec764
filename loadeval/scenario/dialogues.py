"""The `dialogues` keys: tasks, wording, user types and reply rules."""

import re
from typing import Annotated, Literal

from msgspec import Meta, field

from loadeval.scenario.base import Count, Section, Weight, check_hook, check_pattern

UserType = Literal["guided", "checking", "random", "custom"]
Texts = Annotated[list[str], Meta(min_length=1)]
OUTCOMES = ("success", "wrong_value", "missing_value", "not_done", "unconfirmed", "finished")
UNFINISHED = ("max_turns", "failed_turn", "cut_off")
NO_BUTTON = "no_such_button"


class Patterns(Section):
    """Regular expressions that read a reply's text, for a bot that returns nothing else."""

    ask: dict[str, str] = {}
    slots: dict[str, str] = {}
    done: str | None = None

    def __post_init__(self) -> None:
        for pattern in (*self.ask.values(), *self.slots.values(), self.done or ""):
            check_pattern(pattern)
        for slot, pattern in self.slots.items():
            if not re.compile(pattern).groups:
                raise ValueError(f"the pattern for slot '{slot}' needs a (group) round the value")


class Rule(Section):
    """When the reply's text matches, do one thing."""

    when: str
    say: str | None = None
    pick: str | None = None
    confirm: str | None = None
    deny: str = ""  # said before the correction, when `confirm` finds a wrong value
    end: Annotated[str, Meta(pattern=r"^\w{1,40}$")] | None = None

    def __post_init__(self) -> None:
        check_pattern(self.when)
        if sum(action is not None for action in (self.say, self.pick, self.confirm, self.end)) != 1:
            raise ValueError("a rule needs exactly one of say, pick, confirm and end")
        if self.end in OUTCOMES + UNFINISHED and self.end != "finished":
            raise ValueError(f"'{self.end}' is a built-in outcome; use finished or your own name")


class Dialogues(Section, kw_only=True):
    tasks: str
    encoding: str | None = None
    sheet: str | None = None
    slots: Texts | None = None
    secret: list[str] = []  # columns whose values are masked in every output
    opening: Texts = field(default_factory=lambda: ["hello"])
    templates: dict[str, Texts] = {}
    dont_care: Texts = field(default_factory=lambda: ["I don't mind"])
    user_types: dict[UserType, Weight] = {}
    user: str | None = None  # module:function, the `custom` user type
    max_turns: Annotated[int, Meta(ge=1, le=10_000)] = 20
    dialogues_per_session: Count = 1
    patterns: Patterns | None = None
    rules: list[Rule] = []
    weight: Weight = 1

    def __post_init__(self) -> None:
        check_hook(self.user)
        if not self.user_types:
            self.user_types = {"custom" if self.user else "guided": 1}
        if not any(self.user_types.values()):
            raise ValueError("user_types needs a weight above 0")
        if self.user_types.get("custom") and not self.user:
            raise ValueError("the custom user type needs `user: module:function`")
