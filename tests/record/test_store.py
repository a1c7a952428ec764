import random
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from loadeval.analysis.history import total_of
from loadeval.core.errors import InputError
from loadeval.core.histogram import Histogram
from loadeval.core.transcript import Transcript, TranscriptTurn
from loadeval.core.window import Window
from loadeval.record.load import read_run
from loadeval.record.store import HOURS, MINUTES, RAW, Record, Writer
from loadeval.run.plan import make_plan
from loadeval.scenario.timeline import Phase
from tests.support.cli import write_scenario


@pytest.fixture
def manifest(tmp_path):
    path = write_scenario(tmp_path, "http://127.0.0.1:1", events={"maintenance": ["35s..3700s"]})
    return make_plan(path, "soak", None, {}).manifest


@pytest.mark.parametrize("seed", range(4))
def test_every_level_adds_up_to_the_total_across_gaps_and_reopenings(tmp_path, manifest, seed):
    chance, at_s, written = random.Random(seed), 0.0, []
    for segment in range(4):
        with closing(Writer(tmp_path / "run", None if segment else manifest)) as writer:
            for _ in range(chance.choice([1, 7, 400])):
                window, turns = Window(at_s, at_s + 10, 10), chance.randint(1, 50)
                window.count("turns", ("dialogues", "ok"), turns)
                window.detail("labels", ("s", str(turns)), turns)
                window.histograms["latency", ""] = Histogram()
                window.histograms["latency", ""].record(np.full(turns, turns * 10**6))
                writer.timeline.stamp(window)
                writer.write({}, window)
                written.append((at_s, turns))
                at_s += 10
        at_s += chance.choice([0.3, 45.5, 5000])
    total = sum(turns for _, turns in written)
    with Record(tmp_path / "run") as record:
        for level in (RAW, MINUTES, HOURS):
            windows = list(record.windows(level))
            assert sum(window.total("turns") for window in windows) == total
            assert sum(window.loaded_s for window in windows) == 10 * len(written)
        whole = record.total()
        assert whole.total("labels") == whole.histogram("latency").count == total
        outside = total_of(record.blocks(lambda window: Phase.MAINTENANCE in window.phases))
        assert outside.total("turns") == sum(n for at, n in written if not 25 < at < 3700)


def test_transcripts_are_bounded_and_keep_the_slowest_and_the_first_failure(tmp_path, manifest):
    with closing(Writer(tmp_path / "run", manifest)) as writer:
        for n in range(500):
            kinds = ("slow", "failed", "ordinary")
            writer.write(
                {}, None, [Transcript(k, "s", n, "", n, "x", n * 7 % 500, []) for k in kinds]
            )
        kept = writer.transcripts()
    assert len(kept) == 2 + 10 + 200  # All are from one era.
    assert sorted(t.slowest_ms for t in kept if t.kind == "slow") == [498, 499]
    assert min(t.number for t in kept if t.kind == "failed") == 0


def test_a_newer_or_broken_record_is_refused_in_words(tmp_path, manifest):
    Writer(tmp_path / "run", manifest).close()
    with closing(sqlite3.connect(tmp_path / "run" / "record.sqlite")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format 99"):
        Record(tmp_path / "run")
    (tmp_path / "run" / "record.sqlite").write_text("nonsense" * 100)
    with pytest.raises(InputError, match="cannot be read"):
        Record(tmp_path / "run")


@pytest.mark.parametrize("table", ["state", "windows", "transcripts"])
def test_a_value_cut_short_is_refused_as_damage(tmp_path, manifest, table):
    with closing(Writer(tmp_path / "run", manifest)) as writer:
        writer.write({}, Window(0, 1, 1), [Transcript("slow", "s", 0, "", 0, "x", 1, [])])
    with closing(sqlite3.connect(tmp_path / "run" / "record.sqlite")) as db, db:
        db.execute(f"UPDATE {table} SET value = substr(value, 1, 20)")
    with pytest.raises(InputError, match="damaged"), Record(tmp_path / "run") as record:
        read_run(record)


def test_each_minute_of_a_week_keeps_the_failures_of_its_worst_window(tmp_path, manifest):
    manifest.planned_s, manifest.window_s = 7 * 86400, 10
    day_7 = 6 * 86400

    def write(writer, at_s, failed):
        window, line = Window(at_s, at_s + 10, 10), TranscriptTurn("a", error="b", at_s=at_s + 1)
        window.count("turns", ("s", "refused"), failed)
        kept = [Transcript("failed", "s", at_s + n, "", at_s, "x", 0, [line]) for n in range(6)]
        writer.write({}, window, kept)

    with closing(Writer(tmp_path / "run", manifest)) as writer:
        for at_s in range(0, 600, 10):
            write(writer, at_s, 6)
    with closing(Writer(tmp_path / "run")) as writer:  # The run is resumed.
        for at_s in range(day_7, day_7 + 60, 10):
            write(writer, at_s, 500 if at_s == day_7 + 30 else 6)
        assert [one.moment_s for one in writer.moments(day_7, day_7 + 59)] == [day_7 + 31] * 3
        assert len(writer.moments(0, day_7 + 60)) == 3 * 11
        assert [one.total("turns") for one in writer.cut_at([70, day_7])] == [42, 318, 530]
