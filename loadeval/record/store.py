"""The record: one SQLite file, in which each window is one transaction."""

import hashlib
import os
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from itertools import filterfalse, groupby
from math import inf
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec

from loadeval.analysis.history import (
    LEAST_BLOCKS,
    Skip,
    era_of,
    rolled_up,
    total_of,
    totals_between,
)
from loadeval.core.errors import InputError
from loadeval.core.histogram import pack_counts, unpack_counts
from loadeval.core.manifest import FORMAT, Manifest
from loadeval.core.progress import Progress
from loadeval.core.seal import Digests, Seal
from loadeval.core.transcript import Transcript
from loadeval.core.window import Window
from loadeval.record.digest import SEAL, digest_of
from loadeval.record.lock import lock_for_writing
from loadeval.record.migrations import UPGRADE_FOR_WRITING, upgrade_sentences, upgrade_window
from loadeval.record.transcripts import FIRST_SAMPLE_SORT, Place, places_of, slice_sort
from loadeval.scenario.root import Scenario, from_plain
from loadeval.scenario.timeline import Phase, Timeline

T = TypeVar("T")
FILE, RESULTS = "record.sqlite", "results.jsonl"
# Windows are stored as they came, and again rolled up by the minute and by the hour.
RAW, MINUTES, HOURS = 0, 1, 2
_SPANS_S = {MINUTES: 60, HOURS: 3600}
_ENOUGH_BLOCKS = 120
_TABLES = """
CREATE TABLE state (name TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE windows (level INTEGER NOT NULL, start_s REAL NOT NULL, end_s REAL NOT NULL,
                      value BLOB NOT NULL);
CREATE INDEX windows_by_time ON windows (level, start_s);
CREATE TABLE details (value BLOB NOT NULL, era INTEGER NOT NULL);
CREATE TABLE series (value BLOB NOT NULL);
CREATE TABLE transcripts (sort TEXT NOT NULL, rank REAL NOT NULL, value BLOB NOT NULL);
CREATE INDEX transcripts_by_rank ON transcripts (sort, rank);
"""
_encode = msgspec.msgpack.Encoder(enc_hook=pack_counts).encode


def _pack(value: Any, compression: int = zlib.Z_DEFAULT_COMPRESSION) -> bytes:
    return zlib.compress(_encode(value), compression)


class NewerFormat(InputError):
    """The record may be sound, but this release cannot tell."""


