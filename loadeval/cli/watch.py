"""The commands: watch."""

import typer

app = typer.Typer()
