"""Writes the record of a run from another tool's log. The folder appears whole, or not at all."""

import hashlib
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from loadeval.analysis.gate_paths import check_gates
from loadeval.core.errors import InputError
from loadeval.core.manifest import DataFile, Manifest
from loadeval.core.progress import Ended
from loadeval.core.window import Window
from loadeval.logs.labels import name_of
from loadeval.logs.log import Log
from loadeval.logs.log_file import open_log
from loadeval.logs.plan import manifest_of, scenario_of
from loadeval.logs.resources import OWNER, Resources, TableOptions
from loadeval.logs.times import DateOptions
from loadeval.logs.windows import windows_of
from loadeval.messages.formatting import Language
from loadeval.messages.phrase import phrase
from loadeval.record.recorder import Recorder
from loadeval.record.store import FILE, Writer
from loadeval.scenario.gate import Gate
from loadeval.scenario.root import Scenario

# A log holds no texts and no tokens, and says nothing of the tool that wrote it.
_NOT_IN_A_LOG = (
    *("first_token", "first_reasoning", "chunk_gap", "tokens", "throughput", "generator"),
    *("finish_reasons", "dialogues", "invariants"),
)


@dataclass(frozen=True)
class ImportOptions:
    gates: Sequence[str] = ()
    resources: Path | None = None
    encoding: str = "utf-8"
    dates: DateOptions = field(default_factory=DateOptions)
    table: TableOptions = field(default_factory=TableOptions)
    lang: Language | None = None
    zone: str | None = None


def import_log(path: Path, out: Path, options: ImportOptions) -> None:
    """A long log is slow to read, so all that can be checked without it is checked first."""
    gates = _read_gates(options.gates)
    _check_empty(out)
    resources = Resources(options.resources, options.table) if options.resources else None
    with (
        open_log(path, options.encoding) as file,
        _draft_of(out) as draft,
        # The system's temporary folder may be in memory, and this file grows with the log.
        TemporaryFile(dir=draft) as spill,
    ):
        log = Log(file, spill, options.dates, _gated_labels(gates))
        scenario = scenario_of(
            path.name, log.workloads, log.judged, gates, log.users, log.timeout_s, bool(resources)
        )
        manifest = manifest_of(scenario, log.started, log.span_s)
        manifest = manifest.shown_in(options.lang, options.zone)
        check_gates(scenario, manifest)
        manifest.data = _describe(path, log)
        notes = list(log.notes())
        if resources:
            resources.align(log.started, log.span_s)
            manifest.watched = {OWNER: phrase("logs.from_table", name=resources.path.name)}
            notes += [phrase("logs.text_column", name=name) for name in resources.skipped]
            notes += resources.left_out
        manifest.import_notes, manifest.import_shortfall = notes, log.shortfall
        _write_record(draft, log, scenario, manifest, resources)


def _read_gates(texts: Sequence[str]) -> list[Gate]:
    """Only the labels that they name are left to be checked once the log has been read."""
    try:
        gates = [Gate(text) for text in texts]
    except ValueError as error:
        raise InputError(f"--gate: {error}") from None
    for gate in gates:
        if gate.stops:
            raise InputError(f"gate '{gate}': a log has ended already; leave out 'or stop'")
        if gate.path[0] in _NOT_IN_A_LOG:
            raise InputError(f"gate '{gate}': a log does not show {gate.path[0]}")
    labels = _gated_labels(gates)
    for label in labels:
        if name_of(label) != label:
            raise InputError(f"--gate: a label is written as in the report: '{name_of(label)}'")
    scenario = scenario_of("log", labels or ["any"], labels, gates)
    check_gates(scenario, manifest_of(scenario, datetime.now(UTC), 1))
    return gates


def _gated_labels(gates: Sequence[Gate]) -> list[str]:
    paths = (gate.path for gate in gates if gate.path[0] == "suites")
    return list(dict.fromkeys(path[1] for path in paths if len(path) > 1))


def _check_empty(out: Path) -> None:
    try:
        is_taken = out.exists() and (not out.is_dir() or any(out.iterdir()))
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}; choose another --out") from None
    if is_taken:
        raise InputError(f"{out} already exists; choose another --out")


@contextmanager
def _draft_of(out: Path) -> Iterator[Path]:
    """A folder on the same disk. Its record moves to `out` if all goes well."""
    nearest = next(folder for folder in (out, *out.absolute().parents) if folder.exists())
    try:
        with TemporaryDirectory(prefix=".loadeval-import-", dir=nearest) as draft:
            yield Path(draft)
            if (out / FILE).exists():  # Another run has taken the folder meanwhile.
                _check_empty(out)
            out.mkdir(parents=True, exist_ok=True)
            Path(draft, FILE).rename(out / FILE)
    except (OSError, sqlite3.Error) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise InputError(f"{out}: cannot write the record: {cause}") from None


def _describe(path: Path, log: Log) -> list[DataFile]:
    with path.open("rb") as file:
        digest, size = hashlib.file_digest(file, "sha256").hexdigest(), file.tell()
    return [DataFile(name, path.name, log.rows[name], size, digest) for name in log.workloads]


def _write_record(
    folder: Path, log: Log, scenario: Scenario, manifest: Manifest, resources: Resources | None
) -> None:
    with closing(Writer(folder, manifest)) as writer:
        recorder = Recorder(writer, judges_live=False)
        # A window is written with the progress so far, so the gaps go in last to keep that small.
        last: Window | None = None
        for window in windows_of(log.requests(), scenario, manifest, log.gaps):
            if last:
                recorder.add(last)
            if resources:
                resources.observe(window)
            last = window
        assert last  # A log has a request, and so a window.
        for labels, count in log.left_out.items():
            last.count("untimed_requests", labels, count)
        recorder.add(last)
        for gap in log.gaps:
            recorder.add_gap(gap.start_s, gap.end_s, phrase("logs.silence"))
        recorder.mark(Ended.FINISHED)
