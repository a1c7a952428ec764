"""A log replayed in virtual time, checked against what the bot itself saw."""

import asyncio
import gc
import json
import tempfile
from math import inf

import pytest

from loadeval.core.conversation import Reply
from loadeval.core.errors import InputError, TurnError
from loadeval.run.cluster.files import pack_files
from loadeval.run.plan import make_plan
from tests.support.virtual import Simulation

# Each is a session, seconds from the start, and a text. A pass takes 8 s and one usual gap of 2 s.
LOG = [("a", 0, "a1"), ("b", 1, "b1"), ("a", 3, "a2"), ("c", 4, "c1"), ("b", 8, "b2")]


class Echo:
    def __init__(self, latency_s=0.05):
        self.latency_s, self.heard = latency_s, []

    async def answer(self, conversation, _held, at_s):
        text = conversation.message.text
        if not conversation.trial:
            self.heard.append((at_s, text, conversation.session))
            await (asyncio.Future() if self.latency_s == inf else asyncio.sleep(self.latency_s))
            if "fail" in text:
                raise TurnError("http_500", f"cannot handle {text}")
            if "crash" in text:
                raise KeyError(text)
        return Reply(text=f"re {text}", slots={text: text}, raw=text.encode())

    def arrivals(self):
        return [(round(at_s, 2), text) for at_s, text, _ in self.heard]


