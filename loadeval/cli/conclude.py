"""Ends a command with its summary on the screen and its verdict as the exit status."""

from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

if TYPE_CHECKING:
    from loadeval.analysis.summary import Summary


def conclude(folder: Path, summary: "Summary") -> NoReturn:
    from loadeval.analysis.verdict import EXIT_STATUS
    from loadeval.report.terminal.summary import show_summary

    show_summary(summary, folder)
    raise typer.Exit(EXIT_STATUS[summary.verdict])
