"""Prints Markdown tables of medians on standard output, and progress on standard error."""

import argparse
import os
import platform
import re
import resource
import sys
import tempfile
from importlib.metadata import version as installed
from pathlib import Path

from benchmarks import commands, coordinator, headline, load, stream
from benchmarks.server import serving
from benchmarks.tools import SERVER_CORE, TESTER_CORE, TOOLS, version
from benchmarks.verdicts import command as verdicts

BENCHMARKS = {"headline": headline.benchmark} | load.BENCHMARKS | {"stream": stream.benchmark}
BENCHMARKS |= commands.BENCHMARKS | {"coordinator": coordinator.benchmark}


def _some_of(known):
    def read(text):
        if not set(names := text.split(",")) <= set(known):
            raise argparse.ArgumentTypeError(f"choose from {','.join(known)}")
        return names

    return {"type": read, "default": list(known), "help": f"any of {', '.join(known)}"}


def main():
    if sys.argv[1:2] == ["verdicts"]:
        verdicts.main(sys.argv[2:])
        return
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="`python -m benchmarks verdicts` measures how often the verdict is right.",
    )
    parser.add_argument("--only", metavar="NAME,...", **_some_of(BENCHMARKS))
    parser.add_argument("--tools", metavar="NAME,...", **_some_of(TOOLS))
    parser.add_argument("--rounds", type=int, default=5, help="default: 5")
    parser.add_argument("--seconds", type=int, default=3, help="of load in a round; default: 3")
    options = parser.parse_args()
    if options.rounds < 1 or options.seconds < 2:
        parser.error("a rate needs a round of 2 seconds at least")
    if TESTER_CORE == SERVER_CORE:
        parser.error("the benchmarks need two cores")
    os.sched_setaffinity(0, {SERVER_CORE})  # nginx and this program keep off the tester's core
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))

    versions = [f"{name} {installed(name)}" for name in ("loadeval", "uvloop", "aiohttp")]
    versions += [f"{t} {version(t)}" for t in (*options.tools, "nginx") if t != "loadeval"]
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{cpu[1] if cpu else platform.machine()}; Python {platform.python_version()}.")
    print(f"{', '.join(versions)}.")
    print(f"Medians of up to {options.rounds} interleaved rounds of {options.seconds} s.\n")
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as server:
        for name in options.only:
            BENCHMARKS[name](server, options)


if __name__ == "__main__":
    main()
