"""Writes the report on the run in a folder to standard output, and writes no file."""

import os
import sys
from pathlib import Path

_NICENESS = 5  # On a busy host, the workers and the recorder come first.


def main(folder: str) -> None:
    os.nice(_NICENESS)  # The imports come after this, since they are much of the work.
    from loadeval.analysis.summary import summarize
    from loadeval.record.load import read_run
    from loadeval.record.store import Record
    from loadeval.report.html.report import report_html

    with Record(Path(folder)) as record:
        run = read_run(record)
        page = report_html(run, summarize(run), run.manifest.lang)
    sys.stdout.buffer.write(page.encode(errors="replace"))


if __name__ == "__main__":
    main(sys.argv[1])
