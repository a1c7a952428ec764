"""What the supervisor does when workers, the host or the record fail, in virtual time."""

import sqlite3
from math import inf

import pytest
from pytest import approx

from loadeval.core.errors import InputError
from loadeval.messages.phrase import render
from loadeval.record.store import Record, Writer
from loadeval.worker.protocol import Refused
from tests.support.bots import serve
from tests.support.virtual import MB, Simulation
from tests.support.virtual_bot import Bot, FakeSampler, during

TWO_WORKERS = {"users": 4, "think": "100ms", "workers": 2}


def gaps(result):
    return [(gap["start_s"], gap["end_s"], gap["cause"]) for gap in result.coverage["gaps"]]


def test_an_untroubled_run_holds_its_time_and_samples_once_a_second(tmp_path):
    simulation = Simulation(tmp_path, sampler=FakeSampler(rss=MB), load=TWO_WORKERS)
    result = simulation.run("5s")
    assert (result.verdict, result.coverage["ended"], gaps(result)) == ("pass", "finished", [])
    assert result.coverage["loaded_s"] == 5
    assert result.summary["turns"]["total"] == simulation.bot.turns
    *regular_s, last_s = simulation.sampler.sampled_at_s
    assert regular_s == approx([0.5, 1.5, 2.5, 3.5, 4.5], abs=0.001) and last_s >= 5


def test_a_crash_of_the_bot_after_the_last_regular_sample_is_seen(tmp_path):
    simulation = Simulation(tmp_path, sampler=FakeSampler(rss=MB))
    simulation.at(4.9, simulation.bot_exits)
    assert [event["kind"] for event in simulation.soak("5s").events] == ["crash"]


@pytest.mark.parametrize(
    ("harm", "cause", "noticed_s", "codes"),
    [
        (lambda link: link.kill(), "worker 2 was lost", 3.5, ["gaps"]),
        # Half of the users sent nothing for half of the run.
        (lambda link: link.freeze(), "worker 2 was stuck", 13, ["load_short", "gaps"]),
    ],
)
def test_a_worker_that_drops_out_is_replaced_with_the_shortfall_on_record(
    tmp_path, harm, cause, noticed_s, codes
):
    simulation = Simulation(tmp_path, load=TWO_WORKERS)
    simulation.at(3.5, lambda: harm(simulation.hosts.links[1]))
    result = simulation.soak("20s")
    assert gaps(result) == [(3, approx(noticed_s, abs=1.2), cause)]
    assert result.coverage["loaded_s"] == result.coverage["planned_s"]
    assert (result.verdict, result.codes, result.failure) == ("inconclusive", codes, "")
    assert f"Gap: {cause}. Starting new workers." in result.said
    assert cause in result.log
    assert set(simulation.bot.first_turns.values()) == {1}  # No session id came twice.


def test_a_worker_that_someone_else_stops_is_replaced_with_no_turn_lost(tmp_path):
    simulation = Simulation(tmp_path, load=TWO_WORKERS)
    simulation.at(3.5, lambda: simulation.hosts.links[1].worker.stop())
    result = simulation.soak("10s")
    assert gaps(result) == [(3.5, approx(3.5, abs=0.2), "worker 2 was told to stop")]
    assert result.summary["turns"]["total"] == simulation.bot.turns
    assert result.coverage["loaded_s"] == 10


def test_a_gaps_cause_can_be_read_in_chinese(tmp_path):
    simulation = Simulation(tmp_path)
    simulation.at(1.5, simulation.kill_worker)
    [gap] = simulation.soak("3s").progress.gaps
    assert render(gap.cause, "zh") == "worker 1 失联"


def test_a_worker_stuck_while_the_others_see_the_time_out_is_still_a_gap(tmp_path):
    simulation = Simulation(tmp_path, load=TWO_WORKERS)
    simulation.at(3.5, simulation.freeze_worker)
    result = simulation.soak("6s")
    assert gaps(result) == [(3, 6, "worker 1 was stuck")]
    assert (result.coverage["ended"], simulation.hosts.opened) == ("finished", 1)


def test_a_suspended_tester_is_a_gap_and_not_a_slow_target(tmp_path):
    simulation = Simulation(tmp_path, load={"users": 4, "think": "20ms"})
    simulation.at(1.5, simulation.suspend, 3600)
    result = simulation.soak("4s")
    cause = "the tester or its host was suspended"
    assert gaps(result) == [(approx(1.5, abs=0.1), approx(3601.5, abs=0.2), cause)]
    assert (result.coverage["loaded_s"], result.coverage["stalled_share"]) == (4, 0)
    assert result.summary["latency"]["max_ms"] == approx(50, rel=0.01)
    assert result.summary["turns"]["failed"] == 0


