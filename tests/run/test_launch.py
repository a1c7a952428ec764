"""The run's log, and unexpected exceptions in each part of a run, in virtual time."""

import logging
import re
import threading

import pytest

from loadeval.core.log import log
from loadeval.record.recorder import Recorder
from loadeval.report.prometheus.exporter import Exporter
from loadeval.run.supervisor import Supervisor
from loadeval.run.workers import WorkerFailed
from loadeval.worker import protocol
from tests.support.virtual import Simulation
from tests.support.virtual_bot import Bot, during

SECRET = "made-up-0123456789"
WITH_SECRET = {"headers": {"Authorization": f"Bearer {SECRET}"}}


def explode(*_):
    raise RuntimeError(f"no luck with {SECRET}")


def explode_on_a_thread():
    thread = threading.Thread(target=explode)
    thread.start()
    thread.join()


FAULTS = {
    "supervisor": lambda _, patch: patch.setattr(Supervisor, "_note_clock_step", explode),
    "sampler": lambda simulation, patch: patch.setattr(simulation.sampler, "sample", explode),
    "recorder": lambda _, patch: patch.setattr(Recorder, "add", explode),
    "exporter": lambda _, patch: patch.setattr(Exporter, "update", explode),
    "listener": lambda _, patch: patch.setattr(protocol, "decode_report", explode),
    "thread": lambda *_: explode_on_a_thread(),
}


@pytest.mark.parametrize("part", FAULTS)
def test_an_exception_ends_the_run_with_a_report_and_it_can_be_resumed(tmp_path, monkeypatch, part):
    simulation = Simulation(tmp_path, target=WITH_SECRET, load={"users": 4})
    simulation.at(3.2, FAULTS[part], simulation, monkeypatch)
    result = simulation.soak("10s")
    assert result.failure == "the tester met an unexpected error: RuntimeError: no luck with ***"
    assert (result.coverage["ended"], result.codes) == ("error", ["cut_short"])
    assert result.coverage["loaded_s"] in (3, 4)
    assert "Traceback" in result.log and "in explode" in result.log
    assert not [path for path in result.folder.iterdir() if SECRET.encode() in path.read_bytes()]
    assert not (result.folder / ".reserve").exists()
    monkeypatch.undo()
    resumed = simulation.resume()
    assert (resumed.coverage["ended"], resumed.coverage["loaded_s"]) == ("finished", 10)
    assert [gap["cause"] for gap in resumed.coverage["gaps"]] == [result.failure]


def test_an_exception_after_the_bot_has_failed_is_still_the_testers_failure(tmp_path, monkeypatch):
    simulation = Simulation(tmp_path, Bot(error=during(1, 8, "refused")))
    simulation.at(15, FAULTS["sampler"], simulation, monkeypatch)
    result = simulation.soak("60s")
    assert (result.verdict, "unexpected error" in result.failure) == ("fail", True)


def test_a_recorder_that_cannot_even_record_the_error_still_leaves_a_report(tmp_path, monkeypatch):
    simulation = Simulation(tmp_path)
    for method in ("add", "mark"):
        simulation.at(3.2, monkeypatch.setattr, Recorder, method, explode)
    result = simulation.soak("10s")
    assert (result.coverage["loaded_s"], "unexpected error" in result.failure) == (3, True)


def test_an_exception_in_cleaning_up_leaves_the_run_finished(tmp_path, monkeypatch):
    simulation = Simulation(tmp_path)
    monkeypatch.setattr(simulation.sampler, "close", explode)
    result = simulation.run("5s")
    assert (result.coverage["ended"], "unexpected error" in result.failure) == ("finished", True)


def test_a_worker_that_fails_ends_the_run_and_is_not_replaced(tmp_path):
    simulation = Simulation(tmp_path, load={"users": 4, "think": "1s", "workers": 2})
    for report in (protocol.Logged(logging.ERROR, "Traceback: deep"), protocol.Failed("Oops: why")):
        simulation.at(3.2, lambda report=report: simulation.hosts.links[1].report(report))
    result = simulation.soak("10s")
    assert result.failure == "worker 2 met an unexpected error: Oops: why"
    assert (result.coverage["loaded_s"], simulation.hosts.opened) == (3, 1)
    assert "ERROR worker 2: Traceback: deep" in result.log
    assert simulation.resume().coverage["loaded_s"] == 10


def test_an_exception_inside_a_real_worker_reaches_the_log(tmp_path):
    bot = Bot(change_reply=lambda _, at_s: at_s > 3 and explode())
    result = Simulation(tmp_path, bot, target=WITH_SECRET).soak("10s")
    assert result.failure == "worker 1 met an unexpected error: RuntimeError: no luck with ***"
    assert "in explode" in result.log and SECRET not in result.log


def test_a_worker_that_fails_before_the_load_leaves_no_folder(tmp_path):
    simulation = Simulation(tmp_path)
    simulation.hosts.on_open = lambda links: links[0].report(protocol.Failed("Oops: why"))
    with pytest.raises(WorkerFailed, match="worker 1 met an unexpected error: Oops: why"):
        simulation.soak("10s")
    assert not simulation.out.exists()


def test_the_log_tells_a_run_from_before_its_folder_to_after_its_resume(tmp_path):
    simulation = Simulation(tmp_path, target=WITH_SECRET)
    simulation.hosts.on_open = lambda _: log.warning("Opened with %s.", SECRET)
    simulation.at(2, simulation.interrupt)
    simulation.soak("5s")
    entries = simulation.resume(after_s=60).log.splitlines()
    expected = [
        r"WARNING Opened with \*\*\*\.",
        r"INFO Started the soak .* loaded 0\.0s of 5\.0s.*",
        r"INFO Ended as 'interrupted' after 2\.0s of load.*",
        r"WARNING Opened with \*\*\*\.",
        r"INFO Resumed the soak .* loaded 2\.0s of 5\.0s.*",
        r"WARNING Gap from 2\.0s to 62\.\ds: interrupted\.",
        r"INFO Ended as 'finished' after 5\.0s of load\.",
    ]
    assert len(entries) == len(expected), entries
    for entry, pattern in zip(entries, expected, strict=True):
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]{12}\+00:00 " + pattern, entry)


def test_a_gap_that_the_user_made_is_not_blamed_on_the_host(tmp_path):
    simulation = Simulation(tmp_path)
    simulation.at(2, simulation.interrupt)
    simulation.soak("10s")
    reasons = " ".join(simulation.resume(after_s=60).summary["reasons"])
    assert "interrupted. Run it again without stopping it, or resume it sooner." in reasons
