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
from loadeval.scenario.root import Scenario, from_plain, to_plain
from loadeval.scenario.timeline import Timeline

# Up to this many turns take a few tenths of a second to draw one by one.
MOST_SINGLE_TURNS = 500_000


def simulate(
    system: System, rng: np.random.Generator, most_single_turns: float = MOST_SINGLE_TURNS
) -> Run:
    scenario = _scenario(system)
    manifest = _manifest(system, scenario)
    blocks = Blocks(manifest, Timeline(scenario, system.started))
    turns, quick = draw_turns(system, blocks.edges_s, rng, most_single_turns)
    Tally(system, blocks, rng).count(turns, quick)
    return Run.of_windows(manifest, scenario, blocks.windows, Ended.FINISHED)


def draw_turns(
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
        {"name": each.name, "function": "intent", "data": "cases.csv", "weight": each.weight}
        for each in system.workloads
    ]
    return from_plain(
        {
            "name": "simulated",
            "target": {"kind": "http", "url": "http://127.0.0.1/", "timeout": system.timeout_s},
            "load": {"users": system.users, "think": think, "ramp": system.ramp_s},
            "suites": suites,
            "watch": [],
            "gates": system.gates,
            "events": {"maintenance": system.maintenance},
        }
    )


def _manifest(system: System, scenario: Scenario) -> Manifest:
    return Manifest(
        id="simulated",
        command="soak",
        started=system.started.isoformat(timespec="milliseconds"),
        planned_s=float(system.length_s),
        window_s=float(system.window_s),
        demo=False,
        scenario=to_plain(scenario),
        scenario_path="",
        overrides={},
        data=[DataFile(each.name, "cases.csv", each.cases, 0, "") for each in system.workloads],
        slots=[],
        watched={},
        trial={},
        hardware={},
        versions={},
        imported_from="jmeter" if system.imported else None,
    )
