"""The accuracy of resource verdicts on seeded week-long series, beside plain Mann-Kendall's.

Run `python -m benchmarks.trend`. It prints the tables of docs/reference/stability.md.
"""

import argparse
from collections import Counter

import numpy as np

from benchmarks.trend_hard import wandering_series, weekend_series
from benchmarks.trend_plain import HOUR, LEAKS, SHAPES, WEEK, plain_series
from benchmarks.trend_rough import rough_series
from loadeval.analysis.leaks.judge import Rules, default_warm_up_s, judge
from loadeval.core.resources import KINDS

SHAPED = {"plain": plain_series, "rough": rough_series}
# These two have one shape each, whichever is asked for.
FAMILIES = SHAPED | {"wandering": wandering_series, "weekends": weekend_series}
LEVEL_BYTES = 1e9  # The families give shares of the starting level.
WARM_UP_HOURS = int(default_warm_up_s(WEEK) // HOUR)
Z_AT_5_PERCENT = 1.96


def mann_kendall(times, values):
    """A significant rise (two-sided, 5%) in the hourly means after the same warm-up."""
    hours = (times // HOUR).astype(int)
    counts = np.bincount(hours)[WARM_UP_HOURS:]
    sums = np.bincount(hours, values)[WARM_UP_HOURS:]
    means = sums[counts > 0] / counts[counts > 0]
    # Each pair of hours scores 1 if the later is higher, and -1 if it is lower.
    score = np.triu(np.sign(means - means[:, None])).sum()
    n = len(means)
    deviation = np.sqrt(n * (n - 1) * (2 * n + 5) / 18)
    return "growing" if score - 1 > Z_AT_5_PERCENT * deviation else "stable"


def ours(times, values):
    return judge(times, values, Rules(KINDS["memory"]), (0, WEEK)).verdict


def tally(family, each, seed):
    """Counts by (shape, leak or None, judge, verdict), with as many healthy series as leaking."""
    counts = Counter()
    for row, shape in enumerate(SHAPES):
        for column, leak in enumerate([None] * len(LEAKS) + list(LEAKS)):
            for number in range(each):
                rng = np.random.default_rng([seed, row, column, number])
                times, values = family(shape, leak, rng)
                for method in (ours, mann_kendall):
                    counts[shape, leak, method, method(times, values * LEVEL_BYTES)] += 1
    return counts


def share(counts, method, verdict, shapes=SHAPES, leaks=(None,)):
    """The share of these series that got `verdict`. By default they are the healthy ones."""

    def count(verdicts):
        return sum(counts[s, leak, method, v] for s in shapes for leak in leaks for v in verdicts)

    return count([verdict]) / count(["growing", "stable", "inconclusive"])


def table_row(label, counts, method, shapes=SHAPES):
    shares = [
        share(counts, method, verdict, shapes, leaks)
        for leaks in (LEAKS, (None,))
        for verdict in ("growing", "stable")
    ]
    return f"| {label} | " + " | ".join(f"{each:.2%}" for each in shares) + " |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=50, help="series per shape and leak")
    parser.add_argument("--seed", type=int, default=11)
    options = parser.parse_args()
    tallies = {name: tally(make, options.each, options.seed) for name, make in FAMILIES.items()}
    head = "leaks caught | leaks called stable | false alarms | healthy cleared |\n" + "| --- " * 5
    print(f"| series, judge | {head}|")
    for name, counts in tallies.items():
        print(table_row(f"{name}, Mann-Kendall", counts, mann_kendall))
        print(table_row(f"{name}, loadeval", counts, ours))
    both = sum((tallies[name] for name in SHAPED), Counter())
    print(f"\n| shape | {head}|")
    for shape in SHAPES:
        print(table_row(shape, both, ours, [shape]))
    for leak in LEAKS:
        caught, missed = (share(both, ours, v, leaks=[leak]) for v in ("growing", "stable"))
        print(f"| {leak} leak | {caught:.2%} | {missed:.2%} | | |")


if __name__ == "__main__":
    main()
