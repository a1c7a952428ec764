"""The rule for what a system extracts from a text: entities, keywords and triples."""

from loadeval.core.case import Case
from loadeval.core.conversation import Reply
from loadeval.messages.phrase import Text, phrase
from loadeval.workloads.suite.items import ItemReader, extracted
from loadeval.workloads.suite.judgement import NO_REPLY, Judgement, item_state
from loadeval.workloads.suite.label_names import LabelNames


class ExtractionRule:
    def __init__(self, items: ItemReader, names: LabelNames) -> None:
        self._items, self._names = items, names

    def judge(self, case: Case, replies: list[Reply], result: Judgement) -> Text:
        """Judges a case of the function `entities`."""
        reply = replies[-1]
        fault = self.judge_part("entities", case, reply, result)
        result.add_part("extraction", right=not fault)
        result.add("scores", "entities", "shown", amount=extracted(reply, "entities") is not None)
        return fault

    def judge_part(self, part: str, case: Case, reply: Reply, result: Judgement) -> Text:
        label, answer = getattr(case, part), extracted(reply, part)
        wanted, given = self._items.read(part, label, answer, case.text)
        if reply is NO_REPLY:
            # A failed turn must lower precision too, so it gives a wrong item for each right one.
            given = dict(enumerate(wanted.values()))
        for item, kind in (given | wanted).items():
            state = item_state(item in wanted, item in given)
            result.add("scores", part, state)
            if part == "entities":
                result.add("entity_types", state, self._names.shown(kind))
        if wanted.keys() == given.keys() and reply is not NO_REPLY:
            return ""
        missed, extra = len(wanted.keys() - given), len(given.keys() - wanted)
        return result.fault(
            phrase("case_fault.missed", part=part, missed=missed, extra=extra), label, answer
        )
