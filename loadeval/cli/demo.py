"""The commands: demo and init."""

import inspect
from typing import Annotated

import typer

from loadeval.demo.switches import Switches, read_switches

app = typer.Typer()


def demo(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    **switches: object,
) -> None:
    """Serve the built-in bot, which books restaurants in English and Chinese."""
    from loadeval.demo.bot import serve

    given = read_switches({name: value for name, value in switches.items() if value})
    serve(given, host, port, lambda url: print(f"The built-in bot is at {url}", flush=True))


def _with_switches(signature: inspect.Signature) -> inspect.Signature:
    """Typer reads a command's options from its signature, so put one there for each switch."""
    *parameters, _ = signature.parameters.values()
    for name, annotation in Switches.__annotations__.items():
        # Each switch's last annotation holds its help. Its value is parsed by `read_switches`.
        about = annotation.__metadata__[-1]
        is_flag = annotation.__origin__ is bool
        option = typer.Option(
            False if is_flag else None,
            "--" + name.replace("_", "-"),
            metavar=about.title,
            help=about.description,
        )
        kind = inspect.Parameter.KEYWORD_ONLY
        parameters.append(
            inspect.Parameter(name, kind, default=option, annotation=bool if is_flag else str)
        )
    return signature.replace(parameters=parameters)


demo.__signature__ = _with_switches(inspect.signature(demo))  # type: ignore[attr-defined]
app.command()(demo)


@app.command()
def init(
    kind: Annotated[
        str,
        typer.Argument(metavar="[KIND]", help="Such as http, rasa, openai, process or grafana."),
    ] = "booking-en",
) -> None:
    """Write a starter scenario and its data into this folder."""
    from pathlib import Path

    from loadeval.demo.starters import write_starter

    print(write_starter(kind, Path()))
