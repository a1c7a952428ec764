"""The commands: soak, run, eval, check and resume."""

import typer

app = typer.Typer()
