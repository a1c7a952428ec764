"""A simulated week: the tester's memory, the record's size, and the cost of reporting on it.

python benchmarks/week.py FOLDER [--days 7] [--faults]

A week already in FOLDER is only reported again.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.support.cli import COMMAND
from tests.support.week import DAY, MB, Faults, simulate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--days", type=float, default=7)
    parser.add_argument("--faults", action="store_true", help="a leak, three events and a gap")
    options = parser.parse_args()
    run = options.folder / "out"
    if not run.exists():
        rss = []
        faults = Faults(leak_mb_per_day=60, events=True, hang_at=0.93, gap=True)
        simulate(
            options.folder,
            options.days * DAY,
            faults if options.faults else None,
            each_hour=lambda: rss.append(psutil.Process().memory_info().rss / MB),
        )
        print("recorder memory after each day, MB:", *(f"{mb:.1f}" for mb in rss[23::24]))
    began = time.monotonic()
    report = subprocess.Popen([COMMAND, "report", run], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(report.pid, 0)
    print(
        f"loadeval report: exit {os.waitstatus_to_exitcode(status)}, "
        f"{time.monotonic() - began:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU, "
        f"{usage.ru_maxrss / 1024:.0f} MB"
    )
    for path in sorted(run.iterdir()):
        print(f"{path.name}: {path.stat().st_size / MB:.2f} MB")


if __name__ == "__main__":
    main()
