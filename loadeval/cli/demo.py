"""The commands: demo and init."""

import inspect
import sys
from pathlib import Path
from typing import Annotated

import typer

from loadeval.core.errors import InputError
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
        str | None,
        typer.Argument(metavar="[KIND]", help="Such as http, rasa, openai, process or grafana."),
    ] = None,
    curl: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A browser's Copy as cURL of a request to your bot."),
    ] = None,
    said: Annotated[
        str | None, typer.Option(metavar="TEXT", help="What you said to the bot in that request.")
    ] = None,
    exports: Annotated[
        bool,
        typer.Option("--exports", help="Only give that request's credentials to a shell's eval."),
    ] = False,
) -> None:
    """Write a starter scenario and its data into this folder."""
    if curl is None and said is None and not exports:
        from loadeval.demo.starters import write_starter

        print(write_starter(kind or "booking-en", Path()))
        return
    if kind or not curl or not said:
        raise InputError("a copied request needs both --curl FILE and --said TEXT, and no KIND")
    if exports and sys.stdout.isatty():
        raise InputError('--exports would show credentials; run it inside eval "$(...)"')
    from loadeval.demo.copied import starter

    print(starter.exports(curl, said) if exports else starter.write_from_curl(curl, said, Path()))
