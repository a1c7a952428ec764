"""The commands for a finished run: report and rate."""

import typer

from loadeval.cli.load import conclude
from loadeval.cli.options import LangOpt, RunArg

app = typer.Typer()


@app.command()
def report(run: RunArg, lang: LangOpt = "en") -> None:
    """Write the summary and reports again, even for a live or killed run."""
    from loadeval.runner.finish import write_outputs

    conclude(run, write_outputs(run, lang))
