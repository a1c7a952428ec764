"""Which of a table's columns is which field of a case."""

from collections.abc import Collection, Mapping, Sequence
from difflib import get_close_matches

from loadeval.core.case import LABELS
from loadeval.datasets.header import name_key
from loadeval.scenario.source import FIELDS

# Every function reads these fields, beside its own labels.
_COMMON_FIELDS = ("text", "id", "turns", "intent", "reject", "class", "business", "source")
_ALIASES = {
    "text": "query utterance utt sentence question input prompt message text1 text_a sentence1 "
    "question1 query1 文本 句子 问题 语料",
    "text2": "text_b sentence2 question2 query2",
    "id": "qid query_id query-id _id 编号",
    "intent": "intents intent_name expected_intent 意图",
    "entities": "expected_entities 实体",
    "reject": "rejected should_reject oos out_of_scope 拒识",
    "sensitive": "is_sensitive 敏感",
    "similar": "is_duplicate is_similar",
    "score": "similarity similarity_score",
    "answer": "answers expected expected_answer reference 答案",
}
# What a column that only says "label" holds depends on the function.
_LABEL_NAMES = ["label", "labels", "标签"]
_FIELD_OF_LABEL = {
    "intent": "intent",
    "rejection": "intent",
    "sensitive": "sensitive",
    "retrieval": "relevant",
    "similarity": "score",
    "reasoning": "answer",
}
# A name this like a label is one letter off it, as `entites` is.
_MISSPELT_SIMILARITY = 0.87


class ColumnMatcher:
    """The fields that one suite reads. Its other columns are carried along, unjudged."""

    def __init__(self, function: str, mapped: Mapping[str, str], own_judge: bool = False) -> None:
        self.labels = LABELS[function]
        self.mapped = {name_key(column): field for field, column in mapped.items()}
        self.fields = set(FIELDS) if own_judge else {*_COMMON_FIELDS, *self.labels, *mapped}
        if function == "similarity":
            self.fields.add("text2")
        if "number" in self.fields:
            self.fields.add("tolerance")
        # Of two names for a field, the one in the earlier list wins.
        self.aliases = {
            field: [names.split()] for field, names in _ALIASES.items() if field in self.fields
        }
        if label := _FIELD_OF_LABEL.get(function):
            self.aliases.setdefault(label, []).append(_LABEL_NAMES)
        if function == "intent":
            self.aliases["intent"].append(["category", "类别"])

    def names(self) -> list[str]:
        """All that a header might hold."""
        aliases = [name for lists in self.aliases.values() for names in lists for name in names]
        return [*self.mapped, *self.fields, *aliases]

    def match(self, columns: Sequence[str]) -> dict[str, str]:
        """The field of each column that has one. Raises ValueError where that is unclear."""
        # The suite's `columns` choose first, then the fields' own names, and then their aliases.
        free = {name_key(column): column for column in columns}
        found = {field: free.pop(key) for key, field in self.mapped.items() if key in free}
        for field in self.fields - set(self.mapped.values()):
            if field in free:
                found[field] = free.pop(field)
        for field, lists in self.aliases.items():
            for names in lists:
                if field in found or field in self.mapped.values():
                    break
                # A pair that has a flag needs no grade, so its `label` is left alone.
                if field == "score" and "similar" in found:
                    break
                rivals = [free.pop(name) for name in names if name in free]
                if len(rivals) > 1:
                    raise ValueError(
                        f"either '{rivals[0]}' or '{rivals[1]}' may be the {field}; "
                        f"say which, like `columns: {{{field}: {rivals[0]}}}`"
                    )
                if rivals:
                    found[field] = rivals[0]
        self._refuse_misspelt(free)
        return {column: field for field, column in found.items()}

    def _refuse_misspelt(self, free: Collection[str]) -> None:
        """A label under a misspelt name would go unjudged, and its case would pass."""
        labels = [label for label in (*self.labels, "reject") if label not in self.mapped.values()]
        for key in free:
            if key in FIELDS:
                continue
            if near := get_close_matches(key, labels, 1, cutoff=_MISSPELT_SIMILARITY):
                raise ValueError(f"did you mean '{near[0]}' by '{key}'? If not, rename it")
