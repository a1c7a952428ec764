"""The command: trend."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from loadeval.cli.options import read_duration
from loadeval.core.errors import InputError

app = typer.Typer()


@app.command()
def trend(
    file: Annotated[
        Path,
        typer.Argument(help="A table with the time first, or a Prometheus range query's JSON."),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print the verdicts as JSON.")] = False,
    mode: Annotated[
        Literal["online", "offline"], typer.Option(help="The budget is for 7 days, or for 3.")
    ] = "online",
    budget: Annotated[float, typer.Option(help="The growth allowed, as a share.")] = 0.05,
    warm_up: Annotated[
        str | None, typer.Option(help="Time to leave out. Default: 20%, at most 6h.")
    ] = None,
    restart: Annotated[
        list[str] | None, typer.Option(help="Time from the first row to a restart. Repeatable.")
    ] = None,
    decimal: Annotated[Literal[".", ","] | None, typer.Option(help="The decimal mark.")] = None,
    encoding: Annotated[str, typer.Option(help="The file's character set.")] = "utf-8",
    sheet: Annotated[str | None, typer.Option(help="A workbook's sheet.")] = None,
) -> None:
    """Judge whether each series of a table, such as a Grafana export, is stable or growing.

    Exit status: 0 all stable, 1 any growing, 3 inconclusive.
    """
    from loadeval.analysis.leaks.judge import Rules, judge, lives_between
    from loadeval.analysis.leaks.trend import TrendVerdict
    from loadeval.analysis.leaks.units import DAY, kind_from
    from loadeval.core.text import printable
    from loadeval.datasets.timeseries.prometheus import is_range_query, read_range_query
    from loadeval.datasets.timeseries.table import read_timeseries
    from loadeval.messages import plain
    from loadeval.scenario.root import STANDARD_DAYS

    if not 0 <= budget <= 1:
        raise InputError("--budget: it must be a share from 0 to 1, such as 0.05")
    warm_up_s = None
    if warm_up is not None:
        warm_up_s = 0.0 if warm_up in ("0", "0s") else read_duration(warm_up, "--warm-up")
    restarts = [read_duration(written, "--restart") for written in restart or []]
    if is_range_query(file):
        table = read_range_query(file)
    else:
        table = read_timeseries(file, encoding=encoding, sheet=sheet, decimal=decimal)
    trends = {}
    for name, column in table.columns.items():
        rules = Rules(
            kind=kind_from(name, column.values, column.unit),
            budget=budget,
            standard_s=STANDARD_DAYS[mode] * DAY,
            warm_up_s=warm_up_s,
            resolution=column.resolution,
        )
        span = column.span or (0, float(table.times[-1]))
        trends[name] = judge(
            table.times, column.values, rules, span, lives_between(restarts + table.restarts, *span)
        )
    for name in table.skipped:
        typer.echo(printable(f"not judged, since it holds no numbers: {name}"), err=True)
    for remark in table.reading.details():
        typer.echo(printable(str(remark)), err=True)
    if as_json:
        print(plain.as_json(trends))
    else:
        for name, found in trends.items():
            print(printable(f"{found.verdict:<13} {name}: {found.reason}"))
    verdicts = {found.verdict for found in trends.values()}
    if TrendVerdict.GROWING in verdicts:
        raise typer.Exit(1)
    if TrendVerdict.INCONCLUSIVE in verdicts:
        raise typer.Exit(3)
