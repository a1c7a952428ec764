"""Runs a soak on a simulated system, and gives the run as the analysis reads it."""

import numpy as np

from benchmarks.verdicts import bulk
from benchmarks.verdicts.blocks import Blocks
from benchmarks.verdicts.conditions import Conditions, conditions_of
from benchmarks.verdicts.intervals import time_covered_s
from benchmarks.verdicts.single import Sampler, Turns, turns_a_second
from benchmarks.verdicts.system import System
from benchmarks.verdicts.tally import Tally
from loadeval.analysis.run import Run
from loadeval.core.manifest import DataFile, Manifest
from loadeval.core.progress import Ended
from loadeval.logs.plan import manifest_of, scenario_of
from loadeval.scenario.gate import Gate
from loadeval.scenario.root import Scenario, from_plain
from loadeval.scenario.timeline import Timeline

# Up to this many turns take a few tenths of a second to draw one by one.
MOST_SINGLE_TURNS = 500_000
_DATA = "simulated.csv"  # No such file is ever read.


def simulate(
    system: System, rng: np.random.Generator, most_single_turns: float = MOST_SINGLE_TURNS
) -> Run:
    scenario, manifest = plan_of(system)
    blocks = Blocks(manifest, Timeline(scenario, system.started))
    turns, quick = _draw_turns(system, blocks.edges_s, rng, most_single_turns)
    Tally(system, blocks, rng).count(turns, quick)
    return Run.of_windows(manifest, scenario, blocks.windows, Ended.FINISHED)


def plan_of(system: System) -> tuple[Scenario, Manifest]:
    """A log gets what `loadeval import` would give it, and any other run what a soak has."""
    names = [workload.name for workload in system.workloads]
    if system.imported:
        gates = [Gate(text) for text in system.gates]
        scenario = scenario_of(_DATA, names, judged=names, gates=gates, users=system.users)
    else:
        scenario = _scenario(system)
    manifest = manifest_of(scenario, system.started, float(system.length_s))
    manifest.data = [DataFile(each.name, _DATA, each.cases, 0, "") for each in system.workloads]
    if not system.imported:
        manifest.imported_from, manifest.window_s = None, float(system.window_s)
    return scenario, manifest


def _draw_turns(
    system: System, edges_s: np.ndarray, rng: np.random.Generator, most_single_turns: float
) -> tuple[Turns, list[bulk.QuickTurns]]:
    groups = conditions_of(system, edges_s)
    # Only a turn that is drawn singly has a first token.
    streams = any(workload.first_token_ms is not None for workload in system.workloads)
    every_turn = streams or _expected_turns(system, groups) <= most_single_turns
    singles, quick = [], []
    for group in groups:
        turns = Sampler(system, group, rng, every_turn).draw()
        singles.append(turns)
        if not every_turn:
            active = np.clip(system.active - group.users.start, 0, len(group.users))
            busy = time_covered_s(turns.start_s, turns.free_s, system.length_s)
            quick += bulk.draw(group, np.maximum(active - busy, 0), edges_s, rng)
    return Turns.joined(singles), quick


def _expected_turns(system: System, groups: list[Conditions]) -> float:
    return sum(len(g.users) * (turns_a_second(system, g) @ g.lengths_s) for g in groups)


def _scenario(system: System) -> Scenario:
    think = "{:g}s..{:g}s".format(*system.think_s)
    suites = [
        {"name": each.name, "function": "intent", "data": _DATA, "weight": each.weight}
        for each in system.workloads
    ]
    load = {"users": system.users, "think": think, "ramp": system.ramp_s}
    return from_plain(
        {
            "name": "simulated",
            "target": {"kind": "http", "url": "http://127.0.0.1/", "timeout": system.timeout_s},
            "load": load | {"profile": system.profile},
            "suites": suites,
            "watch": [],
            "gates": system.gates,
            "events": {"maintenance": system.maintenance},
        }
    )
