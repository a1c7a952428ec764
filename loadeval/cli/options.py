"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from loadeval import shipped
from loadeval.model.errors import InputError

ScenarioArg = Annotated[
    Path | None,
    typer.Argument(metavar="[SCENARIO]", help="The scenario file. Default: ./loadeval.yaml"),
]
DemoOpt = Annotated[bool, typer.Option("--demo", help="Start and test the built-in bot.")]
RunArg = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")]


def find_scenario(path: Path | None, demo: bool) -> Path:
    if demo and path:
        raise InputError("give a scenario or --demo, not both")
    if demo:
        return shipped("scenarios") / "booking-en" / "loadeval.yaml"
    if path:
        return path / "loadeval.yaml" if path.is_dir() else path
    if not Path("loadeval.yaml").exists():
        raise InputError(
            "there is no loadeval.yaml in this folder. Name a scenario, write one with "
            "`loadeval init`, or pass --demo to test the built-in bot"
        )
    return Path("loadeval.yaml")
