"""Cost and its gates, on windows made by hand."""

import pytest

from loadeval.analysis.figures import figures_of
from loadeval.analysis.gates import judge_gates
from loadeval.core.errors import InputError
from loadeval.core.window import Window
from loadeval.run.plan import make_plan
from loadeval.studies.compare.noise import Sample, cost_change
from tests.support.cli import write_scenario

PRICE = {"prompt": 3, "completion": 15}
# At that price these cost 6 + 1.5.
COUNTED = {("tokens", "prompt"): 2_000_000, ("tokens", "completion"): 100_000}


@pytest.fixture
def judged(tmp_path):
    def judge(counts, gate="cost.total < 100", price=PRICE, outcomes=None, cut_off=0):
        keys = {"gates": [gate]} | ({"price": price} if price else {})
        plan = make_plan(write_scenario(tmp_path, "http://127.0.0.1:1", **keys), "run", 60, {})
        window = Window(0, 60, 60)
        outcomes = outcomes or {"success": 75, "failed_turn": 25}
        for outcome, count in outcomes.items():
            window.count("dialogues", ("guided", outcome), count)
        usual = {("turns", "dialogues", "ok"): 300, ("slots_shown",): 1}
        usual |= {("ended", "dialogues"): 100, ("started",): 100 + cut_off}
        for (name, *labels), count in (usual | counts).items():
            window.count(name, tuple(labels), count)
        figures = figures_of(window, plan.scenario, plan.manifest)
        return figures.cost, judge_gates(plan.scenario, figures, {})[0]

    return judge


def test_failed_and_cut_off_conversations_are_paid_for(judged):
    cost, gate = judged(COUNTED, cut_off=10)
    assert (cost.total, cost.per_conversation, cost.per_success) == (7.5, 0.075, 0.1)
    assert gate.status == "pass"


@pytest.mark.parametrize(("price", "total"), [({}, 9), ({"cached": 0.3}, 6.3), ({"cached": 0}, 6)])
def test_cached_tokens_and_hidden_reasoning(judged, price, total):
    counts = COUNTED | {("cached_tokens",): 1_000_000, ("hidden_tokens",): 100_000}
    assert judged(counts, price=PRICE | price)[0].total == pytest.approx(total)


def test_a_sample_stands_for_all_conversations(judged):
    cost, _ = judged(COUNTED, outcomes={"success": 5, "wrong_value": 5, "not_judged": 90})
    assert (cost.successes, cost.per_success) == (50, 0.15)


def test_no_tokens_or_no_success_is_no_figure_and_no_pass(judged):
    cost, gate = judged({})
    assert (cost.total, cost.per_conversation, gate.status) == (None, None, "inconclusive")
    cost, gate = judged(COUNTED, "cost.per_success < 1", outcomes={"wrong_value": 100})
    assert (cost.total, cost.per_success, gate.status) == (7.5, None, "inconclusive")


@pytest.mark.parametrize("limit", [0.1, 100])
def test_estimates_alone_decide_no_gate(judged, limit):
    counts = {("tokens", "estimated"): 2_100_000, ("estimated_completion_tokens",): 100_000}
    cost, gate = judged(counts | {("uncounted_requests",): 300}, f"cost.total < {limit}")
    assert (cost.total, cost.estimated_share, gate.doubt) == (7.5, 1, "estimated")


@pytest.mark.parametrize(
    ("uncounted", "limit", "status"),
    [(15, 8, "pass"), (15, 7.6, "inconclusive"), (150, 100, "inconclusive"), (150, 7, "fail")],
)
def test_an_uncounted_request_may_have_cost_as_much_as_any(judged, uncounted, limit, status):
    counts = COUNTED | {("tokens", "estimated"): 100, ("uncounted_requests",): uncounted}
    assert judged(counts, f"cost.total < {limit}")[1].status == status


@pytest.mark.parametrize(("limit", "status"), [(0.07, "inconclusive"), (0.06, "fail")])
def test_cut_off_conversations_alone_fail_no_gate(judged, limit, status):
    assert judged(COUNTED, f"cost.per_conversation < {limit}", cut_off=20)[1].status == status


def test_a_gate_on_cost_needs_a_price(judged):
    with pytest.raises(InputError, match="needs the scenario's `price`"):
        judged(COUNTED, price=None)


@pytest.mark.parametrize(("conversations", "is_proved"), [(4, False), (400, True)])
def test_a_short_comparison_needs_many_conversations(conversations, is_proved):
    change = cost_change(Sample(1.0, conversations), Sample(1.5, conversations))
    assert (change.amount > change.up) is is_proved
