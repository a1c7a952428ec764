"""Checks that a run's record is whole, and that it gives the digests that are claimed for it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import isclose
from pathlib import Path

import msgspec

from loadeval.analysis.run import Run
from loadeval.analysis.summary import summarize
from loadeval.core.errors import InputError
from loadeval.core.progress import FINAL_ENDINGS, Progress
from loadeval.core.seal import Digests, Seal
from loadeval.record.load import RATINGS, read_digests, read_run
from loadeval.record.lock import is_live
from loadeval.record.store import (
    HOURS,
    MINUTES,
    RAW,
    RESULTS,
    NewerFormat,
    Record,
    checksum_of_results,
)


class _Coverage(msgspec.Struct):
    ended: str
    loaded_s: float


class _Claims(msgspec.Struct):
    """What a summary.json of any release says of the record."""

    verdict: str
    coverage: _Coverage
    digest: str = ""


@dataclass
class Verification:
    """The record passes if there are no `problems`."""

    facts: list[tuple[str, str]] = field(default_factory=list)
    matched: list[str] = field(default_factory=list)  # These name the digests that it gives.
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def verify(folder: Path, given: str | None) -> Verification:
    found = Verification()
    try:
        with Record(folder) as record:
            record.check_file()
            digests = read_digests(record)
            found.facts = [("run", record.manifest.id), ("digest", digests.with_ratings)]
            if given:
                _check_given(given, digests, found)
            _check_record(record, found)
            if not found.problems:  # An edited record may hold anything, so it is not judged.
                run = read_run(record)
                verdict = summarize(run).verdict
                found.facts.append(("verdict", verdict))
                # A digest from elsewhere settles the matter, whatever has become of the summary.
                doubts = found.notes if given else found.problems
                doubts += _check_summary(folder / "summary.json", run, verdict, found)
    except NewerFormat:
        raise
    except InputError as error:
        found.problems.append(str(error))
    return found


def _check_record(record: Record, found: Verification) -> None:
    if record.digests.seal is Seal.INTACT:
        found.matched.append("its seal")
    elif record.digests.seal is Seal.BROKEN:
        found.problems.append(
            "The record was changed or damaged after the run ended: it does not match its seal."
        )
    else:
        if record.state("progress", Progress).ended:
            why = "an earlier release wrote it"
        else:
            why = "the run is live" if is_live(record.folder) else "the run was killed"
        found.notes.append(f"The record has no seal, since {why}.")
        if not found.problems and _lacks_windows(record):
            found.problems.append("The record's windows and their roll-ups count different turns.")
    sealed, now = record.state("results", str), checksum_of_results(record.folder)
    if sealed and not now:
        found.notes.append(f"{RESULTS} is missing.")
    elif sealed and now != sealed:
        found.problems.append(f"{RESULTS} was changed after the run ended.")


def _lacks_windows(record: Record) -> bool:
    """Each turn is counted at every level, and in its era. Format 1 has no count in its eras."""
    raw, *rolled = (
        sum(window.total("turns") for window in record.windows(level))
        for level in (RAW, MINUTES, HOURS)
    )
    return rolled != [raw, raw] or sum(era.total("turns") for era in record.eras()) > raw


def _check_given(given: str, digests: Digests, found: Verification) -> None:
    if given not in (digests.with_ratings, digests.record):
        found.problems.append(f"The record does not give the digest {given}.")
        return
    found.matched.append("the digest that you gave")
    if given != digests.with_ratings:
        found.notes.append(f"Your digest is of the record alone, and does not cover {RATINGS}.")


def _check_summary(path: Path, run: Run, verdict: str, found: Verification) -> Iterator[str]:
    """Yields the ways in which the summary contradicts the record."""
    try:
        claims = msgspec.json.decode(path.read_bytes(), type=_Claims)
    except FileNotFoundError:
        found.notes.append(f"There is no {path.name}.")
        return
    except (OSError, msgspec.DecodeError) as error:
        yield f"{path.name} cannot be read: {error}."
        return
    loaded_s, now_s = claims.coverage.loaded_s, run.total.loaded_s
    has_grown = loaded_s < now_s and not isclose(loaded_s, now_s)
    was_live = claims.coverage.ended == "live"
    was_resumed = has_grown and claims.coverage.ended not in FINAL_ENDINGS
    if not claims.digest:
        found.notes.append(f"{path.name} has no digest, since an earlier release wrote it.")
    elif claims.digest == run.digests.with_ratings:
        found.matched.append(path.name)
        if claims.verdict != verdict and not was_live:
            yield (
                f"{path.name} says '{claims.verdict}', but the record gives '{verdict}'. It was "
                "edited, or another release wrote it; `loadeval report` writes it again."
            )
    elif was_live or was_resumed:
        found.notes.append(f"{path.name} is from earlier in the run, and was not compared.")
    else:
        yield f"{path.name} is of another record, or other ratings: {claims.digest}."
