"""The command: score."""

from pathlib import Path
from typing import Annotated

import typer

from loadeval.cli.options import find_scenario

app = typer.Typer()


@app.command()
def score(
    scenario: Annotated[Path, typer.Argument(metavar="SCENARIO", help="It names the labels.")],
    results: Annotated[
        Path,
        typer.Argument(
            metavar="RESULTS",
            help="An eval's results.jsonl or folder, another tool's table, or a TREC run.",
        ),
    ],
    suite: Annotated[str | None, typer.Option(help="Score this suite alone.")] = None,
    people: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Give the agreement with the verdicts in this column."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print all figures as JSON.")] = False,
) -> None:
    """Score saved results against the scenario's labels, with no target."""
    from loadeval.analysis.verdict import EXIT_STATUS
    from loadeval.messages import plain
    from loadeval.studies.score import score as scoring
    from loadeval.studies.score.show import show_scores

    results = results / "results.jsonl" if results.is_dir() else results
    summary = scoring.score(find_scenario(scenario, demo=False), results, suite, people)
    if as_json:
        print(plain.as_json(summary))
    else:
        show_scores(summary, f"score of {results}")
    raise typer.Exit(EXIT_STATUS[summary.verdict])
