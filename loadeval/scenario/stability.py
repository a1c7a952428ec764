"""The `stability` keys: every limit that the verdict applies when the scenario gives no gate.

docs/reference/verdict.md explains each.
"""

from typing import Annotated

from msgspec import Meta, field

from loadeval.scenario.base import Seconds, Section, Share

Size = Annotated[float, Meta(ge=0, le=1e6)]


class Stability(Section, kw_only=True):
    # Ageing and leaks are judged after this. By default it is 20% of the run, and 6 hours at most.
    warm_up: Seconds | None = None

    # These judge the part `up`.
    error_rate: Share = 0.01
    error_rise: Share = 0.005
    shortest_incident: Seconds = field(default_factory=lambda: Seconds(1))
    longest_incident: Seconds = field(default_factory=lambda: Seconds(30))
    incident_share: Share = 0.001
    parked_share: Share = 0.1

    # These judge the part `fast`. A change must pass both its share and its milliseconds.
    slower_by: Size = 0.3
    slower_by_ms: Size = 15
    shortest_spell: Seconds = field(default_factory=lambda: Seconds(5))
    spell_factor: Annotated[float, Meta(ge=1, le=1e6)] = 3
    spell_ms: Size = 50
    spell_share: Share = 0.01

    # These judge the part `right`.
    wrong_under: Share = 0.5
    right_above: Share = 0.8
    accuracy_fall: Share = 0.03
    spell_accuracy_fall: Share = 0.2

    # This judges the part `steady`. It is a share of the level, over the standard's duration.
    budget: Share = 0.05

    def __post_init__(self) -> None:
        if self.wrong_under > self.right_above:
            raise ValueError("wrong_under cannot be more than right_above")
