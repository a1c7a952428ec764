"""The commands that send load: soak, run, eval, resume and check."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer
from typer import Option

from loadeval.cli.conclude import conclude
from loadeval.cli.options import DemoOpt, LangOpt, RunArg, ScenarioArg, find_scenario, read_duration
from loadeval.core.errors import InputError

if TYPE_CHECKING:
    from loadeval.core.manifest import Command
    from loadeval.run.plan import Plan

app = typer.Typer()

Out = Annotated[Path | None, Option(help="The run's folder. Default: runs/<name>-<time>")]
Users = Annotated[int | None, Option(help="Concurrent simulated users.")]
Rate = Annotated[float | None, Option(help="Dialogues or cases started per second.")]
Workers = Annotated[str | None, Option(help="Processes that send load: a number, or auto.")]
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
    workers: Workers = None,
    metrics_port: Port = None,
    metrics_host: Host = "127.0.0.1",
    cluster: Cluster = None,
    lang: LangOpt = "en",
) -> None:
    """Hold the load for days, then judge gates and stability."""
    planned_s = None
    if days is not None and duration:
        raise InputError("give --days or --duration, not both")
    if days is not None:
        planned_s = read_duration(f"{days:f}d", "--days")
    elif duration is not None:
        planned_s = read_duration(duration, "--duration")
    _start("soak", planned_s, locals())


@app.command()
def run(
    scenario: ScenarioArg = None,
    duration: Annotated[str, Option(help="Such as 30s or 10m.")] = "60s",
    demo: DemoOpt = False,
    out: Out = None,
    users: Users = None,
    rate: Rate = None,
    workers: Workers = None,
    metrics_port: Port = None,
    metrics_host: Host = "127.0.0.1",
    cluster: Cluster = None,
    lang: LangOpt = "en",
) -> None:
    """Run a load test, judged on its gates."""
    _start("run", read_duration(duration, "--duration"), locals())


@app.command("eval")
def evaluate(
    scenario: ScenarioArg = None,
    demo: DemoOpt = False,
    out: Out = None,
    users: Users = None,
    rate: Rate = None,
    workers: Workers = None,
    metrics_port: Port = None,
    metrics_host: Host = "127.0.0.1",
    cluster: Cluster = None,
    lang: LangOpt = "en",
) -> None:
    """Try every task and case once, and write each result."""
    _start("eval", 0.0, locals())


@app.command()
def resume(
    out: RunArg,
    scenario: Annotated[Path | None, Option(help="Where the scenario is now, if moved.")] = None,
    metrics_port: Port = None,
    metrics_host: Host = "127.0.0.1",
    cluster: Cluster = None,
    lang: LangOpt = "en",
) -> None:
    """Carry on an interrupted run for the time that it still owes."""
    from loadeval.report.outputs import write_outputs
    from loadeval.run.resume import plan_to_resume

    if plan := plan_to_resume(out, scenario):
        _launch(plan, locals(), resuming=True)
    print("This run has ended and owes no time.")
    conclude(out, write_outputs(out, lang))


@app.command()
def check(scenario: ScenarioArg = None, demo: DemoOpt = False) -> None:
    """Validate a scenario, and show one dialogue and one case per suite."""
    from loadeval.run.check import check as check_plan
    from loadeval.run.plan import make_plan

    check_plan(make_plan(find_scenario(scenario, demo), "run", None, {}))


def _start(command: "Command", planned_s: float | None, given: dict[str, Any]) -> None:
    from loadeval.run.plan import make_plan

    overrides = {key: given[key] for key in ("users", "rate", "workers") if given[key] is not None}
    path = find_scenario(given["scenario"], given["demo"])
    _launch(make_plan(path, command, planned_s, overrides), given)


def _launch(plan: "Plan", given: dict[str, Any], resuming: bool = False) -> NoReturn:
    from loadeval.report.terminal.live import Screen
    from loadeval.run.launch import Options, launch

    options = Options(
        given["out"], resuming, given["metrics_host"], given["metrics_port"], given["lang"]
    )
    if given["cluster"]:
        from loadeval.run.cluster.hosts import Cluster

        options.hosts = Cluster(given["cluster"], plan)
    conclude(*launch(plan, options, Screen()))
