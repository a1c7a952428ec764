"""The commands: score and audit."""

import typer

app = typer.Typer()
