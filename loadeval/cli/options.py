"""Arguments that several commands share."""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from loadeval import shipped
from loadeval.core.errors import InputError
from loadeval.core.log import log_file

MIN_DURATION_S = 0.1  # A worker closes its windows on ticks, and this is two of them.


def log_to_run(folder: Path) -> Path:
    """A command that is given a run's folder adds to that run's log, if it has anything to log."""
    if os.path.isfile(folder / "record.sqlite"):
        log_file.keep_in(folder)
    return folder


def check_zone(name: str | None) -> str | None:
    if name is not None:
        from loadeval.messages.times import zone_named

        try:
            zone_named(name)
        except ValueError as error:
            raise InputError(f"--zone: {error}") from None
    return name


ScenarioArg = Annotated[
    Path | None,
    typer.Argument(metavar="[SCENARIO]", help="The scenario file. Default: ./loadeval.yaml"),
]
DemoOpt = Annotated[bool, typer.Option("--demo", help="Start and test the built-in bot.")]
WorkersOpt = Annotated[
    str | None, typer.Option(help="Processes that send load: a number, or auto.")
]
RunArg = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.", callback=log_to_run)]
LangOpt = Annotated[
    Literal["en", "zh"] | None,
    typer.Option(help="The reports' language. Default: the run's or the scenario's, or en."),
]
ZoneOpt = Annotated[
    str | None,
    typer.Option(
        help="Show times in this zone, such as Asia/Shanghai. Default: as for --lang, or UTC.",
        callback=check_zone,
    ),
]


def read_duration(written: str, option: str) -> float:
    from loadeval.scenario.base import Seconds

    try:
        seconds = float(Seconds.parse(written))
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None
    if seconds < MIN_DURATION_S:
        raise InputError(f"{option}: it must be at least {MIN_DURATION_S}s")
    return seconds


def load_overrides(users: int | None, rate: float | None, workers: str | None) -> dict[str, object]:
    """The options that were given, which override the scenario's `load`."""
    load = {"users": users, "rate": rate, "workers": workers}
    return {key: value for key, value in load.items() if value is not None}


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