def simulation(folder, log=LOG, bot=None, load=None, reports=False, **keys):
    rows = [dict(zip(("session", "ts", "text", "role"), row, strict=False)) for row in log]
    (folder / "log.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    replay = {"data": "log.jsonl"} | keys
    return Simulation(
        folder, bot or Echo(), None, 0.5, reports, load=load or {}, replay=replay, suites=[]
    )


@pytest.mark.parametrize(("workers", "speed"), [(1, 1), (3, 1), (2, 4)])
def test_passes_follow_the_recorded_times_with_fresh_sessions(tmp_path, workers, speed):
    run = simulation(tmp_path, load={"workers": workers}, speed=speed)
    result = run.run(f"{20 / speed}s")
    wanted = [((at_s + start_s) / speed, text) for start_s in (0, 10) for _, at_s, text in LOG]
    assert run.bot.arrivals() == wanted
    sessions = {}
    for _, text, session in run.bot.heard:
        sessions.setdefault(session, []).append(text)
    assert list(sessions.values()) == [["a1", "a2"], ["b1", "b2"], ["c1"]] * 2
    assert (result.verdict, result.summary["parts"]["right"]) == ("pass", "not_asked")
    assert result.summary["latency"]["max_ms"] == pytest.approx(50, abs=2)


def test_a_slow_reply_delays_the_next_turn_and_that_counts(tmp_path):
    log = [("a", 0, "1"), ("a", 1, "2"), ("a", 1, "3"), ("b", 2, "4"), ("a", 20, "5")]
    run = simulation(tmp_path, log, Echo(3))
    latency = run.eval().summary["latency"]
    assert run.bot.arrivals() == [(0, "1"), (2, "4"), (3, "2"), (6, "3"), (20, "5")]
    # Only the second turn was late, by 2 s. The third has no time of its own.
    assert (latency["max_ms"], latency["mean_ms"]) == pytest.approx((5000, 3400), rel=0.002)


def test_a_failed_turn_spares_the_target_none_of_the_rest(tmp_path):
    log = [("a", 0, "1"), ("a", 1, "fail"), ("a", 1.5, "3"), ("a", 5, "fail"), ("a", 9, "5")]
    run = simulation(tmp_path, log, Echo(1))
    summary = run.eval().summary
    assert run.bot.arrivals() == [(0, "1"), (1, "fail"), (2, "3"), (5, "fail"), (9, "5")]
    assert len({session for _, _, session in run.bot.heard}) == 3
    assert (summary["turns"]["total"], summary["turns"]["failed"]) == (5, 2)
    assert summary["latency"]["max_ms"] == pytest.approx(1500, rel=0.002)


def test_the_log_decides_how_many_are_under_way(tmp_path):
    run = simulation(tmp_path, [(n, n / 100, "x") for n in range(200)], Echo(5))
    result = run.eval()
    assert [at_s for at_s, _ in run.bot.arrivals()] == [n / 100 for n in range(200)]
    assert result.summary["latency"]["max_ms"] == pytest.approx(5000, rel=0.002)


def test_a_target_that_never_answers_piles_up_no_work(tmp_path):
    run = simulation(tmp_path, [(n, n / 10, "x") for n in range(300)], Echo(inf), spare_sessions=2)
    result = run.eval()
    errors = result.summary["turns"]["errors"]
    assert errors == {"timeout": len(run.bot.heard), "dropped": 300 - len(run.bot.heard)}
    assert len(run.bot.heard) < 30
    assert result.verdict == "fail"


def test_a_resume_carries_on_where_the_timeline_is(tmp_path):
    log = [(f"s{n}", n, f"m{n}") for n in range(60)] + [("s0", 30.5, "late")]
    run = simulation(tmp_path, log, load={"workers": 2})
    run.at(10.2, run.interrupt)
    run.run("40s")
    before = len(run.bot.heard)
    run.resume(after_s=10)
    after = run.bot.arrivals()[before:]
    assert 20 <= after[0][0] <= 22
    first = int(after[0][0])
    seconds = range(first, first + len(after) - 1)
    assert after == sorted([(30.5, "late"), *((n, f"m{n}") for n in seconds)])


def test_a_soak_passes_through_quiet_stretches(tmp_path):
    log = [(n, start_s + n, "x") for start_s in (0, 900) for n in range(start_s, start_s + 300)]
    run = simulation(tmp_path, log)
    run.judges_live, run.tick_s = False, 1
    result = run.soak("40m")
    assert (result.summary["parts"]["up"], result.events) == ("pass", [])
    assert "fail" not in result.summary["parts"].values()
    assert result.summary["turns"]["total"] == len(run.bot.heard)


def test_recorded_answers_are_judged(tmp_path):
    log = [("d", 9, "unanswered", "user")]
    for n, answer in enumerate(("Re q.", "re q", "no")):
        log += [(n, n, "q", "user"), (n, n + 0.5, answer, "bot")]
    run = simulation(tmp_path, log, answers=True)
    result = run.eval()
    figures = result.summary["suites"]["replay"]
    assert (figures["cases"], figures["accuracy"]) == (3, pytest.approx(2 / 3))
    assert [text for _, text in run.bot.arrivals()] == ["q", "q", "q", "unanswered"]


def test_with_no_times_the_load_sets_the_pace(tmp_path):
    run = simulation(tmp_path, load={"rate": 1}, columns={"time": None})
    run.run("4s")
    firsts = [(at_s, text) for at_s, text in run.bot.arrivals() if text.endswith("1")]
    assert firsts == [(0, "a1"), (1, "b1"), (2, "c1"), (3, "a1")]


@pytest.mark.parametrize(
    ("last", "keys"),
    [("x", {}), ("x", {"answers": True}), ("crash", {}), ("x", {"keep_text": True})],
)
def test_users_words_stay_out_of_the_folder_unless_allowed(tmp_path, last, keys):
    log = [(f"zebra{n}", n, "zebra fail" if n == 9 else "zebra", "user") for n in range(12)]
    log += [("zebra0", 0.5, "zebra answer", "bot"), ("z", 13, f"zebra {last}", "user")]
    result = simulation(tmp_path, log, reports=True, **keys).eval()
    assert bool(result.failure) == (last == "crash")
    holding = [file.name for file in result.folder.iterdir() if b"zebra" in file.read_bytes()]
    assert bool(holding) == ("keep_text" in keys), holding
    if last != "crash":
        assert len((result.folder / "failed-cases.csv").read_text().splitlines()) > 1


def test_the_sorted_log_is_removed_and_so_is_one_that_a_kill_left(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    (scratch / "loadeval-replay-999999999-x").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    simulation(tmp_path).eval()
    gc.collect()
    assert not list(scratch.iterdir())


def test_what_would_contradict_the_log_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"load\.rate: the log's times set the load"):
        simulation(tmp_path, load={"rate": 5}).eval()
    simulation(tmp_path)
    with pytest.raises(InputError, match="--cluster: a replay's log stays on this host"):
        pack_files(make_plan(tmp_path / "loadeval.yaml", "run", 1, {}))
