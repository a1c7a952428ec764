"""The keys of one suite of labelled cases. docs/suites.md explains each."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from loadeval.scenario.base import Count, Weight, check_hook
from loadeval.scenario.source import Source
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
Perturbation = Literal["typo", "add", "drop", "synonym"]


class Suite(Source, kw_only=True):
    name: Annotated[str, Meta(min_length=1, max_length=100)]
    function: Function
    weight: Weight = 1
    batch: Count = 1  # texts in each request
    # These three replace the target's.
    url: str | None = None
    request: Any = None
    reply: dict[str, str] | None = None

    # Besides the reply's flags, what shows that a text was rejected, or found sensitive.
    reject_intents: list[str] = field(default_factory=lambda: ["nlu_fallback", "fallback", "oos"])
    min_confidence: float | None = None
    sensitive_intents: list[str] = []
    threshold: float = 0.5  # a reply's score from here up means similar, or sensitive
    label_threshold: float | None = None  # the same for labels; default: the middle of their range

    top_k: Count = 1  # an intent or a relevant item must be among this many
    cutoff: Count | None = None  # of NDCG
    gain: Literal["linear", "exponential"] = "linear"
    entity_match: Literal["value", "span"] = "value"
    offsets: Literal["code_points", "utf16", "utf8"] = "code_points"  # how the target counts
    tolerance: Annotated[float, Meta(ge=0)] = 0
    judge: str | None = None
    perturb: list[Perturbation] = []

    def __post_init__(self) -> None:
        super().__post_init__()
        check_mapping(self.reply)
        check_hook(self.judge)
        if self.judge and self.function in ("sensitive", "rejection"):
            raise ValueError(f"function {self.function} reads a flag, so it takes no `judge`")
        if self.batch > 1 and self.function == "similarity":
            raise ValueError("a batch holds single texts, so similarity pairs cannot be batched")
