"""The command: audit."""

from typing import Annotated

import typer

from loadeval.cli.options import DemoOpt, ScenarioArg, find_scenario

app = typer.Typer()


@app.command()
def audit(
    scenario: ScenarioArg = None,
    demo: DemoOpt = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the audit as JSON.")] = False,
) -> None:
    """Check the test data against the standard's tables 1 and 2.

    Exit status: 0 met, 1 short or with conflicting labels, 3 not declared.
    """
    import json

    from loadeval.datasets.cases import load_cases
    from loadeval.datasets.tasks import load_tasks
    from loadeval.report.terminal.audit import print_audit
    from loadeval.scenario.load import load_scenario
    from loadeval.standard import audit as auditing
    from loadeval.standard.requirements import MET, NOT_DECLARED, SHORT

    loaded = load_scenario(find_scenario(scenario, demo), sends=False)
    suites = {suite.name: load_cases(loaded, suite) for suite in loaded.suites}
    found = auditing.audit(loaded, suites, load_tasks(loaded) if loaded.dialogues else None)
    if as_json:
        print(json.dumps({"demo": demo, **found}, indent=2))
    else:
        print_audit(found, demo)
    raise typer.Exit({MET: 0, SHORT: 1, NOT_DECLARED: 3}[found["status"]])
