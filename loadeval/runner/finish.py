"""Reads a run's record and writes its summary and reports."""

import json
from pathlib import Path
from typing import Any

from loadeval.model.errors import InputError
from loadeval.model.run import Progress
from loadeval.record.store import MINUTES, RAW, Record, is_live
from loadeval.scenario.root import from_plain
from loadeval.verdict.events import Findings
from loadeval.verdict.run import Run
from loadeval.verdict.series import build_series
from loadeval.verdict.summary import summarize

MAX_RAW_ROWS = 4000  # a longer run is charted and judged by the minute


def series_level(record: Record) -> int:
    return RAW if record.count(RAW) <= MAX_RAW_ROWS else MINUTES


def read_run(record: Record) -> Run:
    progress = record.state("progress", Progress)
    run = Run(
        record.manifest,
        from_plain(record.manifest.scenario),
        progress,
        record.state("findings", Findings),
        record.total(),
        series=build_series(record.windows(series_level(record))),
        transcripts=record.transcripts(),
        live=not progress.ended and is_live(record.folder),
    )
    if run.scenario.events.maintenance:
        run.gated = record.total(skip=run.maintenance.touches)
    return run


def write_outputs(folder: Path, lang: str = "en", reports: bool = True) -> dict[str, Any]:
    with Record(folder) as record:
        run = read_run(record)
        summary = summarize(run)
        write_file(
            folder / "summary.json", json.dumps(summary, ensure_ascii=False, indent=2) + "\n"
        )
    return summary


def write_file(path: Path, text: str) -> None:
    """Whole or not at all: a pipeline may be reading the last one."""
    draft = path.with_name(f".{path.name}.new")
    try:
        draft.write_text(text, "utf-8")
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; mend that and run `loadeval report`") from None
