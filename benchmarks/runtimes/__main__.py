"""Record soaks of bots on real runtimes, or score recordings against what is true of them."""

import argparse
import sys
from pathlib import Path

from benchmarks.runtimes.bots import BOTS, Bot
from benchmarks.runtimes.record import record
from benchmarks.runtimes.score import score


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.runtimes", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    recording = commands.add_parser("record", help="soak the bots side by side")
    recording.add_argument("bots", type=Path, help="the folder of the bots, already built")
    recording.add_argument("out", type=Path, help="a new folder for the runs")
    recording.add_argument("--minutes", type=float, default=55, help="default: 55")
    recording.add_argument("--scale", type=float, default=1, help="of leaks and caches; default: 1")
    recording.add_argument("--collect", action="store_true", help="force the JVMs to collect")
    recording.add_argument("--python", default=sys.executable, help="one with the bot's packages")
    recording.add_argument("--only", nargs="+", type=Bot.named, default=BOTS, metavar="NAME")
    scoring = commands.add_parser("score", help="judge recordings with this checkout")
    scoring.add_argument("outs", type=Path, nargs="+", metavar="out", help="a folder of runs")
    scoring.add_argument("--why", action="store_true", help="give the reasons that were not right")
    options = parser.parse_args()
    if options.command == "score":
        for out in options.outs:
            score(out, options.why)
        return
    seconds = round(60 * options.minutes)
    folder, out = options.bots.resolve(), options.out.resolve()
    record(options.only, folder, options.python, out, seconds, options.scale, options.collect)


if __name__ == "__main__":
    main()
