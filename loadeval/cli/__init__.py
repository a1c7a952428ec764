"""Options in, one call out, an exit status.

Commands import what they need when they run, so that `--help` is quick.
"""

from typing import Annotated

import typer

from loadeval.cli import audit, demo, import_log, load, report, score, study, trend, verify, watch
from loadeval.cli.exit_status import run_to_exit

app = typer.Typer(
    help="Load and stability tester for dialogue and language-understanding systems.\n\n"
    "Exit status: 0 pass, 1 fail, 2 could not start or carry on, 3 inconclusive.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # Rich's tracebacks can print secrets.
    rich_markup_mode=None,
)
for commands in (load, demo, report, verify, import_log, study, score, audit, trend, watch):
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
    run_to_exit(app)
