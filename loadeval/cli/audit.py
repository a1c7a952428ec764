"""The command: audit."""

from typing import Annotated

import typer

from loadeval.cli.options import DemoOpt, ScenarioArg, find_scenario

app = typer.Typer()


@app.command()
def audit(
    scenario: ScenarioArg = None,
    demo: DemoOpt = False,
    wants_json: Annotated[bool, typer.Option("--json", help="Print the audit as JSON.")] = False,
) -> None:
    """Check the test data against the standard's tables 1 and 2.

    Exit status: 0 met, 1 short or with conflicting labels, 3 not declared.
    """
    from loadeval.core.audit import DataStatus
    from loadeval.core.errors import InputError
    from loadeval.datasets.cases.load import load_cases
    from loadeval.datasets.tasks import load_tasks
    from loadeval.messages.plain import as_json
    from loadeval.report.terminal.audit import print_audit
    from loadeval.scenario.load import load_scenario
    from loadeval.standard.audit import audit_data

    loaded = load_scenario(find_scenario(scenario, demo), sends=False)
    if loaded.replay:
        raise InputError("`audit` reads the cases of suites and dialogues, and not a replay's log")
    suites = {suite.name: load_cases(loaded, suite) for suite in loaded.suites}
    tasks = load_tasks(loaded) if loaded.dialogues else None
    result = audit_data(loaded, suites, tasks, demo)
    if wants_json:
        print(as_json(result))
    else:
        print_audit(result)
    raise typer.Exit(
        {DataStatus.MET: 0, DataStatus.SHORT: 1, DataStatus.NOT_DECLARED: 3}[result.status]
    )
