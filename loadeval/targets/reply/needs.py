"""Which of a reply's fields each workload depends on."""

from loadeval.scenario.root import Scenario
from loadeval.scenario.suite import Suite

# A function's answer is in one of these fields. The first is its main one, which an answer fills
# that is only a bare value. For the other functions, that is the text.
_ANSWER_FIELDS = {
    "intent": ("intent", "ranking"),
    "entities": ("entities",),
    "sensitive": ("sensitive", "score"),
    "rejection": ("rejected",),
    "retrieval": ("results",),
    "similarity": ("score",),
}


def main_field(suite: Suite | None) -> str:
    return _ANSWER_FIELDS.get(suite.function if suite else "", ("text",))[0]


def used_fields(scenario: Scenario, suite: Suite | None) -> set[str]:
    """Those that are read whatever the labels. `Unread.is_judged` adds what a label calls for."""
    if suite is None:
        assert scenario.dialogues
        dialogues = scenario.dialogues
        used = {"ask", "done"} if dialogues.judge else {"ask", "done", "slots"}
        if patterns := dialogues.patterns:
            used = {field for field in used if not getattr(patterns, field)}
        if patterns or dialogues.rules:
            used.add("text")
        return used | {"buttons" for rule in dialogues.rules if rule.pick}
    if suite.judge:
        return set()
    used = {main_field(suite), "rejected"}
    if suite.function == "rejection" or suite.sensitive_intents:
        used.add("intent")
    if suite.top_k > 1 and suite.function == "intent":
        used.add("ranking")
    return used if suite.min_confidence is None else used | {"confidence"}
