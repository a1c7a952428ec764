"""What the runner and a worker say to each other: length-prefixed MessagePack."""

import asyncio
from typing import Any

import msgspec
from msgspec import Struct

from loadeval.core.case import Case
from loadeval.core.histogram import pack_counts, unpack_counts
from loadeval.core.transcript import Transcript
from loadeval.core.window import Window

BEAT_S = 1.0
ORPHANED_S = 20.0  # a worker that hears nothing for this long stops its load


class Job(Struct, tag=True):
    """The scenario and its data, the same for every worker."""

    scenario: dict[str, Any]
    secrets: list[str]
    slots: list[str]
    tasks: list[dict[str, str]]
    cases: dict[str, list[Case]]
    accounts: list[dict[str, str]]


class Try(Struct, tag=True):
    """Hold the uncounted trial."""


class Go(Struct, tag=True):
    index: int
    workers: int
    first_number: int
    start_s: float
    duration_s: float | None  # None: every task and case once
    window_s: float
    turns_left: int | None = None
    tokens_left: int | None = None


class Beat(Struct, tag=True):
    run_s: float | None  # the runner's run time; None before the load starts


class Keep(Struct, tag=True):
    """Send the transcript of the dialogue that planted this marker."""

    marker: str


class Stop(Struct, tag=True):
    pass


class Ready(Struct, tag=True):
    pids: dict[str, list[int]]
    cold_start_s: float | None


class Tried(Struct, tag=True):
    transcripts: list[Transcript]
    turns: int
    median_ms: float
    problem: str  # empty when the trial passed


class Alive(Struct, tag=True):
    pids: dict[str, list[int]]


class Breached(Struct, tag=True):
    """A reply broke an invariant. `marker` is the other dialogue's, where one leaked."""

    invariant: str
    marker: str


class Closed(Struct, tag=True):
    window: Window
    transcripts: list[Transcript]
    results: bytes
    next_number: int
    ending: str = ""  # on the last: finished, stopped, cap or paused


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
    return len(body).to_bytes(4) + body


async def read_frame(reader: asyncio.StreamReader) -> bytes | None:
    """The next message's bytes, or None once the other side has gone."""
    try:
        return await reader.readexactly(int.from_bytes(await reader.readexactly(4)))
    except (asyncio.IncompleteReadError, ConnectionError):
        return None
