"""Table 3's footnotes, and efficiency by text."""

import pytest

from loadeval.core.window import Window
from loadeval.standard.text_times import text_times
from loadeval.workloads.suite.efficiency import efficiency_of
from tests.workloads.suite.play import FAIL, converse, make, play

ROME = [{"entity": "city", "value": "Rome"}]


def test_an_intent_case_is_scored_on_what_it_has_to_extract():
    labelled = [ROME, ROME, ROME, [], None]
    cases = [{"text": "to Rome", "intent": "go", "entities": its} for its in labelled]
    wrong_intent = {"intent": "stay", "entities": ROME}
    answers = [wrong_intent, {"intent": "go", "entities": []}, FAIL]
    answers += [{"intent": "stay", "entities": []}, {"intent": "go"}]
    got = play("intent", cases, answers)
    assert (got["recall"], got["table_3"]["recall"], got["table_3"]["precision"]) == (0.2, 0.4, 0.4)


def test_a_multi_turn_case_is_scored_on_its_last_reply():
    def case(first, last):
        return {"turns": [{"text": "a", "answer": first}, {"text": "b", "answer": last}]}

    # The last case has no goal, so its one expectation decides.
    cases = [case("yes", "yes"), case("no", "yes"), case("yes", "no"), case("no", None)]
    got = play("multi_turn", cases, lambda _: {"text": "yes"})
    assert (got["accuracy"], got["table_3"]["accuracy"]) == (0.25, 0.5)


def test_other_functions_have_no_footnote():
    got = play("entities", [{"text": "to Rome", "entities": ROME}], [{"entities": ROME}])
    assert (got["recall"], got["table_3"]["recall"]) == (1, None)


def timed(workload, answer):
    """A case takes 100 ms for each of its row's number, and a twin takes a minute."""
    judge = workload.judge

    def judge_with_times(talk):
        for reply in talk.replies:
            reply.latency_ns = 60 * 10**9 if talk.variant else (talk.case.row + 1) * 10**8 - 1000
        return judge(talk)

    workload.judge = judge_with_times
    for number in range(2 * workload.size):
        converse(workload, number, answer)
    workload.drain(window := Window(end_s=1))
    return efficiency_of(window, "s", [100, 200]), list(text_times([window])["s"])


CASES = [{"text": f"问题 number {row}", "intent": "a"} for row in range(4)]  # Each is 15 bytes.


@pytest.mark.parametrize("options", [{}, {"perturb": ["typo"]}])
def test_efficiency_leaves_out_twins_and_failed_turns(options):
    workload, _ = make("intent", CASES, **options)
    got, texts = timed(workload, lambda talk: FAIL if talk.case.row == 3 else {"intent": "a"})
    assert (got.texts, got.mean_ms) == (6, 199.999)
    assert got.text_kb_per_s == pytest.approx(15 / 1024 / 0.199999)
    assert [band.share for band in got.bands] == [1 / 3] * 3
    assert texts == [(1, 2, 99.999), (2, 2, 199.999), (3, 2, 299.999)]


def test_a_batchs_time_is_shared_among_its_texts():
    workload, _ = make("intent", CASES, batch=4)
    got, _ = timed(workload, lambda _: {"items": [{"intent": "a"}] * 4})
    assert (got.texts, got.mean_ms) == (8, 99.999 / 4)
    assert got.text_kb_per_s == pytest.approx(60 / 1024 / 0.099999)
