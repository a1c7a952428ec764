"""A run after its warm-up, as blocks of time that can be compared with one another."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from loadeval.analysis.figures import right_and_judged
from loadeval.analysis.history import total_of
from loadeval.analysis.load_shape import LIKE_LOAD
from loadeval.analysis.run import Run
from loadeval.analysis.series import Column
from loadeval.core.window import Window

# A log's block held a spike if its peak was this many times its mean. A lower peak is noise.
_SPIKE_FACTOR = 2
# This many blocks show a run's wander well enough, and more only cost time.
_MOST_BLOCKS = 200


def split_at_warm_up(run: Run, windows: Sequence[Window]) -> tuple[list[Window], list[Window]]:
    """The blocks of the warm-up, and those after it.

    Windows with saturated workers are left out, since their times are not the target's.
    """
    kept = [
        window
        for window in windows
        if window.loaded_s
        and not window.total("worker_ns", "saturated") > window.total("worker_ns", "wall") / 2
    ]
    first_warm = sum(window.start_s < run.warm_up_s - 1e-6 for window in kept)
    size = -(-(len(kept) - first_warm) // _MOST_BLOCKS)
    return _in_groups(kept[:first_warm], size), _in_groups(kept[first_warm:], size)


def _in_groups(windows: list[Window], size: int) -> list[Window]:
    if size <= 1:
        return windows
    return [total_of(windows[at : at + size]) for at in range(0, len(windows), size)]


def pooled(
    blocks: Sequence[Window], count: Callable[[Window], float], least: float
) -> list[Window]:
    """Joins neighbours until each block holds `least` of what `count` counts.

    It works from the end, so that what is left over is dropped from the start.
    """
    joined: list[Window] = []
    stop, held = len(blocks), 0.0
    for start in reversed(range(len(blocks))):
        held += count(blocks[start])
        if held >= least:
            joined.append(blocks[start] if stop - start == 1 else total_of(blocks[start:stop]))
            stop, held = start, 0.0
    return joined[::-1]


def right_and_answered(run: Run, workload: str, block: Window) -> tuple[float, float]:
    """Conversations that a failed turn ended are left out, since they are judged under `up`."""
    right, judged = right_and_judged(block, run.scenario, workload, run.total)
    return right, max(judged - block.total("judged", workload, "failed"), right)


def loads_of(run: Run, blocks: Sequence[Window]) -> Column:
    """A row for each block, with the logarithm of each measure of its load.

    Our own runs know the load that they planned. A log shows only the users and the turns a second,
    and neither is enough alone: each can stay level while the other follows the day.
    Where the load varies, its peak counts too, since a brief spike hardly moves a block's mean.
    """
    if run.shape and run.shape.is_planned:
        return _logs(np.array([run.shape.met_and_peak(block) for block in blocks]))
    if run.manifest.imported_from or run.scenario.is_timed_replay:
        loads = [(block.total("user_s"), block.total("turns")) for block in blocks]
    else:
        loads = [(block.planned_load_s, block.planned_load_s) for block in blocks]
    per_s = np.array(loads) / np.array([[block.loaded_s] for block in blocks])
    if run.shape:
        peaks = np.array([run.shape.met_and_peak(block)[1] for block in blocks])
        per_s = np.column_stack([per_s, peaks * (peaks > _SPIKE_FACTOR * per_s[:, 1])])
    return _logs(per_s)


def _logs(loads: Column) -> Column:
    return np.asarray(np.log(np.maximum(loads, 1e-9)).round(3))


def as_loaded(loads: Column, references: Column) -> NDArray[np.bool_]:
    """For each block and each reference, whether the reference bore as much load, or nearly."""
    return np.asarray((references[None] >= loads[:, None] + np.log(LIKE_LOAD)).all(axis=2))
