"""Labels that the target never matched, which are often no names of its own."""

from collections.abc import Iterator

from loadeval.messages.phrase import Phrase, Text, phrase
from loadeval.workloads.suite.figures import SuiteScores

# A few names are enough to show ids against names, a misspelling or a remark that was read as data.
_MOST_NAMES = 5


def unmatched_labels(name: str, suite: SuiteScores) -> Iterator[Phrase]:
    confused = {confusion.got for confusion in suite.confusions}
    for labels in (suite.labels, suite.entity_types):
        unmatched = [label for label, its in labels.items() if its.cases and not its.recall]
        unmatched = [label for label in unmatched if label not in confused]
        unknown: list[Text] = [label for label, its in labels.items() if not its.cases]
        # Where every turn failed, the labels are not in question.
        if unmatched and suite.failed < suite.cases:
            shown: list[Text] = [*unmatched[:_MOST_NAMES]]
            yield phrase("labels.unmatched", suite=name, count=len(unmatched), labels=shown)
            if unknown:
                yield phrase("labels.unknown", suite=name, names=unknown[:_MOST_NAMES])
