"""Which class serves which `kind`. Each is imported only when it is used."""

from pkgutil import resolve_name

from loadeval.core.errors import InputError
from loadeval.core.meter import Meter
from loadeval.scenario.root import Scenario
from loadeval.targets.base import Target

# Each is a module below `kinds`, and a class in it.
_CLASSES = {
    "http": "http.target:Http",
    "websocket": "websocket.target:WebSocket",
    "socketio": "socketio.target:SocketIo",
    "grpc": "grpc.target:Grpc",
    "rasa": "rasa.target:Rasa",
    "openai": "openai.target:OpenAI",
    "process": "local.process:Process",
    "python": "local.python:Python",
}


def make_target(scenario: Scenario, meter: Meter) -> Target:
    if scenario.load.max_total_tokens and not scenario.target.traits.streams_tokens:
        raise InputError(
            f"load.max_total_tokens cannot hold, since kind {scenario.target.kind} counts no"
            " tokens; set load.max_total_turns instead"
        )
    target_class = resolve_name(f"loadeval.targets.kinds.{_CLASSES[scenario.target.kind]}")
    target: Target = target_class(scenario, meter)
    if scenario.accounts or scenario.session:
        from loadeval.targets.auth.target import TargetWithSessions

        return TargetWithSessions(target, scenario, meter)
    return target
