"""The commands: trend."""

import typer

app = typer.Typer()
