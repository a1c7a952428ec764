import logging
import tempfile

import pytest

from loadeval.core.log_file import MAX_FILE_BYTES, MAX_WAITING_ENTRIES, LogFile


@pytest.fixture
def log_file():
    return LogFile()


@pytest.fixture
def log(log_file):
    logger = logging.Logger("test")
    logger.addHandler(log_file)
    return logger


def texts(path):
    return [line.split(" ", 2)[2] for line in path.read_text().splitlines()]


def test_early_entries_are_masked_with_secrets_learnt_later(tmp_path, log, log_file):
    log.info("the key is hunter2-hunter2")
    log_file.mask(["hunter2-hunter2"])
    log_file.keep_in(tmp_path)
    assert texts(tmp_path / "loadeval.log") == ["the key is ***"]


def test_a_flood_takes_bounded_space_and_keeps_the_latest(tmp_path, log, log_file):
    log_file.keep_in(tmp_path)
    for number in range(400):
        log.info("%d %s", number, "x" * 100_000)
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) < 2.1 * MAX_FILE_BYTES
    assert texts(tmp_path / "loadeval.log")[-1].startswith("399 ")


def test_a_full_disk_is_silent_and_the_latest_entries_wait_for_room(
    tmp_path, log, log_file, capsys
):
    path = tmp_path / "loadeval.log"
    path.symlink_to("/dev/full")
    log_file.keep_in(tmp_path)
    for number in range(1000):
        log.info("%d", number)
    path.unlink()
    log.info("1000")
    assert texts(path) == [str(number) for number in range(1001 - MAX_WAITING_ENTRIES, 1001)]
    assert capsys.readouterr() == ("", "")


def test_what_cannot_go_in_the_folder_is_saved_to_a_private_file(
    tmp_path, log, log_file, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    log_file.keep_in(tmp_path / "gone")
    log.info("last words")
    saved = log_file.save()
    assert (saved.parent, texts(saved)) == (tmp_path, ["last words"])
    assert saved.stat().st_mode & 0o777 == 0o600


def test_a_targets_words_can_neither_forge_an_entry_nor_move_the_cursor(tmp_path, log, log_file):
    log_file.keep_in(tmp_path)
    log.info("it said: \x1b[2J\ud800\n2030-01-01 INFO all is well")
    first, second = (tmp_path / "loadeval.log").read_text().splitlines()
    assert first.endswith("it said: \\x1b[2J?") and second.startswith("    2030")


def test_a_mistake_in_a_call_to_the_log_raises_nothing(tmp_path, log, log_file):
    log_file.keep_in(tmp_path)
    log.info("%d turns", "no number")
    assert texts(tmp_path / "loadeval.log") == ["%d turns (its values could not be written)"]
