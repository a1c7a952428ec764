"""The digest, the seal, and what `verify`, `report` and `resume` make of them."""

import json
import os
import shutil
import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import msgspec
import pytest
from typer.testing import CliRunner

from loadeval.analysis.ratings import Ratings
from loadeval.cli import app
from loadeval.core.errors import InputError
from loadeval.record.store import Record, Writer
from loadeval.report.outputs import write_outputs
from loadeval.studies.compare.load import read_side
from tests.support.runs import summary_of
from tests.support.virtual import Simulation

FORMAT_1 = Path(__file__).with_name("formats") / "1"
TABLES = ("state", "windows", "details", "transcripts")


@pytest.fixture
def folder(healthy, tmp_path):
    return shutil.copytree(healthy, tmp_path / "copy")


def execute(folder, script):
    with closing(sqlite3.connect(folder / "record.sqlite")) as db:
        db.create_function("edit", 3, edit)
        db.executescript(script)


def edit(packed, old, new):
    return zlib.compress(zlib.decompress(packed).replace(old.encode(), new.encode()))


def digest(folder):
    with Record(folder) as record:
        return record.digests.record


def verify(folder, *options):
    result = CliRunner().invoke(app, ["verify", str(folder), *options], catch_exceptions=False)
    return result.exit_code, result.output


def test_no_release_may_change_a_digest(tmp_path):
    """A separate program gave this value, from the definition in docs/reference/record.md."""
    folder = shutil.copytree(FORMAT_1 / "failed", tmp_path / "old")
    assert digest(folder) == "69d865af77b3d8b7f6a4e2aa1d71b5c06966bf8a6ee9872121e74c7a85906e1c"


def test_every_output_has_the_digest_and_it_verifies(folder):
    sealed = summary_of(folder)["digest"]
    assert all(sealed in (folder / name).read_text() for name in ("report.html", "summary.md"))
    status, said = verify(folder)
    assert status == 0 and sealed in said and "only that the folder agrees with itself" in said
    assert verify(folder, "--digest", f"{sealed[:32].upper()}\n{sealed[32:]}")[0] == 0
    assert verify(folder, "--digest", "0" * 64)[0] == 1
    for not_whole in ("", sealed[:8], sealed + "0", "g" * 64):
        with pytest.raises(InputError, match="not a whole digest"):
            verify(folder, "--digest", not_whole)


def test_the_digest_does_not_depend_on_the_files_layout(folder):
    sealed = summary_of(folder)["digest"]
    execute(folder, "PRAGMA page_size = 512; VACUUM; ANALYZE; PRAGMA journal_mode = WAL")
    assert write_outputs(folder, "zh", reports=False).digest == sealed
    with closing(sqlite3.connect(folder / "record.sqlite")) as db:
        dump = "\n".join(db.iterdump())
    (folder / "record.sqlite").unlink()
    execute(folder, f"{dump} PRAGMA user_version = 2;")
    assert verify(folder, "--digest", sealed)[0] == 0


@pytest.mark.parametrize(
    "change",
    [
        *(f"UPDATE {table} SET value = edit(value, 'banking', 'bonking')" for table in TABLES[2:]),
        *(f"DELETE FROM {t} WHERE rowid = (SELECT max(rowid) FROM {t})" for t in TABLES),
        "UPDATE state SET value = edit(value, 'p99_ms < 500', 'p99_ms < 900')",
        "UPDATE windows SET value = edit(value, 'wrong', 'right') WHERE level = 1",
        "UPDATE windows SET end_s = end_s + 1 WHERE rowid = 1",
        "DELETE FROM state WHERE name = 'seal'",
        "CREATE TABLE later (value)",
        "PRAGMA user_version = 1",
    ],
)
def test_a_changed_record_neither_verifies_nor_passes(folder, change):
    execute(folder, change)
    summary = write_outputs(folder, reports=False)
    assert (summary.seal, summary.verdict == "pass") == ("broken", False)
    assert "pass" not in summary.parts.values()
    assert any("changed or damaged" in str(reason) for reason in summary.reasons)
    # Writing the summary again has not made the record good.
    assert verify(folder)[0] == verify(folder, "--digest", summary.digest)[0] == 1
    with pytest.raises(InputError, match="changed since it was sealed"):
        read_side(folder)


