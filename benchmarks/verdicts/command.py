"""Judges simulated healthy and broken systems, and prints how often the verdict was right."""

import argparse
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from multiprocessing import get_context
from time import process_time

from benchmarks.verdicts import broken, healthy, held_out
from benchmarks.verdicts.draft import nab_folder
from benchmarks.verdicts.entry import Entry
from benchmarks.verdicts.system import DAY, HOUR, MINUTE, WEEK
from loadeval.analysis.summary import summarize
from loadeval.analysis.verdict import Part, Status

LENGTHS = {"minute": MINUTE, "hour": HOUR, "day": DAY, "week": WEEK}
_VERDICTS = (Status.PASS, Status.INCONCLUSIVE, Status.FAIL)
_HEAD = ("system", "should fail", *_VERDICTS, "by the wrong part", "other parts that failed")


@dataclass
class Result:
    entry: Entry
    seed: int
    verdict: Status
    failed_parts: list[Part]
    sentences: list[str]
    simulating_s: float
    judging_s: float

    @property
    def by_wrong_part(self) -> bool:
        """Whether a broken system failed, but not in the part that is broken."""
        return bool(self.entry.fails and self.failed_parts) and not self.is_right

    @property
    def is_right(self) -> bool:
        if self.entry.fails:
            return self.entry.fails in self.failed_parts
        return self.verdict is Status.PASS


def judge(entry: Entry, length_s: int, seed: int) -> Result:
    began_s = process_time()
    try:
        run = entry.run(length_s, seed)
        simulated_s = process_time()
        summary = summarize(run)
    except Exception as error:
        error.add_note(f"The system was {entry.name}, for {length_s} s, with seed {seed}.")
        raise
    judged_s = process_time()
    sentences = [f"{found.status}, {found.part}: {found.text}" for found in summary.findings]
    failed = [part for part, status in summary.parts.items() if status is Status.FAIL]
    times_s = (simulated_s - began_s, judged_s - simulated_s)
    return Result(entry, seed, summary.verdict, failed, sentences, *times_s)


def main(arguments: Sequence[str]) -> None:
    parser = _parser()
    options = parser.parse_args(arguments)
    entries = held_out.ENTRIES if options.held_out else healthy.ENTRIES + broken.ENTRIES
    entries = [entry for entry in entries if options.only.search(entry.name)]
    if not entries:
        parser.error(f"no system's name matches '{options.only.pattern}'")
    # The matrices are small, so more threads would only spin and swell the CPU times. numpy reads
    # this as it is imported, which is why the processes are started afresh.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        for length in options.lengths:
            _run_length(pool, entries, length, options)


def _run_length(
    pool: Executor, entries: list[Entry], length: str, options: argparse.Namespace
) -> None:
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    group = "Held-out systems" if options.held_out else "Systems for tuning"
    print(f"### {group}, one {length}, seeds {seeds[0]} to {seeds[-1]}\n")
    left_out = {entry: _why_left_out(entry, LENGTHS[length]) for entry in entries}
    trials = [
        (entry, LENGTHS[length], seed) for entry in entries if not left_out[entry] for seed in seeds
    ]
    if trials:
        results = print_table(pool.map(judge, *zip(*trials, strict=True)))
        _print_times(results)
        if options.explain:
            _explain(result for result in results if not result.is_right)
    for entry, reason in left_out.items():
        if reason:
            print(f"- {entry.name} is left out: {reason}.")
    print(flush=True)


def _why_left_out(entry: Entry, length_s: int) -> str:
    if entry.needs_nab and not nab_folder():
        return "it needs the folder nab in $LOADEVAL_TEST_DATA"
    return entry.shortest.reason if length_s < entry.shortest.length_s else ""


def print_table(arriving: Iterable[Result]) -> list[Result]:
    """Prints each system's row as soon as it is complete, and returns all the results."""
    _print_cells(_HEAD)
    _print_cells(["---", "---", "--:", "--:", "--:", "--:", "---"])
    results = []
    for entry, group in groupby(arriving, lambda result: result.entry):
        own = list(group)
        _print_row(entry.name, entry.fails or "", own, in_shares=False)
        results += own
    for title, is_broken in (("**all healthy**", False), ("**all broken**", True)):
        if chosen := [result for result in results if bool(result.entry.fails) == is_broken]:
            _print_row(title, "", chosen, in_shares=True)
    return results


def _print_row(title: str, fails: str, results: list[Result], in_shares: bool) -> None:
    counts = [sum(result.verdict is verdict for result in results) for verdict in _VERDICTS]
    counts.append(sum(result.by_wrong_part for result in results))
    cells = [f"{n} ({n / len(results):.1%})" if in_shares else str(n or "") for n in counts]
    others = Counter(p for r in results for p in r.failed_parts if p is not r.entry.fails)
    _print_cells([title, fails, *cells, ", ".join(f"{p} {n}" for p, n in others.items())])


def _print_cells(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def _print_times(results: list[Result]) -> None:
    simulating_s = sum(result.simulating_s for result in results) / len(results)
    judging_s = [result.judging_s for result in results]
    print(
        f"\nA run took {simulating_s:.2f} s of CPU to simulate, and "
        f"{sum(judging_s) / len(results):.2f} s to judge ({max(judging_s):.2f} s at most).\n"
    )


def _explain(results: Iterable[Result]) -> None:
    for result in results:
        print(f"- {result.entry.name}, seed {result.seed}: {result.verdict}")
        for sentence in result.sentences:
            print(f"  - {sentence}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m benchmarks verdicts", description=__doc__)
    add = parser.add_argument
    add("--lengths", nargs="+", choices=LENGTHS, default=list(LENGTHS), help="default: all")
    add("--seeds", type=_at_least(1), default=10, help="runs of each system; default: 10")
    add("--first-seed", type=_at_least(0), default=1, help="default: 1")
    add("--only", type=_pattern, default="", metavar="REGEX", help="the names to run")
    add("--jobs", type=_at_least(1), default=1, help="processes; default: 1")
    add("--explain", action="store_true", help="print the findings behind each wrong verdict")
    add("--held-out", action="store_true", help="run the held-out systems, and no others")
    return parser


def _at_least(least: int):
    def count(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"it must be {least} or more")
        return int(text)

    return count


def _pattern(text: str) -> re.Pattern[str]:
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"not a regular expression: {error}") from None
