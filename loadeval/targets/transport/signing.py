"""Calls the scenario's `sign` hook, which adds headers to each request."""

from loadeval.core.errors import InputError
from loadeval.core.meter import Meter
from loadeval.scenario.hooks import load_hook
from loadeval.scenario.root import Scenario
from loadeval.scenario.secrets import is_credential
from loadeval.scenario.target import NetworkTarget
from loadeval.targets.transport.request import Request, escape_for_header


class Signer:
    def __init__(self, hook: str, folder: str, meter: Meter) -> None:
        self._hook, self._meter = load_hook(hook, folder), meter

    def sign(self, request: Request, body: bytes) -> Request:
        try:
            added = self._hook(request.method, request.url, dict(request.headers), body)
            headers = {
                escape_for_header(name): escape_for_header(value) for name, value in added.items()
            }
        except Exception as error:
            raise InputError(f"target.sign failed: {type(error).__name__}: {error}") from None
        for name, value in headers.items():
            if is_credential(name):
                self._meter.redactor.remember(value, "signatures")
        return request.with_headers(headers)


def load_signer(scenario: Scenario, meter: Meter) -> Signer | None:
    target = scenario.target
    if isinstance(target, NetworkTarget) and target.sign:
        return Signer(target.sign, scenario.folder, meter)
    return None
