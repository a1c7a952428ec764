"""Whether the conversations that could not be judged might have decided a gate."""

from collections.abc import Sequence

from loadeval.analysis.figures import Figures
from loadeval.analysis.gates import GateResult
from loadeval.analysis.paths import Path, meanings_at
from loadeval.analysis.verdict import Part, Status
from loadeval.core.figures import Meaning
from loadeval.scenario.gate import Gate

# Where more conversations than this were lost to the scenario's own hooks or judges, the rest may
# not speak for them.
MAX_LOST_SHARE = 0.1
# Further digits are only rounding, which must not move a figure off its limit.
_EXACT_DIGITS = 12


def too_many_lost(lost: float, others: float) -> bool:
    return lost > MAX_LOST_SHARE * (lost + others)


def could_decide(
    lost: float, judged: float, workload: Path, gates: Sequence[GateResult], most_lost: float
) -> bool:
    """Whether a gate that holds might not, had all the lost conversations gone wrong."""
    for gate in gates:
        applies = gate.path[: len(workload)] == workload or gate.path[0] == "answers"
        holds = gate.part is Part.RIGHT and gate.status is Status.PASS
        if applies and holds and could_turn(gate, lost, judged):
            return True
    return lost / (lost + judged) > most_lost


def could_turn(gate: GateResult, lost: float, judged: float, values: Sequence[float] = ()) -> bool:
    """Whether the gate would go the other way with all the lost conversations wrong, or all right.

    `values` are the least and the most that its figure may be without them, if that is in doubt.
    """
    meanings, share = meanings_at(Figures, gate.path), lost / (lost + judged)
    low, high = values or [gate.value or 0] * 2
    if Meaning.COUNT in meanings:
        high += lost
    elif Meaning.SHARE in meanings:
        low, high = low - low * share, high + (1 - high) * share
    else:
        low, high = low - abs(low) * share, high + abs(high) * share
    holds = Gate(gate.gate).holds
    bounds = (round(bound, _EXACT_DIGITS) for bound in (low, high))
    return any(holds(bound) != (gate.status is Status.PASS) for bound in bounds)
