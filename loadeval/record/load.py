"""Loads a run from its folder, ready for analysis."""

from pathlib import Path

import msgspec

from loadeval.analysis.ratings import Ratings
from loadeval.analysis.run import Run
from loadeval.analysis.series import build_series
from loadeval.core.errors import InputError
from loadeval.core.progress import Progress, RecordedEvents
from loadeval.core.seal import Digests
from loadeval.messages.formatting import Language
from loadeval.messages.times import zone_named
from loadeval.record.digest import with_ratings
from loadeval.record.lock import is_live
from loadeval.record.series import read_series
from loadeval.record.store import MINUTES, RAW, Record, Writer

RATINGS = "ratings.json"
# A run with more windows than this is charted and judged by the minute.
MAX_RAW_ROWS = 4000


def series_level(record: Record) -> int:
    return RAW if record.count(RAW) <= MAX_RAW_ROWS else MINUTES


def read_run(
    record: Record, level: int | None = None, lang: Language | None = None, zone: str | None = None
) -> Run:
    """The run reads its history from the record, which must stay open while it is judged.

    `level` is that of its series, and is by default as fine as the run's length allows.
    `lang` and `zone` take the place of those that the run remembers.
    """
    manifest = record.manifest.shown_in(lang, zone)
    try:
        zone_named(manifest.zone)
    except ValueError as error:
        raise InputError(f"{record.folder}: give --zone, since the run's {error}") from None
    progress, total = record.state("progress", Progress), record.total()
    if (series_level(record) if level is None else level) == RAW:
        series = build_series(record.windows(RAW), record.scenario, total)
    else:
        series = read_series(record, total)
    return Run(
        manifest,
        record.scenario,
        progress,
        record,
        total,
        series,
        recorded_events=record.state("findings", RecordedEvents),
        transcripts=record.transcripts(),
        ratings=read_ratings(record.folder),
        live=not progress.ended and is_live(record.folder),
        # The recorder judges its own record often, and nobody could check those digests.
        digests=Digests() if isinstance(record, Writer) else read_digests(record),
    )


def read_digests(record: Record) -> Digests:
    """Ratings come later, so are outside the seal. Nothing shows them until they have scores."""
    digests, ratings = record.digests, read_ratings(record.folder)
    if not ratings or not ratings.sheets:
        return digests
    both = with_ratings(digests.record, (record.folder / RATINGS).read_bytes())
    return Digests(digests.record, both, digests.seal)


def read_ratings(folder: Path) -> Ratings | None:
    try:
        return msgspec.json.decode((folder / RATINGS).read_bytes(), type=Ratings)
    except FileNotFoundError:
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise InputError(f"{folder / RATINGS}: cannot be read: {error}") from None
