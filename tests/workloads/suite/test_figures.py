"""The formulas, against hand calculations and reference libraries."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import binomtest, pearsonr
from seqeval.metrics import classification_report
from seqeval.metrics.sequence_labeling import get_entities
from sklearn import metrics

from loadeval.core.window import Window
from loadeval.messages.plain import as_plain
from loadeval.workloads.suite.figures import REQUIRED, suite_scores
from tests.workloads.suite.play import FAIL, make, play

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
few = settings(max_examples=40)


def test_headline_figures_by_hand():
    valid, invalid = {"text": "x", "intent": "a"}, {"text": "x", "reject": True}
    right, wrong, rejected = {"intent": "a"}, {"intent": "b"}, {"rejected": True}
    replies = [right] * 7 + [wrong] * 3 + [rejected] * 2 + [FAIL]
    replies += [rejected] * 4 + [wrong] * 2 + [FAIL]
    got = play("intent", [valid] * 13 + [invalid] * 7, replies)
    assert [got[key] for key in ("right", "wrong", "rejected", "failed")] == [11, 5, 2, 2]
    assert got["precision"] == 7 / 14
    assert got["precision_literal"] == 7 / 13
    assert got["recall"] == 7 / 13
    assert got["rejection_rate"] == 4 / 7
    assert got["accuracy"] == 11 / 20
    assert got["f1"] == approx(14 / 27)
    assert got["mrr"] is got["ndcg"] is None
    assert got["confusions"][0] == {"expected": "a", "got": "b", "count": 3}


@few
@given(st.lists(st.tuples(st.sampled_from("abc-"), st.sampled_from("abcd-")), min_size=1))
def test_intents_agree_with_sklearn(pairs):
    pairs = [("a", "b"), *pairs]
    cases = [{"text": "x", **({"reject": True} if t == "-" else {"intent": t})} for t, _ in pairs]
    got = play("intent", cases, [{"intent": p.replace("-", "nlu_fallback")} for _, p in pairs])
    true, predicted = zip(*pairs, strict=True)
    scores = metrics.precision_recall_fscore_support
    micro = scores(true, predicted, labels=list("abcd"), average="micro")
    assert [got["precision"], got["recall"], got["f1"]] == approx(micro[:3])
    assert got["accuracy"] == approx(metrics.accuracy_score(true, predicted))
    labels = sorted(set(true) - {"-"})
    by_label = scores(true, predicted, labels=labels)
    assert got["macro_f1"] == approx(by_label[2].mean())
    for label, *expected in zip(labels, *by_label, strict=True):
        ours = got["labels"][label]
        assert [ours[key] for key in ("precision", "recall", "f1", "cases")] == approx(expected)


@few
@given(st.lists(st.tuples(st.booleans(), st.booleans())))
def test_sensitive_text_is_sklearns_positive_class(pairs):
    true, flagged = zip((True, False), *pairs, strict=True)
    cases = [{"text": "x", "sensitive": label} for label in true]
    got = play("sensitive", cases, [{"sensitive": flag} for flag in flagged])
    expected = metrics.precision_recall_fscore_support(true, flagged, average="binary")
    assert [got["precision"], got["recall"], got["f1"]] == approx(expected[:3])
    assert got["accuracy"] == approx(metrics.accuracy_score(true, flagged))


TAG = st.sampled_from(["O", "B-city", "I-city", "B-date", "I-date"])


@few
@given(st.lists(st.lists(st.tuples(TAG, TAG), min_size=1, max_size=8), max_size=8))
def test_spans_agree_with_seqeval(sentences):
    sentences = [[("B-city", "B-date"), ("B-date", "B-city")], *sentences]
    true, predicted = ([[pair[side] for pair in tags] for tags in sentences] for side in (0, 1))

    def spans(tags):
        return [{"entity": kind, "start": a, "end": b + 1} for kind, a, b in get_entities(tags)]

    cases = [{"text": "字" * len(tags), "entities": spans(tags)} for tags in true]
    got = play(
        "entities", cases, [{"entities": spans(tags)} for tags in predicted], entity_match="span"
    )
    report = classification_report(true, predicted, output_dict=True, zero_division=0)
    for key, ours in {"micro avg": got["entities"], **got["entity_types"]}.items():
        expected = [report[key][name] for name in ("precision", "recall", "f1-score", "support")]
        assert [ours[name] for name in ("precision", "recall", "f1", "cases")] == approx(expected)


@few
@given(
    st.lists(st.integers(0, 3), min_size=6, max_size=6),
    st.permutations(range(6)),
    st.sampled_from([None, 1, 3]),
    st.booleans(),
)
def test_ndcg_agrees_with_sklearn(grades, order, cutoff, exponential):
    case = {"text": "x", "relevant": {str(item): grade for item, grade in enumerate(grades)}}
    gain = "exponential" if exponential else "linear"
    got = play("retrieval", [case], [{"results": list(order)}], cutoff=cutoff, gain=gain)
    gains = [2**grade - 1 if exponential else grade for grade in grades]
    scores = [-order.index(item) for item in range(6)]
    assert got["ndcg"] == approx(metrics.ndcg_score([gains], [scores], k=cutoff))


@few
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 100))))
def test_correlation_agrees_with_scipy(pairs):
    grades, scores = zip((0, 3), (5, 90), *pairs, strict=True)
    cases = [{"text": "a", "text2": "b", "score": grade} for grade in grades]
    got = play("similarity", cases, [{"score": score / 100} for score in scores])
    assert got["pearson"] == approx(pearsonr(grades, scores)[0], abs=1e-9)
    agree = [(grade >= 2.5) == (score >= 50) for grade, score in zip(grades, scores, strict=True)]
    assert got["accuracy"] == approx(sum(agree) / len(agree))


def test_correlation_is_lowered_by_failures_and_zero_for_a_constant():
    cases = [{"text": "a", "text2": "b", "score": grade} for grade in (0, 1, 2, 5)]
    replies = [{"score": 0.0}, {"score": 0.2}, {"score": 0.4}, FAIL]
    assert play("similarity", cases, replies)["pearson"] == approx(0.75)
    assert play("similarity", cases, [{"score": 0.1}] * 4, passes=50)["pearson"] == 0


def test_repeats_do_not_narrow_an_interval():
    cases, replies = (
        [{"text": "x", "intent": "a"}] * 20,
        [{"intent": x} for x in "a" * 15 + "b" * 5],
    )
    expected = binomtest(15, 20).proportion_ci(method="wilson")
    for passes in (1, 30):
        interval = play("intent", cases, replies, passes)["intervals"]["recall"]
        assert (interval["low"], interval["high"]) == approx(expected, abs=1e-6)


CASES = {
    "intent": {"intent": "a"},
    "entities": {"entities": [{"entity": "a", "value": "x"}]},
    "sensitive": {"sensitive": True},
    "rejection": {"reject": True},
    "retrieval": {"relevant": ["a"]},
    "similarity": {"text2": "y", "score": 1},
}


@pytest.mark.parametrize("function", REQUIRED)
@pytest.mark.parametrize("reply", [FAIL, {"buttons": ["?"]}, {"rejected": True}])
def test_a_useless_target_earns_zero_and_not_none(function, reply):
    got = play(function, [{"text": "x", **CASES.get(function, {"forbids": "a"})}], [reply])
    earned = float(reply == {"rejected": True} and function in ("sensitive", "rejection"))
    for figure in ("accuracy", *REQUIRED[function]):
        assert got[figure] == earned

    def shape(figures):
        closed = {k: v for k, v in figures.items() if k not in ("labels", "entity_types", "lines")}
        return {k: shape(v) if isinstance(v, dict) else None for k, v in closed.items()}

    empty = as_plain(suite_scores(Window(), make(function, [{"text": "x", "reject": True}])[1], 1))
    assert shape(empty) == shape(json.loads(json.dumps(got, allow_nan=False)))
    assert empty["accuracy"] is empty["precision"] is None


@given(st.lists(st.tuples(st.sampled_from("ab-"), st.sampled_from("ab-")), min_size=1), st.data())
def test_a_failed_turn_never_raises_a_figure(pairs, data):
    cases = [{"text": "x", "reject": t == "-", "intent": t} for t, _ in pairs]
    replies = [{"intent": p, "rejected": p == "-", "ranking": [p, "a"]} for _, p in pairs]
    before = play("intent", cases, replies)
    replies[data.draw(st.integers(0, len(pairs) - 1))] = FAIL
    after = play("intent", cases, replies)
    for figure in before["intervals"]:
        assert (after[figure] or 0) <= (before[figure] or 0) + 1e-12
