"""Rounds, medians and Markdown."""

import sys
from statistics import median

COLUMNS = {
    "per_s": ("turns/s", ",.0f"),
    "per_cpu_s": ("turns per CPU second", ",.0f"),
    "chunks": ("chunks per CPU second", ",.0f"),
    "server_cpu": ("nginx's core", ".0%"),
    "peak_mb": ("peak MB", ",.0f"),
    "p50_ms": ("p50 ms", ".2f"),
    "p99_ms": ("p99 ms", ".2f"),
    "cpu": ("share of a core", ".1%"),
    "wall_s": ("seconds", ".2f"),
}


def interleave(rounds, jobs):
    """Each job once a round, so that a slow spell of the machine falls on all alike."""
    results = {name: [] for name in jobs}
    for number in range(rounds):
        for name, job in jobs.items():
            print(f"round {number + 1}: {name}", file=sys.stderr)
            results[name].append(job())
    return results


def middle(runs, key):
    values = [run[key] for run in runs if run.get(key) is not None]
    return median(values) if values else None


def show(title, results, keys, compare=False):
    """Medians. The first figure also has its range and, to `compare`, the first row's over it."""
    lead, first = keys[0], next(iter(results))
    compare = compare and len(results) > 1
    head = [COLUMNS[key][0] for key in keys]
    rows = [["", head[0], "range", *[f"{first} / this"] * compare, *head[1:]]]
    for name, runs in results.items():
        cells = [cell(middle(runs, key), key) for key in keys]
        span = " to ".join(cell(pick(run[lead] for run in runs), lead) for pick in (min, max))
        ratio = f"{middle(results[first], lead) / middle(runs, lead):.2f}"
        rows.append([name, cells[0], span, *[ratio] * compare, *cells[1:]])
    print_table(title, rows)


def print_table(title, rows):
    rows = [rows[0], ["---"] + ["--:"] * (len(rows[0]) - 1), *rows[1:]]
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    print(f"### {title}\n\n{lines}\n", flush=True)


def cell(value, key):
    return "" if value is None else format(value, COLUMNS[key][1])