class Record:
    """Reads a run's folder, as it stood when it was opened, even while the run is live."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (folder / FILE).is_file():
            raise InputError(f"{folder}: not a run's folder; it has no {FILE}")
        try:
            self._db = sqlite3.connect(folder / FILE, timeout=30)
            self._start()
            self.format: int = self._db.execute("PRAGMA user_version").fetchone()[0]
            if self.format > FORMAT:
                raise NewerFormat(
                    f"{folder}: written in format {self.format}; upgrade loadeval to read it"
                )
            self.manifest = self.state("manifest", Manifest)
        except (sqlite3.Error, TypeError) as error:
            raise InputError(f"{folder / FILE}: cannot be read: {error}") from None

    @cached_property
    def scenario(self) -> Scenario:
        """The scenario as it was run, with its secrets masked."""
        return from_plain(self.manifest.scenario)

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline(self.scenario, datetime.fromisoformat(self.manifest.started))

    def _start(self) -> None:
        self._db.execute("BEGIN")  # One transaction keeps out what a live run adds meanwhile.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.close()
        if isinstance(error, sqlite3.DatabaseError):
            raise self._damaged(error) from None

    def close(self) -> None:
        self._db.close()

    def state(self, name: str, kind: type[T]) -> T:
        row = self._db.execute("SELECT value FROM state WHERE name = ?", (name,)).fetchone()
        return upgrade_sentences(self._unpack(row[0], kind)) if row else kind()

    @cached_property
    def digests(self) -> Digests:
        """Reads every row, which takes about half a second for a week."""
        digest, sealed = digest_of(self._db), self.state(SEAL, str)
        if not sealed and not self.state("progress", Progress).is_sealed:
            return Digests(digest, digest, Seal.NONE)
        return Digests(digest, digest, Seal.INTACT if digest == sealed else Seal.BROKEN)

    def check_file(self) -> None:
        """Raises if a page of the file is damaged, or an index disagrees with its table."""
        if (fault := self._db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
            raise self._damaged(" ".join(fault.split()))

    def end_s(self, level: int = RAW) -> float:
        query = "SELECT end_s FROM windows WHERE level = ? ORDER BY start_s DESC LIMIT 1"
        row = self._db.execute(query, (level,)).fetchone()
        return float(row[0]) if row else 0.0

    def count(self, level: int) -> int:
        query = "SELECT count(*) FROM windows WHERE level = ?"
        return int(self._db.execute(query, (level,)).fetchone()[0])

    def windows(self, level: int = RAW, start_s: float = 0.0) -> Iterator[Window]:
        """The run in order. The last minute or hour is rolled up as far as it has got."""
        yield from self._stored(level, start_s)
        if level and (rest := rolled_up(self._finer(level, self.end_s(level)))).end_s:
            yield rest

    def hours(self) -> Iterator[Window]:
        return self.windows(HOURS)

    def blocks(self, skip: Skip) -> list[Window]:
        level = next((n for n in (HOURS, MINUTES) if self.count(n) >= LEAST_BLOCKS), RAW)
        # Neighbours are joined as they are read, since each holds large histograms.
        size, blocks = max(self.count(level) // _ENOUGH_BLOCKS, 1), []
        for _, group in groupby(enumerate(self.windows(level)), lambda pair: pair[0] // size):
            parts = self._split((window for _, window in group), level, skip)
            blocks.append(total_of(filterfalse(skip, parts)))
        return [block for block in blocks if block.end_s]

    def eras(self) -> list[Window]:
        eras: dict[int, Window] = {}
        for row in self._db.execute("SELECT value FROM details ORDER BY rowid"):
            part = self._unpack(row[0], Window)
            eras.setdefault(era_of(part.start_s, self.manifest), Window()).extend(part)
        return [eras[era] for era in sorted(eras)]

    def total(self) -> Window:
        """The run as one window, with its details."""
        total = total_of(self.hours())
        for era in self.eras():
            total.merge(Window(details=era.details))
        return total

    def parts(self, table: str, kind: type[T]) -> Iterator[T]:
        """What was worked out ahead from the minutes. An older record may lack the table."""
        query = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?"
        if self._db.execute(query, (table,)).fetchone():
            for (packed,) in self._db.execute(f"SELECT value FROM {table} ORDER BY rowid"):
                yield self._unpack(packed, kind)

    def cut_at(self, edges_s: Sequence[float]) -> list[Window]:
        def holds_an_edge(window: Window) -> bool:
            return any(window.start_s < edge_s < window.end_s for edge_s in edges_s)

        return totals_between(edges_s, self._split(self.hours(), HOURS, holds_an_edge))

    def finest(self, start_s: float, end_s: float) -> Iterator[Window]:
        windows = self._stored(RAW, start_s - self.manifest.window_s, end_s)
        return (window for window in windows if window.end_s > start_s)

    def transcripts(self) -> list[Transcript]:
        """The samples of the whole run."""
        query = "SELECT value FROM transcripts WHERE sort >= ? ORDER BY rowid"
        rows = self._db.execute(query, (FIRST_SAMPLE_SORT,))
        return [upgrade_sentences(self._unpack(row[0], Transcript)) for row in rows]

    def moments(self, start_s: float, end_s: float) -> list[Transcript]:
        first, last = (slice_sort(at_s, self.manifest) for at_s in (start_s, end_s))
        query = "SELECT value FROM transcripts WHERE sort BETWEEN ? AND ? ORDER BY rowid"
        # A tilde comes after every letter, so the range takes in all the sorts of the last slice.
        rows = self._db.execute(query, (first, f"{last} ~"))
        return [self._unpack(row[0], Transcript) for row in rows]

    def _split(
        self, windows: Iterable[Window], level: int, must_split: Callable[[Window], bool]
    ) -> Iterator[Window]:
        """Replaces each window that must be split with its finer ones, down to the raw windows."""
        for window in windows:
            if level > RAW and must_split(window):
                finer = self._finer(level, window.start_s, window.end_s)
                yield from self._split(finer, level - 1, must_split)
            else:
                yield window

    def _stored(self, level: int, start_s: float = 0.0, end_s: float = inf) -> Iterator[Window]:
        query = "SELECT value FROM windows WHERE level = ? AND start_s >= ? AND start_s < ?"
        rows = self._db.execute(f"{query} ORDER BY start_s", (level, start_s, end_s))
        return (upgrade_window(self._unpack(row[0], Window), self.timeline) for row in rows)

    def _finer(self, level: int, start_s: float, end_s: float = inf) -> Iterator[Window]:
        """The windows of the next level down in this span, and any raw ones not yet rolled up."""
        yield from self._stored(level - 1, start_s, end_s)
        if level == HOURS and (rolled_s := self.end_s(MINUTES)) < end_s:
            rest = rolled_up(self._stored(RAW, max(start_s, rolled_s), end_s))
            if rest.end_s:
                yield rest

    def _unpack(self, packed: bytes, kind: type[T]) -> T:
        try:
            return msgspec.msgpack.decode(
                zlib.decompress(packed), type=kind, dec_hook=unpack_counts
            )
        except (zlib.error, msgspec.DecodeError, TypeError, IndexError) as error:
            raise self._damaged(error) from None

    def _damaged(self, cause: object) -> InputError:
        return InputError(f"{self.folder / FILE}: damaged: {cause}")


class Writer(Record):
    """The one writer of a run's folder."""

    def __init__(self, folder: Path, manifest: Manifest | None = None) -> None:
        """With a manifest, starts a new record. Without, goes on with the one that is there."""
        try:
            if manifest:
                folder.mkdir(parents=True, exist_ok=True)
            self._lock = lock_for_writing(folder)
            if manifest:
                check_unused(folder)
                _create(folder, manifest)
        except (OSError, sqlite3.Error) as error:
            raise InputError(f"{folder}: cannot write the record: {error}") from None
        super().__init__(folder)
        self._has_ended = bool(self.state("progress", Progress).ended)
        if self.format < FORMAT:
            self._db.executescript(UPGRADE_FOR_WRITING)
            self.format = FORMAT
        row = self._db.execute("SELECT max(start_s) FROM windows WHERE level = 0").fetchone()
        self._last_start_s: float | None = row[0]

    def _start(self) -> None:
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = NORMAL")

    def close(self) -> None:
        # One file is easier to move than three. A reader that has the record open prevents this.
        with suppress(sqlite3.Error):
            self._db.execute("PRAGMA busy_timeout = 0")
            self._db.execute("PRAGMA journal_mode = DELETE")
        self._db.close()
        os.close(self._lock)

    def write(
        self,
        state: Mapping[str, Any],
        window: Window | None = None,
        transcripts: Sequence[Transcript] = (),
    ) -> None:
        """All of it or none of it. Raises sqlite3.Error when the disk is full."""
        if progress := state.get("progress"):
            self._has_ended = progress.is_sealed = bool(progress.ended)
        with self._db:
            for name, value in state.items():
                self._set_state(name, value)
            if window:
                self._roll_up(window.start_s)
                self._insert(RAW, msgspec.structs.replace(window, details={}, items={}))
                self._insert_details(_part_of_era(window))
            for transcript in transcripts:
                for place in places_of(transcript, window, self.manifest):
                    self._keep(transcript, place)
            self._update_seal()
        if window:
            self._last_start_s = window.start_s

    def _set_state(self, name: str, value: object) -> None:
        self._db.execute("INSERT OR REPLACE INTO state VALUES (?, ?)", (name, _pack(value)))

    def _update_seal(self) -> None:
        """An ending and its seal are one transaction, so that a kill cannot part them."""
        if not self._has_ended:
            self._db.execute("DELETE FROM state WHERE name = ?", (SEAL,))
            return
        if results := checksum_of_results(self.folder):
            self._set_state("results", results)
        self._set_state(SEAL, digest_of(self._db))

    def _roll_up(self, start_s: float) -> None:
        for level, span_s in _SPANS_S.items():
            if self._last_start_s is None or start_s // span_s == self._last_start_s // span_s:
                return
            self._insert(level, rolled_up(self._stored(level - 1, self.end_s(level))))
            if level == MINUTES:
                self._merge_details()

    def _merge_details(self) -> None:
        """Leaves one row for each era."""
        query = "SELECT era FROM details GROUP BY era HAVING count(*) > 1"
        for (era,) in self._db.execute(query).fetchall():
            rows = self._db.execute(
                "SELECT value FROM details WHERE era = ? ORDER BY rowid", (era,)
            )
            merged = total_of(self._unpack(row[0], Window) for row in rows)
            self._db.execute("DELETE FROM details WHERE era = ?", (era,))
            self._insert_details(merged)

    def add_part(
        self, table: str, part: object, compression: int = zlib.Z_DEFAULT_COMPRESSION
    ) -> None:
        with self._db as db:
            db.execute(f"CREATE TABLE IF NOT EXISTS {table} (value BLOB NOT NULL)")
            db.execute(f"INSERT INTO {table} VALUES (?)", (_pack(part, compression),))

    def _insert(self, level: int, window: Window) -> None:
        # Hours are few, and every verdict reads them all several times.
        compression = zlib.Z_NO_COMPRESSION if level == HOURS else zlib.Z_DEFAULT_COMPRESSION
        row = (level, window.start_s, window.end_s, _pack(window, compression))
        self._db.execute("INSERT INTO windows VALUES (?, ?, ?, ?)", row)

    def _insert_details(self, details: Window) -> None:
        # Most of these last only a minute, so speed matters more than size.
        row = _pack(details, zlib.Z_BEST_SPEED), era_of(details.start_s, self.manifest)
        self._db.execute("INSERT INTO details VALUES (?, ?)", row)

    def _keep(self, transcript: Transcript, place: Place) -> None:
        query = "SELECT count(*), min(rank) FROM transcripts WHERE sort = ?"
        held, lowest = self._db.execute(query, (place.sort,)).fetchone()
        # Such a sort's other ranks are random and below 1, so none can displace its first.
        rank = 1.0 if place.keeps_first and not held else place.rank
        if held >= place.capacity:
            if rank <= lowest:
                return
            weakest = "SELECT rowid FROM transcripts WHERE sort = ? ORDER BY rank LIMIT 1"
            self._db.execute(f"DELETE FROM transcripts WHERE rowid = ({weakest})", (place.sort,))
        packed = _pack(transcript.brief() if place.is_moment else transcript)
        self._db.execute("INSERT INTO transcripts VALUES (?, ?, ?)", (place.sort, rank, packed))


def _part_of_era(window: Window) -> Window:
    """Cases and users are followed only outside maintenance, which cannot be taken out later."""
    part = Window(window.start_s, window.end_s, details=window.details)
    part.counters["turns"] = window.counters.get("turns", {})
    part.items = {} if Phase.MAINTENANCE in window.phases else window.items
    return part


def check_unused(folder: Path) -> None:
    if (folder / FILE).exists() or (folder / "summary.json").exists():
        raise InputError(f"{folder} already holds a run; choose another --out, or resume it")


def checksum_of_results(folder: Path) -> str:
    """It is empty if the file cannot be read. Only an eval has one."""
    with suppress(OSError), (folder / RESULTS).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
    return ""


def _create(folder: Path, manifest: Manifest) -> None:
    """It is built under another name first, so that a kill never leaves half a record."""
    draft = folder / f"{FILE}.new"
    draft.unlink(missing_ok=True)
    db = sqlite3.connect(draft)
    db.executescript(f"PRAGMA journal_mode = OFF; PRAGMA user_version = {FORMAT}; {_TABLES}")
    with db:
        db.execute("INSERT INTO state VALUES ('manifest', ?)", (_pack(manifest),))
    db.close()
    draft.rename(folder / FILE)
