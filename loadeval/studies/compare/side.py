"""One of the two runs of a comparison: the baseline or the candidate."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from loadeval.analysis.figures import Figures, figures_of
from loadeval.analysis.paths import Path, value_at
from loadeval.analysis.run import Run
from loadeval.analysis.summary import Summary
from loadeval.core.resources import HOST, TESTER
from loadeval.core.window import Window
from loadeval.studies.compare.noise import Sample

# Above this share of its CPU time, a host has none to spare.
FULL_HOST = 0.9


@dataclass
class Side:
    folder: str
    run: Run
    summary: Summary
    # Like the run's gates, these two leave out its excused periods.
    whole: Window
    blocks: list[Window]
    # For an eval, this says of each case whether it was right.
    outcomes: Mapping[tuple[object, ...], bool] = field(default_factory=dict)

    @cached_property
    def figures(self) -> list[Figures]:
        """Those of the whole run come first, and then those of each block."""
        run = self.run
        return [
            figures_of(w, run.scenario, run.manifest, run.total) for w in (self.whole, *self.blocks)
        ]

    @cached_property
    def crowding(self) -> float:
        """On a full host, other work's share of it, times how busy the target keeps a core."""
        cpu = {owner: g.mean for (owner, name), g in self.whole.gauges.items() if name == "cpu"}
        host, tester = cpu.pop(HOST, 0), cpu.pop(TESTER, 0)
        target, cores = sum(cpu.values()), value_at(self.run.manifest.hardware, ("cores",)) or 1
        others = max(host - (tester + target) / cores, 0)
        return float(others * min(target, 1)) if host > FULL_HOST else 0.0

    def sample(self, path: Path, count: Path) -> Sample | None:
        (value, size), *blocks = ((value_at(f, path), value_at(f, count)) for f in self.figures)
        known = [(its, n) for its, n in blocks if its is not None and n]
        return Sample(value, size, known) if value is not None and size else None
