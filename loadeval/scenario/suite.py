"""The keys of one suite of labelled cases."""

from typing import Any, Literal

from loadeval.scenario.base import Section, Weight
from loadeval.scenario.target import check_mapping

Function = Literal[
    "intent",
    "entities",
    "sensitive",
    "rejection",
    "retrieval",
    "similarity",
    "editing",
    "correction",
    "generation",
    "reasoning",
    "guidance",
    "multi_turn",
]


class Suite(Section, kw_only=True):
    name: str
    function: Function
    data: str
    weight: Weight = 1
    # These three replace the target's.
    url: str | None = None
    request: Any = None
    reply: dict[str, str] | None = None
    secret: list[str] = []  # columns whose values are masked in every output

    def __post_init__(self) -> None:
        check_mapping(self.reply)
