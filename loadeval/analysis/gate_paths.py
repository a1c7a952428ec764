"""Refuses a misspelt gate before the run."""

from loadeval.analysis.cost import COST
from loadeval.analysis.figures import figures_of
from loadeval.analysis.paths import check_path
from loadeval.analysis.run import Run
from loadeval.analysis.summary import measure
from loadeval.core.errors import InputError, suggest
from loadeval.core.manifest import Manifest
from loadeval.core.progress import Ended
from loadeval.core.window import Window
from loadeval.scenario.root import Scenario
from loadeval.scenario.timeline import Timeline


def check_gates(scenario: Scenario, manifest: Manifest) -> None:
    if scenario.gates:
        whole = measure(Run.of_windows(manifest, scenario, [], Ended.NOT_YET))[0]
        period = figures_of(Window(), scenario, manifest)
        names = Timeline(scenario).names
        for gate in scenario.gates:
            if gate.path[0] == COST and not scenario.price:
                raise InputError(f"gate '{gate}': a cost needs the scenario's `price`")
            # An eval ignores the profile, so its phases never come.
            if gate.phase and gate.phase not in names and manifest.command != "eval":
                hint = suggest(gate.phase, names) if names else "give a stage that `name`"
                raise InputError(f"gate '{gate}': load.profile has no phase '{gate.phase}'; {hint}")
            check_path(gate, whole if gate.is_whole_run else period)
