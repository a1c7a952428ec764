"""Labels that no reply matched are named, since they may be ids or remarks."""

from types import SimpleNamespace

from loadeval.analysis.label_notes import unmatched_labels
from loadeval.workloads.suite.figures import Confusion, ItemFigures

MISSED, EXTRA, RIGHT = ItemFigures(2, 0, 0, 0), ItemFigures(0, 0, None, 0), ItemFigures(2, 1, 1, 1)


def notes(labels, confusions=(), failed=0):
    suite = SimpleNamespace(
        labels=labels, entity_types={}, confusions=confusions, failed=failed, cases=4
    )
    return [note.values for note in unmatched_labels("s", suite)]


def test_ids_against_names():
    unmatched, unknown = notes({"11": MISSED, "greet": RIGHT, "book": EXTRA})
    assert (unmatched["labels"], unknown["names"]) == (["11"], ["book"])


def test_a_label_is_not_in_question_if_the_target_gave_it_or_every_turn_failed():
    assert notes({"a": MISSED, "b": RIGHT}, [Confusion("b", "a", 1)]) == []
    assert notes({"a": MISSED}, failed=4) == []
