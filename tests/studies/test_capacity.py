import asyncio
import json
import signal
import subprocess

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from msgspec import structs

from loadeval.analysis.run import Run
from loadeval.analysis.summary import summarize
from loadeval.analysis.verdict import Finding, Part, Status
from loadeval.core.errors import InputError
from loadeval.core.progress import Ended
from loadeval.messages.phrase import phrase
from loadeval.record.load import read_run
from loadeval.record.store import RAW, Record
from loadeval.studies.capacity import run as capacity
from loadeval.studies.capacity.search import Search, Step
from loadeval.studies.capacity.show import capacity_page
from tests.support.bots import FormBot, serve
from tests.support.cli import finish, loadeval, start, wait_until, write_scenario
from tests.support.virtual import Simulation
from tests.support.virtual_bot import Bot


def search(status, first=10, most=1000):
    found = Search(min(first, most), most)
    while users := found.next_load():
        found.steps.append(Step(users, status(users), [], "folder"))
        assert len(found.steps) < 40
    return found


@given(st.integers(0, 1200), st.integers(1, 1000))
def test_the_search_ends_within_five_percent_below_the_limit(limit, first):
    held, above = search(lambda users: "pass" if users <= limit else "fail", first).bounds()
    assert min(limit, 1000) / 1.05 <= held <= limit
    assert (above is None) == (limit >= 1000)


@given(st.floats(0.5, 2000), st.floats(0.1, 10))
def test_a_search_for_a_rate_ends_within_five_percent_below_the_limit(limit, first):
    found = Search(first, 1000, is_rate=True)
    while rate := found.next_load():
        found.steps.append(Step(9, "pass" if rate <= limit else "fail", [], "folder", rate=rate))
        assert len(found.steps) < 40
    assert min(limit, 1000) / 1.05 <= found.bounds()[0] <= limit


def test_it_finds_the_rate_of_a_server_that_queues(tmp_path, monkeypatch):
    """4 places of 100 ms serve 40 turns a second, and a dialogue has 3, so 13.3 start a second."""

    class Queueing(Bot):
        places = None

        async def answer(self, *args):
            self.places = self.places or asyncio.Semaphore(4)
            async with self.places:
                return await super().answer(*args)

    def launch(plan, options, _):
        options.out.mkdir(parents=True)
        simulation = Simulation(options.out, Queueing(latency_s=0.1))
        simulation.judges_live = False
        simulation._launch(plan)
        with Record(simulation.out) as record:
            return options.out, summarize(read_run(record, RAW))

    monkeypatch.setattr(capacity, "launch", launch)
    monkeypatch.setattr(capacity.signal, "signal", lambda *_: None)
    # One user is too few for the first rate, and the profile would treble it.
    load = {"users": 1, "rate": 8, "profile": [{"for": 9, "at": "300%"}]}
    path = write_scenario(
        tmp_path, "http://bot", load=load, watch=[], gates=["latency.p99_ms < 300"]
    )
    study = capacity.Capacity(path, 10, 100, {}, tmp_path / "out", 50)
    found = study.find(lambda _: None)
    assert (found.verdict, found.limit, found.max_users) == ("pass", "target", None)
    assert found.max_rate == pytest.approx(40 / 3, rel=0.05) and found.failed_rate > 40 / 3
    assert "up to 13.5 arrivals a second" in capacity_page(found, study.scenario, "en")


def test_one_bad_moment_does_not_set_the_limit():
    flukes = [20]

    def status(users):
        return "fail" if users > 100 or (users in flukes and flukes.pop()) else "pass"

    assert search(status).bounds()[0] == 100


def test_one_good_moment_does_not_raise_it():
    tries = iter(["fail", "pass", "fail"])
    found = search(lambda users: next(tries) if users == 11 else "pass" if users < 11 else "fail")
    assert found.bounds()[0] == 10


class Places(FormBot):
    """Serves `places` turns at once, and turns the rest away."""

    def __init__(self, places, delay_s=0.02):
        super().__init__()
        self.places, self.delay_s, self.taken = places, delay_s, 0

    async def before(self, request, body):
        if self.taken >= self.places:
            return web.Response(status=503)
        self.taken += 1
        await asyncio.sleep(self.delay_s)
        self.taken -= 1
        return None


def find(folder, *args):
    process = start(folder, "capacity", "--json", "--out", "out", *args, stderr=subprocess.DEVNULL)
    result = finish(process, folder)
    return result.status, json.loads(result.output)


def test_it_finds_the_places_of_a_real_server(tmp_path):
    with serve(Places(3)) as url:
        # The rate and the ramp would each keep the load below the users.
        write_scenario(tmp_path, url, name="<i>", load={"users": 2, "rate": 1, "ramp": "1m"})
        status, found = find(tmp_path, "--step-duration", "0.5s")
    assert (status, found["max_users"], found["limit"], found["failed_users"]) == (
        0,
        3,
        "target",
        4,
    )
    assert [step["users"] for step in found["steps"]] == [2, 4, 3, 4]
    assert [step["parts"]["up"] for step in found["steps"]] == ["pass", "fail", "pass", "fail"]
    assert found == json.loads((tmp_path / "out" / "capacity.json").read_text())
    page = (tmp_path / "out" / "capacity.html").read_text()
    assert page.count('<svg role="img"') == 4 and "<h1>&lt;i&gt;" in page
    assert page.count('Up <span class="badge fail">') == 2 and page.count("Steady <span") == 4
    assert loadeval(tmp_path, "report", found["steps"][0]["folder"]).status == 0
    assert "already in use" in loadeval(tmp_path, "capacity", "--out", "out").output


