"""Options in, one call out, an exit status.

Commands import what they need when they run, so that `--help` is quick.
"""

import io
import sys
from typing import Annotated

import typer

from loadeval.cli import audit, demo, load, study, trend, watch
from loadeval.cli import report as signoff
from loadeval.cli import score as data
from loadeval.core.errors import InputError
from loadeval.core.text import printable

app = typer.Typer(
    help="Load and stability tester for dialogue and language-understanding systems.\n\n"
    "Exit status: 0 pass, 1 fail, 2 could not start, 3 inconclusive.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # rich's tracebacks can print secrets
    rich_markup_mode=None,
)
for commands in (load, demo, signoff, study, data, audit, trend, watch):
    app.add_typer(commands.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"loadeval {version('loadeval')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a bot's words must not end a soak
    try:
        app()
    except InputError as error:
        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2)
