"""The names under which intents and entity types are counted."""

from collections.abc import Sequence

from loadeval.core.case import Case
from loadeval.core.matching import fold
from loadeval.workloads.suite.values import listed, name

# These take a label's place in the figures.
REJECTED, FAILED, NO_LABEL, OTHER = "(rejected)", "(failed)", "(none)", "(other)"
# A target may invent a new name on every turn, of any length. These limits keep a week's counts
# small: past so many names that no case has, the rest are counted together as `OTHER`.
_MAX_UNKNOWN_NAMES = 100
MAX_NAME_LENGTH = 100
_MAX_COMPARED_LENGTH = 1000


class LabelNames:
    def __init__(self, cases: Sequence[Case]) -> None:
        labels = {label for case in cases for label in listed(case.intent)}
        labels |= {entity.label for case in cases for entity in case.entities or ()}
        # They are sorted, so that every worker chooses the same one of two spellings.
        self._names = {fold(label): label[:MAX_NAME_LENGTH] for label in sorted(map(name, labels))}
        self._max_names = len(self._names) + _MAX_UNKNOWN_NAMES

    def shown(self, label: str) -> str:
        """The label as the data spells it, or else as the target first did."""
        folded = fold(label)[:_MAX_COMPARED_LENGTH]
        if folded not in self._names and len(self._names) < self._max_names:
            self._names[folded] = label[:MAX_NAME_LENGTH] or NO_LABEL
        return self._names.get(folded, OTHER)
