"""`kind: python`: a function, run as an engine in child processes."""

import sys
from pathlib import Path

from loadeval.core.conversation import Reply
from loadeval.core.errors import TurnError
from loadeval.core.meter import Meter
from loadeval.scenario.local import PythonTarget
from loadeval.scenario.root import Scenario
from loadeval.targets.kinds.local.process import Process
from loadeval.targets.mapping import excerpt

# Run this way, the scenario's folder heads the import path, and this package's is not on it.
_RUN = "import runpy, sys; runpy.run_path(sys.argv[1], run_name='__main__')"


class Python(Process):
    def __init__(self, scenario: Scenario, meter: Meter) -> None:
        super().__init__(scenario, meter)
        config = scenario.target
        assert isinstance(config, PythonTarget)
        child = Path(__file__).with_name("python_child.py")
        self.command = [config.python or sys.executable, "-c", _RUN, str(child), config.function]

    def read(self, stream: str, line: bytes, ended_ns: int) -> Reply | None:
        if line[:1] not in (b"=", b"!"):  # printed before the child took the pipe for itself
            return None
        if len(line) > self.config.max_reply_bytes:
            raise self.too_large()
        if line.startswith(b"!"):
            raise TurnError("target_error", excerpt(line[1:]))
        return self.routes[stream].read(line[1:], ended_ns)
