"""Which of a workload's turns were right: in each block, and for each case and label."""

import numpy as np
from scipy.special import ndtr, ndtri

from benchmarks.verdicts.blocks import Blocks
from benchmarks.verdicts.system import Workload
from loadeval.core import measures
from loadeval.core.counts import CountArray


def count_answers(
    blocks: Blocks,
    workload: Workload,
    answered: np.ndarray,
    failed: np.ndarray,
    rng: np.random.Generator,
    by_case: bool,
) -> None:
    """`answered` and `failed` are by block. A log has no cases, so it is not counted `by_case`."""
    # A soak goes round and round its cases, so that each is asked equally often.
    places = rng.permutation(workload.cases)
    asked_so_far = (np.cumsum(answered)[:, None] + places) // workload.cases
    asked = np.diff(asked_so_far, axis=0, prepend=0)
    right = rng.binomial(asked, _chances(blocks, workload, rng))
    right_turns = right.sum(axis=1)
    outcomes = {"right": right_turns, "wrong": answered - right_turns, "failed": failed}
    for outcome, turns in outcomes.items():
        blocks.count("judged", (workload.name, outcome), turns)
        blocks.count("cases", (workload.name, "valid", outcome), turns)
    if by_case:
        _count_cases(blocks, workload, right, asked - right)
        _count_labels(blocks, workload, right, asked - right, failed, rng)


def _chances(blocks: Blocks, workload: Workload, rng: np.random.Generator) -> np.ndarray:
    """For each block and case, the chance of a right answer.

    A case is right when the bot's skill, with some noise, passes the case's difficulty. So most
    cases are steadily right, a few are steadily wrong, and those in between move with the accuracy.
    """
    accuracy = np.clip(blocks.sums(workload.accuracy) / np.diff(blocks.edges_s), 0, 1)
    skill = ndtri(accuracy) * np.hypot(1, workload.flakiness)
    difficulty = ndtri((rng.permutation(workload.cases) + 0.5) / workload.cases)
    chances = ndtr((skill[:, None] - difficulty) / workload.flakiness)
    chances[:, workload.lost_rows] = (blocks.edges_s[:-1] < workload.lost_from_s)[:, None]
    return chances


def _count_cases(blocks: Blocks, workload: Workload, right: np.ndarray, wrong: np.ndarray) -> None:
    sides = [blocks.era_sums(side * blocks.followed[:, None]) for side in (wrong, right)]
    for window, counts in zip(blocks.era_windows, np.stack(sides, axis=2), strict=True):
        window.items[measures.CASES, workload.name] = CountArray(0, counts.ravel())


def _count_labels(
    blocks: Blocks,
    workload: Workload,
    right: np.ndarray,
    wrong: np.ndarray,
    failed: np.ndarray,
    rng: np.random.Generator,
) -> None:
    shape = (len(blocks.era_windows), -1, workload.labels)
    hits, misses = (blocks.era_sums(side).reshape(shape).sum(axis=1) for side in (right, wrong))
    # The real judge counts a failed turn as a miss too. A wrong answer gives the next label.
    evenly = np.full(workload.labels, 1 / workload.labels)
    states = {
        "right": hits,
        "missed": misses + rng.multinomial(blocks.era_sums(failed), evenly),
        "extra": np.roll(misses, 1, axis=1),
    }
    for state, table in states.items():
        for era, label in np.argwhere(table).tolist():
            labels = (workload.name, state, f"label_{label}")
            blocks.era_windows[era].detail("labels", labels, int(table[era, label]))
