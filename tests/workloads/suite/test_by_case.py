"""The counts that let a soak compare each case with itself."""

import pytest

from loadeval.core import measures
from loadeval.core.window import Window
from tests.workloads.suite.play import FAIL, converse, make

CASES = [{"text": f"question number {row}", "intent": "a"} for row in range(4)]
ANSWERS = [{"intent": "a"}, {"intent": "b"}, FAIL, {"intent": "fallback"}]


def wrong_and_right(workload, answer, passes):
    for number in range(passes * workload.size):
        converse(workload, number, answer)
    workload.drain(window := Window())
    return window.items[measures.CASES, "s"].between(0, 8).reshape(4, 2).tolist()


@pytest.mark.parametrize("options", [{}, {"perturb": ["typo"]}])
def test_each_answered_case_is_counted_and_failed_turns_and_twins_are_not(options):
    workload, _ = make("intent", CASES, **options)
    counts = wrong_and_right(workload, lambda talk: ANSWERS[talk.case.row], passes=3)
    assert counts == [[0, 3], [3, 0], [0, 0], [3, 0]]


def test_a_batch_counts_each_of_its_cases():
    items = [{"intent": "a"}, {"intent": "b"}, {"error": "no"}, {"intent": "a"}]
    workload, _ = make("intent", CASES, batch=4)
    counts = wrong_and_right(workload, lambda _: {"items": items}, passes=2)
    assert counts == [[0, 2], [2, 0], [0, 0], [0, 2]]


def test_rows_past_the_limit_are_not_followed(monkeypatch):
    monkeypatch.setattr(measures, "MAX_CASES", 2)
    workload, _ = make("intent", CASES)
    assert wrong_and_right(workload, lambda _: ANSWERS[0], 1) == [[0, 1], [0, 1], [0, 0], [0, 0]]
