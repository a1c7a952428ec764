"""The commands: compare and capacity."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from loadeval.cli.options import (
    DemoOpt,
    LangOpt,
    ScenarioArg,
    WorkersOpt,
    ZoneOpt,
    find_scenario,
    load_overrides,
    read_duration,
)
from loadeval.core.errors import InputError
from loadeval.core.text import printable
from loadeval.messages import plain

app = typer.Typer()

Json = Annotated[bool, Option("--json", help="Print only JSON.")]

# A worker applies about this many arrivals a second, so by default a search goes no higher.
_MOST_RATE = 10_000


@app.command()
def compare(
    baseline: Annotated[Path, Argument(help="The folder of the run to measure against.")],
    candidate: Annotated[Path, Argument(help="The folder of the new run.")],
    latency_tolerance: Annotated[
        float, Option(metavar="PERCENT", help="How much slower it may be.")
    ] = 10,
    accuracy_tolerance: Annotated[
        float, Option(metavar="POINTS", help="How many percentage points less accurate.")
    ] = 1.5,
    error_tolerance: Annotated[
        float, Option(metavar="POINTS", help="How many percentage points more turns may fail.")
    ] = 0.5,
    cost_tolerance: Annotated[
        float, Option(metavar="PERCENT", help="How much more a conversation may cost.")
    ] = 10,
    html: Annotated[
        Path | None, Option(help="The page to write. Default: compare.html in CANDIDATE.")
    ] = None,
    as_json: Json = False,
    lang: LangOpt = None,
    zone: ZoneOpt = None,
) -> None:
    """Say what changed between two runs, and exit 1 on a regression."""
    from loadeval.analysis.verdict import EXIT_STATUS
    from loadeval.record.files import write_file
    from loadeval.report.terminal.live import show
    from loadeval.studies.compare.figures import Tolerances
    from loadeval.studies.compare.judge import compare as compare_sides
    from loadeval.studies.compare.load import read_side
    from loadeval.studies.compare.show import comparison_page, show_comparison

    given = {
        "latency": latency_tolerance,
        "accuracy": accuracy_tolerance,
        "error": error_tolerance,
        "cost": cost_tolerance,
    }
    for name, value in given.items():
        if not 0 < value <= 100:
            raise InputError(f"--{name}-tolerance: it must be above 0 and at most 100")
    if html and html.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--html: {html} must end in .html")
    sides = read_side(baseline, zone), read_side(candidate, zone)
    comparison = compare_sides(*sides, Tolerances(*(value / 100 for value in given.values())))
    if as_json:
        print(plain.as_json(comparison))
    else:
        show_comparison(comparison)
    page = html or candidate / "compare.html"
    try:
        write_file(page, comparison_page(comparison, *sides, lang or sides[1].run.manifest.lang))
    except InputError:
        if html:
            raise InputError(f"--html: cannot write {page}") from None
        print(f"Cannot write {page}; name another place with --html.", file=sys.stderr)
    else:
        if not as_json:
            show(f"  Page: {page}")
    raise typer.Exit(EXIT_STATUS[comparison.verdict])


@app.command()
def capacity(
    scenario: ScenarioArg = None,
    step_duration: Annotated[str, Option(help="How long each load is held.")] = "30s",
    users: Annotated[
        int | None, Option(help="The first load to try. Default: the scenario's.")
    ] = None,
    max_users: Annotated[int, Option(min=1, max=1_000_000, help="The most to try.")] = 1000,
    rate: Annotated[
        float | None, Option(help="Search for an arrival rate, starting at this many a second.")
    ] = None,
    max_rate: Annotated[
        float | None,
        Option(min=0.001, max=1_000_000, help="Search for a rate up to this. Default: 10,000."),
    ] = None,
    demo: DemoOpt = False,
    out: Annotated[
        Path | None, Option(help="The folder for results. Default: runs/<name>-capacity-<time>")
    ] = None,
    workers: WorkersOpt = None,
    as_json: Json = False,
    lang: LangOpt = None,
    zone: ZoneOpt = None,
) -> None:
    """Find the most users, or the highest arrival rate, at which every gate holds."""

    from loadeval.analysis.verdict import EXIT_STATUS
    from loadeval.record.files import write_file
    from loadeval.report.terminal.live import show
    from loadeval.studies.capacity.run import Capacity, Limit
    from loadeval.studies.capacity.search import load_in_words
    from loadeval.studies.capacity.show import capacity_page, describe_step, show_capacity

    def tell(text: str) -> None:
        print(printable(text), file=sys.stderr if as_json else sys.stdout, flush=True)

    overrides = load_overrides(users, rate, workers)
    if rate is not None and max_rate is None:
        max_rate = max(rate, _MOST_RATE)
    step_s = read_duration(step_duration, "--step-duration")
    search = Capacity(
        find_scenario(scenario, demo), step_s, max_users, overrides, out, max_rate, lang, zone
    )
    most = load_in_words(max_rate or max_users, bool(max_rate))
    tell(f"Searching up to {most}, {step_duration} a step at first, into {search.folder}")
    result = search.find(lambda step: tell(describe_step(step)))
    text, page = plain.as_json(result), search.folder / "capacity.html"
    if as_json:
        print(text)
    else:
        show_capacity(result)
    if search.folder.is_dir():  # It is not there if no load was ever sent.
        write_file(search.folder / "capacity.json", text + "\n")
        write_file(page, capacity_page(result, search.scenario, search.lang))
        if not as_json:
            show(f"  Page: {page}")
    if result.limit is Limit.ERROR:
        raise InputError(str(result.reason))
    raise typer.Exit(EXIT_STATUS[result.verdict])
