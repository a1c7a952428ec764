"""The command: verify."""

import re
from typing import Annotated

import typer
from typer import Option

from loadeval.cli.options import RunArg
from loadeval.core.errors import InputError

app = typer.Typer()

_WITH_A_DIGEST = (
    "So the record has not changed since that digest was taken. This does not show who ran the "
    "test, or against what."
)
_BY_ITSELF = (
    "This shows only that the folder agrees with itself. Whoever can edit the record can seal it "
    "again, so pass --digest from a copy that was kept elsewhere, such as the signed report."
)
_WITH_NOTHING = (
    "The folder holds no digest to compare with, so an edit would go unseen. Keep this digest "
    "elsewhere, and pass it as --digest from now on."
)


@app.command()
def verify(
    run: RunArg,
    digest: Annotated[
        str | None, Option(metavar="HEX", help="From the signed report, or the closing webhook.")
    ] = None,
) -> None:
    """Check that a run's record is whole and unchanged. Exit 0 if it is, and 1 if not."""
    from loadeval.record.verify import verify as verify_record
    from loadeval.report.terminal.live import show
    from loadeval.report.terminal.summary import under_headings

    if not run.is_dir():
        raise InputError(f"{run}: there is no such folder")
    found = verify_record(run, None if digest is None else _read_digest(digest))
    if found.problems:
        show(f"NOT VERIFIED  {run}")
        lines = found.problems
    elif found.matched:
        show(f"VERIFIED  {run}: the record is whole, and matches {' and '.join(found.matched)}")
        lines = [_WITH_A_DIGEST if digest else _BY_ITSELF]
    else:
        show(f"WHOLE  {run}")
        lines = [_WITH_NOTHING]
    rows = [*found.facts, *(("notes", note) for note in found.notes)]
    show("\n".join([*(f"  {line}" for line in lines), *(under_headings(rows) if rows else ())]))
    raise typer.Exit(1 if found.problems else 0)


def _read_digest(written: str) -> str:
    """One that is copied from a printed page may have spaces or line breaks in it."""
    digest = "".join(written.split()).lower()
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise InputError("--digest: that is not a whole digest; give all its 64 hexadecimal digits")
    return digest
