"""The bot follows a script, and the command is real but harmless. Times are from that script."""

import asyncio
from math import inf
from xml.etree import ElementTree

import pytest

from loadeval.core.window import ProcessEvent
from loadeval.report.outputs import write_outputs
from loadeval.run.drill_command import run_command
from tests.support.virtual import MB, Simulation, VirtualLoop
from tests.support.virtual_bot import Bot, FakeSampler, during

LOAD = {"users": 8, "think": "500ms..1500ms"}


def drill(at=40, within=20, **keys):
    return {"name": "restart", "at": at, "run": ["true"], "recover_within": within} | keys


def simulate(folder, bot=None, drills=None, **sections):
    sections = {"load": LOAD, "drills": drills or [drill()]} | sections
    simulation = Simulation(folder, bot, tick_s=0.25, **sections)
    simulation.judges_live = False
    return simulation


def statuses(result):
    return [each["status"] for each in result.summary["drills"]]


def frozen(start_s, end_s):
    return lambda at_s: end_s - at_s + 0.05 if start_s <= at_s < end_s else 0.05


@pytest.mark.parametrize(
    ("harm", "recovery_s"),
    [
        ({}, 0),
        ({"error": during(40, 47.3, "refused")}, 7.3),
        ({"error": during(48, 52.6, "http_503")}, 12.6),
        ({"error": during(40, 43, "refused", during(52, 56, "refused"))}, 16),
        ({"latency_s": frozen(40, 48.5)}, 8.5),
        ({"latency_s": during(40, 55, 0.4, 0.05), "error": during(40, 43, "refused")}, 15.3),
    ],
    ids=["nothing", "outage", "late harm", "relapse", "freeze", "cold cache"],
)
def test_recovery_is_timed_to_a_second_and_its_harm_is_excused(tmp_path, harm, recovery_s):
    bot = Bot(**harm)
    result = simulate(tmp_path, bot, gates=["latency.max_ms < 100"]).soak(100)
    [found] = result.summary["drills"]
    assert (result.verdict, found["status"], found["at_s"]) == ("pass", "pass", 40), result.codes
    assert found["recovery_s"] == pytest.approx(recovery_s, abs=1)
    assert found["turns_lost"] == found["conversations_lost"] == bot.errors.total()
    assert found["sessions_survived"] is (not bot.errors)
    assert {event["excused"] for event in result.events} <= {"drill"}


def test_a_restart_is_shown_everywhere_and_begins_a_new_life(tmp_path):
    sampler = FakeSampler(rss=lambda at_s: (100 if at_s < 41 else 160) * MB)
    bot = Bot(error=during(40, 46, "refused"))
    simulation = simulate(tmp_path, bot, sampler=sampler, reports=True)
    simulation.at(40.2, simulation.bot_exits)
    simulation.at(46, lambda: sampler.events.append(ProcessEvent(46, "start", "bot")))
    simulation.judges_live = True
    result = simulation.soak(100)
    assert result.summary["parts"]["up"] == "pass"
    assert result.summary["parts"]["steady"] != "fail"
    assert [(e["kind"], e["excused"]) for e in result.events] == [("crash", "drill")]
    assert "events" in result.summary["stability"]["unmet"]
    gate = next(g for g in result.summary["gates"] if "error_rate" in g["gate"])
    assert (gate["value"], gate["whole_run_value"] > 0.01) == (0, True)
    assert any("excused: a drill" in line for line in result.said)
    case = ElementTree.parse(result.folder / "junit.xml").find(".//*[@name='restart']")
    assert "served as before" in case.findtext("system-out")
    assert "Not all survived" in (result.folder / "report.html").read_text()
    write_outputs(result.folder, "zh")
    assert "恢复正常服务" in (result.folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("harm", "recovery_s"),
    [
        ({"error": during(40, 63, "refused")}, 23),
        ({"error": during(40, inf, "refused")}, None),
        ({"latency_s": during(40, inf, 0.5, 0.05)}, None),
        ({"latency_s": during(40, inf, inf, 0.05)}, None),
        ({"error": during(35, 45, "http_503")}, 5),
    ],
    ids=["late", "never", "slow for good", "hung for good", "began before"],
)
def test_a_late_recovery_or_an_earlier_incident_fails(tmp_path, harm, recovery_s):
    result = simulate(tmp_path, Bot(**harm)).run(100)
    assert (result.summary["parts"]["up"], statuses(result)) == ("fail", ["fail"])
    assert result.summary["drills"][0]["recovery_s"] == pytest.approx(recovery_s, abs=1)


