"""The command: import."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from loadeval.cli.conclude import conclude
from loadeval.cli.options import LangOpt, check_zone

app = typer.Typer()


@app.command("import")
def import_(
    log: Annotated[Path, Argument(help="JMeter's or k6's CSV, which may be gzipped.")],
    out: Annotated[Path, Option(metavar="RUN", help="A new folder for the run.")],
    resources: Annotated[
        Path | None, Option(metavar="TABLE", help="The target's resources, as `trend` reads them.")
    ] = None,
    gate: Annotated[
        list[str] | None, Option(help="Such as 'latency.p99_ms < 800'. Repeatable.")
    ] = None,
    zone: Annotated[
        str | None,
        Option(
            help="Of dates that name none, and of the reports: Asia/Tokyo, +09:00. Default: UTC.",
            callback=check_zone,
        ),
    ] = None,
    date_order: Annotated[
        Literal["ymd", "dmy", "mdy"] | None, Option(help="Of the log's dates, such as 01/02/25.")
    ] = None,
    encoding: Annotated[str, Option(help="The files' character set.")] = "utf-8",
    decimal: Annotated[Literal[".", ","] | None, Option(help="The table's decimal mark.")] = None,
    sheet: Annotated[str | None, Option(help="The table's sheet, in a workbook.")] = None,
    lang: LangOpt = None,
) -> None:
    """Make a run from a JMeter or k6 log, and judge it as a soak."""
    import signal

    from loadeval.core.log import log_file
    from loadeval.logs.importer import ImportOptions, import_log
    from loadeval.logs.resources import TableOptions
    from loadeval.logs.times import DateOptions
    from loadeval.messages.times import zone_named
    from loadeval.report.outputs import write_outputs

    local = zone_named(zone) if zone else None
    options = ImportOptions(
        gates=gate or (),
        resources=resources,
        encoding=encoding,
        dates=DateOptions(local, date_order),
        table=TableOptions(encoding, sheet, decimal, local),
        lang=lang,
        zone=zone,
    )
    # A pipeline ends a job with this signal, and the unfinished record must be removed then too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    import_log(log, out, options)
    log_file.keep_in(out)
    conclude(out, write_outputs(out))
