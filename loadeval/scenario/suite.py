"""The keys of one suite of labelled cases. docs/reference/suites.md explains each."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from loadeval.core.case import LABELS
from loadeval.scenario.base import Count, Name, Setting, Title, Weight, check_hook
from loadeval.scenario.expressions import JmesPath
from loadeval.scenario.model import ModelJudge
from loadeval.scenario.source import Source
from loadeval.scenario.target import check_reply_fields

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
NO_JUDGE = "none"


class Suite(Source, kw_only=True):
    name: Title
    function: Function
    weight: Weight = 1
    # How many texts go in each request.
    batch: Count = 1
    # These three replace the target's.
    url: str | None = None
    request: Any = None
    reply: dict[str, JmesPath] | None = None

    # Besides the reply's flags, these show that a text was rejected, or found sensitive.
    reject_intents: list[Name] = field(
        default_factory=lambda: ["nlu_fallback", "fallback", "oos", "拒识"]
    )
    min_confidence: float | None = None
    sensitive_intents: list[Name] = []
    # A reply's score from here up means similar, or sensitive.
    threshold: float = 0.5
    # The same for the cases' labels. By default it is the middle of their range.
    label_threshold: float | None = None

    # An intent or a relevant item must be among this many.
    top_k: Count = 1
    # The cutoff and the gain are those of NDCG.
    cutoff: Count | None = None
    gain: Literal["linear", "exponential"] = "linear"
    entity_match: Literal["value", "span"] = "value"
    # What the target counts when it gives an entity's start and end.
    offsets: Literal["code_points", "utf16", "utf8"] = "code_points"
    tolerance: Annotated[float, Meta(ge=0)] = 0
    # This is a model, a `module:function`, or `none` if nothing can tell a right answer.
    judge: Setting | ModelJudge | None = None
    perturb: list[Perturbation] = []

    def __post_init__(self) -> None:
        super().__post_init__()
        check_reply_fields(self.reply)
        check_hook(self.judge_hook)
        if self.judge_hook and self.function in ("sensitive", "rejection"):
            raise ValueError(f"function {self.function} reads a flag, so it takes no `judge`")
        if self.judge_model and "answer" not in LABELS[self.function]:
            raise ValueError(f"function {self.function} has no `answer` for a model to judge")
        if self.batch > 1 and self.function == "similarity":
            raise ValueError("a batch holds single texts, so similarity pairs cannot be batched")

    @property
    def judge_hook(self) -> str | None:
        return self.judge if isinstance(self.judge, str) and self.judge != NO_JUDGE else None

    @property
    def judge_model(self) -> ModelJudge | None:
        return self.judge if isinstance(self.judge, ModelJudge) else None
