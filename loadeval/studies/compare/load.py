"""Reads a run's folder for a comparison."""

from collections.abc import Sequence
from pathlib import Path

from loadeval.analysis.run import Run
from loadeval.analysis.summary import measure, summarize
from loadeval.core.errors import InputError
from loadeval.core.progress import Period
from loadeval.core.seal import Seal
from loadeval.core.window import Window
from loadeval.record.load import read_run
from loadeval.record.results import has_results, read_results
from loadeval.record.store import HOURS, MINUTES, RAW, Record
from loadeval.studies.compare.side import Side

BLOCKS = 10
# With fewer windows for each block, the blocks would differ too much in length.
_LEAST_WINDOWS = 5 * BLOCKS
_RIGHT = ("right", "success")


def read_side(folder: Path, zone: str | None = None) -> Side:
    with Record(folder) as record:
        run = read_run(record, zone=zone)
        if run.digests.seal is Seal.BROKEN:
            raise InputError(f"{folder}: its record has changed since it was sealed")
        summary, whole, left_out = summarize(run), run.total, []
        if summary.coverage.left_out:
            _, over_time = measure(run)
            whole, left_out = over_time.counted, over_time.left_out
        blocks = _blocks(record, run, left_out)
        return Side(str(folder), run, summary, whole, blocks, _outcomes(folder, run))


def _blocks(record: Record, run: Run, left_out: Sequence[Period]) -> list[Window]:
    """The run in equal stretches of time, less the windows that touch a period that is left out."""
    level = next((one for one in (HOURS, MINUTES) if record.count(one) >= _LEAST_WINDOWS), RAW)
    blocks = [Window() for _ in range(BLOCKS)]
    loaded_s = 0.0
    for window in record.windows(level):
        middle = (loaded_s + window.loaded_s / 2) / (run.total.loaded_s or 1)
        loaded_s += window.loaded_s
        if not any(one.start_s < window.end_s and window.start_s < one.end_s for one in left_out):
            blocks[min(int(middle * BLOCKS), BLOCKS - 1)].extend(window)
    return blocks


def _outcomes(folder: Path, run: Run) -> dict[tuple[object, ...], bool]:
    """Whether each case of an eval was right. Dialogues are the same only under the same seed."""
    if run.progress.ended != "finished" or not has_results(folder):
        return {}
    return {
        (r.workload, r.row or (run.scenario.seed, r.number, r.user_type)): r.outcome in _RIGHT
        for r in read_results(folder)
        if not r.variant and r.outcome != "judge_error"
    }
