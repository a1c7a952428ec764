"""The bot's switches. `loadeval demo` and a scenario's `options` both come from this list."""

from collections.abc import Mapping
from typing import Annotated

import msgspec
from msgspec import Meta, field

from loadeval.core.errors import InputError, suggest
from loadeval.scenario.base import Seconds, Section, Share, Span

PerSecond = Annotated[float, Meta(ge=0, le=10_000)]
_NO_TIME = Seconds()


def _help(metavar: str, text: str) -> Meta:
    return Meta(title=metavar, description=text)


class Switches(Section, kw_only=True, rename="kebab"):
    tasks: Annotated[str, _help("FILE", "Learn the slots and values of this task table.")] = ""
    slots: Annotated[str, _help("A,B", "Ask only for these slots, in this order.")] = ""
    confirm: Annotated[bool, _help("", "Ask 'Shall I book ...?' before booking.")] = False
    delay: Annotated[Span, _help("DURATION", "Time to answer, such as 20ms or 10ms..50ms.")] = (
        field(default_factory=Span)
    )
    sessions: Annotated[
        int, Meta(ge=1, le=2_000_000), _help("N", "Open sessions to remember (20,000).")
    ] = 20_000
    after: Annotated[
        Seconds, _help("DURATION", "Begin the faults below this long after the first request.")
    ] = _NO_TIME
    errors: Annotated[Share, _help("SHARE", "Answer this share of turns with HTTP 503.")] = 0
    mishear: Annotated[Share, _help("SHARE", "Mistake this share of values and intents.")] = 0
    crosstalk: Annotated[
        int, Meta(ge=0), _help("N", "Once in N turns, give away another customer's reference.")
    ] = 0
    leak_memory: Annotated[PerSecond, _help("MB", "Leak this many megabytes a second.")] = 0
    leak_handles: Annotated[PerSecond, _help("N", "Leak this many handles a second.")] = 0
    slow: Annotated[Seconds, _help("DURATION", "Get this much slower every second.")] = _NO_TIME
    hang: Annotated[Seconds, _help("DURATION", "Freeze for this long.")] = _NO_TIME
    hang_every: Annotated[Seconds, _help("DURATION", "Repeat the freeze at this interval.")] = (
        _NO_TIME
    )
    crash: Annotated[bool, _help("", "Exit abruptly.")] = False


def read_switches(options: Mapping[str, object]) -> Switches:
    fields = {spec.encode_name: spec for spec in msgspec.structs.fields(Switches)}
    values = {}
    for name, written in options.items():
        spec = fields.get(name.replace("_", "-"))
        if spec is None:
            raise InputError(f"the built-in bot has no option '{name}'; {suggest(name, fields)}")
        try:
            values[spec.name] = msgspec.convert(
                written, spec.type, strict=False, dec_hook=lambda kind, text: kind.parse(text)
            )
        except msgspec.ValidationError as error:
            raise InputError(f"the built-in bot's option '{name}': {error}") from None
    switches = Switches(**values)
    if switches.hang_every and not 0 < switches.hang < switches.hang_every:
        raise InputError("the built-in bot's option 'hang-every' needs a shorter 'hang'")
    return switches
