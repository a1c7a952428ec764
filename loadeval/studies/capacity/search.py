"""The search for the most users at which every gate holds. It sends no load itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from loadeval.core.window import ratio

PRECISION = 0.05
_TESTER = {"limit_cpu", "limit_users", "limit_files", "gate_tester"}
_TOO_SHORT = {"gate_cut_off", "none_ended", "no_turns"}


@dataclass
class Step:
    """One try. `status` is pass, fail, tester (was the limit), short (of data) or unsure."""

    users: int
    status: str
    reasons: list[str]
    folder: str | None = None
    loaded_s: float = 0.0
    turns_per_s: float | None = None
    p50_ms: float | None = None
    p99_ms: float | None = None
    error_rate: float | None = None
    right: dict[str, float | None] = field(default_factory=dict)  # by workload


def step_of(summary: Mapping[str, Any], folder: str) -> Step:
    status, codes = summary["verdict"], {found["code"] for found in summary["findings"]}
    if status == "inconclusive":
        status = "tester" if codes & _TESTER else "short" if codes & _TOO_SHORT else "unsure"
    right = {name: suite["accuracy"] for name, suite in summary["suites"].items()}
    if summary["dialogues"]:
        right["dialogues"] = summary["dialogues"]["success_rate"]
    turns, latency = summary["turns"], summary["latency"]
    return Step(
        summary["run"]["users"],
        status,
        summary["reasons"],
        folder,
        summary["coverage"]["loaded_s"],
        ratio(turns["ok"], summary["coverage"]["loaded_s"]),
        latency["p50_ms"],
        latency["p99_ms"],
        turns["error_rate"],
        right,
    )


@dataclass
class Search:
    """Doubles until a load does not pass, then halves the gap."""

    first: int
    most: int
    steps: list[Step] = field(default_factory=list)

    def bounds(self) -> tuple[int, Step | None]:
        """The most users that passed, and the last try of the least load that did not."""
        loads = sorted({step.users for step in self.steps})
        failed = next((users for users in loads if self._votes(users) <= 0), None)
        held = max((users for users in loads if failed is None or users < failed), default=0)
        above = [step for step in self.steps if step.users == failed and step.status != "pass"]
        return held, above[-1] if above else None

    def next_users(self) -> int | None:
        held, above = self.bounds()
        if not above:
            return None if held >= self.most else min(2 * held or self.first, self.most)
        if not held and above.status in ("short", "unsure"):
            return None  # fewer users would give less data still
        if above.users - held > max(1, PRECISION * held):
            return (held + above.users) // 2
        # One bad moment must not set the limit: the load above is tried again, best of three.
        tries = [step for step in self.steps if step.users == above.users and step.folder]
        lone = len(tries) == 1 and above.status == "fail"
        return above.users if lone or (len(tries) == 2 and not self._votes(above.users)) else None

    def _votes(self, users: int) -> int:
        return sum(1 if step.status == "pass" else -1 for step in self.steps if step.users == users)
