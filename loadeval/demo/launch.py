"""Starts the bot in a process of its own, which ends when its parent does."""

import json
import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from loadeval.core.errors import InputError
from loadeval.demo.switches import read_switches


@dataclass
class DemoBot:
    url: str
    process: subprocess.Popen[str]

    @property
    def pid(self) -> int:
        return self.process.pid

    def stop(self) -> None:
        # Leaving the block closes the pipes and waits for the process.
        with self.process:
            self.process.kill()


def start_demo(options: Mapping[str, object], folder: str) -> DemoBot:
    """`options` are the switches by name; a `tasks` file is relative to `folder`."""
    options = dict(options)
    if tasks := read_switches(options).tasks:
        options["tasks"] = str(Path(folder, Path(tasks).expanduser()))
    process = subprocess.Popen(
        # With -P, a json.py in the user's folder cannot stand in for the real one.
        [sys.executable, "-P", "-m", __name__, json.dumps(options)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        # Ctrl-C must reach only the tester, which stops the bot after its last turn.
        start_new_session=True,
    )
    assert process.stdout
    bot = DemoBot("", process)
    started = json.loads(process.stdout.readline() or '{"error": "it exited"}')
    if "error" in started:
        bot.stop()
        raise InputError(f"the built-in bot did not start: {started['error']}")
    bot.url = started["url"]
    return bot


def _follow_parent() -> None:
    """The pipe closes however the parent dies. A thread runs this, so a frozen bot ends too."""
    os.read(0, 1)
    os._exit(0)


def _main() -> None:
    threading.Thread(target=_follow_parent, daemon=True).start()
    # The tester imports this module too, and has no use for the bot's server.
    from loadeval.demo.bot import serve

    try:
        switches = read_switches(json.loads(sys.argv[1]))
        serve(switches, "127.0.0.1", 0, lambda url: print(json.dumps({"url": url}), flush=True))
    except InputError as error:
        print(json.dumps({"error": str(error)}), flush=True)


if __name__ == "__main__":
    _main()
