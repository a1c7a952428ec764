"""One label, slot value or case that was steadily right early and is steadily wrong late.

A bot that loses one intent of a hundred moves its accuracy by a point, and fails every user who
has that question. A soak repeats its cases, so each can be compared with itself.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from loadeval.analysis.events import Occurrence
from loadeval.analysis.judges import believed_workloads
from loadeval.analysis.run import Run
from loadeval.core import measures
from loadeval.core.conversation import DIALOGUES
from loadeval.core.progress import EventKind
from loadeval.core.statistics import log_table_chance
from loadeval.core.window import MAX_DETAIL_LABELS, Labels, Window
from loadeval.messages.phrase import Phrase, phrase

Key = TypeVar("Key", bound=Hashable)
_STEADILY_RIGHT, _STEADILY_WRONG = 0.9, 0.2
# These are the odds that chance alone makes any one of a run's items look so.
_BY_CHANCE = 0.001
# A label's misses include failed turns, so an era with more of those than this says nothing of it.
_MOST_FAILED_SHARE = 0.2


@dataclass
class _Results:
    """For each item and each era, how often it was wrong and how often right."""

    counts: NDArray[np.float64]
    name: Callable[[int], Phrase]


def items_gone_wrong(run: Run, eras: Sequence[Window]) -> Iterator[Occurrence]:
    """At most one for each workload, which names the clearest and counts them all."""
    eras = [
        e
        for e in eras
        if e.total("turns", None, "ok") >= (1 - _MOST_FAILED_SHARE) * e.total("turns")
    ]
    for workload in believed_workloads(run) if len(eras) > 2 else ():
        if workload == DIALOGUES:
            sources = [_values(eras)]
        else:
            sources = [_labels(eras, workload), _cases(eras, workload)]
        for results in sources:
            if found := _clearest(run, results, eras):
                yield found
                break


def _clearest(run: Run, results: _Results, eras: Sequence[Window]) -> Occurrence | None:
    if not results.counts.size:
        return None
    # Each split is tried. The era at the split is left out, since the change came within it.
    running = results.counts.cumsum(axis=1)
    early, late = running[:, :-2], running[:, -1:] - running[:, 1:-1]
    steady = early[..., 1] >= _STEADILY_RIGHT * np.maximum(early.sum(axis=2), 1)
    steady &= late[..., 0] >= (1 - _STEADILY_WRONG) * np.maximum(late.sum(axis=2), 1)
    if not steady.any():
        return None
    odds = np.zeros(steady.shape)
    odds[steady] = log_table_chance(early[steady], late[steady])
    beyond_chance = odds < np.log(_BY_CHANCE / odds.size)
    if not beyond_chance.any():
        return None
    item, split = map(int, np.unravel_index(odds.argmin(), odds.shape))
    evidence = phrase(
        "evidence.item_wrong",
        item=results.name(item),
        right=float(early[item, split, 1]),
        early=float(early[item, split].sum()),
        wrong=float(late[item, split, 0]),
        late=float(late[item, split].sum()),
        count=int(beyond_chance.any(axis=1).sum()),
    )
    return Occurrence(EventKind.WRONG_ANSWERS, eras[split + 1].start_s, run.total.end_s, evidence)


def _cases(eras: Sequence[Window], suite: str) -> _Results:
    arrays = [era.per_item(measures.CASES, suite) for era in eras]
    rows = (max(array.stop for array in arrays) + 1) // 2
    counts = np.stack([array.between(0, 2 * rows).reshape(rows, 2) for array in arrays], axis=1)
    return _Results(
        counts.astype(float), lambda row: phrase("finding_part.case", suite=suite, row=row + 1)
    )


def _labels(eras: Sequence[Window], suite: str) -> _Results:
    def read(labels: Labels) -> tuple[str, bool] | None:
        its_suite, result, label = labels
        return (label, result == "right") if its_suite == suite and result != "extra" else None

    counts, labels = _of_detail(eras, "labels", read)
    return _Results(counts, lambda at: phrase("finding_part.label", suite=suite, label=labels[at]))


def _values(eras: Sequence[Window]) -> _Results:
    def read(labels: Labels) -> tuple[tuple[str, str], bool]:
        slot, _, result, value = labels
        return (slot, value), result == "right"

    counts, pairs = _of_detail(eras, "statements", read)
    return _Results(
        counts, lambda at: phrase("finding_part.value", slot=pairs[at][0], value=pairs[at][1])
    )


def _of_detail(
    eras: Sequence[Window], detail: str, read: Callable[[Labels], tuple[Key, bool] | None]
) -> tuple[NDArray[np.float64], list[Key]]:
    tables: dict[Key, NDArray[np.float64]] = {}
    # Past the record's limit, an item may have kept its misses and lost its hits.
    if all(len(era.details.get(detail, ())) < MAX_DETAIL_LABELS for era in eras):
        for at, era in enumerate(eras):
            for labels, count in era.details.get(detail, {}).items():
                if result := read(labels):
                    key, right = result
                    if key not in tables:
                        tables[key] = np.zeros((len(eras), 2))
                    tables[key][at, int(right)] += count
    return np.array(list(tables.values())), list(tables)
