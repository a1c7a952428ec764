"""How far a cost can be trusted: for a gate, for a comparison, and in words."""

from collections.abc import Iterator

from loadeval.analysis.figures import Figures
from loadeval.analysis.tokens import Cost
from loadeval.analysis.verdict import Finding, Part, Status, finding
from loadeval.messages.phrase import phrase
from loadeval.scenario.root import Scenario

COST = "cost"
AMOUNTS = ("total", "per_conversation", "per_success")
# Past this share of estimates, the server's own counts cannot speak for the rest.
_MOST_ESTIMATED = 0.1


def is_mostly_counted(cost: Cost) -> bool:
    return _unsure_share(cost) <= _MOST_ESTIMATED


def bounds(cost: Cost, amount: float) -> tuple[float, float]:
    """The least and the most that one of the amounts may truly be, given its estimated part.

    An estimate cannot see what the server adds to a prompt, or its hidden reasoning. So a request
    with no count may have cost nothing, or as much as the counted ones did.
    """
    counted = amount * (1 - (cost.estimated_share or 0))
    if not is_mostly_counted(cost):
        return counted, float("inf")
    return counted, max(amount, counted / (1 - _unsure_share(cost)))


def _unsure_share(cost: Cost) -> float:
    return max(cost.estimated_share or 0, cost.uncounted_share or 0)


def cost_findings(scenario: Scenario, figures: Figures) -> Iterator[Finding]:
    cost = figures.cost
    if scenario.price and figures.turns.total and cost.total is None:
        yield finding(Part.UP, Status.NOT_JUDGED, phrase("cost.no_tokens"))
    elif cost.estimated_share:
        yield finding(Part.UP, Status.NOTE, phrase("cost.estimated", share=cost.estimated_share))
