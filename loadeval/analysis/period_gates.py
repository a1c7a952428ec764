"""Gates that are held over every period: one fold over the windows."""

from collections import deque
from collections.abc import Callable

from loadeval.analysis.figures import Figures
from loadeval.analysis.history import total_of
from loadeval.analysis.paths import value_at
from loadeval.core.progress import WorstPeriod
from loadeval.core.window import Window
from loadeval.scenario.gate import Gate

# A period slides by this part of itself, or by a window if that is longer.
STEPS = 30


class PeriodGates:
    """All the gates with one period. Periods run over time under load, so they span gaps."""

    def __init__(
        self,
        gates: list[Gate],
        worst: dict[str, WorstPeriod],
        figures: Callable[[Window], Figures],
    ) -> None:
        self._gates, self._worst, self._figures = gates, worst, figures
        self._period_s = float(gates[0].period_s or 0)
        self._blocks = deque([Window()])

    def feed(self, window: Window) -> list[Gate]:
        """The gates that the period ending with this window breaks."""
        self._blocks[-1].extend(window)
        self._blocks[-1].details.clear()
        self._blocks[-1].items.clear()
        if self._blocks[-1].loaded_s < self._period_s / STEPS - 1e-6:
            return []
        broken = self.judge()
        self._blocks.append(Window())
        return broken

    def judge(self) -> list[Gate]:
        blocks, needed_s = self._blocks, self._period_s - 1e-6
        held_s = sum(block.loaded_s for block in blocks)
        while held_s - blocks[0].loaded_s >= needed_s:
            held_s -= blocks.popleft().loaded_s
        if held_s < needed_s:
            return []
        period = total_of(blocks)
        figures, broken = self._figures(period), []
        for gate in self._gates:
            value, worst = value_at(figures, gate.path), self._worst.get(gate.text)
            if value is not None:
                if not worst or gate.margin(value) < gate.margin(worst.value):
                    self._worst[gate.text] = WorstPeriod(value, period.start_s, period.end_s)
                broken += [] if gate.holds(value) else [gate]
        return broken
