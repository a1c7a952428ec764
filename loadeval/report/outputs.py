"""Reads a run's record and writes its summary and reports."""

import json
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from loadeval.analysis.ratings import rating_figures
from loadeval.analysis.run import Run
from loadeval.analysis.summary import summarize
from loadeval.messages.formatting import Language
from loadeval.record.files import write_file
from loadeval.record.load import read_ratings, read_run, series_level
from loadeval.record.store import Record


def write_outputs(
    folder: Path, lang: Language = "en", reports: bool = True, strict: bool = False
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
    record: Record, run: Run, summary: dict[str, Any], lang: Language
) -> dict[str, Callable[[], str | Iterable[str]]]:
    """Smallest first, for a disk that is nearly full."""
    from loadeval.report.files.hlog import hlog_lines
    from loadeval.report.files.junit import junit_xml
    from loadeval.report.files.markdown import markdown
    from loadeval.report.files.timeseries import csv_lines
    from loadeval.report.html.report import report_html

    return {
        "junit.xml": lambda: junit_xml(summary),
        "summary.md": lambda: markdown(summary),
        "report.html": lambda: report_html(run, summary, lang),
        "timeseries.csv": lambda: csv_lines(run.series),
        "latency.hlog": lambda: hlog_lines(run, record.windows(series_level(record))),
    }
