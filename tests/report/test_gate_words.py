"""Gates and rates as people write them."""

import pytest

from loadeval.analysis.figures import Figures
from loadeval.analysis.gate_units import unit_of
from loadeval.analysis.gates import GateResult, gate_findings
from loadeval.analysis.paths import meanings_at
from loadeval.analysis.verdict import Part, Status
from loadeval.messages.formatting import percent
from loadeval.messages.phrase import render
from loadeval.report.gate_words import margin, measured, requirement
from loadeval.scenario.gate import Gate


def result_of(text, value):
    gate = Gate(text)
    return GateResult(
        gate=text,
        path=gate.path,
        part=Part.UP,
        default=False,
        status=Status.PASS if gate.holds(value) else Status.FAIL,
        doubt=None,
        value=value,
        limit=gate.limit,
        unit=unit_of(gate.path, meanings_at(Figures, gate.path)),
        margin=gate.margin(value),
        period=None,
    )


@pytest.mark.parametrize(
    ("gate", "value", "words"),
    [
        ("dialogues.success_rate >= 0.95", 0.972, "Dialogue success at least 95%: 97.2%"),
        ("dialogues.success_rate >= 95%", 0.9499996, "Dialogue success at least 95%: 94.99996%"),
        ("answers.right_share > 99.9%", 0.9999996, "Answered right over 99.9%: 99.99996%"),
        ("turns.error_rate <= 0.001", 1 / 12e3, "Failed turns at most 0.1%: 0.0083% (1 in 12,000)"),
        ("turns.error_rate == 0", 0, "Failed turns exactly 0%: 0%"),
        ("latency.max_ms < 5000", 81234.5678, "Slowest turn under 5,000 ms: 81,235 ms"),
        ("latency.p50_ms < 90 in every 5m", 8, "Median latency under 90 ms in every 5m: 8 ms"),
        ("first_token.p99_ms < 9 during up", 8, "First token (p99) under 9 ms during up: 8 ms"),
        ("suites.songs.ndcg >= 0.8", 0.91234, "NDCG of songs at least 0.8: 0.9123"),
        ("dialogues.slot_accuracy.f1 > 0.5", 0.75, "Accuracy of the slot f1 over 50%: 75%"),
        ("cost.total < 5", 1.25, "Cost in all under 5: 1.25"),
        ("turns.failed < 5", 2, "turns.failed under 5: 2"),
    ],
)
def test_a_gate_reads_as_a_sentence(gate, value, words):
    result = result_of(gate, value)
    assert f"{requirement(result)}: {measured(result)}" == words


def test_a_failed_gate_gives_people_a_percentage_and_scripts_the_number():
    result = result_of("suites.faq.recall >= 0.9", 0.8723)
    [found] = gate_findings([result])
    assert "it was 87.23% in" in str(found.text) and found.values["value"] == "0.8723"
    assert str(margin(result)) == "-2.77 points"
    assert render(requirement(result), "zh") == "faq 的召回率不低于 90%"


def test_a_tiny_share_keeps_two_digits():
    shares = (0, 1 / 12e3, 0.00012, 0.0012, 0.12344, 0.999999, 1)
    assert " ".join(map(percent, shares)) == "0% 0.0083% 0.012% 0.12% 12.34% >99.99% 100%"
