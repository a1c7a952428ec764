"""`kind: python`: a function, run as an engine by `python_child.py`."""

import sys
from functools import partial

from loadeval.core.conversation import Reply
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.scenario.local import PythonTarget
from loadeval.scenario.root import Scenario
from loadeval.targets.kinds.local import python_child
from loadeval.targets.kinds.local.target import EngineTarget, LineRoute
from loadeval.targets.kinds.route import RouteSpec, build_routes
from loadeval.targets.mapping import excerpt
from loadeval.targets.transport.errors import too_large

# Run this way, the scenario's folder heads the import path, and this package's is not on it.
_RUN_SCRIPT = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"


class Python(EngineTarget):
    def __init__(self, scenario: Scenario, meter: Meter) -> None:
        spec = scenario.target
        assert isinstance(spec, PythonTarget)
        interpreter = spec.python or sys.executable
        command = [interpreter, "-c", _RUN_SCRIPT, python_child.__file__, spec.function]
        routes = build_routes(scenario, partial(_PythonRoute, spec))
        super().__init__(scenario, meter, command, routes)


class _PythonRoute(LineRoute):
    def __init__(self, target: PythonTarget, spec: RouteSpec) -> None:
        super().__init__(spec)
        self._max_bytes = target.max_reply_bytes

    def read_line(self, line: bytes, ended_ns: int) -> Reply | None:
        prefix = line[:1]
        if prefix not in (python_child.RESULT, python_child.ERROR):
            return None  # It was printed before the child took the pipe for itself.
        if len(line) > self._max_bytes:
            raise too_large(self._max_bytes)
        if prefix == python_child.ERROR:
            raise TurnError("target_error", excerpt(line[1:]))
        return self.read(line[1:], ended_ns)
