import msgspec
import numpy as np
import pytest

from loadeval.core.histogram import Histogram
from loadeval.core.window import ProcessEvent, Window
from loadeval.scenario.events import Events, Maintenance
from tests.analysis.events.simulate import STARTED, Bot, detect, scenario, spans, timeline

WELL = Bot()
FROZEN = Bot(silent=True)
DOWN = Bot(silent=True, failures={"refused": 20})


def with_exit(windows, *times):
    for window in windows:
        inside = (at for at in times if window.start_s <= at < window.end_s)
        window.marks += [ProcessEvent(at, "exit", "bot", "pid 7 exited") for at in inside]
        yield window


def one_user(turn_s, think_s, seconds):
    """Windows of a single user whose every turn takes `turn_s`."""
    windows = [Window(at, at + 1, 1) for at in range(seconds)]
    for sent_s in range(0, seconds - turn_s, turn_s + think_s):
        for tick in range(sent_s * 20, (sent_s + turn_s) * 20 + 1):
            windows[tick // 20].waiting.add(tick)
        last = windows[sent_s + turn_s]
        last.answered.add(tick)
        last.count("turns", ("dialogues", "ok"))
        last.histograms["latency", "dialogues"] = Histogram()
        last.histograms["latency", "dialogues"].record(np.array([turn_s * 10**9]))
    return windows


def test_short_freezes_are_stalls_but_no_event():
    phases = [(at + end, bot) for at in (0, 10, 20) for end, bot in ((6, WELL), (10, FROZEN))]
    findings, _ = detect(timeline(*phases))
    assert (findings.stalled_s, findings.events) == (12, [])


def test_a_hang_is_listed_while_it_lasts_and_its_timeouts_are_not_errors():
    timing_out = FROZEN.but(failures={"timeout": 10})
    phases = (10, WELL), (12, FROZEN), (18, timing_out)
    findings, told = detect(timeline(*phases))
    assert spans(findings) == [("hang", 10, 18)]
    assert [event.kind for event in told] == ["hang"]
    findings, _ = detect(timeline(*phases, (30, WELL)))
    assert (spans(findings), findings.stalled_s) == ([("hang", 10, 18)], 8)
    assert findings.counts == findings.unexcused == {"hang": 1}


def test_timeouts_do_not_raise_the_bar_for_the_next_hang():
    few, hung = Bot(per_s=2), FROZEN.but(failures={"timeout": 100})
    findings, _ = detect(timeline((5, few), (30, hung), (35, few), (41, hung), (45, few)))
    assert spans(findings) == [("hang", 5, 30), ("hang", 35, 41)]


@pytest.mark.parametrize(("turn_s", "think_s"), [(5, 0), (8, 60)])
def test_a_slow_healthy_target_is_not_stalled(turn_s, think_s):
    findings, _ = detect(one_user(turn_s, think_s, 900), trial_ms=4000, load={"users": 1})
    assert (findings.stalled_s, findings.events) == (0, [])


@pytest.mark.parametrize("exits", [(), (11.7,)])
def test_one_outage_is_one_crash(exits):
    dying = WELL.but(errors=0.3, error="closed")
    cold = WELL.but(median_ms=500, wrong=0.9)
    windows = timeline((10, WELL), (11, dying), (19, DOWN), (21, cold), (40, WELL))
    findings, told = detect(with_exit(windows, *exits))
    assert (spans(findings), findings.stalled_s) == ([("crash", 11, 19)], 8)
    assert [event.kind for event in told] == ["crash"]


def test_a_restart_behind_a_proxy_is_a_crash_and_not_errors():
    windows = timeline((10, WELL), (12, WELL.but(errors=1, error="http_502")), (30, WELL))
    findings, told = detect(with_exit(windows, 11.2))
    assert findings.counts == {"crash": 1}
    assert [str(event.evidence) for event in told] == ["bot: pid 7 exited"]


def test_a_long_outage_behind_a_proxy_is_one_crash():
    windows = timeline((10, WELL), (25, WELL.but(errors=1, error="http_502")), (40, WELL))
    findings, _ = detect(with_exit(windows, 10.5))
    assert spans(findings) == [("crash", 10.5, 25)]


def test_refusals_far_apart_are_one_crash():
    idle = [Window(at, at + 1, 1) for at in range(10, 40)]
    for window in idle[::7]:
        window.count("turns", ("dialogues", "refused"))
    windows, rules = [*timeline((10, WELL)), *idle], {"allow": {"crash": 1}}
    assert detect(windows, events=rules)[0].unexcused == {"crash": 1}
    findings, _ = detect([*windows, *timeline((50, WELL), start_s=40)], events=rules)
    assert (spans(findings), findings.unexcused) == ([("crash", 10, 39)], {})


def test_a_crash_is_timed_within_a_long_window():
    windows = list(timeline((30, WELL), length_s=10))
    windows[1].answered = windows[1].answered - set(range(260, 300))
    windows[1].count("turns", ("dialogues", "refused"), 40)
    assert spans(detect(windows)[0]) == [("crash", 13, 15)]


def test_a_hang_that_is_ended_by_a_kill_is_both():
    findings, _ = detect(timeline((10, WELL), (20, FROZEN), (23, DOWN), (30, WELL)))
    assert (spans(findings), findings.stalled_s) == ([("hang", 10, 20), ("crash", 20, 23)], 13)


def test_a_silence_after_rate_limits_is_errors():
    limited = WELL.but(errors=0.2, error="rate_limited")
    findings, _ = detect(timeline((10, WELL), (11, limited), (20, FROZEN), (30, WELL)))
    assert spans(findings) == [("errors", 10, 20)]


def test_the_testers_own_limit_is_never_the_targets():
    stuck = FROZEN.but(failures={"tester_limit": 50})
    short = WELL.but(errors=0.5, error="tester_limit")
    findings, _ = detect(timeline((10, WELL), (20, stuck), (30, short)))
    assert (findings.stalled_s, findings.events) == (0, [])


def test_a_silence_does_not_span_a_gap():
    windows = [*timeline((10, WELL), (13, FROZEN)), *timeline((103, FROZEN), start_s=100)]
    findings, _ = detect(windows)
    assert (findings.stalled_s, findings.events) == (6, [])


def test_a_crash_loop_is_counted_exactly_in_a_small_state():
    phases = [(10 * n + end, bot) for n in range(300) for end, bot in ((8, WELL), (10, DOWN))]
    findings, told = detect(timeline(*phases), events={"allow": {"crash": 2}})
    assert (findings.counts, findings.unexcused) == ({"crash": 300}, {"crash": 298})
    assert (findings.stalled_s, len(told), len(findings.events)) == (596, 300, 40)
    assert len(msgspec.msgpack.encode(findings)) < 6000


def test_resuming_at_every_window_changes_nothing():
    faults = DOWN, FROZEN, WELL.but(errors=0.5), WELL.but(wrong=0.5), WELL.but(median_ms=90)
    phases = [p for n, bot in enumerate(faults) for p in ((30 * n + 20, WELL), (30 * n + 30, bot))]
    findings, told = detect(timeline(*phases))
    assert list(findings.counts) == ["crash", "hang", "errors", "wrong_answers", "slowdown"]
    assert detect(timeline(*phases), reload=True) == (findings, told)


@pytest.mark.parametrize("period", ["10s..20s", "daily 02:00:10..02:00:20"])
def test_maintenance_excuses_only_what_stays_within_it(period):
    rules = {"maintenance": [period]}
    findings, _ = detect(timeline((12, WELL), (18, DOWN), (30, WELL)), events=rules)
    assert (findings.events[0].excused, findings.unexcused) == ("maintenance", {})
    assert findings.stalled_s == 0
    findings, told = detect(timeline((12, WELL), (26, DOWN), (30, WELL)), events=rules)
    assert (findings.unexcused, findings.stalled_s) == ({"crash": 1}, 6)
    assert [event.excused for event in told] == ["maintenance", ""]


def test_an_allowance_does_not_cover_a_target_that_stays_down():
    rules = {"allow": {"crash": 1}, "allow_up_to": "10s"}
    for phases, unexcused, stalled_s in (
        ([(16, DOWN), (30, WELL)], {}, 0),
        ([(16, DOWN)], {"crash": 1}, 6),
        ([(25, DOWN), (30, WELL)], {"crash": 1}, 15),
    ):
        findings, _ = detect(with_exit(timeline((10, WELL), *phases), 10.5), events=rules)
        assert (findings.unexcused, findings.stalled_s) == (unexcused, stalled_s)


@pytest.mark.parametrize(
    ("written", "periods"),
    [
        (["1h..90m", "80m..2h"], [(3600, 7200)]),
        (["daily 23:30..02:30"], [(-9000, 1800), (77400, 88200)]),
        (["3:00..3:30 UTC"], [(3600, 5400), (90000, 91800)]),
        (["2030-02-01 02:00..02:10"], [(86400, 87000)]),
        (["2030-01-31T03:00Z..2030-02-01T03:00Z"], [(3600, 90000)]),
    ],
)
def test_periods_in_run_time(written, periods):
    assert Maintenance(Events(maintenance=written), STARTED).periods(0, 100_000) == periods


@pytest.mark.parametrize("written", ["2h", "3h..2h", "25:00..26:00", "2030-02-30 1:00..2:00", "x"])
def test_a_bad_period_is_refused(written):
    with pytest.raises(msgspec.ValidationError, match="is not a period"):
        scenario(events={"maintenance": [written]})
