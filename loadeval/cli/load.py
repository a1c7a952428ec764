"""The commands that send load: soak, run, eval, resume and check."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer
from typer import Option

from loadeval.cli.conclude import conclude
from loadeval.cli.options import (
    DemoOpt,
    LangOpt,
    RunArg,
    ScenarioArg,
    WorkersOpt,
    ZoneOpt,
    find_scenario,
    load_overrides,
    read_duration,
)
from loadeval.core.errors import InputError

if TYPE_CHECKING:
    from loadeval.core.manifest import Command
    from loadeval.messages.formatting import Language
    from loadeval.run.plan import Plan

app = typer.Typer()

Out = Annotated[Path | None, Option(help="The run's folder. Default: runs/<name>-<time>")]
Users = Annotated[int | None, Option(help="Concurrent simulated users.")]
Rate = Annotated[float | None, Option(help="Dialogues or cases started per second.")]
Port = Annotated[
    int | None,
    Option(min=0, max=65535, help="For Prometheus. Default: 9464 for soak and run; 0 for none."),
]
Host = Annotated[str, Option(help="The address that metrics are served on.")]
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Send the load from this Dask cluster's hosts.")
]


@app.command()
def soak(
    scenario: ScenarioArg = None,
    days: Annotated[float | None, Option(help="Default: 7 online, 3 offline.")] = None,
    duration: Annotated[str | None, Option(help="In place of --days, such as 90m.")] = None,
    demo: DemoOpt = False,
    out: Out = None,
    users: Users = None,
    rate: Rate = None,
    workers: WorkersOpt = None,
    metrics_port: Port = None,
    metrics_host: Host = "127.0.0.1",
    cluster: Cluster = None,
    lang: LangOpt = None,
    zone: ZoneOpt = None,
) -> None:
    """Hold the load for days, then judge gates and stability."""
    planned_s = None
    if days is not None and duration:
        raise InputError("give --days or --duration, not both")
    if days is not None:
        planned_s = read_duration(f"{days:f}d", "--days")
    elif duration is not None:
        planned_s = read_duration(duration, "--duration")
    plan = _plan("soak", planned_s, find_scenario(scenario, demo), users, rate, workers)
    _launch(plan, cluster, out, lang, zone, metrics_host, metrics_port)


@app.command()
def run(
    scenario: ScenarioArg = None,
    duration: Annotated[str, Option(help="Such as 30s or 10m.")] = "60s",
    demo: DemoOpt = False,
    out: Out = None,
    users: Users = None,
    rate: Rate = None,
    workers: WorkersOpt = None,
    metrics_port: Port = None,
    metrics_host: Host = "127.0.0.1",
    cluster: Cluster = None,
    lang: LangOpt = None,
    zone: ZoneOpt = None,
) -> None:
    """Run a load test, judged on its gates."""
    planned_s = read_duration(duration, "--duration")
    plan = _plan("run", planned_s, find_scenario(scenario, demo), users, rate, workers)
    _launch(plan, cluster, out, lang, zone, metrics_host, metrics_port)


@app.command("eval")
def evaluate(
    scenario: ScenarioArg = None,
    demo: DemoOpt = False,
    out: Out = None,
    users: Users = None,
    rate: Rate = None,
    workers: WorkersOpt = None,
    metrics_port: Port = None,
    metrics_host: Host = "127.0.0.1",
    cluster: Cluster = None,
    lang: LangOpt = None,
    zone: ZoneOpt = None,
) -> None:
    """Try every task and case once, and write each result."""
    plan = _plan("eval", 0.0, find_scenario(scenario, demo), users, rate, workers)
    _launch(plan, cluster, out, lang, zone, metrics_host, metrics_port)


@app.command()
def resume(
    out: RunArg,
    scenario: Annotated[Path | None, Option(help="Where the scenario is now, if moved.")] = None,
    metrics_port: Port = None,
    metrics_host: Host = "127.0.0.1",
    cluster: Cluster = None,
    lang: LangOpt = None,
    zone: ZoneOpt = None,
) -> None:
    """Carry on an interrupted run for the time that it has left."""
    from loadeval.report.outputs import write_outputs
    from loadeval.run.resume import plan_to_resume

    if plan := plan_to_resume(out, scenario):
        _launch(plan, cluster, out, lang, zone, metrics_host, metrics_port, resume=True)
    print("This run has ended, and has no time left to run.")
    conclude(out, write_outputs(out, lang, zone=zone))


@app.command()
def check(scenario: ScenarioArg = None, demo: DemoOpt = False) -> None:
    """Validate a scenario, and show one dialogue and one case per suite."""
    from loadeval.core.clock import Clock
    from loadeval.run.check import check as check_plan
    from loadeval.run.plan import make_plan

    check_plan(make_plan(find_scenario(scenario, demo), "run", None, {}), Clock())


def _plan(
    command: "Command",
    planned_s: float | None,
    scenario: Path,
    users: int | None,
    rate: float | None,
    workers: str | None,
) -> "Plan":
    from loadeval.run.plan import make_plan

    return make_plan(scenario, command, planned_s, load_overrides(users, rate, workers))


def _launch(
    plan: "Plan",
    cluster: str | None,
    out: Path | None,
    lang: "Language | None",
    zone: str | None,
    metrics_host: str,
    metrics_port: int | None,
    resume: bool = False,
) -> NoReturn:
    from loadeval.report.terminal.live import Screen
    from loadeval.report.terminal.summary import show_summary
    from loadeval.run.launch import Options, RunFailed, launch

    plan.manifest = plan.manifest.shown_in(lang, zone)
    options = Options(out=out, resume=resume, metrics_host=metrics_host, metrics_port=metrics_port)
    if cluster:
        from loadeval.run.cluster.hosts import Cluster

        options.hosts = Cluster(cluster, plan)
    try:
        folder, summary = launch(plan, options, Screen())
    except RunFailed as failure:  # Its report is shown, but its verdict is not the exit status.
        show_summary(failure.summary, failure.folder)
        raise
    conclude(folder, summary)
