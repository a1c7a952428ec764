"""Why dialogues fail: the values and the wordings that were missed when first stated."""

from collections import defaultdict
from dataclasses import dataclass

from msgspec import Struct

from loadeval.core.figures import Count, Share
from loadeval.core.window import OTHER, Window

MAX_CAUSES = 50
# Causes are ranked as if each had this many more statements, all understood. One miss in one try
# then ranks below 400 misses in 500.
_PRIOR_STATEMENTS = 2


class WordingCause(Struct):
    template: str
    stated: Count
    missed: Count
    accuracy: Share


class TemplateCause(Struct):
    slot: str
    template: str
    stated: Count
    missed: Count
    accuracy: Share


class ValueCause(Struct):
    slot: str
    value: str
    stated: Count
    missed: Count
    accuracy: Share
    templates: list[WordingCause]


class Causes(Struct):
    """Each list has the worst first, and leaves out what was never missed."""

    values: list[ValueCause]
    templates: list[TemplateCause]


@dataclass
class _Tally:
    stated: int = 0
    missed: int = 0

    @property
    def accuracy(self) -> float:
        return (self.stated - self.missed) / self.stated

    @property
    def severity(self) -> float:
        return self.missed / (self.stated + _PRIOR_STATEMENTS)

    def figures(self) -> tuple[int, int, float]:
        return self.stated, self.missed, self.accuracy


def find_causes(window: Window) -> Causes:
    by_value: dict[tuple[str, str], _Tally] = defaultdict(_Tally)
    by_template: dict[tuple[str, str], _Tally] = defaultdict(_Tally)
    wordings: dict[tuple[str, str], dict[str, _Tally]] = defaultdict(lambda: defaultdict(_Tally))
    statements = window.details.get("statements", {})
    # Most values are never missed, and there may be thousands, so those get no tally of their own.
    missed = {(slot, value) for slot, _, result, value in statements if result != "right"}
    for (slot, template, result, value), count in statements.items() if missed else ():
        tallies = [by_template[slot, template]]
        if (slot, value) in missed:
            tallies += (by_value[slot, value], wordings[slot, value][template])
        for tally in tallies:
            tally.stated += int(count)
            tally.missed += int(count) if result != "right" else 0

    def of_value(slot: str, value: str) -> ValueCause:
        ways = sorted(wordings[slot, value].items(), key=lambda way: way[1].accuracy)
        templates = [WordingCause(template, *tally.figures()) for template, tally in ways]
        return ValueCause(slot, value, *by_value[slot, value].figures(), templates)

    # Values past the record's limit are pooled as `other`, which names no cause and so comes last.
    values = sorted(_missed(by_value), key=lambda key: key[1] == OTHER)
    templates = _missed(by_template)[:MAX_CAUSES]
    return Causes(
        [of_value(*key) for key in values[:MAX_CAUSES]],
        [TemplateCause(slot, way, *by_template[slot, way].figures()) for slot, way in templates],
    )


def _missed(tallies: dict[tuple[str, str], _Tally]) -> list[tuple[str, str]]:
    keys = [key for key, tally in tallies.items() if tally.missed]
    return sorted(keys, key=lambda key: -tallies[key].severity)
