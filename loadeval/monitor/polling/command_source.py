"""A command's output as a source."""

from loadeval.core.clock import Clock
from loadeval.messages.phrase import phrase
from loadeval.monitor.command import Command
from loadeval.monitor.polling.page_source import PageSource
from loadeval.monitor.polling.polled_source import MAX_BYTES, TIMEOUT_S
from loadeval.scenario.watch import Watch


class CommandSource(PageSource):
    def __init__(self, watch: Watch, clock: Clock, folder: str) -> None:
        self._command = Command(watch.argv, folder)
        description = phrase("watched.command", program=self._command.program)
        super().__init__(watch, description, clock, folder)

    def fetch(self) -> bytes:
        return self._command.run(TIMEOUT_S, MAX_BYTES)

    def close(self) -> None:
        self._command.close()
        super().close()
