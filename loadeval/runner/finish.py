"""Reads a run's record and writes its summary and reports."""

import json
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from loadeval.model.errors import InputError
from loadeval.model.run import Progress
from loadeval.record.store import MINUTES, RAW, Record, is_live
from loadeval.scenario.root import from_plain
from loadeval.verdict.events.detector import Findings
from loadeval.verdict.ratings import Ratings, rating_figures
from loadeval.verdict.run import Run
from loadeval.verdict.series import build_series
from loadeval.verdict.summary import summarize

RATINGS = "ratings.json"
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


def read_ratings(folder: Path) -> Ratings | None:
    try:
        return msgspec.json.decode((folder / RATINGS).read_bytes(), type=Ratings)
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{folder / RATINGS}: cannot be read: {error}") from None


def write_outputs(
    folder: Path, lang: str = "en", reports: bool = True, strict: bool = False
) -> dict[str, Any]:
    """The summary goes first, and unless `strict`, a report that fails only warns."""
    with Record(folder) as record:
        run = read_run(record)
        summary = summarize(run)
        if (ratings := read_ratings(folder)) and ratings.sheets:
            summary["ratings"] = rating_figures(ratings)
        write_file(
            folder / "summary.json", json.dumps(summary, ensure_ascii=False, indent=2) + "\n"
        )
        for name, text in _reports(record, run, summary, lang).items() if reports else ():
            try:
                write_file(folder / name, text())
            except Exception as error:
                with suppress(OSError):
                    (folder / name).unlink()  # an earlier one may show another verdict
                if strict:
                    raise
                print(f"warning: {name} was not written: {error}", file=sys.stderr)
    return summary


def _reports(
    record: Record, run: Run, summary: dict[str, Any], lang: str
) -> dict[str, Callable[[], str | Iterable[str]]]:
    """Smallest first, for a disk that is nearly full."""
    from loadeval.outputs.hlog import hlog_lines
    from loadeval.outputs.html.report import report_html
    from loadeval.outputs.junit import junit_xml
    from loadeval.outputs.markdown import markdown
    from loadeval.outputs.timeseries import csv_lines

    return {
        "junit.xml": lambda: junit_xml(summary),
        "summary.md": lambda: markdown(summary),
        "report.html": lambda: report_html(run, summary, lang),
        "timeseries.csv": lambda: csv_lines(run.series),
        "latency.hlog": lambda: hlog_lines(run, record.windows(series_level(record))),
    }


def write_file(path: Path, text: str | Iterable[str]) -> None:
    """Whole or not at all: a pipeline may be reading the last one."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("w", encoding="utf-8", errors="replace") as file:
            file.writelines([text] if isinstance(text, str) else text)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; mend that and run `loadeval report`") from None
    finally:
        with suppress(OSError):
            draft.unlink()
