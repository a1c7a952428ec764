"""Loads a run from its folder, ready for analysis."""

from pathlib import Path

import msgspec

from loadeval.analysis.events.detector import DetectorState
from loadeval.analysis.ratings import Ratings
from loadeval.analysis.run import Run
from loadeval.analysis.series import build_series
from loadeval.core.errors import InputError
from loadeval.core.progress import Progress
from loadeval.record.store import MINUTES, RAW, Record, is_live
from loadeval.scenario.timeline import Phase

RATINGS = "ratings.json"
# A run with more windows than this is charted and judged by the minute.
MAX_RAW_ROWS = 4000


def series_level(record: Record) -> int:
    return RAW if record.count(RAW) <= MAX_RAW_ROWS else MINUTES


def read_run(record: Record) -> Run:
    progress = record.state("progress", Progress)
    run = Run(
        record.manifest,
        record.scenario,
        progress,
        record.state("findings", DetectorState),
        record.total(),
        series=build_series(record.windows(series_level(record)), record.scenario),
        ratings=read_ratings(record.folder),
        transcripts=record.transcripts(),
        live=not progress.ended and is_live(record.folder),
    )
    if run.scenario.events.maintenance:
        run.gated = record.total(without=Phase.MAINTENANCE)
    return run


def read_ratings(folder: Path) -> Ratings | None:
    try:
        return msgspec.json.decode((folder / RATINGS).read_bytes(), type=Ratings)
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{folder / RATINGS}: cannot be read: {error}") from None
