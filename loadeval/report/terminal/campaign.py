"""A campaign's result, for the terminal."""

from pathlib import Path

from loadeval.analysis.verdict import Status
from loadeval.messages.phrase import name_of
from loadeval.report.terminal.live import show
from loadeval.report.terminal.summary import show_verdict, under_headings
from loadeval.report.terminal.table import as_columns
from loadeval.standard.campaign import Campaign
from loadeval.standard.run_results import Compliance


def show_campaign(campaign: Campaign, verdict: Status, report: Path) -> None:
    show_verdict(verdict, f"as a campaign of runs. GB/T 41813.2: {str(campaign.headline).lower()}")
    runs = [
        (its.run.id, its.run.summary.run.name, its.run.summary.verdict.value, str(its.folder))
        for its in campaign.members
    ]
    rows = [
        (name_of("status", status, "en").lower(), ", ".join(map(str, numbers)))
        for status in Compliance
        if (numbers := campaign.numbers(status))
    ]
    warnings = [f"  - {warning}" for warning in campaign.warnings()]
    rows.append(("report", str(report)))
    show("\n".join([*warnings, "", *as_columns(runs, left=range(4)), "", *under_headings(rows)]))
