"""The `stability` keys: how resources are judged."""

from loadeval.scenario.base import Seconds, Section, Share


class Stability(Section, kw_only=True):
    warm_up: Seconds | None = None
    budget: Share = 0.05
