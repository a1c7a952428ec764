"""The faults that follow the clock rather than the turns: leaks, freezes and the crash."""

import asyncio
import os
import time
from contextlib import suppress

from loadeval.demo.switches import Switches

_TICK_S = 0.05
_MB = 1024 * 1024
_MOST_LEAKED = 2048 * _MB  # a forgotten leak ends in the bot's crash, not the host's


async def misbehave(switches: Switches) -> None:
    """Runs from the moment that the faults begin."""
    began = time.monotonic()
    next_hang_s = 0.0 if switches.hang else float("inf")
    hoard: list[bytes] = []
    leaked = handles = 0
    while True:
        elapsed_s = time.monotonic() - began
        owed = int(elapsed_s * switches.leak_memory * _MB) - leaked
        if switches.crash or leaked + owed > _MOST_LEAKED:
            os._exit(70)
        if owed > 0:
            hoard.append(b"x" * owed)  # written to, so that it is resident
            leaked += owed
        with suppress(OSError):  # none left
            while handles < int(elapsed_s * switches.leak_handles):
                os.open(os.devnull, os.O_RDONLY)
                handles += 1
        if elapsed_s >= next_hang_s:
            time.sleep(switches.hang)  # blocks the loop: nothing is read or answered
            next_hang_s += switches.hang_every or float("inf")
        await asyncio.sleep(_TICK_S)
