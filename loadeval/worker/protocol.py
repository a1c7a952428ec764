"""What the supervisor and a worker say to each other, as MessagePack with its length in front.

The supervisor sends orders: a `Job`, perhaps a `Try`, and then a `Go`. The worker answers those
with the reports `Ready`, `Tried`, and one `Closed` for each window. The rest may come at any time.
"""

import asyncio
from enum import StrEnum
from typing import Any

import msgspec
from msgspec import Struct

from loadeval.core.case import Case
from loadeval.core.histogram import pack_counts, unpack_counts
from loadeval.core.transcript import Transcript
from loadeval.core.window import Window
from loadeval.datasets.chat_log.store import SortedLog
from loadeval.messages.phrase import Phrase

BEAT_S = 1.0  # The supervisor sends a `Beat` this often.
ORPHANED_S = 20.0  # A worker that hears nothing for this long stops its load.
_LENGTH_BYTES = 4


class Ending(StrEnum):
    """Why a worker's load ended."""

    FINISHED = "finished"  # Its time or its data ran out.
    STOPPED = "stopped"  # It was told to stop, by an order or a signal.
    CAP = "cap"  # It used up its share of the turns or tokens.
    PAUSED = "paused"  # It was suspended, so what it had in flight could not be timed.


class Job(Struct, tag=True):
    """The scenario and its data, the same for every worker."""

    scenario: dict[str, Any]
    secrets: list[str]
    slots: list[str]
    tasks: list[dict[str, str]]
    cases: dict[str, list[Case]]
    accounts: list[dict[str, str]]
    log: SortedLog | None = None
    hiding_key: bytes = b""  # Where it is given, no text of a user or the target is reported.


class Try(Struct, tag=True):
    """Hold the uncounted trial."""


class Go(Struct, tag=True):
    """Hold one segment of the load."""

    index: int  # This is the worker's place among the `workers`, from 0.
    workers: int
    first_number: int  # Conversations below this number were held in earlier segments.
    start_s: float  # This is the run time now, so the timeline is followed from here.
    duration_s: float | None  # None means that every task and case is held once.
    window_s: float
    # These are the worker's own shares of the caps.
    turns_left: int | None = None
    tokens_left: int | None = None


class Beat(Struct, tag=True):
    """Shows that the supervisor is still there, and asks for an `Alive`."""

    run_s: float | None  # This is the supervisor's run time, or None before the load starts.


class Keep(Struct, tag=True):
    """Send the transcript of the dialogue that planted this marker."""

    marker: str


class Stop(Struct, tag=True):
    """End the load, and send the last window once the turns in flight have finished."""


class Ready(Struct, tag=True):
    """The target has started. `pids` are the processes that it started, by their owner."""

    pids: dict[str, list[int]]
    cold_start_s: float | None


class Tried(Struct, tag=True):
    """What came of the trial."""

    transcripts: list[Transcript]
    turns: int
    median_ms: float
    problem: str  # It is empty when the trial passed.
    notes: list[Phrase] = []  # These are doubts about the scenario, which do not stop a run.


class Alive(Struct, tag=True):
    """Answers a `Beat`. The processes may have changed, if one was started again."""

    pids: dict[str, list[int]]


class Breached(Struct, tag=True):
    """A reply broke an invariant. `marker` is the other dialogue's, where one leaked."""

    invariant: str
    marker: str


class Closed(Struct, tag=True):
    """One window of one worker."""

    window: Window
    transcripts: list[Transcript]
    results: bytes  # These are lines for `results.jsonl`.
    next_number: int  # A later segment may number its conversations from here.
    ending: str = ""  # The last window has an `Ending`.


class Logged(Struct, tag=True):
    """An entry for the run's log, with its secrets masked."""

    level: int
    text: str


class Failed(Struct, tag=True):
    """An unexpected exception has ended the worker. Its traceback was sent as a log entry."""

    problem: str


class Refused(Struct, tag=True):
    """The scenario cannot be run."""

    problem: str


Order = Job | Try | Go | Beat | Keep | Stop
Report = Ready | Tried | Alive | Breached | Closed | Logged | Failed | Refused

decode_order = msgspec.msgpack.Decoder(Order).decode
decode_report = msgspec.msgpack.Decoder(Report, dec_hook=unpack_counts).decode


def frame(message: Order | Report) -> bytes:
    body = msgspec.msgpack.encode(message, enc_hook=pack_counts)
    return len(body).to_bytes(_LENGTH_BYTES) + body


async def read_frame(reader: asyncio.StreamReader) -> bytes | None:
    """The next message's bytes, or None once the other side has gone."""
    try:
        length = int.from_bytes(await reader.readexactly(_LENGTH_BYTES))
        return await reader.readexactly(length)
    except (asyncio.IncompleteReadError, ConnectionError):
        return None
