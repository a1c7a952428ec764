"""The faults that follow the clock rather than the turns: leaks, freezes and the crash."""

import asyncio
import os
import time
from contextlib import suppress
from math import inf

from loadeval.demo.switches import Switches

_TICK_S = 0.05
_MB = 1024 * 1024
# A forgotten leak must end in the bot's crash, and not the host's.
_MAX_LEAKED_BYTES = 2048 * _MB


async def run_timed_faults(switches: Switches) -> None:
    """Runs from the moment that the faults begin."""
    began_s = time.monotonic()
    next_hang_s = 0.0 if switches.hang else inf
    leaked: list[bytes] = []
    leaked_bytes = leaked_handles = 0
    while True:
        elapsed_s = time.monotonic() - began_s
        bytes_due = int(elapsed_s * switches.leak_memory * _MB)
        if switches.crash or bytes_due > _MAX_LEAKED_BYTES:
            os._exit(os.EX_SOFTWARE)
        if bytes_due > leaked_bytes:
            # Zeros would not count as resident memory until something wrote to them.
            leaked.append(b"x" * (bytes_due - leaked_bytes))
            leaked_bytes = bytes_due
        # Running out of handles is what this fault is for.
        with suppress(OSError):
            while leaked_handles < int(elapsed_s * switches.leak_handles):
                os.open(os.devnull, os.O_RDONLY)
                leaked_handles += 1
        if elapsed_s >= next_hang_s:
            # This blocks the event loop on purpose, so that nothing is read or answered.
            time.sleep(switches.hang)
            next_hang_s += switches.hang_every or inf
        await asyncio.sleep(_TICK_S)
