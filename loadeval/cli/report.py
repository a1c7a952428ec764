"""The commands for a finished run: report and rate."""

import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from loadeval.cli.conclude import conclude
from loadeval.cli.options import LangOpt, RunArg, ZoneOpt, log_to_run
from loadeval.core.errors import InputError

app = typer.Typer()


@app.command()
def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="A run's folder, or several.")],
    out: Annotated[
        Path | None, Option(help="Write one GB/T 41813.2 report for all the runs to this folder.")
    ] = None,
    strict: Annotated[
        bool,
        Option("--strict", help="With --out, exit 0 only if every clause that applies is met."),
    ] = False,
    lang: LangOpt = None,
    zone: ZoneOpt = None,
) -> None:
    """Write a run's reports again, even if it is live or killed, or one for a campaign."""
    if out is None:
        from loadeval.report.outputs import write_outputs

        if runs[1:] or strict:
            raise InputError("a report for a campaign needs a folder of its own; add --out DIR")
        run = log_to_run(runs[0])
        conclude(run, write_outputs(run, lang, strict=True, zone=zone))

    from loadeval.analysis.verdict import EXIT_STATUS
    from loadeval.report.campaign import REPORT, write_campaign
    from loadeval.report.terminal.campaign import show_campaign

    campaign = write_campaign(runs, out, lang, zone)
    verdict = campaign.verdict(needs_every_clause=strict)
    show_campaign(campaign, verdict, out / REPORT)
    raise typer.Exit(EXIT_STATUS[verdict])


@app.command()
def rate(
    run: RunArg,
    sheets: Annotated[
        list[Path] | None, Argument(metavar="[SHEET]...", help="Filled sheets, one per rater.")
    ] = None,
    items: Annotated[str, Option(help="What to rate, such as natural,helpful,polite.")] = "",
    count: Annotated[int, Option(min=1, max=10_000, help="Conversations to export.")] = 20,
    scale: Annotated[int, Option(min=2, max=100, help="Scores run from 1 to this.")] = 5,
    read: Annotated[bool, Option("--read", help="Read the sheets into the report.")] = False,
    encoding: Annotated[str, Option(help="Of the sheets, such as gb18030.")] = "utf-8",
    lang: LangOpt = None,
    zone: ZoneOpt = None,
) -> None:
    """Export conversations for people to rate, or read their ratings back."""
    from loadeval.messages.formatting import amount
    from loadeval.report.outputs import write_outputs
    from loadeval.report.terminal.live import show
    from loadeval.standard.rating_sheets import SHEET, export_sheet, read_sheets

    if items and not (read or sheets):
        names = [name.strip() for name in re.split("[,，、]", items) if name.strip()]
        found = export_sheet(run, names, count, scale, lang)
        few = " (no more were kept; `loadeval eval` keeps all)" if found < count else ""
        conversations = "conversation" if found == 1 else "conversations"
        show(f"Wrote {found} {conversations}{few} to {run / SHEET}")
        show(f"Each rater fills in a copy with scores from 1 to {scale}. Then:")
        show(f"  loadeval rate {run} --read SHEET...")
    elif read and sheets and not items:
        show("\n".join(read_sheets(run, sheets, encoding)))
        ratings = write_outputs(run, lang, strict=True, zone=zone).ratings
        for item, row in ratings.items.items() if ratings else ():
            interval = f"95% interval {amount(row.low)} to {amount(row.high)}"
            show(f"{item}: mean {amount(row.mean)} ({interval}), agreement {amount(row.alpha)}")
    else:
        raise InputError("give --items to export a sheet, or --read and the filled sheets")
