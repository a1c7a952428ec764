"""Which class serves which `kind`. Each is imported only when it is used."""

from pkgutil import resolve_name

from loadeval.core.errors import InputError
from loadeval.core.meter import Meter
from loadeval.scenario.root import Scenario
from loadeval.scenario.target import HttpTarget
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
    spec = scenario.target
    if scenario.load.max_total_tokens and not spec.counts_tokens:
        can_map = isinstance(spec, HttpTarget)
        remedy = "map reply.prompt_tokens and reply.completion_tokens, or " if can_map else ""
        raise InputError(
            f"load.max_total_tokens cannot hold, since kind {scenario.target.kind} counts no"
            f" tokens; {remedy}set load.max_total_turns instead"
        )
    name = _CLASSES["http" if isinstance(spec, HttpTarget) else spec.kind]
    if isinstance(spec, HttpTarget) and spec.receive:
        name = "receive.target:Receiving"
    target_class = resolve_name(f"loadeval.targets.kinds.{name}")
    target: Target = target_class(scenario, meter)
    if scenario.accounts or scenario.session:
        from loadeval.targets.auth.target import TargetWithSessions

        return TargetWithSessions(target, scenario, meter)
    return target
