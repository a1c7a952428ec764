"""The quick turns of a large run, drawn as counts: by the second, and by latency in each block.

Counts are Poisson at the rate of the users who are free. Those of a real closed loop vary less.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr

from benchmarks.verdicts.conditions import Conditions
from benchmarks.verdicts.system import PerSecond
from loadeval.core import measures

# A turn that is quicker than this is never counted among those who wait.
_LOG_LIMIT_S = np.log(measures.WAIT_AGES_S[0])
# Latencies lie on a grid whose steps are half a percent, which is far below any wander.
_LOG_STEP = np.log(2) / 128
# The grid reaches this many deviations below the lowest median.
_LOWEST_DEVIATIONS = 5


@dataclass
class QuickTurns:
    """Those of one route, for one group of users."""

    users: range
    workload: int
    answered: PerSecond
    log_latency: PerSecond
    latency_ns: np.ndarray  # These are the points of the grid, in order.
    counts: np.ndarray  # It has a row for each block, and a column for each point.


def limit_in_deviations(conditions: Conditions) -> np.ndarray:
    return (_LOG_LIMIT_S - conditions.log_median_s) / conditions.spread


def attempts_a_second(conditions: Conditions) -> np.ndarray:
    """For each row, the turns that a user sends in a second, between those drawn one by one."""
    quick_s = conditions.mean_s * ndtr(limit_in_deviations(conditions) - conditions.spread)
    return 1 / (np.mean(conditions.think_s) + (conditions.served * quick_s).sum(axis=1))


def draw(
    conditions: Conditions, free_users: PerSecond, edges_s: np.ndarray, rng: np.random.Generator
) -> Iterator[QuickTurns]:
    limits, lengths_s = limit_in_deviations(conditions), conditions.lengths_s
    rates = conditions.served * ndtr(limits) * attempts_a_second(conditions)[:, None]
    block_of_row = np.searchsorted(edges_s, conditions.starts_s, "right") - 1
    for route, spread in enumerate(conditions.spread):
        answered = rng.poisson(np.repeat(rates[:, route], lengths_s) * free_users)
        if not answered.any():
            continue
        log_medians = conditions.log_median_s[:, route]
        seconds = np.flatnonzero(answered)
        turns, rows = answered[seconds], conditions.row_of_second[seconds]
        means, variances = _moments_below(limits[:, route])
        log_micros = (log_medians + spread * means + np.log(1e6))[rows] * turns
        log_micros += spread * np.sqrt(variances[rows] * turns) * rng.standard_normal(len(turns))
        log_latency = np.zeros_like(answered)
        log_latency[seconds] = np.rint(measures.LOG_SCALE * log_micros)
        turns_by_row = np.add.reduceat(answered, conditions.starts_s)
        grid_ns, counts = _by_latency(log_medians, spread, turns_by_row, block_of_row, rng)
        workload = int(conditions.workload_of_route[route])
        yield QuickTurns(conditions.users, workload, answered, log_latency, grid_ns, counts)


def _moments_below(limits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance of a standard normal variable that is known to be below a limit."""
    means = -np.exp(-(limits**2) / 2 - log_ndtr(limits)) / np.sqrt(2 * np.pi)
    return means, np.maximum(1 + limits * means - means**2, 0)


def _by_latency(
    log_medians: np.ndarray,
    spread: float,
    turns: np.ndarray,
    blocks: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """A block's latencies are a mixture of those of its rows, each weighted by its turns."""
    block_count, used = blocks[-1] + 1, turns > 0
    steps = np.rint(log_medians[used] / _LOG_STEP).astype(np.int64)
    steps, places = np.unique(steps, return_inverse=True)
    medians = steps * _LOG_STEP
    weights = np.bincount(blocks[used] * len(steps) + places, turns[used], block_count * len(steps))
    weights = weights.reshape(block_count, len(steps))
    lowest = min(medians[0], _LOG_LIMIT_S) - _LOWEST_DEVIATIONS * spread
    grid = np.arange(_LOG_LIMIT_S - _LOG_STEP / 2, lowest, -_LOG_STEP)[::-1]
    densities = np.exp(-(((grid - medians[:, None]) / spread) ** 2) / 2)
    chances = weights @ (densities / densities.sum(axis=1, keepdims=True))
    totals = weights.sum(axis=1)
    counts = rng.multinomial(totals.astype(np.int64), chances / np.maximum(totals, 1)[:, None])
    reached = counts.any(axis=0)
    return np.rint(np.exp(grid[reached]) * 1e9).astype(np.int64), counts[:, reached]
