"""The commands: compare and capacity."""

import typer

app = typer.Typer()