def test_a_step_of_the_wall_clock_changes_no_duration(tmp_path):
    simulation = Simulation(tmp_path, load=TWO_WORKERS)
    simulation.at(1.5, simulation.step_wall_clock, 86400)
    result = simulation.soak("3s")
    assert (result.verdict, result.coverage["loaded_s"], gaps(result)) == ("pass", 3, [])
    assert "The wall clock stepped by +86,400s. No figure depends on it." in result.said


def test_five_segments_that_record_nothing_end_the_run(tmp_path):
    simulation = Simulation(tmp_path)

    def kill_soon(links):
        simulation.clock.loop.call_later(0.5, links[0].kill)

    simulation.at(2.2, setattr, simulation.hosts, "on_open", kill_soon)
    simulation.at(2.5, simulation.kill_worker)
    result = simulation.soak("60s")
    assert (result.failure, result.coverage["ended"]) == ("worker 6 was lost", "error")
    assert result.coverage["loaded_s"] == 2
    assert gaps(result) == [(2, approx(4.5, abs=0.1), "worker 1 was lost")]


def test_losses_with_load_between_them_never_end_the_run(tmp_path):
    simulation = Simulation(tmp_path)
    for number in range(1, 9):
        simulation.at(1.5 * number, simulation.kill_worker)
    result = simulation.soak("10s")
    assert (result.coverage["ended"], result.coverage["loaded_s"]) == ("finished", 10)
    assert len(gaps(result)) == 8


@pytest.mark.parametrize(("failures", "ended"), [(4, "finished"), (5, "error")])
def test_new_workers_are_given_five_tries_to_start(tmp_path, failures, ended):
    simulation = Simulation(tmp_path)

    def fail_to_start(links):
        if 1 < simulation.hosts.opened <= 1 + failures:
            links[0].kill()

    simulation.hosts.on_open = fail_to_start
    simulation.at(1.5, simulation.kill_worker)
    result = simulation.soak("5s")
    assert (result.coverage["ended"], simulation.hosts.opened) == (ended, 6)
    if ended == "error":
        assert result.failure == "worker 6 ended before the load began"
    else:
        assert gaps(result) == [(1, approx(1.5 + 4 * 2, abs=0.1), "worker 1 was lost")]


def test_a_worker_that_never_gets_ready_is_given_up_on(tmp_path):
    simulation = Simulation(tmp_path)
    simulation.hosts.on_open = lambda links: links[0].freeze()
    with pytest.raises(InputError, match="worker 1 ended before the load began"):
        simulation.soak("5s")
    assert simulation.clock.elapsed_s() == approx(300, abs=1)
    assert not simulation.out.exists()


def test_an_eval_that_loses_a_worker_is_an_error(tmp_path):
    simulation = Simulation(tmp_path, Bot(latency_s=1))
    simulation.at(1.5, simulation.kill_worker)
    assert simulation.eval().failure == "worker 1 was lost"
    assert simulation.hosts.opened == 1


def test_a_worker_that_finds_the_scenario_at_fault_ends_the_run(tmp_path):
    simulation = Simulation(tmp_path)
    simulation.at(1.5, lambda: simulation.hosts.links[0].report(Refused("the hook is gone")))
    result = simulation.soak("60s")
    assert (result.failure, result.coverage["loaded_s"]) == ("the hook is gone", 1.5)


@pytest.mark.parametrize(
    ("stop", "ended", "cause", "loaded_s"),
    [
        ("interrupt", "interrupted", "interrupted", 3.2),
        ("kill_tester", "killed", "the tester was killed", 3),
    ],
)
def test_a_resumed_run_makes_up_its_time_and_says_why_it_had_stopped(
    tmp_path, stop, ended, cause, loaded_s
):
    simulation = Simulation(tmp_path, load=TWO_WORKERS)
    simulation.at(3.2, getattr(simulation, stop))
    stopped = simulation.soak("10s")
    assert (stopped.coverage["ended"], stopped.codes) == (ended, ["cut_short"])
    assert stopped.coverage["loaded_s"] == approx(loaded_s)
    resumed = simulation.resume(after_s=600)
    assert gaps(resumed) == [(approx(loaded_s), approx(604, abs=1), cause)]
    assert (resumed.coverage["loaded_s"], resumed.codes) == (approx(10), ["gaps"])


def test_a_wall_clock_set_back_during_a_pause_makes_no_time_run_backwards(tmp_path):
    simulation = Simulation(tmp_path)
    simulation.at(3, simulation.interrupt)
    simulation.soak("10s")
    simulation.step_wall_clock(-86400)
    assert gaps(simulation.resume()) == [(3, 3, "interrupted")]


def test_a_second_signal_does_not_wait_for_the_turns_in_flight(tmp_path):
    bot = Bot(latency_s=during(2, inf, inf, otherwise=0.05))
    simulation = Simulation(tmp_path, bot, target={"timeout": "60s"})
    simulation.at(4, simulation.interrupt)
    simulation.at(5, simulation.interrupt)
    result = simulation.soak("100s")
    assert result.coverage["ended"] == "interrupted"
    assert result.summary["turns"]["failed"] == 0  # Waiting would have seen them time out.