def test_ctrl_c_keeps_what_was_found(tmp_path):
    with serve(bot := Places(99)) as url:
        write_scenario(tmp_path, url, load={"users": 2})
        process = start(tmp_path, "capacity", "--step-duration", "2s", "--out", "out")
        wait_until(lambda: bot.taken == 4)  # the second step is under way
        process.send_signal(signal.SIGINT)
        result = finish(process, tmp_path)
    assert result.status == 3
    assert "with at least 2 users" in result.output and "interrupted" in result.output
    assert (
        "2 users: pass (up: pass, fast: not asked, right: pass, steady: not asked)" in result.output
    )


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    """Searches with `outcome(users, seconds)` as each step's verdict and finding, and no load."""

    def find_with(outcome, **sections):
        def launch(plan, options, _):
            run = Run.of_windows(plan.manifest, plan.scenario, [], Ended.FINISHED)
            run.total.count("turns", ("dialogues", "ok"), 100)
            verdict, code = outcome(plan.scenario.load.users, plan.manifest.planned_s)
            return options.out, structs.replace(
                summarize(run),
                verdict=Status(verdict),
                findings=[Finding(code, Status(verdict), Part.UP, phrase("finding.no_turns"), {})],
            )

        monkeypatch.setattr(capacity, "launch", launch)
        monkeypatch.setattr(capacity, "RECOVERY_S", (0, 0))
        monkeypatch.setattr(capacity.signal, "signal", lambda *_: None)
        path = write_scenario(tmp_path, "http://127.0.0.1:1/", **sections)
        found = capacity.Capacity(path, 5, 100, {}, tmp_path / "out").find(lambda _: None)
        find_with.result = found
        return (found.verdict, found.max_users, found.limit), str(found.reason)

    return find_with


PASS, FAIL = ("pass", ""), ("fail", "gate_failed")


@pytest.mark.parametrize("code", ["limit_cpu", "load_short"])
def test_it_says_when_the_tester_was_the_limit(scripted, code):
    found, reason = scripted(lambda n, _: PASS if n <= 30 else ("inconclusive", code))
    assert found == ("inconclusive", 30, "tester") and "the tester, not the target" in reason


def test_it_says_when_nothing_could_fail(scripted):
    found, reason = scripted(lambda *_: PASS)
    assert found == ("pass", 100, "max_users") and "latency gate" in reason


def test_no_load_passing_is_a_failure(scripted):
    assert scripted(lambda *_: FAIL)[0] == ("fail", 0, "target")


def test_a_step_too_short_to_judge_is_lengthened_once(scripted):
    short = "inconclusive", "gate_cut_off"
    found, _ = scripted(lambda n, seconds: short if seconds < 20 else PASS if n <= 12 else FAIL)
    assert found == ("pass", 12, "target")
    assert scripted.result.step_s == 20 and "held for 20" in str(scripted.result.notes[0])
    found, reason = scripted(lambda *_: short)
    assert found == ("inconclusive", 0, "undecided") and "--step-duration" in reason


def test_the_step_length_is_the_one_that_was_really_used(scripted):
    short = "inconclusive", "gate_cut_off"

    def interrupted(_, seconds):
        if seconds > 5:
            raise KeyboardInterrupt
        return short

    scripted(interrupted)
    assert scripted.result.step_s == 5 and "held for 5s, with" in str(scripted.result.notes[0])
    scripted(lambda users, seconds: PASS if users <= 10 else short if seconds < 20 else FAIL)
    assert scripted.result.step_s == 20
    assert str(scripted.result.notes[1]) == "The result, 10 users, was itself held for only 5s."


def test_a_swamped_target_gets_time_and_a_dead_one_ends_the_search(scripted):
    def recovering(refusals):
        owed = []

        def outcome(users, _):
            if owed:
                raise InputError(owed.pop())
            owed.extend(["refused"] * refusals * (users > 15))
            return PASS if users <= 15 else FAIL

        return outcome

    assert scripted(recovering(2))[0] == ("pass", 15, "target")
    assert scripted(recovering(3))[0] == ("inconclusive", 10, "no_start")


def test_a_cap_on_turns_holds_for_the_whole_search(scripted):
    found, _ = scripted(lambda *_: PASS, load={"max_total_turns": 200})
    assert found == ("inconclusive", 20, "cap")


@pytest.mark.slow
def test_within_ten_percent_of_a_server_that_queues(tmp_path):
    """40 places of 100 ms: with N users the mean wait is 2.5 N ms, so 150 ms is 60 users."""

    class Queue(FormBot):
        places = asyncio.Semaphore(40)

        async def before(self, request, body):
            async with self.places:
                await asyncio.sleep(0.1)

    with serve(Queue()) as url:
        write_scenario(tmp_path, url, gates=["latency.mean_ms < 150"])
        status, found = find(tmp_path, "--step-duration", "4s")
    assert (status, found["max_users"]) == (0, pytest.approx(60, rel=0.1))
