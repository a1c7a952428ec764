"""Similarity's figures, against scikit-learn."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.workloads.suite.play import FAIL, play

ANSWERS = {"similar": {"score": 0.9}, "different": {"score": 0.1}, "failed": FAIL}
ANSWERS["rejected"] = {"score": 0.9, "rejected": True}


@settings(derandomize=True, deadline=None, max_examples=30)
@given(
    st.lists(st.tuples(st.booleans(), st.sampled_from(list(ANSWERS)))),
    st.sampled_from(list(ANSWERS)),
)
def test_similar_pairs_are_the_positive_class_and_no_answer_is_a_wrong_one(pairs, first):
    metrics = pytest.importorskip("sklearn.metrics")
    pairs = [(True, first), *pairs]
    labels = [label for label, _ in pairs]
    said = [{"similar": True, "different": False}.get(answer, not label) for label, answer in pairs]
    cases = [{"text": "a", "text2": "b", "similar": label} for label in labels]
    got = play("similarity", cases, [ANSWERS[answer] for _, answer in pairs])
    *expected, _ = metrics.precision_recall_fscore_support(
        labels, said, average="binary", zero_division=0
    )
    assert [got["precision"], got["recall"], got["f1"]] == pytest.approx(expected)
    assert got["accuracy"] == pytest.approx(metrics.accuracy_score(labels, said))


@pytest.mark.parametrize(
    ("different", "similar"),
    [
        pytest.param([0.2, 0.4], [0.5], id="0 to 1"),
        pytest.param([], [1], id="similar pairs alone"),
        pytest.param([0.4, 2.4], [2.5, 5], id="0 to 5"),
        pytest.param([], [3, 3.2, 4], id="the upper part of 0 to 5"),
        pytest.param([1, 2.9], [3, 5], id="1 to 5"),
        pytest.param([0, 1], [2, 3], id="0 to 3"),
        pytest.param([1, 3], [4, 7], id="1 to 7"),
        pytest.param([30, 49], [50, 95], id="0 to 100"),
        pytest.param([-1, -0.1], [0, 1], id="-1 to 1"),
    ],
)
def test_grades_are_split_at_the_middle_of_their_scale(different, similar):
    cases = [{"text": "a", "text2": "b", "score": grade} for grade in different + similar]
    replies = [ANSWERS["different"]] * len(different) + [ANSWERS["similar"]] * len(similar)
    assert play("similarity", cases, replies)["accuracy"] == 1
