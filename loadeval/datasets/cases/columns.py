"""Which of a table's columns is which field of a case."""

import re
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

from loadeval.core.case import LABELS, takes_turns
from loadeval.datasets.cases import column_names
from loadeval.datasets.tables.header import name_key
from loadeval.scenario.source import FIELDS
from loadeval.scenario.suite import NO_JUDGE, Suite

# A case is sent from these fields.
SENT_FIELDS = frozenset({"text", "turns", "examples"})
# These say where a case belongs, and no score depends on them.
_DESCRIBING_FIELDS = ("id", "class", "business", "source")
# Every function reads these fields, beside its own labels.
_COMMON_FIELDS = ("text", "turns", "intent", "reject", *_DESCRIBING_FIELDS)
# In these functions a turn leans on those before it, so rows that share an id are one dialogue.
DIALOGUE_FUNCTIONS = ("multi_turn", "editing", "correction", "guidance")
# A name this like a label is one letter off it, as `entites` is.
_MISSPELT_SIMILARITY = 0.87


def _as_alias(column: str) -> str:
    """So `Expected Intent` is `expected_intent`."""
    return name_key(column).replace(" ", "_")


class ColumnMatcher:
    """The fields that one suite reads. Its other columns are carried along, unjudged."""

    def __init__(self, suite: Suite, unjudged: Collection[str]) -> None:
        """`unjudged` are the function's labels that the target's replies cannot show."""
        self.function = function = suite.function
        self.mapped = {name_key(name): field for field, name in suite.named_columns.items()}
        self._chosen = suite.columns.keys()
        self._main_label = column_names.FIELD_OF_LABEL.get(function, "answer")
        self.fields = {*(FIELDS if suite.judge else _COMMON_FIELDS), *LABELS[function]}
        self.fields |= {"turn", "speaker", "examples", *self.mapped.values()}
        if function == "similarity":
            self.fields.add("text2")
        if "number" in self.fields:
            self.fields.add("tolerance")
        if suite.split:
            self.fields.add("split")
        if takes_turns(function):
            self.fields.add("dialogue")
        # A column that fills any other field is read if it can be, and never blocks the suite.
        self.needed = {*SENT_FIELDS, "text2"}
        if suite.judge_hook:
            self.needed |= set(FIELDS).difference(_DESCRIBING_FIELDS)
        elif suite.judge != NO_JUDGE:
            # A rejection suite has no label of its own, but an intent may say what to reject.
            self.needed |= {*(LABELS[function] or ["intent"]), "reject", "tolerance"} - {*unjudged}
        self._labels = [label for label in (*LABELS[function], "reject") if label in self.needed]
        self.label_names = {name for _, names in self._names_of_labels() for name in names.split()}

    def names(self) -> list[str]:
        """All the names that a header might hold."""
        aliases = " ".join(names for _, names in self._aliases()).split()
        return [*self.mapped, *self.fields, *aliases, *column_names.EXPECTED_RESULT.split()]

    def match(self, columns: Sequence[str], in_turn: bool = False) -> dict[str, str]:
        """The field of each column that has one. Raises ValueError where that is unclear."""
        # The suite's `columns` choose first, then the fields' own names, and then their aliases.
        free = {name_key(column): column for column in columns}
        found = {field: free.pop(key) for key, field in self.mapped.items() if key in free}
        for key in self.mapped:
            # The column that a path starts from has its use, and fills no field by its name.
            free.pop(re.split(r"[.\[]", key)[0].strip('"'), None)
        free = {_as_alias(column): column for column in free.values()}

        def take(field: str, names: str) -> None:
            # A turn has its own text, whatever the row's is called.
            if field in found or (field in self._chosen and not (in_turn and field == "text")):
                return
            rivals = [name for name in names.split() if name in free]
            if len(rivals) > 1 and field in {*self.needed, "split"}:
                first, second = free[rivals[0]], free[rivals[1]]
                raise ValueError(
                    f"either '{first}' or '{second}' may be the {field}; "
                    f"say which, like `columns: {{{field}: {first}}}`"
                )
            if rivals:
                found[field] = free.pop(rivals[0])

        for field, names in self._aliases():
            if field in self._labels:
                expected = (n for n in names.split() if n.startswith(column_names.EXPECTED))
                take(field, " ".join(expected))
        for field in self.fields - {"dialogue", "examples"}:
            take(field, field)
        for field, names in self._aliases():
            # A pair that has a flag needs no grade, so its `label` is left alone.
            if field != "score" or "similar" not in found:
                take(field, names)
        fallbacks = (
            (("text", column_names.TEXT_OF_A_TURN),) if in_turn else column_names.TEXT_FALLBACKS
        )
        for field, names in fallbacks:
            for name in names.split():
                if SENT_FIELDS.isdisjoint(found):
                    take(field, name)
        if "dialogue" in self.fields:
            take("dialogue", "dialogue")
        if "examples" in found:
            for name in column_names.INTENT_OF_EXAMPLES.split():
                take("intent", name)
        if found.keys().isdisjoint(LABELS[self.function]) and self._labels:
            take(self._main_label, column_names.EXPECTED_RESULT)
        self._refuse_misspelt(free)
        field_of = {column: field for field, column in found.items()}
        return {column: field_of[column] for column in columns if column in field_of}

    def passed_over(self, unused: Collection[str]) -> Iterator[tuple[str, str]]:
        """Each label with an unused column whose name would also have made it that label."""
        for field, names in self._names_of_labels():
            if field not in self._chosen:
                yield from ((field, name) for name in unused if _as_alias(name) in names.split())

    def _names_of_labels(self) -> Iterator[tuple[str, str]]:
        """Each judged label with each rank of its aliases, and then with its own name."""
        yield from ((field, names) for field, names in self._aliases() if field in self._labels)
        yield from ((label, label) for label in self._labels)

    def _aliases(self) -> Iterator[tuple[str, str]]:
        """Each rank of names with its field, in the order in which they choose."""
        for field, ranks in column_names.ALIASES.items():
            if field in self.fields:
                yield from ((field, names) for names in ranks)
        if self.function in ("intent", "entities"):
            yield from (("entities", names) for names in column_names.OF_EXTRACTION)
        if field_of_label := column_names.FIELD_OF_LABEL.get(self.function):
            yield field_of_label, column_names.LABEL
        if self.function not in ("entities", "retrieval") and self._main_label in self.fields:
            yield self._main_label, column_names.TRUE_LABEL
        if self.function == "intent":
            yield from (("intent", names) for names in column_names.CATEGORY)
        yield "class", "类别"

    def _refuse_misspelt(self, free: Collection[str]) -> None:
        """A label under a misspelt name would go unjudged, and its case would pass."""
        labels = [label for label in self._labels if label not in self._chosen]
        for key in free:
            if key in FIELDS:
                continue
            if near := get_close_matches(key, labels, 1, cutoff=_MISSPELT_SIMILARITY):
                raise ValueError(
                    f"did you mean '{near[0]}' by '{key}'? If so, say `columns: "
                    f"{{{near[0]}: {key}}}`, and if not, `columns: {{{near[0]}: null}}`"
                )