def test_a_signal_after_the_time_is_up_cuts_nothing_short(tmp_path):
    simulation = Simulation(tmp_path, Bot(latency_s=2), load={"users": 1})
    simulation.at(5.5, simulation.interrupt)
    assert simulation.run("5s").coverage["ended"] == "finished"


def test_the_cap_on_turns_is_shared_exactly_by_workers_and_holds_across_a_resume(tmp_path):
    simulation = Simulation(tmp_path, load=TWO_WORKERS | {"max_total_turns": 101})
    simulation.at(2, simulation.interrupt)
    assert 0 < simulation.soak("60s").summary["turns"]["total"] < 101
    result = simulation.resume()
    assert (result.summary["turns"]["total"], simulation.bot.turns) == (101, 101)
    assert (result.coverage["ended"], result.failure) == ("cap", "")
    assert str(result.progress.note) == "the cap on turns or tokens was reached"


def test_a_gate_that_stops_the_run_does_so_within_its_period(tmp_path):
    bot = Bot(latency_s=during(20, inf, 0.9, otherwise=0.05))
    simulation = Simulation(tmp_path, bot, gates=["latency.p50_ms < 500 in every 10s or stop"])
    result = simulation.soak("10m")
    assert (result.verdict, result.coverage["ended"]) == ("fail", "gate")
    assert 20 < result.coverage["loaded_s"] <= 32


@pytest.mark.parametrize(("allow", "ended"), [(0, "gate"), (1, "finished")])
def test_a_breach_stops_the_run_unless_its_invariant_allows_some(tmp_path, allow, ended):
    def swear(reply, at_s):
        reply.text += " Blast." * (at_s >= 3)
        reply.raw = reply.text.encode()

    invariants = [{"name": "polite", "forbid": "Blast", "allow": allow}]
    result = Simulation(tmp_path, Bot(change_reply=swear), invariants=invariants).soak("10s")
    assert result.coverage["ended"] == ended
    if ended == "gate":
        assert str(result.progress.note) == "stopped by the invariant 'polite'"
        assert (result.verdict, result.coverage["loaded_s"] < 4.5) == ("fail", True)


def test_an_unwritable_record_stops_the_load_and_keeps_what_was_written(tmp_path, monkeypatch):
    def full(*_):
        raise sqlite3.OperationalError("database or disk is full")

    simulation = Simulation(tmp_path, load=TWO_WORKERS)
    simulation.at(3.5, monkeypatch.setattr, Writer, "write", full)
    result = simulation.soak("10s")
    assert result.failure == "the record could not be written: database or disk is full"
    assert (result.coverage["loaded_s"], result.codes) == (3, ["cut_short"])
    assert simulation.run_time() < 5
    monkeypatch.undo()
    assert simulation.resume().coverage["loaded_s"] == 10


def test_with_the_target_down_the_tester_backs_off_keeps_counting_and_recovers(tmp_path):
    bot = Bot(latency_s=0.01, error=during(1, 3, "refused"))
    told, turns_at_4_s = [], []

    async def hook(request):
        told.append(await request.json())
        return {}

    with serve(hook) as url:
        simulation = Simulation(tmp_path, bot, load={"users": 4}, events={"webhook": url + "/hush"})
        simulation.at(4, lambda: turns_at_4_s.append(bot.turns))
        result = simulation.soak("7s")
    assert 4 <= result.summary["turns"]["errors"]["refused"] == bot.errors["refused"] < 100
    assert bot.turns - turns_at_4_s[0] > 100
    assert [event["kind"] for event in result.events] == ["crash"]
    assert [(body["type"], body.get("verdict")) for body in told] == [
        ("event", None),
        ("verdict", "fail"),
    ]
    assert (result.verdict, "hush" in "".join([*result.said, result.log])) == ("fail", False)


def test_what_the_watch_finds_under_load_is_recorded_and_outlasts_a_resume(tmp_path):
    sampler = FakeSampler(rss=MB)
    simulation = Simulation(tmp_path, sampler=sampler)

    def find_more():
        sampler.watched["bot/late"], sampler.unseen = "found late", ["one is out of sight"]

    simulation.at(2, find_more)
    simulation.at(4, simulation.interrupt)
    simulation.soak("10s")
    simulation.sampler = FakeSampler(rss=MB)
    assert list(simulation.resume().summary["run"]["watched"]) == ["bot", "bot/late"]
    with Record(simulation.out) as record:
        assert record.manifest.unseen == ["one is out of sight"]


def test_what_a_bot_turns_out_to_call_is_said_once(tmp_path):
    sampler = FakeSampler(rss=MB)
    simulation = Simulation(tmp_path, sampler=sampler)
    simulation.at(2, lambda: sampler.watched.update(bot="a process that calls another"))
    assert simulation.soak("10s").said.count("Watching bot: a process that calls another") == 1
