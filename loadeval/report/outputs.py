"""Reads a run's record and writes its summary and reports."""

import gc
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from loadeval.analysis.run import Run
from loadeval.analysis.summary import Summary, summarize
from loadeval.core.log import log
from loadeval.messages.formatting import Language
from loadeval.record.files import write_file
from loadeval.record.intervals import read_intervals
from loadeval.record.load import read_run, series_level
from loadeval.record.store import Record
from loadeval.report.files.summary_json import summary_json


@contextmanager
def _without_collections() -> Iterator[None]:
    """A report leaves hardly any cycles, and looking for them would take 5% of its time."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_without_collections()
def write_outputs(
    folder: Path,
    lang: Language | None = None,
    reports: bool = True,
    strict: bool = False,
    zone: str | None = None,
) -> Summary:
    """The summary goes first, and unless `strict`, a report that fails only warns."""
    with Record(folder) as record:
        run = read_run(record, lang=lang, zone=zone)
        summary = summarize(run)
        write_file(folder / "summary.json", summary_json(summary))
        for name, text in _reports(record, run, summary).items() if reports else ():
            try:
                write_file(folder / name, text())
            except Exception as error:
                with suppress(OSError):
                    (folder / name).unlink()  # An earlier one may show another verdict.
                if strict:
                    raise
                log.exception("%s was not written.", name)
                print(f"warning: {name} was not written: {error}", file=sys.stderr)
    return summary


def _reports(
    record: Record, run: Run, summary: Summary
) -> dict[str, Callable[[], str | Iterable[str]]]:
    """Smallest first, for a disk that is nearly full."""
    from loadeval.report.files.failed_cases import FAILED_CASES, failed_case_lines
    from loadeval.report.files.hlog import hlog_lines
    from loadeval.report.files.junit import junit_xml
    from loadeval.report.files.markdown import markdown
    from loadeval.report.files.timeseries import csv_lines
    from loadeval.report.html.report import report_html

    reports: dict[str, Callable[[], str | Iterable[str]]] = {
        "junit.xml": lambda: junit_xml(summary),
        "summary.md": lambda: markdown(summary),
        "report.html": lambda: report_html(run, summary, run.manifest.lang),
        "timeseries.csv": lambda: csv_lines(run.series),
        "latency.hlog": lambda: hlog_lines(run, read_intervals(record, series_level(record))),
    }
    if not run.manifest.imported_from:  # A log holds no texts.
        reports[FAILED_CASES] = lambda: failed_case_lines(run, record.folder)
    return reports
