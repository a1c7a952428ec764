"""Which class serves which `kind`. Each is imported only when it is used."""

from pkgutil import resolve_name

from loadeval.core.meter import Meter
from loadeval.scenario.root import Scenario
from loadeval.scenario.target import HttpTarget
from loadeval.targets.base import Target

_CLASSES = {
    "http": "http:Http",
    "http stream": "http_stream:HttpStream",
    "websocket": "websocket.target:WebSocket",
    "rasa": "rasa.target:Rasa",
    "openai": "openai.target:OpenAI",
    "process": "local.process:Process",
    "python": "local.python:Python",
}


def make_target(scenario: Scenario, meter: Meter) -> Target:
    spec = scenario.target
    kind = "http stream" if isinstance(spec, HttpTarget) and spec.stream else spec.kind
    target: Target = resolve_name(f"loadeval.targets.kinds.{_CLASSES[kind]}")(scenario, meter)
    if scenario.accounts or scenario.session:
        from loadeval.targets.auth.target import WithSessions

        return WithSessions(target, scenario, meter)
    return target
