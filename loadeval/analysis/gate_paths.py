"""Refuses a misspelt gate before the run."""

from loadeval.analysis.cost import COST
from loadeval.analysis.figures import figures_of
from loadeval.analysis.paths import check_path
from loadeval.analysis.run import Run
from loadeval.analysis.summary import measure
from loadeval.core.errors import InputError
from loadeval.core.manifest import Manifest
from loadeval.core.progress import Ended
from loadeval.core.window import Window
from loadeval.scenario.root import Scenario


def check_gates(scenario: Scenario, manifest: Manifest) -> None:
    if scenario.gates:
        whole = measure(Run.of_windows(manifest, scenario, [], Ended.NOT_YET))[0]
        period = figures_of(Window(), scenario, manifest)
        for gate in scenario.gates:
            if gate.path[0] == COST and not scenario.price:
                raise InputError(f"gate '{gate}': a cost needs the scenario's `price`")
            check_path(gate, period if gate.period_s else whole)