def test_stray_failures_neither_fail_a_drill_nor_lengthen_its_recovery(tmp_path):
    times = range(40, 400, 40)

    def share(at_s):
        return 1 if at_s > 40 and at_s % 40 < 5 else 0.005

    bot = Bot(error="http_503", error_share=share)
    result = simulate(tmp_path, bot, [drill(every=40)]).run(400)
    assert statuses(result) == ["pass"] * len(times)
    recoveries = sorted(each["recovery_s"] for each in result.summary["drills"])
    assert recoveries[:-1] == pytest.approx([5] * 8, abs=1)


def test_slowness_at_the_end_of_a_long_command_counts(tmp_path, monkeypatch):
    run_at_once = VirtualLoop.run_in_executor

    async def run_slowly(loop, executor, function, *args):
        await asyncio.sleep(45 if function is run_command else 0)
        return await run_at_once(loop, executor, function, *args)

    monkeypatch.setattr(VirtualLoop, "run_in_executor", run_slowly)
    bot = Bot(latency_s=during(85, 92, 0.4, 0.05))
    result = simulate(tmp_path, bot, [drill(within=60)]).run(120)
    assert result.summary["drills"][0]["recovery_s"] == pytest.approx(52.2, abs=1)


def test_a_crash_after_the_drill_is_not_excused(tmp_path):
    simulation = simulate(tmp_path, Bot(error=during(40, 44, "refused")))
    simulation.at(80, simulation.bot_exits)
    result = simulation.run(100)
    assert (result.codes, statuses(result)) == (["died"], ["pass"])


@pytest.mark.parametrize(("until_s", "verdict"), [(45, "pass"), (inf, "fail")])
def test_lost_state_is_counted_and_excused_only_for_a_while(tmp_path, until_s, verdict):
    bot = Bot(wrong_share=during(40, until_s, 1))
    result = simulate(tmp_path, bot, gates=["dialogues.success_rate >= 0.97"]).run(100)
    [found] = result.summary["drills"]
    assert (result.verdict, found["sessions_survived"], found["turns_lost"]) == (verdict, False, 0)
    assert verdict == "fail" or found["conversations_lost"] == bot.wrong > 0


@pytest.mark.parametrize(
    ("error", "verdict"),
    [
        (None, "inconclusive"),
        (during(40, inf, "refused"), "inconclusive"),
        (during(45, 55, "refused"), "fail"),
    ],
    ids=["no harm", "left down", "not its doing"],
)
def test_a_failed_command_excuses_only_what_it_may_have_caused(tmp_path, error, verdict):
    result = simulate(tmp_path, Bot(error=error), [drill(run=["false"])]).soak(100)
    assert (result.verdict, statuses(result)) == (verdict, ["inconclusive"]), result.codes
    assert "(exit status 1)" in result.summary["drills"][0]["reason"]


def test_a_drill_without_load_shows_nothing_but_excuses_the_restart(tmp_path):
    profile = [{"for": 30, "at": "100%"}, {"for": 40, "at": "0%"}]
    simulation = simulate(tmp_path, load=LOAD | {"profile": profile})
    simulation.at(41, simulation.bot_exits)
    result = simulation.run(100)
    assert (result.verdict, result.codes) == ("inconclusive", ["drill.not_passed"])
    assert "for lack of load" in result.summary["reasons"][0]


@pytest.mark.parametrize(("at_s", "reason"), [(90, "before it showed"), (100, "was not run")])
def test_a_run_that_ends_too_soon_is_inconclusive(tmp_path, at_s, reason):
    result = simulate(tmp_path, Bot(error=during(at_s, inf, "refused")), [drill(at_s)]).run(100)
    assert (result.verdict, result.codes) == ("inconclusive", ["drill.not_passed"])
    assert reason in result.summary["reasons"][0]


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (during(40, 43, "refused", during(55, 70, "refused")), ["pass", "pass"]),
        (during(40, 70, "refused"), ["inconclusive", "pass"]),
        (during(40, 80, "refused"), ["fail", "fail"]),
    ],
    ids=["apart", "joined", "both late"],
)
def test_a_drill_is_not_blamed_for_the_next_one(tmp_path, error, expected):
    drills = [drill(), drill(55, name="second")]
    assert statuses(simulate(tmp_path, Bot(error=error), drills).run(100)) == expected


def test_recovery_is_exact_where_windows_are_long(tmp_path):
    bot = Bot(error=during(3593, 3606.4, "refused"))
    profile = [{"for": 3500, "at": "0%"}, {"for": 200, "at": "100%"}]
    simulation = simulate(tmp_path, bot, [drill(3593)], load=LOAD | {"profile": profile})
    simulation.tick_s = 1
    result = simulation.run(3700)
    assert result.verdict == "pass"
    assert result.summary["drills"][0]["recovery_s"] == pytest.approx(13.4, abs=1)