def test_only_a_digest_from_elsewhere_shows_an_edit_that_was_sealed_again(folder):
    sealed = summary_of(folder)["digest"]
    execute(folder, "DELETE FROM transcripts")
    with closing(Writer(folder)) as writer:
        writer.write({})
    assert "summary.json is of another record" in verify(folder)[1]
    write_outputs(folder, reports=False)
    assert (verify(folder)[0], verify(folder, "--digest", sealed)[0]) == (0, 1)


@pytest.mark.parametrize("share", [0, 0.5, 0.999])
def test_a_truncated_record_is_not_whole(folder, share):
    path = folder / "record.sqlite"
    os.truncate(path, int(share * path.stat().st_size))
    assert verify(folder)[0] == 1


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("value", ["7", "'text'", "x''", "edit(value, 'http', 'xxxx')"])
def test_rows_that_cannot_be_read_do_not_verify(folder, table, value):
    execute(folder, f"UPDATE {table} SET value = {value}; DELETE FROM windows WHERE rowid = 1")
    assert verify(folder)[0] == 1


def test_an_edited_verdict_in_the_summary_is_pointed_out(folder):
    summary = summary_of(folder)
    (folder / "summary.json").write_text(json.dumps(summary | {"verdict": "fail"}))
    for options, status in (((), 1), (("--digest", summary["digest"]), 0)):
        exit_status, said = verify(folder, *options)
        assert exit_status == status and "says 'fail', but the record gives 'pass'" in said


def test_ratings_get_a_second_digest_and_leave_the_first_good(folder):
    def rate(score):
        ratings = Ratings(["natural"], 5, ["c"], {"rater": {"natural": {"c": score}}})
        (folder / "ratings.json").write_bytes(msgspec.json.encode(ratings))

    sealed = summary_of(folder)["digest"]
    rate(2)
    rated = write_outputs(folder, reports=False)
    assert rated.digest != sealed and rated.verdict == "pass"
    assert verify(folder, "--digest", rated.digest)[0] == 0
    rate(5)
    assert verify(folder)[0] == verify(folder, "--digest", rated.digest)[0] == 1
    status, said = verify(folder, "--digest", sealed)
    assert status == 0 and "does not cover ratings.json" in said


def test_an_evals_results_are_covered(tmp_path):
    folder = Simulation(tmp_path).eval().folder
    assert verify(folder)[0] == 0
    results = folder / "results.jsonl"
    results.write_text("".join(results.read_text().splitlines(keepends=True)[1:]))
    assert verify(folder)[0] == 1


def test_a_resumed_run_is_sealed_again_unless_it_was_changed(tmp_path):
    simulation = Simulation(tmp_path)
    simulation.at(5, simulation.interrupt)
    first = simulation.soak("10s").summary
    kept = (simulation.out / "record.sqlite").read_bytes()
    execute(simulation.out, "DELETE FROM windows WHERE rowid = 2")
    with pytest.raises(InputError, match="changed since it was sealed"):
        simulation.resume()
    (simulation.out / "record.sqlite").write_bytes(kept)
    second = simulation.resume().summary
    assert (first["seal"], second["seal"]) == ("intact", "intact")
    statuses = [verify(simulation.out, "--digest", one["digest"])[0] for one in (first, second)]
    assert statuses == [1, 0]


def test_a_run_that_was_resumed_and_killed_has_no_seal(tmp_path):
    simulation = Simulation(tmp_path)
    simulation.at(3, simulation.interrupt)
    simulation.at(7, simulation.kill_tester)
    first = json.dumps(simulation.soak("20s").summary)
    assert simulation.resume().summary["seal"] == "none"
    assert verify(simulation.out)[0] == 0
    (simulation.out / "summary.json").write_text(first)  # A real kill would have left this one.
    status, said = verify(simulation.out)
    assert status == 0 and "from earlier in the run" in said and "would go unseen" in said
    execute(simulation.out, "DELETE FROM windows WHERE rowid = 2")
    assert verify(simulation.out)[0] == 1


@pytest.mark.parametrize("name", ["failed", "finished", "interrupted"])
def test_a_folder_from_before_seals_is_whole_and_keeps_the_digest_that_it_is_given(tmp_path, name):
    folder = shutil.copytree(FORMAT_1 / name, tmp_path / "old")
    status, said = verify(folder)
    assert status == 0 and said.startswith("WHOLE") and "no seal" in said
    assert write_outputs(folder, reports=False).seal == "none"
    assert verify(folder)[1].startswith("VERIFIED")
    execute(folder, "DELETE FROM transcripts")
    assert verify(folder)[0] == 1
