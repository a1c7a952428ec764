"""The commands: report and rate."""

import typer

app = typer.Typer()
